"""How a flow is drawn: what its edges and regions are called, and the whole of it in Mermaid."""

import re
from collections.abc import Iterator

from pausegate.interpreter.flow import Flow
from pausegate.interpreter.graph import Block, Edge, Node

_SHAPES = {
    "start": '(["{}"])',
    "end": '(["{}"])',
    "decision": '{{"{}"}}',
    "approval": '{{{{"{}"}}}}',
    "subflow": '[["{}"]]',
}


def caption_of(edge: Edge) -> str:
    return (
        edge.label
        or edge.condition
        or ("on failure" if edge.type == "fault" else "otherwise" if edge.is_default else "")
    )


def regions_of(node: Node) -> list[tuple[str, Block]]:
    regions = node.regions()
    names = {"loop": ["each item"], "try_catch": ["try", "catch"]}.get(node.type)
    return [
        (names[index] if names else f"branch {index + 1}", region) for index, region in enumerate(regions)
    ]


def as_mermaid(flow: Flow) -> str:
    ids = {name: f"n{number}" for number, name in enumerate(flow.nodes_by_id)}

    def lines(graph: Flow | Block, indent: str) -> Iterator[str]:
        for node in graph.nodes:
            yield (
                indent
                + ids[node.id]
                + _SHAPES.get(node.type, '["{}"]').format(_escaped(node.label or node.id))
            )
            for number, (name, region) in enumerate(regions_of(node)):
                yield f'{indent}subgraph {ids[node.id]}r{number}["{name}"]'
                yield from lines(region, indent + "  ")
                yield f"{indent}end"
                yield f"{indent}{ids[node.id]} -.-> {ids[region.entry]}"
        for edge in graph.edges:
            arrow, caption = "-.->" if edge.type in ("fault", "back") else "-->", _escaped(caption_of(edge))
            yield (
                f"{indent}{ids[edge.source]} {arrow}"
                + (f'|"{caption}"|' if caption else "")
                + f" {ids[edge.target]}"
            )

    return "\n".join(["flowchart TD", *lines(flow, "  ")])


def _escaped(text: str) -> str:
    """Mermaid reads markup, entities and directives even inside quotes."""
    return re.sub(r"[^\w ,.?!'=/+-]", lambda found: f"#{ord(found[0])};", " ".join(text.split()))
