"""The links that nodes gained or lost between two nights."""

import numpy as np
import pyarrow as pa

from musigain.graph import Graph
from musigain_labels.execution.jit import Array


def link_changes(before: Graph, after: Graph, pairs: Array, earlier: Array) -> dict[str, pa.Array]:
    """The columns `gained` and `lost`: for each of the [2, k] nodes, a list of the other ends."""
    gained, lost = [], []
    for old, new in pairs.T:
        had, has = (
            graph.adjacency.neighbours(node) if node >= 0 else np.empty(0, np.int32)
            for graph, node in ((before, old), (after, new))
        )
        gained.append(has[~np.isin(earlier[has], had)])
        lost.append(had[~np.isin(had, earlier[has])])
    return {"gained": _as_lists(after, gained), "lost": _as_lists(before, lost)}


def _as_lists(graph: Graph, lists: list[Array]) -> pa.Array:
    ends = pa.table(graph.identify(np.concatenate([np.empty(0, np.int32), *lists])))
    fields = ["id", "type", "name"]
    values = pa.StructArray.from_arrays([ends[name].combine_chunks() for name in fields], fields)
    return pa.ListArray.from_arrays(np.cumsum([0, *map(len, lists)], dtype=np.int32), values)
