"""Structural measures that take about linear time."""

import numpy as np

from musigain_labels import Adjacency
from musigain_labels.execution.jit import Array, kernel

ByNode = dict[str, Array]

DAMPING, PAGERANK_STEPS = 0.85, 50
LONGEST_WALK = 6


def pagerank(graph: Adjacency) -> Array:
    """Scaled to a mean of 1, so that graphs of different sizes compare."""
    matrix, degree = graph.matrix(), graph.degree
    rank = np.ones(graph.nodes)
    for _ in range(PAGERANK_STEPS):
        rank = DAMPING * (matrix @ (rank / np.maximum(degree, 1)))
        rank += 1 - rank.mean()
    return rank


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


def clustering(graph: Adjacency) -> Array:
    degree = graph.degree
    by_degree = np.argsort(-degree, kind="stable")
    triangles, counts = np.zeros((2, graph.nodes))
    _count_triangles(graph.induced(by_degree), np.full(graph.nodes, -1), counts)
    triangles[by_degree] = counts
    return 2 * triangles / np.maximum(degree * (degree - 1), 1)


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


def walk_counts(graph: Adjacency) -> list[Array]:
    """Walks of length 2 and up that never turn straight back. In a tree they count its nodes."""
    matrix, degree = graph.matrix(), graph.degree.astype(np.float64)
    counts = [degree, matrix @ degree - degree]
    while len(counts) < LONGEST_WALK:
        counts.append(np.maximum(matrix @ counts[-1] - (degree - 1) * counts[-2], 0))
    return counts[1:]


def around(graph: Adjacency, values: Array) -> tuple[Array, Array]:
    """The mean and the greatest of each node's neighbours' values; its own, if it has none.

    Training sees only a few sampled neighbours, from which it could not learn these.
    """
    linked, mean, greatest = graph.degree > 0, values.copy(), values.copy()
    neighbours, starts = values[graph.indices], graph.indptr[:-1][linked]
    mean[linked] = np.add.reduceat(neighbours, starts) / graph.degree[linked]
    greatest[linked] = np.maximum.reduceat(neighbours, starts)
    return mean, greatest


def total_around(graph: Adjacency, values: Array) -> Array:
    return np.bincount(graph.rows, values[graph.indices], graph.nodes)


def measure_structure(graph: Adjacency) -> ByNode:
    """The measures that depend on more than a node's neighbours."""
    component = graph.components()
    measures = {
        "coreness": coreness(graph),
        "component size": np.bincount(component)[component],
        "pagerank": pagerank(graph),
        # Walks in a dense graph soon outgrow float32.
        "log walks": np.log1p(np.column_stack(walk_counts(graph))),
    }
    return {name: values.astype(np.float32) for name, values in measures.items()}


def structure_features(graph: Adjacency, measures: ByNode, nodes: int) -> ByNode:
    """On a log scale. `nodes` is the size of the catalogue, of which `graph` may be a part."""
    degree, cut_off = measures["degree"], measures["cut off"]
    counts = {
        "cut off": cut_off,
        "coreness": measures["coreness"],
        "leaf neighbours": total_around(graph, degree == 1),
        "neighbours' 1/degree": total_around(graph, 1 / np.maximum(degree, 1)),
        "behind neighbours of degree 2": total_around(graph, (degree == 2) * (1 + cut_off)),
    }
    features = {name: np.log1p(values) for name, values in counts.items()}
    for name, values in (("degree", degree), ("cut off", cut_off)):
        mean, greatest = around(graph, np.log1p(values))
        features |= {f"neighbours' mean {name}": mean, f"neighbours' greatest {name}": greatest}
    return features | {
        **{f"walks of {length}": walks for length, walks in enumerate(measures["log walks"].T, 2)},
        "clustering": measures["clustering"],
        "component share": np.log(measures["component size"] / nodes),
        "pagerank": np.log(measures["pagerank"]),
    }
