"""Prints a table for each part, and one line of JSON."""

import argparse
import inspect
import json

import uvloop

from benchmarks import parked, reads, scale, side_by_side, starting, steps
from benchmarks.report import Figures
from tests.rig.installation import installation

PARTS = {each.__name__.split(".")[1]: each for each in (side_by_side, steps, reads, parked, scale, starting)}


def measure(name: str) -> Figures:
    if PARTS[name] is starting:
        return starting.measure()
    # One caller makes all the requests, so the rate limit is lifted.
    with installation("postgres", PAUSEGATE_REQUESTS_PER_MINUTE=10**7) as stack:
        figures = PARTS[name].measure(stack)
        return uvloop.run(figures) if inspect.iscoroutine(figures) else figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default, all"
    )
    names = parser.parse_args().parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")
    print(json.dumps({key: round(value, 2) for name in names for key, value in measure(name).items()}))
