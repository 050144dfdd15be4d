"""Breadth-first search from up to LANES sources at once, with a bit for each (Then et al., VLDB 2014).

A kernel drives it level by level:

    size = start(wave, sources, first, last)
    while size:
        ...  # wave.node[:size] lie at this distance, in the lanes of wave.lanes[:size]
        size = advance(graph, wave, size, first, last)

Nodes `first` to `last` must hold every component that has a source. Others are never touched.
"""

from typing import NamedTuple, Protocol

import numpy as np

from musigain_labels.execution.jit import Array, frozen, i64, kernel, step, u32
from musigain_labels.execution.lanes import LANES, Mask, count, load, masks, nothing, only, store
from musigain_labels.search import NOTHING

NO_SOURCE = -1
PUSH_COST = 3  # of an edge, against pulling along it


class Links(Protocol):
    """A named tuple with an undirected graph's CSR arrays."""

    @property
    def indptr(self) -> Array: ...

    @property
    def indices(self) -> Array: ...


class Wave(NamedTuple):
    """Scratch arrays, which serve any number of searches."""

    node: Array  # the frontier, by place
    lanes: Array
    next_node: Array
    next_lanes: Array
    place: Array  # by node, like the next two: where it last stood in a frontier
    seen: Array
    is_removed: Array
    running: Array  # one mask: the lanes that have a source

    @classmethod
    def over(cls, graph: Links, without: Array = NOTHING) -> "Wave":
        """For searches that treat the nodes `without` as gone."""
        nodes = len(graph.indptr) - 1
        is_removed = np.zeros(nodes, bool)
        is_removed[without] = True
        node, next_node, place = np.zeros((3, nodes), np.uint32)
        lanes, next_lanes, seen = masks(3, nodes)
        return cls(node, lanes, next_node, next_lanes, place, seen, is_removed, masks(1))


def batches(sources: Array) -> list[Array]:
    """The sources of one search after another."""
    return [
        frozen(sources[at : at + LANES].astype(np.int64)) for at in range(0, len(sources), LANES)
    ]


def pairs_by_distance(graph: Links, sources: Array, without: Array = NOTHING) -> Array:
    """How many pairs of a source and a node lie at each distance, once `without` are gone."""
    wave = Wave.over(graph, without)
    pairs = np.zeros(len(wave.place), np.int64)
    for batch in batches(sources):
        _count_pairs(graph, wave, batch, pairs)
    return np.trim_zeros(pairs, "b")


@kernel
def _count_pairs(graph: Links, wave: Wave, sources: Array, pairs: Array) -> None:
    size, distance = start(wave, sources, 0, len(pairs)), 0
    while size:
        for place in range(size):
            pairs[distance] += count(load(wave.lanes, place))
        size, distance = advance(graph, wave, size, 0, len(pairs)), distance + 1


@step
def start(wave: Wave, sources: Array, first: int, last: int) -> int:
    """Begin anew, with a lane for each of `sources`. Returns the size of the frontier."""
    store(wave.running, 0, nothing())
    for node in range(first, last):
        store(wave.seen, node, nothing())
    size = 0
    for lane in range(len(sources)):
        size = add_source(wave, size, sources[lane], lane)
    return size


@step
def add_source(wave: Wave, size: int, node: int, lane: int) -> int:
    """Let an idle lane set out from the present level."""
    if node == NO_SOURCE or wave.is_removed[node]:
        return size
    store(wave.running, 0, load(wave.running, 0) | only(lane))
    return _enter(wave, wave.node, wave.lanes, size, u32(node), only(lane))


@step
def advance(graph: Links, wave: Wave, size: int, first: int, last: int) -> int:
    """Move the frontier on by a level, from whichever side has fewer edges to look at."""
    edges, all_edges = 0, i64(graph.indptr[last] - graph.indptr[first])
    for place in range(size):
        node = wave.node[place]
        edges += i64(graph.indptr[node + 1] - graph.indptr[node])
    if PUSH_COST * edges > all_edges:
        return _pull(graph, wave, first, last)
    return _push(graph, wave, size)


@step
def _enter(wave: Wave, nodes: Array, lanes: Array, size: int, node: int, new: Mask) -> int:
    store(wave.seen, node, load(wave.seen, node) | new)
    place = wave.place[node]
    if place < size and nodes[place] == node:
        store(lanes, place, load(lanes, place) | new)
        return size
    wave.place[node], nodes[u32(size)] = size, node
    store(lanes, size, new)
    return size + 1


@step
def _push(graph: Links, wave: Wave, size: int) -> int:
    """The frontier hands its lanes to its neighbours."""
    found = 0
    for place in range(size):
        node, lanes = wave.node[place], load(wave.lanes, place)
        for edge in range(graph.indptr[node], graph.indptr[node + 1]):
            neighbour = u32(graph.indices[edge])
            new = lanes & ~load(wave.seen, neighbour)
            if new and not wave.is_removed[neighbour]:
                found = _enter(wave, wave.next_node, wave.next_lanes, found, neighbour, new)
    for place in range(found):
        wave.node[place] = wave.next_node[place]
        store(wave.lanes, place, load(wave.next_lanes, place))
    return found


@step
def _pull(graph: Links, wave: Wave, first: int, last: int) -> int:
    """Every node collects the lanes that have seen a neighbour, but not itself."""
    found, running = 0, load(wave.running, 0)
    for node in range(u32(first), u32(last)):
        unseen = running & ~load(wave.seen, node)
        if unseen and not wave.is_removed[node]:
            near = nothing()
            for edge in range(graph.indptr[node], graph.indptr[node + 1]):
                near |= load(wave.seen, graph.indices[edge])
            wave.node[u32(found)] = node
            store(wave.lanes, found, near & unseen)
            found += bool(near & unseen)
    for place in range(found):
        node = wave.node[place]
        wave.place[node] = place
        store(wave.seen, node, load(wave.seen, node) | load(wave.lanes, place))
    return found
