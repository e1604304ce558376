"""JSON and YAML files, read into exact JSON values that know their line numbers.

Both formats become a stream of YAML parser events, from which one builder makes the value. Stopping at
events keeps YAML 1.1's guesses out (`no` as false, `1:30` as 90), and lets limits apply before the cost.
"""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from pausegate.interpreter import values

MAX_BYTES = 1024 * 1024

# What aliases may add to a document: each event counts as its text and a fixed overhead.
_ALIAS_BUDGET = 2 * MAX_BYTES
_EVENT_COST = 16

_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}\[\]]|[^\s,:{}\[\]]+')
_NUMBER = re.compile(r"-?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
    **dict.fromkeys(["null", "Null", "NULL", "~", ""], None),
}
_TEXT_TAG = "tag:yaml.org,2002:str"
_TEMPLATE_HINT = 'YAML reads { as the start of a mapping, so put a template in quotes: "{%s}"'


class DocumentError(Exception):
    """A file that cannot be read. `line` is None where the problem has no one place."""

    def __init__(self, line: int | None, problem: str) -> None:
        super().__init__(problem if line is None else f"line {line}: {problem}")
        self.line = line
        self.problem = problem


@dataclass(frozen=True, slots=True)
class Document:
    value: values.Json
    first_line: int
    parts: dict[str | int, "Document"] = field(default_factory=dict, repr=False)

    def line(self, path: values.Path) -> int:
        """The 1-based line of that key or item, or of its nearest ancestor that exists."""
        if path and path[0] in self.parts:
            return self.parts[path[0]].line(path[1:])
        return self.first_line


def read_document(path: Path) -> Document:
    """Read a `.json` file as JSON and any other as YAML. Every problem is a `DocumentError`."""
    text = _read_text(path)
    if not text.strip():
        raise DocumentError(None, "the file is empty")
    is_json = path.suffix.lower() == ".json"
    events = _json_events(text) if is_json else _expand_aliases(_yaml_events(text))
    document = None
    for event in events:
        if event.is_blank:  # A stray `---`.
            continue
        if document is not None:
            raise DocumentError(event.line, "a second document starts here; keep one to a file")
        document = _build(event, events, depth=0)
    if document is None:
        raise DocumentError(None, "the file is empty but for comments and markers")
    try:
        values.check(document.value)
    except values.BadValueError as error:
        raise DocumentError(document.line(error.path), error.problem) from None
    return document


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise DocumentError(None, f"cannot read the file: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise DocumentError(None, "the file is larger than 1 MiB")
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DocumentError(line, "this is not UTF-8 text; save the file as UTF-8") from None


@dataclass(frozen=True, slots=True)
class _Event:
    kind: type[yaml.Event]
    line: int
    text: str = ""
    bare: bool = False  # A scalar with no quotes, whose spelling decides its type.
    braces: bool = False
    anchor: str | None = None

    @property
    def is_blank(self) -> bool:
        return self.bare and not self.text


_BRACKETS: dict[str, type[yaml.Event]] = {
    "{": yaml.MappingStartEvent,
    "}": yaml.MappingEndEvent,
    "[": yaml.SequenceStartEvent,
    "]": yaml.SequenceEndEvent,
}


def _json_events(text: str) -> Iterator[_Event]:
    try:
        json.loads(text, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        raise DocumentError(error.lineno, f"not valid JSON: {error.msg} (column {error.colno})") from None
    except RecursionError:
        raise DocumentError(None, f"nested more than {values.MAX_DEPTH} levels deep") from None
    # The syntax is sound and no JSON token spans lines, so what remains is to find the tokens.
    for line, content in enumerate(text.split("\n"), start=1):
        for token in _JSON_TOKEN.findall(content):
            if token in _BRACKETS:
                yield _Event(_BRACKETS[token], line)
            elif token in ("NaN", "Infinity", "-Infinity"):  # Python's own additions to JSON.
                raise DocumentError(line, f"not valid JSON: a number must be finite, not {token}")
            elif isinstance(value := _parse(token, line), str):
                yield _Event(yaml.ScalarEvent, line, value)
            else:
                yield _Event(yaml.ScalarEvent, line, token, bare=True)


def _yaml_events(text: str) -> Iterator[_Event]:
    try:
        for event in yaml.parse(text, yaml.CSafeLoader):
            if not isinstance(event, yaml.NodeEvent | yaml.CollectionEndEvent):
                continue
            assert event.start_mark is not None
            line = event.start_mark.line + 1
            tag = getattr(event, "tag", None)
            if tag not in (None, _TEXT_TAG):
                raise DocumentError(line, "YAML tags are not supported; quote text that starts with !")
            yield _Event(
                type(event),
                line,
                text=getattr(event, "value", ""),
                bare=isinstance(event, yaml.ScalarEvent) and not event.style and not tag,
                braces=getattr(event, "flow_style", False),
                anchor=getattr(event, "anchor", None),
            )
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise DocumentError(line, f"not valid YAML: {error.reason}") from None


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> DocumentError:
    assert error.problem_mark is not None
    line = error.problem_mark.line + 1
    found = text[error.problem_mark.index :][:1]
    problem = f"not valid YAML at {repr(found) if found else 'the end of the file'}: {error.problem}"
    if found == "\t":
        problem += "; indent with spaces, not tabs"
    elif error.context_mark and error.context_mark.line + 1 != line:
        problem += f" ({error.context} on line {error.context_mark.line + 1})"
    return DocumentError(line, problem)


def _expand_aliases(events: Iterator[_Event]) -> Iterator[_Event]:
    """Replay an anchor's events for each alias, so that the value shares no parts."""
    seen: list[_Event] = []
    open_collections: list[int] = []
    anchors: dict[str | None, slice] = {}
    budget = _ALIAS_BUDGET
    for event in events:
        if event.kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise DocumentError(
                    event.line, "this alias names no anchor; put text that starts with * in quotes"
                )
            first, *rest = seen[anchors[event.anchor]]
            copy = [replace(first, line=event.line), *rest]
            budget -= sum(_EVENT_COST + len(part.text) for part in copy)
            if budget < 0:
                raise DocumentError(event.line, "aliases make the document too large")
            seen += copy
            yield from copy
            continue
        seen.append(event)
        start = len(seen) - 1
        if issubclass(event.kind, yaml.CollectionStartEvent):
            open_collections.append(start)
        else:
            if issubclass(event.kind, yaml.CollectionEndEvent):
                start = open_collections.pop()
            anchors[seen[start].anchor] = slice(start, len(seen))
        yield event


def _build(event: _Event, events: Iterator[_Event], depth: int) -> Document:
    if event.kind is yaml.ScalarEvent:
        return Document(_scalar(event), event.line)
    if depth >= values.MAX_DEPTH:
        raise DocumentError(event.line, f"nested more than {values.MAX_DEPTH} levels deep")
    if event.kind is yaml.MappingStartEvent:
        return _mapping(event, events, depth)
    items = []
    while (item := next(events)).kind is not yaml.SequenceEndEvent:
        items.append(_build(item, events, depth + 1))
    return Document([item.value for item in items], event.line, dict(enumerate(items)))


def _mapping(start: _Event, events: Iterator[_Event], depth: int) -> Document:
    parts: dict[str | int, Document] = {}
    merged: dict[str | int, Document] = {}
    while (key := next(events)).kind is not yaml.MappingEndEvent:
        if key.kind is not yaml.ScalarEvent:
            raise DocumentError(key.line, _TEMPLATE_HINT % "..." if start.braces else "a key must be text")
        first = next(events)
        if start.braces and first.is_blank:
            raise DocumentError(key.line, f"{key.text!r} has no value. {_TEMPLATE_HINT % key.text}")
        part = _build(first, events, depth + 1)
        if key.bare and key.text == "<<":
            for source in part.parts.values() if isinstance(part.value, list) else [part]:
                if not isinstance(source.value, dict):
                    raise DocumentError(key.line, "<< takes a mapping or a list of mappings")
                for name, inherited in source.parts.items():
                    merged.setdefault(name, inherited)
        elif key.text in parts:
            earlier = parts[key.text].first_line
            raise DocumentError(key.line, f"duplicate key {key.text!r}, first used on line {earlier}")
        else:
            parts[key.text] = Document(part.value, key.line, part.parts)
    parts = merged | parts
    return Document({name: part.value for name, part in parts.items()}, start.line, parts)


def _scalar(event: _Event) -> values.Json:
    if event.bare and event.text in _WORDS:
        return _WORDS[event.text]
    if event.bare and _NUMBER.fullmatch(event.text):
        return _parse(re.sub(r"(?<![0-9])\.", "0.", event.text), event.line)  # JSON spells .5 as 0.5.
    return event.text


def _parse(token: str, line: int) -> values.Json:
    try:
        return values.parse(token)
    except values.BadValueError as error:
        raise DocumentError(line, error.problem) from None
