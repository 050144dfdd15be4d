"""What a catalogue holds, before any work is spent on it."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from musigain.config.options import validated
from musigain.graph import Graph
from musigain_labels.execution.jit import Array

HUBS_SHOWN, LOOKALIKES_SHOWN = 10, 3
PLACEHOLDER_DEGREE = 5
PLACEHOLDER = (
    r"^(\w+:)?[\[(<]?(unknown( (artist|album|genre|composer))?|various( artists)?|v/?a|#?n/?a|none"
    r"|null|nan|\\N|anonymous|no (artist|album|genre)|unspecified|not available|[-?]+)[\])>]?$"
)


@validated
def inspect(graph: Graph) -> dict[str, Any]:
    """Counts by type, components, hubs, and the rows that reading skipped or merged."""
    degree = graph.adjacency.degree
    sizes = np.bincount(graph.adjacency.components())
    hubs = np.argsort(-degree, kind="stable")[:HUBS_SHOWN]
    return {
        "nodes": len(graph),
        "edges": graph.adjacency.edges,
        "node_types": graph.node_types.counts(),
        "edge_types": graph.edges.types.counts(),
        "components": {
            "count": len(sizes),
            "largest": int(sizes.max()),
            "isolated_nodes": int((degree == 0).sum()),
        },
        "hubs": _with_degree(graph, hubs).to_pylist(),
        "placeholders": placeholders(graph).to_pylist(),
        "lookalikes": lookalikes(graph),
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


def lookalikes(graph: Graph) -> list[list[str]]:
    """Some groups of ids that differ only in case, letter width, a full stop, or a final ".0"."""
    ids = graph.nodes["id"].combine_chunks()
    loose = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(ids, "NFKC")), r"\.0*$", "")
    group = np.asarray(pc.dictionary_encode(loose).indices)
    shared = np.flatnonzero(np.bincount(group) > 1)[:LOOKALIKES_SHOWN]
    return [ids.filter(group == code)[:LOOKALIKES_SHOWN].to_pylist() for code in shared]


def _with_degree(graph: Graph, nodes: Array) -> pa.Table:
    table = pa.table(graph.identify(nodes) | {"degree": graph.adjacency.degree[nodes]})
    return table.sort_by([("degree", "descending")])
