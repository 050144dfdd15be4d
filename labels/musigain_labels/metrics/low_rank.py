"""λ₂ without a node, exactly, from one full eigendecomposition of the whole graph.

The eigenvalues are where M(λ) = (1 − λ) D − A is singular. Removing v strikes out its row and
column, and lowers each neighbour's diagonal by 1 − λ: a change of low rank, on v and its neighbours.
By Haynsworth's inertia formula, the number of eigenvalues below λ ≤ 1 is then one less than the
number of negative eigenvalues of

    H(λ) = [ Λ − λ    Fᵀ W         ]     F: the lowest modes on those nodes, with eigenvalues Λ
           [ W F      J − W R(λ) W ]     R: Σ f fᵀ / (λ_f − λ) over all the other modes

where the diagonals J and W hold 0 and 1 for v, and 1 and √(1 − λ) for a neighbour. So the new λ₂
is where H's third eigenvalue crosses zero. By interlacing, that is no higher than the old λ₃.
"""

import numpy as np
from scipy.optimize import brentq

from musigain_labels.adjacency import Adjacency
from musigain_labels.execution.jit import Array
from musigain_labels.metrics.eigenvectors import Modes, clusters, lowest_modes

HUB_DEGREE = 256  # above it, solving afresh is quicker
LEAST_DEGREE = 16  # below it, the time is Python's
NEAR = 1e-4  # modes this close above the search, relatively, would be poles of R


def work(graph: Adjacency, nodes: Array) -> Array:
    """For each node, about the multiplications in one R."""
    return np.asarray(graph.degree[nodes].clip(LEAST_DEGREE, HUB_DEGREE) ** 2 * graph.nodes)


def second_value_without(modes: Modes, node: int) -> float:
    """λ₂ once a node that is no cut vertex is gone. `modes` are all the graph's."""
    graph, neighbours = modes.graph, modes.graph.neighbours(node)
    rest = graph.nodes - 1
    if 2 * (graph.edges - len(neighbours)) == rest * (rest - 1):  # only a clique's exceeds 1
        return rest / (rest - 1) if rest > 1 else 0.0
    if len(neighbours) > HUB_DEGREE:
        others = np.delete(np.arange(graph.nodes), node)
        return float(lowest_modes(graph.induced(others), 1).values[1])

    touched, highest = np.append(node, neighbours), min(float(modes.values[2]), 1.0)
    f = modes.vectors[touched] / np.sqrt(graph.degree[touched, None])  # L f = λ D f, fᵀ D f = I
    near = np.searchsorted(modes.values, highest * (1 + NEAR))
    low, border = _compressed(modes.values[:near], f[:, :near])
    high, far, is_neighbour = modes.values[near:], f[:, near:], touched != node

    def third(value: float) -> float:
        """Λ − λ is scaled to the size of J, which keeps every sign and makes a tiny λ₂ precise."""
        w = np.where(is_neighbour, np.sqrt(1 - value), 1)[:, None]
        h = np.diag(np.append((low - value) / highest, is_neighbour))
        h[len(low) :, : len(low)] = w * border / np.sqrt(highest)
        h[len(low) :, len(low) :] -= w * ((far / (high - value)) @ far.T) * w.T
        return float(np.linalg.eigvalsh(h, "L")[2])

    return highest if third(highest) >= 0 else float(brentq(third, 0, highest, xtol=1e-17))


def _compressed(values: Array, f: Array) -> tuple[Array, Array]:
    """A repeated eigenvalue's modes, turned so that at most one for each row of `f` is not 0."""
    starts = np.unique(clusters(values), return_index=True)[1]
    spans = [np.linalg.qr(part, mode="r") for part in np.split(f.T, starts[1:])]
    return np.repeat(values[starts], list(map(len, spans))), np.vstack(spans).T
