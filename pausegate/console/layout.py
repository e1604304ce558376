"""Where a flow's nodes and edges go on the page. Graphviz is given only sizes, and no text."""

import asyncio
import json
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anyio import run_process
from async_lru import alru_cache

from pausegate.interpreter.drawing import caption_of, regions_of
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.graph import Block, Edge, Node

WIDTH, HEIGHT, MARGIN = 204, 58, 12
LINE_LENGTH, CAPTION_LENGTH = 26, 28
LAYOUT_SECONDS = 60


@dataclass(frozen=True)
class Box:
    node: Node
    x: float
    y: float

    width, height = WIDTH, HEIGHT

    @property
    def lines(self) -> list[str]:
        return textwrap.wrap(self.node.label or self.node.id, LINE_LENGTH, max_lines=2, placeholder="…")


@dataclass(frozen=True)
class Arrow:
    source: str
    target: str
    # None where it leads into a region.
    edge: Edge | None
    path: str
    caption: str
    caption_at: tuple[float, float]


@dataclass(frozen=True)
class Layout:
    width: float
    height: float
    boxes: list[Box]
    arrows: list[Arrow]
    # Each as x, y, width and height.
    regions: list[tuple[float, float, float, float]]


async def layout_of(flow: Flow) -> Layout:
    numbers, links = {name: number for number, name in enumerate(flow.nodes_by_id)}, list(_links(flow))
    lines = [
        "digraph { nodesep=0.35; ranksep=0.32; nslimit=20; nslimit1=20;",
        f'node [shape=box, fixedsize=true, label="", width={WIDTH / 72}, height={HEIGHT / 72}];',
        "edge [fontsize=13, arrowsize=0.3];",
        *_nodes(flow, numbers),
    ]
    for number, (source, target, edge, caption) in enumerate(links):
        label = f', label="{"n" * len(caption)}"' if caption else ""
        ends = numbers[source], numbers[target]
        # Laid out forwards, so that it does not turn the flow upside down.
        lines.append(
            f"{ends[1]} -> {ends[0]} [id={number}, dir=back{label}];"
            if _goes_back(edge)
            else f"{ends[0]} -> {ends[1]} [id={number}{label}];"
        )
    # Unseen, so that what follows a block lies below its regions.
    lines += [
        f"{numbers[region.nodes[-1].id]} -> {numbers[edge.target]} [style=invis];"
        for node in flow.nodes_by_id.values()
        for region in node.regions()
        for edge in flow.edges_from[node.id]
        if not _goes_back(edge)
    ]
    drawn = await _drawn("\n".join([*lines, "}"]))
    width, height = map(float, drawn["bb"].split(",")[2:])

    def point(text: str) -> tuple[float, float]:
        x, y = map(float, text.split(",")[-2:])
        return round(x + MARGIN, 1), round(height - y + MARGIN, 1)

    layout, nodes = (
        Layout(width + 2 * MARGIN, height + 2 * MARGIN, [], [], []),
        list(flow.nodes_by_id.values()),
    )
    for part in drawn["objects"]:
        if "pos" in part:
            x, y = point(part["pos"])
            layout.boxes.append(Box(nodes[int(part["name"])], x - WIDTH / 2, y - HEIGHT / 2))
        elif "bb" in part:
            left, bottom, right, top = map(float, part["bb"].split(","))
            layout.regions.append((left + MARGIN, height - top + MARGIN, right - left, top - bottom))
    for part in (part for part in drawn.get("edges", ()) if part.get("id")):
        source, target, edge, caption = links[int(part["id"])]
        tip, *curve = map(point, part["pos"].split())
        first, *rest = (f"{x},{y}" for x, y in (curve[::-1] if _goes_back(edge) else curve))
        path = f"M{first} C{' '.join(rest)} L{tip[0]},{tip[1]}"
        layout.arrows.append(Arrow(source, target, edge, path, caption, point(part.get("lp", "0,0"))))
    return layout


@alru_cache(maxsize=256)
async def _drawn(dot: str) -> Any:
    async with asyncio.timeout(LAYOUT_SECONDS):
        done = await run_process(
            [sys.executable, "-P", Path(__file__).with_name("dot.py")], input=dot.encode()
        )
    return json.loads(done.stdout)


def _goes_back(edge: Edge | None) -> bool:
    return edge is not None and edge.type == "back"


def _links(flow: Flow) -> Iterator[tuple[str, str, Edge | None, str]]:
    for node in flow.nodes_by_id.values():
        for name, region in regions_of(node):
            yield node.id, region.entry, None, name
        for edge in flow.edges_from[node.id]:
            caption = " ".join(caption_of(edge).split())
            yield (
                node.id,
                edge.target,
                edge,
                caption if len(caption) <= CAPTION_LENGTH else caption[: CAPTION_LENGTH - 1] + "…",
            )


def _nodes(graph: Flow | Block, numbers: dict[str, int]) -> Iterator[str]:
    for node in graph.nodes:
        yield f"{numbers[node.id]};"
        for region in node.regions():
            yield from (f"subgraph cluster_{numbers[region.entry]} {{", *_nodes(region, numbers), "}")
