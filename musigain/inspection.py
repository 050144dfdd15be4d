"""What a catalogue holds, before any work is spent on it."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from musigain.graph import Graph
from musigain_labels.compiled import Array

HUBS_SHOWN = 10
PLACEHOLDER_DEGREE = 5
PLACEHOLDER = (
    r"^(\w+:)?[\[(<]?(unknown( (artist|album|genre|composer))?|various( artists)?|v/?a|#?n/?a|none"
    r"|null|nan|\\N|anonymous|no (artist|album|genre)|unspecified|not available|[-?]+)[\])>]?$"
)


def inspect(graph: Graph) -> dict[str, Any]:
    """Counts by type, components, hubs, and the rows that reading skipped or merged."""
    degree = graph.adjacency.degree
    sizes = np.bincount(graph.adjacency.components())
    hubs = np.argsort(-degree, kind="stable")[:HUBS_SHOWN]
    return {
        "nodes": len(graph),
        "edges": len(graph.adjacency.indices) // 2,
        "node_types": graph.node_types.counts(),
        "edge_types": graph.edges.types.counts(),
        "components": {
            "count": len(sizes),
            "largest": int(sizes.max()),
            "isolated_nodes": int((degree == 0).sum()),
        },
        "hubs": _with_degree(graph, hubs).to_pylist(),
        "placeholders": placeholders(graph).to_pylist(),
        "skipped": graph.skipped,
    }


def placeholders(graph: Graph) -> pa.Table:
    """Nodes such as "Unknown", which link things that have nothing in common and so rank high."""
    linked = np.flatnonzero(graph.adjacency.degree >= PLACEHOLDER_DEGREE)
    rows = graph.nodes.take(linked)
    is_match = pc.match_substring_regex(
        pc.coalesce(rows["name"], rows["id"]), PLACEHOLDER, ignore_case=True
    )
    return _with_degree(graph, linked[np.asarray(is_match)])


def _with_degree(graph: Graph, nodes: Array) -> pa.Table:
    table = pa.table(graph.identify(nodes) | {"degree": graph.adjacency.degree[nodes]})
    return table.sort_by([("degree", "descending")])
