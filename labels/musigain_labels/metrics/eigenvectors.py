"""The eigenvectors, or modes, of a connected graph's normalised Laplacian."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import eigsh, lobpcg, splu

from musigain_labels.adjacency import Adjacency
from musigain_labels.execution.jit import Array

DENSE_UP_TO = 128
# Chains and grids have tiny gaps, which slow any iteration, but narrow bands, which factorise cheaply.
NARROW_BAND = 400
CELLS = 1_000  # of the coarse graph that preconditions all others
RESIDUAL, USABLE_RESIDUAL, MOST_ITERATIONS = 1e-8, 1e-6, 3_000
ROUNDING = 1e-14  # of an eigenvalue, which lies between 0 and 2


class NoConvergenceError(ValueError):
    """The graph is past what the eigensolver can do."""


@dataclass(frozen=True)
class Modes:
    graph: Adjacency
    values: Array  # ascending, from the trivial 0
    vectors: Array  # [nodes, values]
    cell: Array | None = None  # each node's place in the coarse graph, where one is used


def all_modes(graph: Adjacency) -> Modes:
    return Modes(graph, *np.linalg.eigh(_laplacian(graph).toarray()))


def lowest_modes(graph: Adjacency, count: int) -> Modes:
    """The trivial mode and the next `count`."""
    cell = None if graph.nodes <= DENSE_UP_TO or _is_narrow(graph) else _cells(graph)
    return _solve(graph, _noise(graph.nodes, count), cell)


def second_value_without(modes: Modes, node: int) -> float:
    """λ₂ once a node that is no cut vertex is gone."""
    rest = np.delete(np.arange(modes.graph.nodes), node)
    # The noise lets the solver find a bottleneck that the warm start knows nothing of.
    start = modes.vectors[rest, 1:2] + 0.01 * _noise(len(rest), 1)
    cell = None if modes.cell is None else modes.cell[rest]
    return float(_solve(modes.graph.induced(rest), start, cell).values[1])


def clusters(values: Array, relative: float = 0) -> Array:
    """Each value's cluster, numbered upwards. A gap that exceeds the solver's error starts one."""
    order = np.argsort(values)
    is_gap = np.diff(values[order]) > ROUNDING + relative * np.abs(values[order[1:]])
    cluster = np.zeros(len(values), np.int64)
    cluster[order[1:]] = np.cumsum(is_gap)
    return cluster


def _laplacian(graph: Adjacency) -> sparse.csr_array:
    scale = sparse.diags_array(graph.degree**-0.5)
    return sparse.eye_array(graph.nodes, format="csr") - scale @ graph.matrix() @ scale


def _noise(nodes: int, count: int) -> Array:
    return np.random.default_rng(0).normal(0, nodes**-0.5, (nodes, count))


def _solve(graph: Adjacency, start: Array, cell: Array | None) -> Modes:
    laplacian, root_degree, count = _laplacian(graph), np.sqrt(graph.degree), 1 + start.shape[1]
    trivial = (root_degree / np.linalg.norm(root_degree))[:, None]
    if graph.nodes <= DENSE_UP_TO:
        values, vectors = np.linalg.eigh(laplacian.toarray())
    elif cell is None:
        values, vectors = eigsh(
            laplacian, count, sigma=-1e-12, v0=trivial[:, 0] + start[:, 0], tol=1e-10
        )
    else:
        preconditioner = _two_level(laplacian, root_degree, cell)
        with warnings.catch_warnings(action="ignore"):  # the residual is judged below
            values, vectors = lobpcg(
                laplacian,
                start,
                M=preconditioner,
                Y=trivial,
                tol=RESIDUAL,
                maxiter=MOST_ITERATIONS,
                largest=False,
            )
        if np.linalg.norm(laplacian @ vectors - values * vectors, axis=0).max() > USABLE_RESIDUAL:
            raise NoConvergenceError(
                "The graph's lowest eigenvalues lie too close together to compute connectivity, as "
                "when a very long chain hangs from a dense part. Use another metric."
            )
        values, vectors = np.append(0, values), np.hstack([trivial, vectors])
    lowest = np.argsort(values)[:count]
    return Modes(graph, values[lowest], vectors[:, lowest], cell)


def _is_narrow(graph: Adjacency) -> bool:
    place = np.argsort(csgraph.reverse_cuthill_mckee(graph.matrix(bool), symmetric_mode=True))
    band = place - np.minimum.reduceat(place[graph.indices], graph.indptr[:-1])
    return bool(np.mean(np.maximum(band, 0) ** 2.0) < NARROW_BAND**2)


def _cells(graph: Adjacency) -> Array:
    """Each node's nearest among some random centres."""
    centres = np.random.default_rng(0).choice(
        graph.nodes, min(CELLS, graph.nodes // 8), replace=False
    )
    *_, nearest = csgraph.dijkstra(
        graph.matrix(), indices=centres, min_only=True, return_predecessors=True
    )
    return np.unique(nearest, return_inverse=True)[1]


def _two_level(
    laplacian: sparse.csr_array, root_degree: Array, cell: Array
) -> Callable[[Array], Array]:
    """An approximate inverse: the identity, plus an exact solve for vectors constant on each cell.

    The lowest modes are nearly constant on communities, which is what makes them slow to find.
    """
    spread = sparse.csr_array((root_degree, cell, np.arange(len(cell) + 1)))
    coarse = spread.T @ laplacian @ spread
    solve = splu((coarse + 1e-6 * sparse.eye_array(coarse.shape[0])).tocsc()).solve
    return lambda residual: residual + spread @ solve(spread.T @ residual)
