import json
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pausegate.cli.documents import MAX_BYTES, DocumentError, read_document

FLOW = {"name": "Zoë's café", "nodes": [{"id": "start"}, {"id": "pay", "amount": Decimal("19.90")}]}
SOURCES = {
    "flow.yaml": "# Refunds\nname: Zoë's café\nnodes:\n  - id: start\n  - id: pay\n    amount: 19.90\n",
    "flow.json": (
        '{\n\t"name": "Zoë\'s café",\n\t"nodes": [\n\t\t{"id": "start"},\n'
        '\t\t{"id": "pay",\n\t\t"amount":\n19.90}]}'
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="flow.yaml"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_document(tmp_path / name)

    return read


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_and_lines_do_not_depend_on_how_the_file_was_saved(read, name, newline, encoding):
    document = read(SOURCES[name].replace("\n", newline).encode(encoding), name)

    assert document.value == FLOW
    paths = [("name",), ("nodes",), ("nodes", 0), ("nodes", 1), ("nodes", 1, "amount")]
    assert [document.line(path) for path in paths] == [2, 3, 4, 5, 6]


@pytest.mark.parametrize("name", SOURCES)
def test_a_missing_key_has_the_line_of_its_nearest_ancestor(read, name):
    document = read(SOURCES[name], name)

    assert document.line(("nodes", 1, "config", "url")) == 5
    assert document.line(("nodes", 7)) == 3
    assert document.line(("edges",)) == document.line(())


@pytest.mark.parametrize(
    "text",
    ["on", "no", "yes", "Off", "2026-01-31", "2026-01-31T09:00:00Z", "1:30", "007", "0x1F", "+4930123"],
)
def test_what_yaml_would_guess_at_stays_text(read, text):
    assert read(f"a: {text}\nb: [{text}]").value == {"a": text, "b": [text]}


def test_booleans_and_nulls_are_read_unless_quoted(read):
    document = read("a: [true, False, null, ~, 'true', '12', !!str 12, {b: null}]\nc:")

    assert document.value == {"a": [True, False, None, None, "true", "12", "12", {"b": None}], "c": None}


@pytest.mark.parametrize("name", SOURCES)
def test_numbers_are_exact(read, name):
    numbers = read("[0, -12, 123456789012345678901234567890, 0.10, 1e3]", name).value

    assert repr(numbers) == "[0, -12, 123456789012345678901234567890, Decimal('0.10'), Decimal('1E+3')]"


def test_a_yaml_fraction_may_leave_out_its_zero(read):
    assert read("[.5, -.5]").value == [Decimal("0.5"), Decimal("-0.5")]


def test_keys_are_text_as_written(read):
    assert list(read("404: a\ntrue: b\non: c\n1.50: d\nnull: e").value) == [
        "404",
        "true",
        "on",
        "1.50",
        "null",
    ]


def test_a_json_surrogate_pair_is_one_character(read):
    assert read(r'{"\ud83d\ude00": "\ud83d\ude00"}', "flow.json").value == {"😀": "😀"}


def test_a_merge_prefers_own_keys_and_then_earlier_anchors(read):
    document = read("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  x: 3\n  <<: [*a, *b]")

    assert document.value["c"] == {"x": 3, "y": 1, "z": 2}
    assert [document.line(("c", key)) for key in "xyz"] == [4, 1, 2]


def test_an_alias_is_a_copy(read):
    value = read("a: &list [1]\nb: *list").value

    value["a"].append(2)

    assert value["b"] == [1]


def test_document_markers_around_one_document_are_fine(read):
    assert read("---\na: 1\n---\n").value == {"a": 1}


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))

REFUSED_YAML = {
    "nothing": ("", None, "empty"),
    "only comments": ("# later\n---\n", None, "empty"),
    "two documents": ("a: 1\n---\nb: 2", 3, "second document"),
    "bad indentation": ("a:\n  b: 1\n c: 2", 3, "not valid YAML"),
    "an open quote": ('a: 1\nb: "x\nc: 2', 3, "on line 2"),
    "a control character": ("a: éééééé\nb: \x07\nc: 1", 2, "control characters"),
    "a duplicate key": ("a: 1\nb: 2\na: 3", 3, "duplicate key 'a', first used on line 1"),
    "keys that are equal as text": ("1: a\n'1': b", 2, "duplicate key"),
    "a bare template": ("a: 1\nb: {amount}", 2, 'in quotes: "{amount}"'),
    "text that starts with a template": ("a: 1\nb: {record.total} EUR", 2, 'in quotes: "{record.total}"'),
    "double braces": ("a: {{amount}}", 1, "in quotes"),
    "a bare negation": ("when: ! approved", 1, "quote text that starts with !"),
    "a Python tag": ("a: !!python/tuple [1]", 1, "tags are not supported"),
    "a list as a key": ("[a]: 1", 1, "a key must be text"),
    "a merge of text": ("a: 1\n<<: b", 2, "takes a mapping"),
    "an unknown alias": ("a: *b", 1, "names no anchor"),
    "an alias inside its anchor": ("a: &a [*a]", 1, "names no anchor"),
    "an alias bomb": (ALIAS_BOMB, 6, "too large"),
    "an alias bomb of text": (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 100}]", 2, "too large"),
    "deep nesting": ("[" * 500 + "]" * 500, 1, "levels deep"),
    "tabs": ("é: 1\na:\n\tb: 1", 3, "indent with spaces"),
    "a NUL": ('a: 1\nb: "\\0"', 2, "NUL"),
    "a huge number": ("a: 1\nb: 1e999", 2, "digits"),
    "another encoding": ("a: 1\nb: café\n".encode("cp1252"), 2, "save the file as UTF-8"),
    "too many bytes": ("a: " + "x" * MAX_BYTES, None, "larger than 1 MiB"),
}
REFUSED_JSON = {
    "only spaces": (" \t\n", None, "empty"),
    "a missing comma": ('{"a": 1\n"b": 2}', 2, "not valid JSON"),
    "two values": ("{}\n{}", 2, "not valid JSON"),
    "a duplicate key": ('{"a": 1,\n"\\u0061": 2}', 2, "duplicate key 'a'"),
    "half a surrogate pair": ('[\n"\\ud83d"]', 2, "surrogate"),
    "NaN": ("[\nNaN]", 2, "must be finite, not NaN"),
    "a huge number": (f"[\n{'9' * 500}]", 2, "digits"),
    "deep nesting": ("[" * 100_000, None, "levels deep"),
}


@pytest.mark.parametrize(
    ("name", "content", "line", "problem"),
    [
        pytest.param(f"flow.{suffix}", *case, id=f"{suffix}: {label}")
        for suffix, cases in [("yaml", REFUSED_YAML), ("json", REFUSED_JSON)]
        for label, case in cases.items()
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(read, name, content, line, problem):
    with pytest.raises(DocumentError) as refusal:
        read(content, name)

    assert problem in refusal.value.problem
    assert refusal.value.line == line


@pytest.mark.parametrize("name", ["missing.yaml", "."])
def test_a_path_that_is_no_file_is_refused(tmp_path, name):
    with pytest.raises(DocumentError, match="cannot read the file") as refusal:
        read_document(tmp_path / name)

    assert refusal.value.line is None


texts = st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.just("<<")
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | texts,
    lambda inner: st.lists(inner) | st.dictionaries(texts, inner),
    max_leaves=10,
)


@settings(deadline=None, max_examples=50, derandomize=True, suppress_health_check=[HealthCheck.too_slow])
@given(value=json_values)
def test_any_json_value_reads_back_as_it_was_written(tmp_path_factory, value):
    folder = tmp_path_factory.mktemp("written")
    (folder / "ascii.json").write_text(json.dumps(value))
    (folder / "indented.json").write_text(json.dumps(value, ensure_ascii=False, indent="\t"), "utf-8")

    assert [read_document(path).value for path in folder.iterdir()] == [value, value]
