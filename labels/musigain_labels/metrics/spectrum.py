"""Weighted-spectrum labels (Eq. 1-2), exactly and without eigenvalues.

W_n = Σ (1 − λ)ⁿ over the normalised Laplacian. That is tr (AX)ⁿ with X = diag(1/degree), plus 1 for
each isolated node. Removing v adds to X a diagonal Δ that is 0 outside v and its neighbours, so

    W₄ changes by  4 Σ δ_a F_a  +  4 Σ δ_a δ_b A_ab T_ab  +  Σ δ_a δ_c (2 C² + 4 C E + E²)_ac

with C = AXA, E = AΔA, T = AXAXA and F = diag(AXAXAXA). The last sum is quadratic in v's degree, so
for hubs the closed walks are simply counted again.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import register_jitable
from scipy import sparse

from musigain_labels.adjacency import Adjacency, is_linked
from musigain_labels.execution.jit import Array, frozen, kernel
from musigain_labels.execution.runtime import Runtime
from musigain_labels.execution.tally import Tally, fingerprint
from musigain_labels.result import Labels

ORDERS = (1, 4)
BLOCKS = 16
ROUNDING = 1e-12  # what is left of a change that cancels exactly


class Weighted(NamedTuple):
    """The graph numbered by falling degree, so that the hubs come first, in every row too."""

    graph: Adjacency
    hubs: int
    x: Array  # 1/degree
    delta: Array  # what x gains when the node loses a neighbour


class RowScratch(NamedTuple):
    """What is known of the row of a node a, by node."""

    entry: Array  # where the node stands in a's row, or -1
    via_small: Array  # C_a· over the middle nodes that are not hubs
    common: Array  # a list of the neighbours that a shares with the removed node


def spectrum_labels(graph: Adjacency, order: int = 4, *, runtime: Runtime | None = None) -> Labels:
    """W_n(G without v) − W_n(G) for every node v, and 0 for isolated nodes."""
    if order not in ORDERS:
        raise ValueError(f"The spectrum's order is one of {ORDERS}, not {order}.")
    label = graph.matrix() @ (graph.degree == 1)  # the leaves that become isolated
    if order == 4:
        by_degree = np.argsort(-graph.degree, kind="stable")
        label[by_degree] += _change_in_closed_walks(graph.induced(by_degree), runtime or Runtime())
    label[np.abs(label) < ROUNDING] = 0
    return Labels(label, np.zeros(graph.nodes), f"Exact weighted spectrum of order {order}.")


def _change_in_closed_walks(graph: Adjacency, runtime: Runtime) -> Array:
    degree = graph.degree
    x = 1 / np.maximum(degree, 1)
    delta = 1 / np.maximum(degree - 1, 1) - x
    weighted = Weighted(graph, _count_hubs(graph), frozen(x), frozen(delta))
    key = fingerprint("spectrum", *graph, weighted.hubs, BLOCKS)
    shared = runtime.workers.put(weighted)
    tally = Tally("Spectrum labels", key, _block, shared, range(BLOCKS), runtime)
    sums = tally.advance(BLOCKS)
    change, three_walks = sums[: graph.nodes], sums[graph.nodes :]

    # The blocks leave out T_ab where only b is a hub, since it equals T_ba.
    a = graph.matrix()
    t = sparse.csr_array((three_walks, graph.indices, graph.indptr), shape=a.shape)
    t = t.maximum(t.T)
    f = t @ x
    local = 4 * (a @ (delta * f) - x * f) - 8 * x * (t @ delta) + x**2 * _pair(a @ x, a @ delta)
    change[weighted.hubs :] += local[weighted.hubs :]
    return np.asarray(change)


def _count_hubs(graph: Adjacency) -> int:
    """As many as it is cheaper to count again than to expand."""
    degree = graph.degree.astype(np.float64)
    recount = np.minimum(degree[graph.rows], degree[graph.indices]).sum() + graph.nodes
    return int(np.count_nonzero(8 * degree**2 > recount))


def _block(weighted: Weighted, block: int) -> Array:
    """Every BLOCKS-th node's share: changes by node, then T by edge."""
    graph = weighted.graph
    sums = np.zeros(graph.nodes + len(graph.indices))
    change, three_walks = sums[: graph.nodes], sums[graph.nodes :]
    scratch = RowScratch(
        np.full(graph.nodes, -1), np.zeros(graph.nodes), np.empty(graph.nodes, int)
    )
    _expand_rows(weighted, block, scratch, change, three_walks)

    whole = _closed_walks(graph, weighted.x.copy(), scratch.via_small)
    for hub in range(block, weighted.hubs, BLOCKS):
        neighbours = graph.neighbours(hub)
        x = weighted.x.copy()
        x[neighbours] += weighted.delta[neighbours]
        x[hub] = 0
        change[hub] = _closed_walks(graph, x, scratch.via_small) - whole
    return sums


@numba.njit(inline="always")
def _row(graph: Adjacency, node: int) -> Array:
    return graph.indices[graph.indptr[node] : graph.indptr[node + 1]]


@kernel
def _closed_walks(graph: Adjacency, x: Array, via: Array) -> float:
    """tr (AX)⁴: walks that turn back, and four-cycles, each found from its largest node."""
    total = 0.0
    for a in range(len(x)):
        around, squares, cycles = 0.0, 0.0, 0.0
        for b in _row(graph, a):
            around, squares = around + x[b], squares + x[b] ** 2
            if b > a:
                for c in _row(graph, b):
                    if c > a:
                        cycles += x[b] * x[c] * via[c]
                        via[c] += x[b]
        for b in _row(graph, a):
            if b > a:
                for c in _row(graph, b):
                    via[c] = 0.0
        total += x[a] ** 2 * (2 * around**2 - squares) + 8 * x[a] * cycles
    return total


@register_jitable
def _pair(c: Any, e: Any) -> Any:
    return 2 * c * c + 4 * c * e + e * e


@kernel
def _two_walks(weighted: Weighted, scratch: RowScratch, c: int) -> float:
    """C_ac, for the node a whose row is open."""
    total: float = scratch.via_small[c]
    for middle in _row(weighted.graph, c):
        if middle >= weighted.hubs:
            break
        total += weighted.x[middle] * (scratch.entry[middle] >= 0)
    return total


@kernel
def _set_row(weighted: Weighted, a: int, scratch: RowScratch, is_open: bool) -> None:
    graph = weighted.graph
    for entry in range(graph.indptr[a], graph.indptr[a + 1]):
        middle = graph.indices[entry]
        scratch.entry[middle] = entry if is_open else -1
        if middle >= weighted.hubs:
            for c in _row(graph, middle):
                scratch.via_small[c] = scratch.via_small[c] + weighted.x[middle] if is_open else 0.0


@kernel
def _expand_rows(
    weighted: Weighted, block: int, scratch: RowScratch, change: Array, three_walks: Array
) -> None:
    graph, hubs = weighted.graph, weighted.hubs
    for a in range(block, len(change), BLOCKS):
        _set_row(weighted, a, scratch, True)
        for b in _row(graph, a):
            if b >= hubs or a < hubs:
                total = 0.0
                for c in _row(graph, b):
                    total += weighted.x[c] * _two_walks(weighted, scratch, c)
                three_walks[scratch.entry[b]] = total
        for v in _row(graph, a):
            if v >= hubs and weighted.delta[a] > 0:
                change[v] += weighted.delta[a] * _terms_of(weighted, a, v, scratch, three_walks)
        _set_row(weighted, a, scratch, False)


@kernel
def _terms_of(weighted: Weighted, a: int, v: int, scratch: RowScratch, three_walks: Array) -> float:
    """The terms in δ_a of v's removal that need a's row."""
    graph, hubs, delta, delta_v = weighted.graph, weighted.hubs, weighted.delta, -weighted.x[v]
    total, e_av, shared = 0.0, 0.0, 0
    for m in _row(graph, v):
        if scratch.entry[m] >= 0:
            scratch.common[shared] = m
            shared += 1
            e_av += delta[m]
            # Only the hub's row holds T for an edge with one hub, so it counts for both.
            both = 2 if a < hubs <= m else 1
            total += 4 * both * delta[m] * three_walks[scratch.entry[m]]
    total += 2 * delta_v * _pair(_two_walks(weighted, scratch, v), e_av)
    for c in _row(graph, v):
        e_ac = delta_v
        for m in scratch.common[:shared]:
            e_ac += delta[m] * is_linked(graph, max(c, m), min(c, m))
        total += delta[c] * _pair(_two_walks(weighted, scratch, c), e_ac)
    return total
