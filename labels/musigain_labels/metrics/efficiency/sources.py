"""Which sources to search from.

Each component is treated apart, so that k sources in every one cost no more than k searches of the
whole graph. A component whose core has at most k nodes is simply searched from all of them.
"""

from dataclasses import dataclass

import numpy as np

from musigain_labels.execution.hashing import derive_key
from musigain_labels.execution.jit import Array
from musigain_labels.metrics.efficiency.reduction import Loss, Reduction
from musigain_labels.metrics.efficiency.sweep import sweep


@dataclass(frozen=True)
class Sources:
    exhaustive: Array  # the core nodes of the components that are done exactly
    drawn: Array  # [draws, sampled components], as original nodes


def choose_sources(reduction: Reduction, draws: int, exact_up_to: int, seed: int) -> Sources:
    core = reduction.core
    is_sampled = np.diff(core.component_start) > exact_up_to
    exhaustive = np.flatnonzero(~is_sampled[core.component])
    if not is_sampled.any():
        return Sources(exhaustive, np.empty((draws, 0), np.int64))
    return Sources(exhaustive, draw(reduction, np.flatnonzero(is_sampled), draws, seed))


def draw(reduction: Reduction, components: Array, draws: int, seed: int) -> Array:
    """[draws, components], evenly along the search order, which keeps close nodes together.

    Every draw is uniform over its component, so estimates are unbiased. Together the draws are
    stratified, and a longer list starts with the shorter one.
    """
    in_search_order = np.argsort(reduction.forest.core_node, kind="stable")
    size = reduction.component_mass
    start = np.cumsum(size) - size
    offsets = _even_points(draws, seed)[:, None] * size[components]
    return in_search_order[start[components] + offsets.astype(np.int64)]


def prefer(reduction: Reduction, drawn: Array, wanted: Array) -> Array:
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


def _even_points(count: int, seed: int) -> Array:
    """Points of [0, 1). Each doubling halves the cells and puts a point in every empty half."""
    random = np.random.default_rng(derive_key(seed))
    points = random.random(1)
    while len(points) < count:
        cells = 2 * len(points)
        empty = (points * cells).astype(np.int64) ^ 1
        points = np.concatenate([points, (empty + random.random(len(points))) / cells])
    return points[:count]


def loss_from_draws(reduction: Reduction, drawn: Array) -> Loss:
    """The sum over draws of one unbiased estimate each.

    A drawn node is replaced by the mean of all that fold into its core node, which costs the same.
    """
    core = reduction.core
    sources, repeats = np.unique(reduction.forest.core_node[drawn], return_counts=True)
    share = reduction.mass[sources] / reduction.component_mass[core.component[sources]]
    return sweep(reduction, sources, repeats / share, from_far_end=True)
