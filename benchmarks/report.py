"""Timing, and tables as the docs hold them."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

Figures = dict[str, float]


def median_ms(action: Callable[[], Any], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def show(heads: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    cells = [heads, *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in (cells[0], ["-" * width for width in widths], *cells[1:]):
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |")
    print(flush=True)


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    return (
        f"{value:,.0f}"
        if value >= 20 or value == int(value)
        else f"{value:.2g}"
        if value < 1
        else f"{value:.1f}"
    )
