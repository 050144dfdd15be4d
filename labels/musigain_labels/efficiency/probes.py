"""A few single-source estimates of every node's loss, kept apart for a model to learn from."""

from dataclasses import dataclass

import numpy as np

from musigain_labels.adjacency import Adjacency
from musigain_labels.compiled import Array
from musigain_labels.efficiency.exact import exact_loss
from musigain_labels.efficiency.reduction import Reduction, reduce_graph
from musigain_labels.efficiency.sources import choose_sources, loss_from_draws
from musigain_labels.hashing import derive_key
from musigain_labels.runtime import Runtime

PROBE_STREAM = 1  # keeps probes independent of the labels that have the same seed


@dataclass(frozen=True)
class Probes:
    sources: Array  # the nodes that were searched from
    loss: Array  # [probes, 2, nodes] float32: each probe's estimate of own and others


def probe(
    graph: Adjacency,
    count: int,
    *,
    seed: int = 0,
    keep: Array | None = None,
    runtime: Runtime | None = None,
) -> Probes:
    """Search from `count` sources in each large component, and do the small ones exactly.

    The nodes in `keep` serve first, since swapping one probe moves every estimate.
    """
    runtime = runtime or Runtime()
    reduction = reduce_graph(graph)
    shared = runtime.workers.put(reduction)
    chosen = choose_sources(reduction, count, count, int(derive_key(seed, PROBE_STREAM) >> 1))
    drawn = chosen.drawn
    if keep is not None:
        component = reduction.core.component[reduction.forest.core_node]
        for column in drawn.T:
            kept = keep[component[keep] == component[column[0]]][:count]
            column[: len(kept)] = kept

    loss = np.empty((count, 2, graph.nodes), np.float32)
    loss[:] = exact_loss(reduction, shared, chosen.exhaustive, Runtime(runtime.workers))
    for index, estimate in enumerate(runtime.workers.map(_one_probe, shared, drawn)):
        loss[index] += estimate
        runtime.progress("Probes", index + 1, count)
    return Probes(drawn.ravel(), loss)


def _one_probe(reduction: Reduction, drawn: Array) -> Array:
    return np.array(loss_from_draws(reduction, drawn), np.float32)
