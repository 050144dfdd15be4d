"""A few single-source estimates of every node's loss, kept apart for a model to learn from."""

from dataclasses import dataclass

import numpy as np

from musigain_labels.adjacency import Adjacency
from musigain_labels.execution.jit import Array
from musigain_labels.execution.runtime import Runtime
from musigain_labels.execution.streams import PROBE_STREAM, seed_of
from musigain_labels.metrics.efficiency.exact import exact_sums, search_work
from musigain_labels.metrics.efficiency.reduction import Loss, Reduction, reduce_graph
from musigain_labels.metrics.efficiency.sources import draw
from musigain_labels.metrics.efficiency.sweep import Rule, sweep
from musigain_labels.search import distances

FAR = 255  # a distance that is at least this, or infinite


@dataclass(frozen=True)
class Probes:
    """A probe's source in the largest component is its *landmark*."""

    sources: Array  # [probes, k]: the landmark, then the sources in the other sampled components
    loss: Array  # [probes, 2, nodes] float32: each probe's estimate of own and others
    distance: Array  # [nodes, probes] uint8: from the root of the tree that the landmark hangs in
    profile: Array  # [probes, DEPTHS]: the nodes that the landmark stands for, by depth below that


def probe(
    graph: Adjacency,
    count: int,
    *,
    seed: int = 0,
    keep: Array | None = None,
    runtime: Runtime | None = None,
) -> Probes:
    """Search from `count` sources in each large component, and do the small ones exactly.

    `keep` holds earlier `sources`, with −1 for those that are gone. They keep their places, since
    swapping one probe moves every estimate.
    """
    runtime, seed = runtime or Runtime(), seed_of(seed, PROBE_STREAM)
    reduction = reduce_graph(graph)
    core, largest = reduction.core, reduction.component_mass.argmax()
    is_sampled = np.diff(core.component_start) > count
    in_search_order = np.argsort(reduction.forest.core_node, kind="stable")
    drawn, landmarks = (
        draw(reduction, in_search_order, components, count, seed)
        for components in (np.flatnonzero(is_sampled), np.array([largest]))
    )
    if keep is not None:
        drawn, landmarks = _prefer(reduction, drawn, keep), _prefer(reduction, landmarks, keep)

    small = exact_sums(reduction, ~is_sampled, search_work(core), Runtime(runtime.workers))
    loss = np.empty((count, 2, graph.nodes), np.float32)
    loss[:] = np.add(reduction.inner, reduction.unfold(*small))
    distance = np.empty((count, graph.nodes), np.uint8)
    core_nodes = reduction.forest.core_node[landmarks[:, 0]]
    blocks = zip(drawn, _roots(reduction)[core_nodes], strict=True)
    searches = runtime.workers.map(_one_probe, runtime.workers.put((graph, reduction)), blocks)
    for index, (estimate, steps) in enumerate(searches):
        loss[index] += estimate
        distance[index] = steps
        runtime.progress("Probes", index + 1, count)

    scale = reduction.component_mass[largest] / reduction.mass[core_nodes, None]
    sources = np.column_stack([landmarks, drawn[:, drawn[0] != landmarks[0]]])
    return Probes(
        sources, loss, np.ascontiguousarray(distance.T), reduction.core.profile[core_nodes] * scale
    )


def _prefer(reduction: Reduction, drawn: Array, wanted: Array) -> Array:
    """Let each `wanted` node take the place of its row's draw in its component. −1 wants nothing.

    Where two want one place, the first gets it.
    """
    component, drawn = reduction.core.component[reduction.forest.core_node], drawn.copy()
    column = np.full(len(reduction.component_mass), -1)
    column[component[drawn[0]]] = np.arange(drawn.shape[1])
    for nodes in wanted.T[::-1]:
        place = column[component[nodes]]
        rows = np.flatnonzero((nodes >= 0) & (place >= 0))
        drawn[rows, place[rows]] = nodes[rows]
    return drawn


def _roots(reduction: Reduction) -> Array:
    """An original node for each core node."""
    roots = np.flatnonzero(reduction.forest.depth == 0)
    return roots[np.unique(reduction.forest.core_node[roots], return_index=True)[1]]


def _one_probe(
    shared: tuple[Adjacency, Reduction], block: tuple[Array, int]
) -> tuple[Array, Array]:
    (graph, reduction), (drawn, root) = shared, block
    distance = np.minimum(distances(graph, root).view(np.uint32), FAR).astype(np.uint8)
    return np.array(_loss_from(reduction, drawn), np.float32), distance


def _loss_from(reduction: Reduction, drawn: Array) -> Loss:
    """An unbiased estimate, from one node of each sampled component.

    A drawn node is replaced by the mean of all that fold into its core node, which costs the same.
    """
    core, sources = reduction.core, reduction.forest.core_node[drawn]
    share = reduction.mass[sources] / reduction.component_mass[core.component[sources]]
    return reduction.unfold(*sweep(core, sources, 1 / share, Rule.plain(core, from_far_end=True)))
