from decimal import Decimal

import pytest

from pausegate.console.inputs import Form, Input
from pausegate.console.presenting import abridged, currency_of, scalar


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ({"total": Decimal("1234.5"), "currency": "eur"}, "1,234.50 EUR"),
        (
            {"total": Decimal("12345678901234567890123456789012.345")},
            "12,345,678,901,234,567,890,123,456,789,012.345",
        ),
        ({"total": 650000, "currency": "JPY"}, "650,000 JPY"),
        ({"usd_amount": 100, "currency": "EUR"}, "100.00"),
        ({"amount": 100, "payout_currency": "JPY"}, "100.00"),
        ({"amount_cents": 4200, "currency": "EUR"}, "4200"),
        ({"vat": 19, "currency": "EUR"}, "19"),
    ],
)
def test_money_is_never_rounded_nor_given_a_currency_that_may_not_be_its_own(values, shown):
    key = next(iter(values))

    assert scalar(values[key], key, currency_of(values)).replace("\xa0", " ") == shown


def test_a_tiny_default_is_shown_so_that_it_can_be_sent_back():
    field = Input.of_field({"name": "rate", "defaultValue": Decimal("1e-7")})

    assert field.take(Form({field.key: field.first_text})) == Decimal("1e-7")


def test_an_object_that_is_cut_says_so():
    assert abridged(dict.fromkeys(map(str, range(300))))["…"] == "and 100 more"
