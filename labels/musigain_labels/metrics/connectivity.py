"""Algebraic-connectivity labels (Eq. 4): the fall in λ₂ of the largest component."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from musigain_labels.adjacency import Adjacency
from musigain_labels.cuts import cut_off
from musigain_labels.execution.jit import Array
from musigain_labels.execution.runtime import Handle, Runtime
from musigain_labels.execution.tally import Tally, fingerprint
from musigain_labels.metrics import low_rank, screening
from musigain_labels.metrics.eigenvectors import (
    Modes,
    all_modes,
    clusters,
    lowest_modes,
    second_value_without,
)
from musigain_labels.result import Labels

EXACT_NODES = 5_000  # a full eigendecomposition takes cubic time, and 1 GB at this size
EXACT_WORK, BLOCK_WORK = 5e10, 2e8  # as `low_rank.work` counts it; a block takes under a second
SOLVE_BUDGET = 10_000_000  # on larger graphs: exact solves × (nodes + edges)
FEWEST_SOLVES, MOST_SOLVES = 4, 256


class Falls(NamedTuple):
    """What removing each node does to one component."""

    second: float  # λ₂ with every node in place
    fall: Array  # 0 for cut vertices
    is_screened: Array


def connectivity_labels(graph: Adjacency, *, runtime: Runtime | None = None) -> Labels:
    """λ₂(C) − λ₂(C without v) in each component C of the largest size, and 0 elsewhere.

    Cut vertices would all tie at λ₂(C), so they get λ₂(C)·(1 + the share of C that they cut off).
    In a large component the others are screened, and only the leaders among them are solved.
    """
    label, stderr = np.zeros((2, graph.nodes))
    how = np.full(graph.nodes, "exact", object)
    if graph.edges:
        inside = _largest_components(graph)  # [components, size]
        parted = cut_off(graph)[inside]
        # The workers use the cores, and BLAS rounds differently on each number of threads.
        with threadpool_limits(1, "blas"):
            found = _each_component(graph.induced(inside.ravel()), parted, runtime or Runtime())
            second, fall, is_screened = map(np.array, zip(*found, strict=True))
        severed = _tied(second)[:, None] * (1 + parted / inside.shape[1])
        label[inside] = np.where(parted > 0, severed, _tied(fall))
        how[inside] = np.select([parted > 0, is_screened], ["cut vertex", "screened"], "exact")
    screened = how == "screened"
    stderr[screened] = np.nan
    summary = (
        f"Algebraic connectivity: {screened.sum():,} nodes are screened and ranked in tiers, "
        "the others exact."
        if screened.any()
        else "Exact algebraic connectivity."
    )
    return Labels(label, stderr, summary, {"solution": how})


def _largest_components(graph: Adjacency) -> Array:
    component = graph.components()
    sizes = np.bincount(component)
    nodes = np.flatnonzero(sizes[component] == sizes.max())
    return nodes[np.argsort(component[nodes], kind="stable")].reshape(-1, sizes.max())


def _tied(values: Array) -> Array:
    """Values that differ by rounding alone, from each other or from 0, are made equal."""
    listed = np.append(0, values)
    _, first, cluster = np.unique(clusters(listed), return_index=True, return_inverse=True)
    return np.asarray(listed[first][cluster[1:]].reshape(values.shape))


def _each_component(union: Adjacency, parted: Array, runtime: Runtime) -> Iterator[Falls]:
    """`union` holds one component after another. Copies, such as many lone pairs, are solved once."""
    size, solved = parted.shape[1], dict[str, Falls]()
    for first, of_component in zip(range(0, union.nodes, size), parted, strict=True):
        rows = union.indptr[first : first + size + 1]
        graph = Adjacency(rows - rows[0], union.indices[rows[0] : rows[-1]] - first)
        if (key := fingerprint(*graph)) not in solved:
            nodes = np.flatnonzero(of_component == 0)
            is_small = size <= EXACT_NODES and low_rank.work(graph, nodes).sum() <= EXACT_WORK
            solved[key] = (_solve_all if is_small else _solve_leaders)(graph, nodes, runtime)
        yield solved[key]


def _solve_all(graph: Adjacency, nodes: Array, runtime: Runtime) -> Falls:
    runtime.progress("Eigenvectors", 0, 1)
    (shared,) = runtime.workers.submit(all_modes, graph)
    second = runtime.workers.get(shared).values[1]
    runtime.progress("Eigenvectors", 1, 1)
    block = np.cumsum(low_rank.work(graph, nodes)) // BLOCK_WORK
    blocks = np.split(nodes, np.flatnonzero(np.diff(block)) + 1)
    fall = _falls(graph, _by_update, shared, blocks, runtime)
    return Falls(second, fall, np.zeros(graph.nodes, bool))


def _solve_leaders(graph: Adjacency, nodes: Array, runtime: Runtime) -> Falls:
    modes = _modes_to_screen_with(graph, runtime)
    shared = runtime.workers.put(modes)
    estimate = screening.estimate_falls(modes, shared, nodes, runtime.workers)
    # Symmetric nodes have the same estimate. One is solved for all, so that they stay tied.
    _, first, alike = np.unique(
        clusters(-estimate, screening.ALIKE), return_index=True, return_inverse=True
    )
    solves = np.clip(SOLVE_BUDGET // (graph.nodes + graph.edges), FEWEST_SOLVES, MOST_SOLVES)
    leaders = nodes[first[:solves]]
    tier = screening.in_tiers(estimate[first], modes.values[1])
    tier[:solves] = _falls(graph, _by_iteration, shared, list(leaders[:, None]), runtime)[leaders]
    fall, is_screened = np.zeros(graph.nodes), np.zeros(graph.nodes, bool)
    fall[nodes], is_screened[nodes], is_screened[leaders] = tier[alike], True, False
    return Falls(modes.values[1], fall, is_screened)


def _modes_to_screen_with(graph: Adjacency, runtime: Runtime) -> Modes:
    def compute() -> dict[str, Array]:
        (task,) = runtime.workers.submit(lowest_modes, graph, screening.MODES)
        found = vars(runtime.workers.get(task)).items()
        return {name: value for name, value in found if isinstance(value, np.ndarray)}

    saved = runtime.once("Eigenvectors", fingerprint("modes", *graph, screening.MODES), compute)
    runtime.progress("Eigenvectors", 1, 1)
    return Modes(graph, **saved)


def _falls(
    graph: Adjacency,
    solve: Callable[[Modes, Array], Array],
    modes: Handle,
    blocks: list[Array],
    runtime: Runtime,
) -> Array:
    key = fingerprint("connectivity", solve.__name__, *graph, *blocks)
    return Tally("Connectivity labels", key, solve, modes, blocks, runtime).advance(len(blocks))


def _by_update(modes: Modes, block: Array) -> Array:
    return _in_place(modes, block, low_rank.second_value_without)


def _by_iteration(modes: Modes, block: Array) -> Array:
    return _in_place(modes, block, second_value_without)


def _in_place(modes: Modes, block: Array, without: Callable[[Modes, int], float]) -> Array:
    """The falls of a block's nodes, among zeros for all others."""
    fall = np.zeros(modes.graph.nodes)
    fall[block] = [modes.values[1] - without(modes, node) for node in block]
    return fall
