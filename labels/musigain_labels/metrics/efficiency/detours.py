"""New distances inside a dominator's subtree, once that dominator is removed.

Preorder puts every node after its predecessors, so one pass in that order gets most distances
right. The few nodes that can then still help an earlier neighbour pass their distance on.
"""

from typing import NamedTuple

from musigain_labels.execution.jit import Array, i64, kernel, u32
from musigain_labels.metrics.efficiency.dominators import Tree
from musigain_labels.metrics.efficiency.reduction import Core

CUT_OFF = 2**31 - 2
# The largest distance when read as unsigned and the smallest when signed, so a node that holds it
# neither offers a way nor asks for one, without a branch.
ABSENT = -1


class Queue(NamedTuple):
    """A ring of nodes with a distance to pass on."""

    nodes: Array
    holds: Array  # by node


@kernel
def find_detours(core: Core, tree: Tree, removed: int, queue: Queue) -> None:
    """Rewrite `tree.distance` for the subtree of slot `removed`, until `restore` is called."""
    end = removed + i64(tree.size[removed])
    for slot in range(removed, end):
        tree.distance[tree.node[slot]] = ABSENT
    waiting = 0
    for slot in range(removed + 1, end):
        node = tree.node[slot]
        nearest, farthest = u32(CUT_OFF - 1), ABSENT
        for edge in range(core.indptr[node], core.indptr[node + 1]):
            distance = tree.distance[core.indices[edge]]
            nearest, farthest = min(nearest, u32(distance)), max(farthest, distance)
        tree.distance[node] = nearest + 1
        can_help = farthest > i64(nearest) + 2
        queue.nodes[waiting], queue.holds[node] = node, can_help
        waiting += can_help
    _pass_on(core, tree.distance, queue, waiting)


@kernel
def restore(tree: Tree, removed: int) -> None:
    for slot in range(removed, removed + i64(tree.size[removed])):
        tree.distance[tree.node[slot]] = tree.depth[slot]


@kernel
def _pass_on(core: Core, distance: Array, queue: Queue, tail: int) -> None:
    head, capacity = 0, len(queue.nodes)
    while head != tail:
        node = queue.nodes[head]
        head = head + 1 if head + 1 < capacity else 0
        queue.holds[node] = False
        offer = distance[node] + 1
        for edge in range(core.indptr[node], core.indptr[node + 1]):
            neighbour = core.indices[edge]
            if distance[neighbour] > offer:
                distance[neighbour] = offer
                queue.nodes[tail] = neighbour
                tail += not queue.holds[neighbour]
                tail = tail if tail < capacity else 0
                queue.holds[neighbour] = True
