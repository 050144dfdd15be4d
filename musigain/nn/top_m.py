"""Each node's m most similar nodes within its graph, as a [nodes, m] table.

A row starts with the node itself, and ends in −1 where its graph has fewer than m nodes.
"""

import numpy as np
import torch

from musigain.config.settings import NetworkSettings
from musigain.errors import InputError
from musigain.nn.blocks import NodeInputs
from musigain_labels.execution.jit import Array, kernel

# Cosines are rounded to this, so that nearly equal ones tie. Ties are broken by id hash.
RESOLUTION = 2.0**-20
MOST_EXACT = 200_000  # nodes in a graph, all pairs of which are compared
PAIRS_AT_ONCE = 1 << 22
MOST_ROWS = 256  # of a block, which may span several small graphs


def top_m(keys: Array, inputs: NodeInputs, settings: NetworkSettings) -> Array:
    """`keys` are those of `SimilarAttention`: a cosine for each node, or its direction."""
    search = _sorted if settings.top_m_search == "sorted" else _exact
    return search(keys, inputs.graph, inputs.id_hash, settings.top_m)


def check_search(inputs: NodeInputs, settings: NetworkSettings) -> None:
    is_exact = settings.top_m and settings.top_m_search == "exact"
    if is_exact and (largest := np.bincount(inputs.graph).max()) > MOST_EXACT:
        raise InputError(
            f"Exact Top-m search compares all pairs, so it takes at most {MOST_EXACT:,} nodes, not "
            f"{largest:,}. Pass --set network.top_m_search=sorted."
        )


def _sorted(cosine: Array, graph: Array, id_hash: Array, m: int) -> Array:
    """Sort by the cosine to one axis. A node's Top-m is then the window around it."""
    order = np.lexsort((id_hash, np.rint(cosine / RESOLUTION).astype(np.int32), graph))
    table = np.full((len(order), m), -1, np.int32)
    _fill_windows(order, np.append(0, np.bincount(graph).cumsum()), table)
    return table


@kernel
def _fill_windows(order: Array, starts: Array, table: Array) -> None:
    for graph in range(len(starts) - 1):
        start, stop = starts[graph], starts[graph + 1]
        size = min(table.shape[1], stop - start)
        for place in range(start, stop):
            first = min(max(start, place - size // 2), stop - size)
            for step in range(size):
                table[order[place], step] = order[first + step]
            table[order[place], place - first] = order[first]
            table[order[place], 0] = order[place]


def _exact(directions: Array, graph: Array, id_hash: Array, m: int) -> Array:
    """A block of rows at a time, against the graphs that they are in."""
    order = np.lexsort((id_hash, graph))
    directions, graph = directions[order], graph[order]
    table = np.full((len(order), m), -1, np.int32)
    rows = min(MOST_ROWS, max(1, PAIRS_AT_ONCE // np.bincount(graph).max()))
    for start in range(0, len(order), rows):
        own = np.arange(start, min(start + rows, len(order)))
        others = np.arange(*graph.searchsorted([graph[own[0]], graph[own[-1]] + 1]))
        cosine = directions[own] @ directions[others[0] : others[-1] + 1].T
        # Whole numbers order by cosine, and the fraction by id hash.
        merit = np.rint(cosine / RESOLUTION) - np.arange(len(others)) / len(others)
        merit[graph[own, None] != graph[others]] = -np.inf
        merit[own - start, own - others[0]] = np.inf
        best, places = (t.numpy() for t in torch.from_numpy(merit).topk(min(m, len(others))))
        table[order[own], : best.shape[1]] = np.where(best > -np.inf, order[others[places]], -1)
    return table
