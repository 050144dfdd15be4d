"""Algebraic-connectivity labels (Eq. 4): the fall in λ₂ of the largest component."""

import numpy as np
from scipy import sparse

from musigain_labels.adjacency import Adjacency
from musigain_labels.cuts import cut_off
from musigain_labels.execution.jit import Array
from musigain_labels.execution.runtime import Runtime
from musigain_labels.execution.tally import Tally, fingerprint
from musigain_labels.metrics.eigenvectors import Modes, lowest_modes, second_value_without
from musigain_labels.result import Labels

MODES = 5  # eigenvectors to screen with, the constant one aside
SOLVE_BUDGET = 10_000_000  # exact solves × (nodes + edges)
FEWEST_SOLVES, MOST_SOLVES = 4, 256
SCREEN_CHUNK = 1 << 16


def connectivity_labels(graph: Adjacency, *, runtime: Runtime | None = None) -> Labels:
    """λ₂(C) − λ₂(C without v), and 0 outside C.

    Cut vertices would all tie at λ₂(C), so they get λ₂(C)·(1 + the share of C that they cut off).
    The others are screened, and the leaders among them solved exactly.
    """
    runtime = runtime or Runtime()
    component = graph.components()
    inside = np.flatnonzero(component == np.bincount(component).argmax())
    label, stderr = np.zeros((2, graph.nodes))
    how = np.full(graph.nodes, "exact", object)
    if len(inside) > 1:
        label[inside], how[inside] = _label_component(graph.induced(inside), runtime)
    screened = how == "screened"
    stderr[screened] = np.nan
    summary = f"Algebraic connectivity: {screened.sum():,} nodes screened, the others exact."
    return Labels(label, stderr, summary, {"solution": how})


def _label_component(graph: Adjacency, runtime: Runtime) -> tuple[Array, Array]:
    runtime.progress("Eigenvectors", 0, 1)
    modes = lowest_modes(graph, MODES)
    runtime.progress("Eigenvectors", 1, 1)
    parted = cut_off(graph)
    label = modes.values[1] * (1 + parted / graph.nodes)
    how = np.where(parted > 0, "cut vertex", "screened").astype(object)

    others = np.flatnonzero(parted == 0)
    size = graph.nodes + graph.edges
    solves = np.clip(SOLVE_BUDGET // size, FEWEST_SOLVES, MOST_SOLVES)
    if len(others) > solves:
        label[others] = modes.values[1] - _screen(modes, others)
        others = np.sort(others[np.argsort(-label[others], kind="stable")[:solves]])
    key = fingerprint("connectivity", *graph, others)
    shared = runtime.workers.put((modes, others))
    tally = Tally("Connectivity labels", key, _solve, shared, range(len(others)), runtime)
    label[others], how[others] = modes.values[1] - tally.advance(len(others)), "exact"
    return label, how


def _solve(shared: tuple[Modes, Array], index: int) -> Array:
    """λ₂ without one of the candidates, in that candidate's place among zeros."""
    modes, candidates = shared
    result = np.zeros(len(candidates))
    result[index] = second_value_without(modes, candidates[index])
    return result


def _screen(modes: Modes, nodes: Array) -> Array:
    """λ₂ without each of `nodes`, by Rayleigh-Ritz in the span of the lowest modes."""
    degree, matrix = modes.graph.degree, modes.graph.matrix()
    f = modes.vectors / np.sqrt(degree)[:, None]  # L f = λ D f, and fᵀ D f = I
    size = f.shape[1]
    # A neighbour that is let go settles among its remaining neighbours, and gives up that much more.
    release = degree / np.maximum(degree - 1, 1)
    estimates = []
    for chunk in np.split(nodes, range(SCREEN_CHUNK, len(nodes), SCREEN_CHUNK)):
        rows = matrix[chunk]
        sum_by_row = sparse.csr_array((rows.data, np.arange(rows.nnz), rows.indptr))
        neighbour = f[rows.indices]
        step = neighbour - np.repeat(f[chunk], degree[chunk], axis=0)
        energy = sum_by_row @ _outer(step * np.sqrt(release[rows.indices])[:, None])
        weight = sum_by_row @ _outer(neighbour) + degree[chunk, None] * _outer(f[chunk])
        stiffness = np.diag(modes.values) - energy.reshape(-1, size, size)
        mass = np.eye(size) * (1 + 1e-9) - weight.reshape(-1, size, size)
        whiten = np.linalg.inv(np.linalg.cholesky(mass))
        values = np.linalg.eigvalsh(whiten @ stiffness @ whiten.transpose(0, 2, 1))
        # One eigenvalue belongs to the constant vector and stays 0. A negative one means λ₂ ≈ 0.
        estimates.append(np.maximum(values[:, 1], 0))
    return np.concatenate(estimates)


def _outer(rows: Array) -> Array:
    return np.asarray((rows[:, :, None] * rows[:, None, :]).reshape(len(rows), -1))
