"""Which sources to search from.

Each component is drawn from apart, so that k sources in every one cost no more than k searches of
the whole graph.
"""

import numpy as np

from musigain_labels.execution.hashing import derive_key
from musigain_labels.execution.jit import Array
from musigain_labels.metrics.efficiency.reduction import Reduction


def draw(reduction: Reduction, order: Array, components: Array, draws: int, seed: int) -> Array:
    """[draws, components] original nodes, evenly along an `order` that lists them by component."""
    return pick(reduction, order, components, even_points(draws, seed))


def pick(reduction: Reduction, order: Array, components: Array, points: Array) -> Array:
    """[points, components]: the original node that lies so far along each component."""
    size = reduction.component_mass
    start = np.cumsum(size) - size
    return order[start[components] + (points[:, None] * size[components]).astype(np.int64)]


def even_points(count: int, seed: int) -> Array:
    """Points of [0, 1). Each doubling halves the cells and puts a point in every empty half.

    Every point is uniform, so estimates are unbiased. Together they are stratified, and a longer
    list starts with the shorter one.
    """
    random = np.random.default_rng(derive_key(seed))
    points = random.random(1)
    while len(points) < count:
        cells = 2 * len(points)
        empty = (points * cells).astype(np.int64) ^ 1
        points = np.concatenate([points, (empty + random.random(len(points))) / cells])
    return points[:count]


def even_groups(count: int, size: int, seed: int) -> Array:
    """About `count` even points, in sorted rows of up to `size` that are each even by themselves."""
    size = 1 << size.bit_length() - 1
    return np.sort(even_points(count // size * size, seed).reshape(-1, size))
