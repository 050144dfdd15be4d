"""A few single-source estimates of every node's loss, kept apart for a model to learn from."""

from dataclasses import dataclass

import numpy as np

from musigain_labels.adjacency import Adjacency
from musigain_labels.execution.hashing import derive_key
from musigain_labels.execution.jit import Array
from musigain_labels.execution.runtime import Runtime
from musigain_labels.execution.streams import PROBE_STREAM
from musigain_labels.metrics.efficiency.exact import exact_loss
from musigain_labels.metrics.efficiency.reduction import Reduction, reduce_graph
from musigain_labels.metrics.efficiency.sources import choose_sources, draw, loss_from_draws, prefer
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
    runtime, seed = runtime or Runtime(), int(derive_key(seed, PROBE_STREAM) >> 1)
    reduction = reduce_graph(graph)
    shared, largest = runtime.workers.put(reduction), reduction.component_mass.argmax()
    chosen = choose_sources(reduction, count, count, seed)
    drawn, landmarks = chosen.drawn, draw(reduction, np.array([largest]), count, seed)
    if keep is not None:
        drawn, landmarks = prefer(reduction, drawn, keep), prefer(reduction, landmarks, keep)

    loss = np.empty((count, 2, graph.nodes), np.float32)
    loss[:] = exact_loss(reduction, shared, chosen.exhaustive, Runtime(runtime.workers))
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


def _roots(reduction: Reduction) -> Array:
    """An original node for each core node."""
    roots = np.flatnonzero(reduction.forest.depth == 0)
    return roots[np.unique(reduction.forest.core_node[roots], return_index=True)[1]]


def _one_probe(
    shared: tuple[Adjacency, Reduction], block: tuple[Array, int]
) -> tuple[Array, Array]:
    (graph, reduction), (drawn, root) = shared, block
    distance = np.minimum(distances(graph, root).view(np.uint32), FAR).astype(np.uint8)
    return np.array(loss_from_draws(reduction, drawn), np.float32), distance
