"""Whole components, searched from one source after another."""

import numpy as np

from musigain_labels.execution.jit import Array
from musigain_labels.execution.runtime import Runtime
from musigain_labels.execution.tally import Tally, cut_by_work, fingerprint
from musigain_labels.metrics.efficiency.reduction import DEPTHS, Core, Reduction
from musigain_labels.metrics.efficiency.sweep import Rule, Sums, sweep


def search_work(core: Core) -> Array:
    """The work of one source's dominator tree in each component."""
    half_edges = np.diff(core.indptr[core.component_start].astype(np.int64))
    return np.asarray(20 * np.diff(core.component_start) + 2 * half_edges)


def exact_sums(reduction: Reduction, is_chosen: Array, work: Array, runtime: Runtime) -> Sums:
    """For the chosen components, in each of which a source takes this much `work`."""
    core = reduction.core
    sources = np.flatnonzero(is_chosen[core.component])
    total = np.zeros((len(core.profile), DEPTHS + 1))
    if len(sources):
        blocks = [sources[part] for part in cut_by_work(work[core.component[sources]])]
        key = fingerprint("swept efficiency", reduction.fingerprint, sources, len(blocks))
        tally = Tally("Exact labels", key, _block, runtime.workers.put(core), blocks, runtime)
        total += tally.advance(len(blocks))
    return Sums(total[:, :DEPTHS].copy(), total[:, DEPTHS].copy())


def _block(core: Core, sources: Array) -> Array:
    rule = Rule.plain(core, from_far_end=False)
    return np.column_stack(sweep(core, sources, np.ones(len(sources)), rule))
