"""A run's lineage: `<root id>/<s or m><hash of the parent's node id>:<child id>/…`.

One prefix test then finds the pauses under a run, or under one of its nodes, at any depth.
"""

import hashlib

MAX_DEPTH = 16


def under_node(lineage: str, node_id: str, is_map: bool) -> str:
    return f"{lineage}/{'m' if is_map else 's'}{hashlib.sha256(node_id.encode()).hexdigest()[:12]}:"


def run_ids(lineage: str) -> list[str]:
    return [segment.rpartition(":")[2] for segment in lineage.split("/")]


def passes_a_map(ancestor: str, descendant: str) -> bool:
    return "/m" in descendant.removeprefix(ancestor)
