"""Algebraic-connectivity labels (Eq. 4): the fall in λ₂ of the largest component."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import ArpackNoConvergence, eigsh

from musigain_labels.adjacency import Adjacency
from musigain_labels.compiled import Array
from musigain_labels.cuts import cut_off
from musigain_labels.labels import Labels
from musigain_labels.runtime import Runtime
from musigain_labels.tally import Tally, fingerprint

MODES = 5  # eigenvectors to screen with, the constant one aside
SOLVE_BUDGET = 20_000_000  # exact solves × (nodes + edges)
FEWEST_SOLVES, MOST_SOLVES = 4, 256
DENSE_UP_TO = 128
# Chains and grids have tiny gaps, which defeat Lanczos, but narrow bands, which factorise cheaply.
BAND_WORK_PER_NODE = 400**2
MOST_RESTARTS = 2_000
SCREEN_CHUNK = 1 << 16


class NoConvergenceError(ValueError):
    """The graph is past what the eigensolver can do."""


@dataclass(frozen=True)
class Spectrum:
    graph: Adjacency  # connected
    values: Array  # the lowest, ascending, from the trivial 0
    vectors: Array  # [nodes, values]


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
    spectrum = _lowest_modes(graph, MODES, np.zeros(graph.nodes))
    runtime.progress("Eigenvectors", 1, 1)
    parted = cut_off(graph)
    label = spectrum.values[1] * (1 + parted / graph.nodes)
    how = np.where(parted > 0, "cut vertex", "screened").astype(object)

    others = np.flatnonzero(parted == 0)
    size = graph.nodes + len(graph.indices) // 2
    solves = np.clip(SOLVE_BUDGET // size, FEWEST_SOLVES, MOST_SOLVES)
    if len(others) > solves:
        label[others] = spectrum.values[1] - _screen(spectrum, others)
        others = np.sort(others[np.argsort(-label[others], kind="stable")[:solves]])
    key = fingerprint("connectivity", *graph, others)
    shared = runtime.workers.put((spectrum, others))
    tally = Tally("Connectivity labels", key, _solve, shared, range(len(others)), runtime)
    label[others], how[others] = spectrum.values[1] - tally.advance(len(others)), "exact"
    return label, how


def _solve(shared: tuple[Spectrum, Array], index: int) -> Array:
    """λ₂ without one of the candidates, in that candidate's place among zeros."""
    spectrum, candidates = shared
    result = np.zeros(len(candidates))
    if spectrum.graph.nodes > 2:
        rest = np.delete(np.arange(spectrum.graph.nodes), candidates[index])
        start = spectrum.vectors[rest, :3].sum(axis=1)
        result[index] = _lowest_modes(spectrum.graph.induced(rest), 1, start).values[1]
    return result


def _lowest_modes(graph: Adjacency, modes: int, start: Array) -> Spectrum:
    laplacian = csgraph.laplacian(graph.matrix(), normed=True).tocsr()
    if graph.nodes <= DENSE_UP_TO:
        values, vectors = np.linalg.eigh(laplacian.toarray())
        return Spectrum(graph, values[: modes + 1], vectors[:, : modes + 1])
    # The noise lets the solver find a bottleneck that the warm start knows nothing of.
    start = start + np.random.default_rng(0).normal(0, 0.01 / graph.nodes**0.5, graph.nodes)
    try:
        if _is_narrow(graph):
            values, vectors = eigsh(laplacian, modes + 1, sigma=-1e-12, v0=start, tol=1e-10)
        else:
            # ARPACK's tolerance is relative, so it is given eigenvalues near 2 and not near 0.
            flipped = 2 * sparse.eye_array(graph.nodes, format="csr") - laplacian
            values, vectors = eigsh(
                flipped, modes + 1, which="LA", v0=start, ncv=32, tol=1e-8, maxiter=MOST_RESTARTS
            )
            values = 2 - values
    except ArpackNoConvergence:
        raise NoConvergenceError(
            "The graph's lowest eigenvalues lie too close together to compute connectivity, as "
            "when a very long chain hangs from a dense part. Use another metric."
        ) from None
    ascending = np.argsort(values)
    return Spectrum(graph, values[ascending], vectors[:, ascending])


def _is_narrow(graph: Adjacency) -> bool:
    place = np.argsort(csgraph.reverse_cuthill_mckee(graph.matrix(bool), symmetric_mode=True))
    band = place - np.minimum.reduceat(place[graph.indices], graph.indptr[:-1])
    return bool(np.mean(np.maximum(band, 0) ** 2.0) < BAND_WORK_PER_NODE)


def _screen(spectrum: Spectrum, nodes: Array) -> Array:
    """λ₂ without each of `nodes`, by Rayleigh-Ritz in the span of the lowest modes."""
    degree, matrix = spectrum.graph.degree, spectrum.graph.matrix()
    f = spectrum.vectors / np.sqrt(degree)[:, None]  # L f = λ D f, and fᵀ D f = I
    modes = f.shape[1]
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
        stiffness = np.diag(spectrum.values) - energy.reshape(-1, modes, modes)
        mass = np.eye(modes) * (1 + 1e-9) - weight.reshape(-1, modes, modes)
        whiten = np.linalg.inv(np.linalg.cholesky(mass))
        values = np.linalg.eigvalsh(whiten @ stiffness @ whiten.transpose(0, 2, 1))
        # One eigenvalue belongs to the constant vector and stays 0. A negative one means λ₂ ≈ 0.
        estimates.append(np.maximum(values[:, 1], 0))
    return np.concatenate(estimates)


def _outer(rows: Array) -> Array:
    return np.asarray((rows[:, :, None] * rows[:, None, :]).reshape(len(rows), -1))
