"""Efficiency labels (Eq. 3): exact where that is cheap, otherwise sampled, with standard errors."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.special import ndtr

from musigain_labels.adjacency import Adjacency
from musigain_labels.execution.jit import Array
from musigain_labels.execution.runtime import Runtime
from musigain_labels.execution.tally import Tally, fingerprint
from musigain_labels.metrics.efficiency.exact import exact_loss, search_work
from musigain_labels.metrics.efficiency.reduction import Reduction, reduce_graph
from musigain_labels.metrics.efficiency.sources import choose_sources, loss_from_draws
from musigain_labels.ranks import TIE, TOP_SHARE, top_size
from musigain_labels.result import Labels

SourceCount = int | Literal["auto", "all"]

# What `auto` does. Work is in the units of `search_work`, so that no result depends on a clock.
EXACT_UP_TO = 20_000  # core nodes in a component
FIRST_SOURCES, MOST_SOURCES = 1_024, 16_384
WORK_BUDGET = 3_000_000_000
SETTLED_BELOW = 0.01  # the expected share of the top that does not belong there

BATCH = 16  # draws; the spread between batches gives the standard error


def efficiency_labels(
    graph: Adjacency,
    sources: SourceCount = "auto",
    *,
    seed: int = 0,
    settle: Sequence[Array] | None = None,
    runtime: Runtime | None = None,
) -> Labels:
    """The fall in mean 1/distance when each node is removed, with N held at the graph's size.

    With `auto`, sources double until the top 5% of every set of nodes in `settle` is settled
    (by default, of all nodes), or until the budget is spent.
    """
    runtime = runtime or Runtime()
    settle = [np.arange(graph.nodes)] if settle is None else settle
    runtime.progress("Reducing the graph", 0, 1)
    reduction = reduce_graph(graph)
    shared = runtime.workers.put(reduction)
    stops, exact_up_to = _plan(reduction, sources)
    chosen = choose_sources(reduction, stops[-1], exact_up_to, seed)
    exact = exact_loss(reduction, shared, chosen.exhaustive, runtime)
    if chosen.drawn.size == 0:
        return _as_labels(exact, np.zeros(graph.nodes), "Exact: every source was searched.")

    size = min(BATCH, max(1, stops[0] // 8))
    batches = np.split(chosen.drawn, range(size, stops[-1], size))
    # Runs of whole batches share a key, so that a longer one extends a shorter one. A run that
    # decides when to stop may only resume itself.
    rule = [*stops, *settle] if sources == "auto" else [stops[-1] % size and stops[-1]]
    key = fingerprint("sampled efficiency", reduction.fingerprint, batches[0], seed, *rule)
    tally = Tally("Sampled labels", key, _sampled_batch, shared, batches, runtime)
    for draws in stops:
        count = -(-draws // size)
        if count < tally.done:
            continue
        sums = tally.advance(count)
        mean = sums[:2] / draws
        variance = np.maximum(sums[2] - draws * mean.sum(axis=0) ** 2, 0) / (count - 1)
        loss, stderr = exact + mean, np.sqrt(variance / draws)
        doubt = max(_doubt(loss.sum(axis=0)[nodes], stderr[nodes]) for nodes in settle)
        if doubt < SETTLED_BELOW:
            break

    summary = f"Sampled from {draws:,} sources"
    if doubt < SETTLED_BELOW:
        return _as_labels(loss, stderr, f"{summary}; the top 5% is settled.")
    limit = ", the whole budget" if sources == "auto" else ""
    return _as_labels(
        loss, stderr, f"{summary}{limit}; up to {doubt:.1%} of the top 5% is in doubt."
    )


def _plan(reduction: Reduction, sources: SourceCount) -> tuple[list[int], int]:
    """The numbers of sources at which sampling may stop, and the largest core to do exactly."""
    if sources == "all":
        return [0], len(reduction.mass)
    if sources != "auto":
        if sources < 2:
            raise ValueError("A standard error needs at least 2 sources.")
        return [sources], sources
    affordable = min(MOST_SOURCES, WORK_BUDGET // int(search_work(reduction).sum()))
    stops = [FIRST_SOURCES]
    while 2 * stops[-1] <= affordable:
        stops.append(2 * stops[-1])
    return stops, EXACT_UP_TO


def _sampled_batch(reduction: Reduction, drawn: Array) -> Array:
    own, others = loss_from_draws(reduction, drawn)
    return np.array([own, others, (own + others) ** 2 / len(drawn)])


def _doubt(loss: Array, stderr: Array) -> float:
    """The expected share of the top that lies on the wrong side of its boundary."""
    top = top_size(len(loss), TOP_SHARE)
    boundary = np.partition(loss, -top)[-top]
    # Nodes that tie with the boundary are as right on one side as on the other.
    unsure = (stderr > 0) & ~np.isclose(loss, boundary, rtol=TIE, atol=0)
    crossings = ndtr(-np.abs(loss[unsure] - boundary) / stderr[unsure]).sum()
    return float(min(1, crossings / (2 * top)))


def _as_labels(loss: Array, stderr: Array, summary: str) -> Labels:
    pairs = max(1, len(stderr) * (len(stderr) - 1))
    own, others = loss / pairs
    return Labels(own + others, stderr / pairs, summary, {"own": own, "others": others})
