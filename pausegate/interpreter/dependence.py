"""Which names a template may depend on. It errs towards too many: a word counts wherever it stands."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from pausegate.interpreter.expressions import is_envelope
from pausegate.interpreter.graph import Node
from pausegate.interpreter.values import Json, JsonObject

# Stands for every field of the record.
WHOLE = "*"
_WORD = re.compile(r"([\w$]+)(\s*[.\[])?")
_REGION_KEYS = ("body", "branches", "try", "catch")

# For each input of a child run, the names that its parents read to compute it.
Passed = Mapping[str, Collection[str]]


class Dependence:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self._sources: dict[str, list[Json]] = defaultdict(list)
        self._by_variable: dict[str, frozenset[str]] = {}
        self._inputs: dict[str, Json] = {}
        self._by_input: dict[tuple[str, str | None], frozenset[str]] = {}
        self._records = {"record", "$record", "vars"}
        for node in nodes:
            config: JsonObject = (written := node.as_json()).get("config", {}) | written.get(
                "connectorConfig", {}
            )
            if node.regions():
                config = {key: config[key] for key in config if key not in _REGION_KEYS}
            # A child is given the record, and may build its output from any of it.
            source = [config, "{record}"] if node.type in ("subflow", "map") else config
            for name in (node.id, config.get("outputVariable")):
                if name and node.type != "approval":
                    self._sources[name].append(source)
            self._inputs[node.id] = config.get("input")
            if node.type in ("loop", "map"):
                self._sources[config.get("iteratorVariable", "item")].append(config["collection"])
            if node.type.endswith("_record"):
                self._records |= {node.id, config.get("outputVariable") or node.id}
            assigned = config.get("assignments", {}) if node.type == "assignment" else {}
            pairs = assigned.items() if isinstance(assigned, dict) else (item.values() for item in assigned)
            for name, template in pairs:
                self._sources[name].append(template)

    def sources_of(self, variable: str) -> frozenset[str]:
        if variable not in self._by_variable:
            self._by_variable[variable] = self.names_read(self._sources.get(variable))
        return self._by_variable[variable]

    def computed_from(self, fields: Collection[str]) -> set[str]:
        return {name for name in self._sources if is_any_named(fields, self.sources_of(name))}

    def derived_from(self, fields: Collection[str], passed: Passed) -> set[str]:
        """Also the inputs that a parent has computed from them, and what is computed from those."""
        inputs = {name for name in passed if is_any_named(fields, passed[name])}
        return inputs | self.computed_from({*fields, *inputs}) if fields else set()

    def sources_of_input(self, node_id: str, name: str) -> frozenset[str]:
        """Of one that a `subflow` or `map` gives to its child. One template may make all of them."""
        given = self._inputs[node_id]
        key = name if isinstance(given, dict) and not is_envelope(given) else None
        if (node_id, key) not in self._by_input:
            self._by_input[node_id, key] = self.names_read(given if key is None else given.get(key))
        return self._by_input[node_id, key]

    def names_read(self, template: Json) -> frozenset[str]:
        """Directly, or through the variables and outputs that it reads."""
        names: set[str] = set()
        unvisited = [template]
        while unvisited:
            for name, is_followed in _words(unvisited.pop()):
                if name in self._records and not is_followed:
                    names.add(WHOLE)
                if name not in names:
                    names.add(name)
                    unvisited += self._sources.get(name, ())
        return frozenset(names)


def with_inherited(names: frozenset[str], passed: Passed) -> frozenset[str]:
    """Adds what a run's parents read to compute those of its inputs that are among the names."""
    return names.union(*(passed[name] for name in passed if is_named(name, names)))


def is_named(field: str, names: Collection[str]) -> bool:
    return all(word in names for word, _ in _WORD.findall(field))


def is_any_named(fields: Collection[str], names: Collection[str]) -> bool:
    return any(is_named(field, names) for field in fields)


def is_read(field: str, names: Collection[str]) -> bool:
    return WHOLE in names or is_named(field, names)


def _words(template: Json) -> Iterator[tuple[str, str]]:
    if is_envelope(template):
        yield from _WORD.findall(template["source"])
    elif isinstance(template, dict | list):
        for item in template.values() if isinstance(template, dict) else template:
            yield from _words(item)
    elif isinstance(template, str):
        for placeholder in re.findall(r"\{[^{}]*\}", template):
            yield from _WORD.findall(placeholder)
