"""What each of LANES sources loses through one node, and which end of a pair counts it.

A pair that passes through the removed node is seen from both its ends, and their shares add up to
2. A sample is only good if many sources each add a little, so the pair should go to the end that
has more nodes like it. That is usually the end farther from the node. But the few nodes of a remote
piece are farther than everyone, and would carry all their pairs in draws that almost never come.

They are told by their *slack*: by how much their paths to all other nodes grow, on average, if
they must pass through the removed node. It is 0 behind a bridge. An end also has more nodes like it
if it lies behind a neighbour with many links, which is its *crowd*.

The end with the higher `standing` counts the pair, and the two share it when they are close.
Standing never falls along a shortest path from the removed node, so beyond a node that is not
counted, none is.
"""

from typing import NamedTuple

import numpy as np

from musigain_labels.execution.jit import Array, kernel, step, u32
from musigain_labels.execution.lanes import LANES, Mask, above
from musigain_labels.metrics.efficiency.reduction import DEPTHS, Core, sum_beside

STEP = 16  # one link, in the units of remoteness and standing
SLACK_WEIGHT = 5
CROWD_WEIGHT = 12  # for each doubling of a neighbour's links
HIGHEST = 32_000  # standings are int16
TABULATED = 256  # distances
CUT_OFF = 0  # in place of a detour's extra length


class Shares(NamedTuple):
    """By lane. The last four are for the node that is being removed."""

    profile: Array  # [DEPTHS, LANES]: what the source stands for, weighted
    reach: Array  # [TABULATED, LANES]: Σ 1/d from that, to a node at this distance from the source
    remoteness: Array
    overlap: int  # standings that are closer than this share a pair
    distance: Array
    crowd: Array
    standing: Array
    loss: Array

    @classmethod
    def of(cls, profile: Array, remoteness: Array, overlap: int) -> "Shares":
        """`profile` is [sources, DEPTHS]."""
        by_lane, remoteness_by_lane = np.zeros((DEPTHS, LANES)), np.zeros(LANES, np.int32)
        by_lane[:, : len(profile)], remoteness_by_lane[: len(profile)] = profile.T, remoteness
        distance, crowd, standing = np.zeros((3, LANES), np.int16)
        reach, loss = np.empty((TABULATED, LANES)), np.zeros(LANES)
        _tabulate(by_lane, reach)
        return cls(by_lane, reach, remoteness_by_lane, overlap, distance, crowd, standing, loss)


def crowds(core: Core) -> Array:
    """By node, from the original nodes that one of its twins has beside it."""
    beside = sum_beside(core, core.profile[:, 0]) + core.profile[:, 1] / core.profile[:, 0]
    return np.asarray(CROWD_WEIGHT * np.log2(np.maximum(beside, 1)), np.int32)


@step
def standing(distance: int, less_remote: int, crowd: int) -> int:
    """Of a node at `distance` from the removed node, which is `less_remote` than it."""
    slack = STEP * distance - less_remote
    return min(slack + min(STEP * distance, SLACK_WEIGHT * slack) + crowd, HIGHEST)


@step
def begin(shares: Shares, remoteness: int) -> None:
    """Turn to a node of this remoteness, once its `distance` and `crowd` are filled in."""
    for lane in range(LANES):
        less_remote = shares.remoteness[lane] - remoteness
        shares.standing[lane] = standing(shares.distance[lane], less_remote, shares.crowd[lane])
    for lane in range(LANES):
        shares.loss[lane] = 0.0


@step
def counting_lanes(shares: Shares, target_standing: int) -> Mask:
    return above(shares.standing, 0, target_standing - shares.overlap)


@step
def credit(
    core: Core, shares: Shares, target: tuple[int, int, int], lanes: Mask, extra: int
) -> None:
    """In these lanes, the way to a target (its node, level and standing) grows by `extra`."""
    node, level, target_standing = target
    lowest = target_standing - shares.overlap
    for depth in range(DEPTHS):
        mass = core.profile[node, depth] / shares.overlap
        if mass == 0:
            break
        for lane in lanes:
            distance = shares.distance[lane] + level + depth
            loss = _reach(shares, distance, lane)
            if extra != CUT_OFF:
                loss -= _reach(shares, distance + extra, lane)
            share = min(shares.standing[lane] - lowest, 2 * shares.overlap)
            shares.loss[lane] += mass * share * loss


@step
def hand_in(shares: Shares, columns: Array) -> None:
    """Add the lanes' losses to the columns in turn."""
    for first in range(0, LANES, len(columns)):
        for column in range(len(columns)):
            columns[column] += shares.loss[u32(first + column)]


@step
def _reach(shares: Shares, distance: int, lane: int) -> float:
    if distance < TABULATED:
        return shares.reach[u32(distance), lane]
    return _sum_reach(shares.profile, distance, lane)


@step
def _sum_reach(profile: Array, distance: int, lane: int) -> float:
    total = 0.0
    for depth in range(DEPTHS):
        total += profile[depth, lane] * (1 / (distance + depth))
    return total


@kernel
def _tabulate(profile: Array, reach: Array) -> None:
    for distance in range(1, TABULATED):
        for lane in range(LANES):
            reach[distance, lane] = _sum_reach(profile, distance, lane)
