from datetime import UTC, datetime
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pausegate.interpreter.expressions import Scope, TemplateError, render_header, render_url


def scope(**variables):
    return Scope({"base": "https://api.example.test", **variables}, datetime(2027, 1, 1, tzinfo=UTC))


@pytest.mark.parametrize("template", ["{url}", "{{ url }}", {"dialect": "cel", "source": "url"}])
def test_a_value_that_is_the_whole_url_is_left_alone(template):
    assert render_url(template, scope(url="https://a.test/b?c=%20")) == "https://a.test/b?c=%20"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("", ""),
        ("{base}/orders/{x}?q={x}&r={ghost}", "https://api.example.test/orders/a%2Fb?q=a%2Fb&r="),
        ("https://{x}.example.test/", "https://a%2Fb.example.test/"),
        ("https://api-{n}.example.test:{n}/", "https://api-7.example.test:7/"),
        ("/orders/{n}{blank}", "/orders/7"),
    ],
)
def test_only_a_base_url_goes_in_unescaped(template, expected):
    assert render_url(template, scope(x="a/b", n=7, blank="")) == expected


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("{base}/orders/{ghost}", None),
        ("{base}/orders/{x}", None),
        ("{base}/orders/{x}", ""),
        ("{base}/orders/{x}/lines", ".."),
        ("{base}/orders/{x}{x}?a=1", "."),
        ("{base}{x}/orders", ".other.test"),
        ("https://api.example.test{x}", ".other.test"),
        ("https://{x}.example.test", ""),
        ("{ghost}/orders", None),
        ("{x}/orders", ""),
    ],
)
def test_a_value_that_would_aim_the_request_elsewhere_is_refused(template, value):
    with pytest.raises(TemplateError):
        render_url(template, scope(x=value))


@settings(derandomize=True, deadline=None)
@given(
    st.text(st.sampled_from("/?#&=@:%.\\ +\r\n") | st.characters(codec="utf-8")).filter(
        lambda s: s.strip(".")
    )
)
def test_a_value_arrives_whole_in_its_own_place(value):
    url = urlsplit(render_url("{base}/orders/{x}/lines?q={x}", scope(x=value)))

    assert url.netloc == "api.example.test"
    assert [unquote(segment) for segment in url.path.split("/")] == ["", "orders", value, "lines"]
    assert parse_qs(url.query) == {"q": [value]}


def test_a_header_value_cannot_start_another_header():
    assert render_header("Bearer {x}", scope(x="é\r\nAdmin: 1")) == "Bearer %C3%A9%0D%0AAdmin: 1"


@settings(derandomize=True, deadline=None)
@given(st.text() | st.integers() | st.none() | st.lists(st.text()))
def test_a_header_value_is_always_legal(value):
    header = render_header("{x}", scope(x=value))

    assert header.isascii() and header.isprintable() and header == header.strip()
