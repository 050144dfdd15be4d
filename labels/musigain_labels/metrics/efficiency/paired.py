"""Efficiency labels of two versions of a graph from the same sources, so that their noise cancels."""

from typing import NamedTuple

import numpy as np

from musigain_labels.adjacency import Adjacency
from musigain_labels.execution.hashing import derive_key
from musigain_labels.execution.jit import Array
from musigain_labels.execution.runtime import Runtime
from musigain_labels.execution.streams import PAIRED_STREAM
from musigain_labels.execution.tally import Tally, fingerprint
from musigain_labels.metrics.efficiency.estimate import EXACT_UP_TO
from musigain_labels.metrics.efficiency.exact import exact_loss
from musigain_labels.metrics.efficiency.reduction import Reduction, reduce_graph
from musigain_labels.metrics.efficiency.sources import choose_sources, loss_from_draws, prefer

AUTO_SOURCES, BATCHES, REDRAWS = 256, 32, 4


class Paired(NamedTuple):
    label: Array  # [2, pairs]: before and after; 0 where the node is absent
    stderr: Array  # [2, pairs]
    change_stderr: Array  # of their difference


def paired_labels(
    graphs: tuple[Adjacency, Adjacency],
    pairs: Array,
    earlier: Array,
    sources: int | None,
    seed: int,
    runtime: Runtime,
) -> Paired:
    """`pairs` is [2, k]: the nodes to measure, in each graph. `earlier` is the number in the first
    graph of each node of the second. In both, −1 stands for a node that is not there.

    Without a number of `sources`, whatever is cheap is exact.
    """
    count, exact_up_to = sources or AUTO_SOURCES, sources or EXACT_UP_TO
    reductions = before, after = tuple(map(reduce_graph, graphs))
    seeds = [int(derive_key(seed, PAIRED_STREAM, turn) >> 1) for turn in range(REDRAWS)]
    chosen = [choose_sources(reduction, count, exact_up_to, seeds[0]) for reduction in reductions]
    drawn = chosen[1].drawn
    for other_seed in seeds[1:]:  # a new node has no partner
        others = choose_sources(after, count, exact_up_to, other_seed).drawn
        drawn = np.where(earlier[drawn] < 0, others, drawn)
    draws = prefer(before, chosen[0].drawn, earlier[drawn]), drawn

    scale = (pairs >= 0) / np.array([[graph.nodes * (graph.nodes - 1.0)] for graph in graphs])
    label = scale * [
        exact_loss(reduction, runtime.workers.put(reduction), some.exhaustive, runtime).sum(0)[
            nodes
        ]
        for reduction, some, nodes in zip(reductions, chosen, pairs, strict=True)
    ]
    if not any(side.size for side in draws):
        return Paired(label, np.zeros_like(label), np.zeros(pairs.shape[1]))
    batches = [
        [side[rows] for side in draws]
        for rows in np.array_split(np.arange(count), min(count, BATCHES))
    ]
    key = fingerprint("paired", before.fingerprint, after.fingerprint, pairs, *draws)
    shared = runtime.workers.put((reductions, pairs, scale))
    tally = Tally("Measuring changes", key, _batch, shared, batches, runtime)
    mean, mean_square = tally.advance(len(batches)) / count
    stderr = np.sqrt(np.maximum(mean_square - mean**2, 0) / (len(batches) - 1))
    return Paired(label + mean[:2], stderr[:2], stderr[2])


def _batch(shared: tuple[tuple[Reduction, ...], Array, Array], draws: list[Array]) -> Array:
    """[sum, weighted square; before, after, change; pairs]."""
    reductions, pairs, scale = shared
    before, after = scale * [
        np.add(*loss_from_draws(reduction, drawn))[nodes]
        for reduction, drawn, nodes in zip(reductions, draws, pairs, strict=True)
    ]
    sums = np.array([before, after, after - before])
    return np.array([sums, sums**2 / len(draws[0])])
