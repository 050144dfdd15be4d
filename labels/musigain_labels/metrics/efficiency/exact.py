"""The part of the loss that is computed in full."""

import numpy as np

from musigain_labels.execution.jit import Array
from musigain_labels.execution.runtime import Handle, Runtime
from musigain_labels.execution.tally import Tally, fingerprint
from musigain_labels.metrics.efficiency.reduction import Reduction
from musigain_labels.metrics.efficiency.sweep import sweep

# In the units of `search_work`: a fraction of a second, which keeps progress and interrupts prompt.
BLOCK_WORK = 2_000_000
# A block's result is as long as the graph, so it must hold enough searches to pay for that.
MIN_BLOCK_SEARCHES = 16


def search_work(reduction: Reduction) -> Array:
    """The cost of one search in each component: its core nodes, plus an eighth of its edges."""
    core = reduction.core
    half_edges = np.diff(core.indptr[core.component_start].astype(np.int64))
    return np.asarray(np.diff(core.component_start) + half_edges // 16)


def exact_loss(reduction: Reduction, shared: Handle, sources: Array, runtime: Runtime) -> Array:
    """[own, others] from the pairs inside core nodes, and from whole components of `sources`."""
    loss = np.array(reduction.inner)
    if len(sources) == 0:
        return loss
    work = search_work(reduction)
    block_work = max(BLOCK_WORK, MIN_BLOCK_SEARCHES * work.sum())
    block = np.cumsum(work[reduction.core.component[sources]]) // block_work
    blocks = np.split(sources, np.flatnonzero(np.diff(block)) + 1)
    key = fingerprint("exact efficiency", reduction.fingerprint, sources, block)
    tally = Tally("Exact labels", key, _exact_block, shared, blocks, runtime)
    return np.asarray(loss + tally.advance(len(blocks)))


def _exact_block(reduction: Reduction, sources: Array) -> Array:
    return np.array(sweep(reduction, sources, np.ones(len(sources)), from_far_end=False))
