"""The structural measures of a node, each for a whole graph and for new nodes.

A whole graph takes about linear time. A new node takes one step of the measure's recurrence from the
stored values of its neighbours, so its value is an estimate.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from musigain.features.structure import ByNode, neighbour_mean_max, neighbour_sum
from musigain.graph import Graph
from musigain_labels import Adjacency
from musigain_labels.adjacency import is_linked
from musigain_labels.execution.jit import Array, kernel

DAMPING, PAGERANK_STEPS = 0.85, 50
LONGEST_WALK = 6


@dataclass(frozen=True)
class NewNodes:
    """New nodes and their old neighbours, numbered as in `links`."""

    links: Adjacency
    old: Array  # each node's number in `old_graph`, or −1 if it is new
    old_graph: Adjacency
    old_measures: ByNode  # by node of `old_graph`

    @cached_property
    def is_new(self) -> Array:
        return self.old < 0

    @cached_property
    def other_links(self) -> Array:
        """How many links a neighbour of a new node has, besides the one to that node."""
        return self.stored("degree", self.links.degree - 1)

    def stored(self, measure: str, if_new: Array | float) -> Array:
        """The old nodes' values of a measure. New nodes have none, and get `if_new`."""
        return np.where(self.is_new, if_new, self.old_measures[measure][self.old].T).T


def pagerank(graph: Adjacency) -> Array:
    """Scaled to a mean of 1, so that graphs of different sizes compare."""
    matrix, degree = graph.matrix(), graph.degree
    rank = np.ones(graph.nodes)
    for _ in range(PAGERANK_STEPS):
        rank = DAMPING * (matrix @ (rank / np.maximum(degree, 1)))
        rank += 1 - rank.mean()
    return rank


def _new_pagerank(new: NewNodes) -> Array:
    passed_on = new.stored("pagerank", 1) / np.maximum(new.other_links + 1, 1)
    return 1 - DAMPING + DAMPING * neighbour_sum(new.links, passed_on)


def coreness(graph: Adjacency) -> Array:
    core = graph.degree
    order = np.argsort(core, kind="stable")
    first = np.searchsorted(core[order], np.arange(core.max() + 1))
    _peel(graph, core, order, np.argsort(order), first)
    return core


@kernel
def _peel(graph: Adjacency, degree: Array, order: Array, place: Array, first: Array) -> None:
    """Batagelj and Zaveršnik's algorithm. `order` stays sorted by what remains of each degree."""
    for turn in range(len(order)):
        node = order[turn]
        for edge in range(graph.indptr[node], graph.indptr[node + 1]):
            other = graph.indices[edge]
            if degree[other] > degree[node]:
                front, back = first[degree[other]], place[other]
                order[back], order[front] = order[front], other
                place[order[back]], place[other] = back, front
                first[degree[other]] += 1
                degree[other] -= 1


def _new_coreness(new: NewNodes) -> Array:
    """The h-index of the neighbours' coreness."""
    links = new.links
    core = np.maximum(new.stored("coreness", links.degree), 1)[links.indices]
    place = 1 + np.arange(len(core)) - links.indptr[links.rows]
    return np.bincount(links.rows, core[np.lexsort((-core, links.rows))] >= place, links.nodes)


def clustering(graph: Adjacency) -> Array:
    degree = graph.degree
    by_degree = np.argsort(-degree, kind="stable")
    triangles, counts = np.zeros((2, graph.nodes))
    _count_triangles(graph.induced(by_degree), np.full(graph.nodes, -1), counts)
    triangles[by_degree] = counts
    return _share_of_pairs(triangles, degree)


@kernel
def _count_triangles(graph: Adjacency, marked_by: Array, triangles: Array) -> None:
    """Nodes come by falling degree, and only edges to earlier nodes are followed: no hub is scanned."""
    for a in range(len(triangles)):
        for first in range(graph.indptr[a], graph.indptr[a + 1]):
            b = graph.indices[first]
            if b > a:
                break
            marked_by[b] = a
            for second in range(graph.indptr[b], graph.indptr[b + 1]):
                c = graph.indices[second]
                if c > b:
                    break
                if marked_by[c] == a:
                    triangles[a] += 1
                    triangles[b] += 1
                    triangles[c] += 1


def _new_clustering(new: NewNodes) -> Array:
    triangles = np.zeros(new.links.nodes)
    _count_new_triangles(new.old_graph, new.links, new.old, triangles)
    return _share_of_pairs(triangles, new.links.degree)


@kernel
def _count_new_triangles(
    old_graph: Adjacency, links: Adjacency, old: Array, triangles: Array
) -> None:
    for node in range(len(old)):
        if old[node] >= 0:
            continue
        for first in range(links.indptr[node], links.indptr[node + 1]):
            for second in range(first + 1, links.indptr[node + 1]):
                a, b = links.indices[first], links.indices[second]
                is_old = old[a] >= 0 and old[b] >= 0
                triangles[node] += (
                    is_linked(old_graph, old[a], old[b]) if is_old else is_linked(links, a, b)
                )


def _share_of_pairs(triangles: Array, degree: Array) -> Array:
    return 2 * triangles / np.maximum(degree * (degree - 1), 1)


def log_walks(graph: Adjacency) -> Array:
    """[nodes, lengths]: log(1 + the non-backtracking walks of each length from 2 up).

    In a tree, they count the nodes at each distance. In a dense graph, the counts outgrow float32.
    """
    matrix, degree = graph.matrix(), graph.degree.astype(np.float64)
    counts = [degree, matrix @ degree - degree]
    while len(counts) < LONGEST_WALK:
        counts.append(np.maximum(matrix @ counts[-1] - (degree - 1) * counts[-2], 0))
    return np.log1p(np.column_stack(counts[1:]))


def _new_log_walks(new: NewNodes) -> Array:
    shorter = new.other_links, *np.expm1(new.stored("log walks", 0).T[:-1], dtype=np.float64)
    return np.log1p(np.column_stack([neighbour_sum(new.links, walks) for walks in shorter]))


def component_size(graph: Adjacency) -> Array:
    component = graph.components()
    return np.bincount(component)[component]


def _new_component_size(new: NewNodes) -> Array:
    return 1 + neighbour_mean_max(new.links, new.stored("component size", new.links.degree))[1]


def _new_cut_off(new: NewNodes) -> Array:
    """Counts only the neighbours that have no other link."""
    return neighbour_sum(new.links, new.other_links == 0)


class Measure(NamedTuple):
    of_graph: Callable[[Graph], Array]
    of_new_nodes: Callable[[NewNodes], Array]  # only the rows of the new nodes are read
    group: str | None = "structure"  # the feature group that needs it; None for every model


# Snapshots store the measures under these names.
MEASURES = {
    "degree": Measure(lambda graph: graph.adjacency.degree, lambda new: new.links.degree, None),
    "clustering": Measure(lambda graph: clustering(graph.adjacency), _new_clustering, None),
    "cut off": Measure(lambda graph: graph.cut_off, _new_cut_off, None),
    "coreness": Measure(lambda graph: coreness(graph.adjacency), _new_coreness),
    "component size": Measure(lambda graph: component_size(graph.adjacency), _new_component_size),
    "pagerank": Measure(lambda graph: pagerank(graph.adjacency), _new_pagerank),
    "log walks": Measure(lambda graph: log_walks(graph.adjacency), _new_log_walks),
}
