"""What happens when given nodes are really removed, by searching again without them."""

from typing import NamedTuple

import numpy as np

from musigain_labels.adjacency import Adjacency
from musigain_labels.execution.jit import Array, kernel
from musigain_labels.search import UNREACHED, distances, inverse, search

SEVERAL = -1


class Removal(NamedTuple):
    """Losses are of pairs that the node is not part of, counted at their end nearer to it."""

    cut_off: Array  # the nodes that are parted from the largest piece
    lengthened: Array  # the nodes whose paths grow, those that lose most first
    link: int | None  # the neighbour through which most of the loss must pass
    link_share: float
    others_share: float  # of the node's label
    sources: int  # as many as its component has other nodes, if all this is exact


def removal(graph: Adjacency, node: int, most_sources: int) -> Removal:
    from_node, order = np.full(graph.nodes, UNREACHED, np.int32), np.empty(graph.nodes, np.int32)
    order = order[: search(graph, node, from_node, order)]
    first_step = np.full(graph.nodes, SEVERAL, np.int32)
    _find_first_steps(graph, order, from_node, first_step)
    # Evenly along the search order, which is a sample stratified by distance.
    count = min(most_sources, len(order) - 1)
    sources = order[1 + ((np.arange(count) + 0.5) * (len(order) - 1) / max(1, count)).astype(int)]

    near_end, by_far_link = np.zeros((2, graph.nodes))
    for source in sources:
        before, after = distances(graph, source), distances(graph, source, without=node)
        hurt = np.flatnonzero(before != after)
        hurt = hurt[hurt != node]
        weight = 1 + np.sign(from_node[source] - from_node[hurt])
        loss = weight * (inverse(before[hurt]) - inverse(after[hurt])) * (len(order) - 1) / count
        near_end[hurt] += loss
        if first_step[source] != SEVERAL:
            by_far_link[first_step[source]] += loss.sum()

    cut_off, others = _cut_off(graph, node), near_end.sum()
    is_single = first_step != SEVERAL
    by_near_link = np.bincount(first_step[is_single], near_end[is_single], graph.nodes)
    # Both links of a bridge carry everything. The one to look at leads to the side that hangs on it.
    link = int(np.argmax(by_far_link + 1.001 * by_near_link))
    link_share = float((by_far_link + by_near_link)[link] / others) if others else 0.0
    near_end[cut_off] = 0
    lengthened = np.flatnonzero(near_end)
    return Removal(
        cut_off,
        lengthened[np.argsort(-near_end[lengthened], kind="stable")],
        link if link_share else None,
        link_share,
        float(others / (others + 2 * inverse(from_node).sum())) if others else 0.0,
        count,
    )


@kernel
def _find_first_steps(graph: Adjacency, order: Array, distance: Array, first_step: Array) -> None:
    """The neighbour of `order[0]` with which every shortest path to a node begins, if there is one."""
    for node in order[1:]:
        step, is_first = node, True
        for other in graph.indices[graph.indptr[node] : graph.indptr[node + 1]]:
            if 0 < distance[other] < distance[node]:
                step = first_step[other] if is_first or first_step[other] == step else SEVERAL
                is_first = False
        first_step[node] = step


def _cut_off(graph: Adjacency, node: int) -> Array:
    distance, order = np.full(graph.nodes, UNREACHED, np.int32), np.empty(graph.nodes, np.int32)
    distance[node], pieces = 0, []
    for neighbour in graph.neighbours(node).tolist():
        if distance[neighbour] == UNREACHED:
            pieces.append(order[: search(graph, neighbour, distance, order)].copy())
    pieces.sort(key=len)
    return np.concatenate([order[:0], *pieces[:-1]])


def efficiency_without(graph: Adjacency, sources: Array, removed: Array) -> float:
    """Σ 1/d from these sources, once these nodes are gone."""
    return float(sum(inverse(distances(graph, source, removed)).sum() for source in sources))
