"""Estimates of the fall in λ₂, from a large graph's lowest modes."""

import numpy as np
from scipy import sparse

from musigain_labels.adjacency import Adjacency
from musigain_labels.execution.hashing import derive_key, hash_rows
from musigain_labels.execution.jit import Array
from musigain_labels.execution.runtime import Handle, Workers
from musigain_labels.metrics.eigenvectors import Modes, clusters

MODES = 5  # the constant one aside
ALIKE = 1e-6  # relative; the modes are only so precise
CHUNK = 1 << 16
REFINEMENTS = 8


def estimate_falls(modes: Modes, shared: Handle, nodes: Array, workers: Workers) -> Array:
    """Equal for symmetric nodes. `shared` is the workers' handle on `modes`."""
    # The solver may have cut through the last eigenspace, and a part of one is not symmetric.
    cluster = clusters(modes.values, ALIKE)
    whole = int(np.count_nonzero(cluster < cluster[-1]))
    count = whole if whole > 1 else len(cluster)
    chunks = ((count, chunk) for chunk in np.split(nodes, range(CHUNK, len(nodes), CHUNK)))
    falls = modes.values[1] - np.concatenate(list(workers.map(_second_values, shared, chunks)))
    if whole > 1:
        return np.asarray(falls)
    # Not even λ₂'s eigenspace is whole, so nodes that look alike share their mean.
    colour = np.unique(_colours(modes.graph)[nodes], return_inverse=True)[1]
    return np.asarray((np.bincount(colour, falls) / np.bincount(colour))[colour])


def in_tiers(falls: Array, second: float) -> Array:
    """Rounded to ±λ₂ times a power of 2. Most estimates are that good, and finer ranks would be chance."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.sign(falls) * second * 2 ** np.round(np.log2(np.abs(falls) / second)))


def _second_values(modes: Modes, block: tuple[int, Array]) -> Array:
    """λ₂ without each of some nodes, by Rayleigh-Ritz in the span of the lowest `size` modes."""
    (size, nodes), degree = block, modes.graph.degree
    f = modes.vectors[:, :size] / np.sqrt(degree)[:, None]  # L f = λ D f, and fᵀ D f = I
    # A neighbour that is let go settles among its remaining neighbours, and gives up that much more.
    release = degree / np.maximum(degree - 1, 1)
    rows = modes.graph.matrix()[nodes]
    sum_by_row = sparse.csr_array((rows.data, np.arange(rows.nnz), rows.indptr))
    neighbour = f[rows.indices]
    step = neighbour - np.repeat(f[nodes], degree[nodes], axis=0)
    energy = sum_by_row @ _outer(step * np.sqrt(release[rows.indices])[:, None])
    weight = sum_by_row @ _outer(neighbour) + degree[nodes, None] * _outer(f[nodes])
    stiffness = np.diag(modes.values[:size]) - energy.reshape(-1, size, size)
    mass = np.eye(size) * (1 + 1e-9) - weight.reshape(-1, size, size)
    whiten = np.linalg.inv(np.linalg.cholesky(mass))
    values = np.linalg.eigvalsh(whiten @ stiffness @ whiten.transpose(0, 2, 1))
    # One eigenvalue belongs to the constant vector and stays 0. A negative one means λ₂ ≈ 0.
    return np.asarray(np.maximum(values[:, 1], 0))


def _outer(rows: Array) -> Array:
    return np.asarray((rows[:, :, None] * rows[:, None, :]).reshape(len(rows), -1))


def _colours(graph: Adjacency) -> Array:
    """Weisfeiler and Leman's refinement: a hash of each node's surroundings, some links deep."""
    colour, pairs = np.ones(graph.nodes, np.uint64), 2 * np.arange(graph.nodes + 1)
    for _ in range(REFINEMENTS):
        around = np.add.reduceat(colour[graph.indices], graph.indptr[:-1])
        colour = hash_rows(pairs, np.column_stack([colour, around]).ravel(), derive_key(0))
    return colour
