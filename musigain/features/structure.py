"""The `structure` features, from the measures of each node and of its neighbours."""

import numpy as np

from musigain_labels import Adjacency
from musigain_labels.execution.jit import Array

ByNode = dict[str, Array]


def neighbour_mean_max(graph: Adjacency, values: Array) -> tuple[Array, Array]:
    """The mean and the greatest of each node's neighbours' values; its own, if it has none.

    Training sees only a few sampled neighbours, from which it could not learn these.
    """
    linked, mean, greatest = graph.degree > 0, values.copy(), values.copy()
    neighbours, starts = values[graph.indices], graph.indptr[:-1][linked]
    mean[linked] = np.add.reduceat(neighbours, starts) / graph.degree[linked]
    greatest[linked] = np.maximum.reduceat(neighbours, starts)
    return mean, greatest


def neighbour_sum(graph: Adjacency, values: Array) -> Array:
    return np.bincount(graph.rows, values[graph.indices], graph.nodes)


def structure_features(graph: Adjacency, measures: ByNode, nodes: int) -> ByNode:
    """On a log scale. `nodes` is the size of the catalogue, of which `graph` may be a part."""
    degree, cut_off = measures["degree"], measures["cut off"]
    counts = {
        "cut off": cut_off,
        "coreness": measures["coreness"],
        "leaf neighbours": neighbour_sum(graph, degree == 1),
        "neighbours' 1/degree": neighbour_sum(graph, 1 / np.maximum(degree, 1)),
        "behind neighbours of degree 2": neighbour_sum(graph, (degree == 2) * (1 + cut_off)),
    }
    features = {name: np.log1p(values) for name, values in counts.items()}
    for name, values in (("degree", degree), ("cut off", cut_off)):
        mean, greatest = neighbour_mean_max(graph, np.log1p(values))
        features |= {f"neighbours' mean {name}": mean, f"neighbours' greatest {name}": greatest}
    return features | {
        **{f"walks of {length}": walks for length, walks in enumerate(measures["log walks"].T, 2)},
        "clustering": measures["clustering"],
        "component share": np.log(measures["component size"] / nodes),
        "pagerank": np.log(measures["pagerank"]),
    }
