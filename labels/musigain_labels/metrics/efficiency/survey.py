"""What is worth knowing about a reduced graph before its sources are searched.

Work is in the units of `tally.BLOCK_WORK`.
"""

from dataclasses import dataclass, replace

import numpy as np

from musigain_labels.adjacency import Adjacency
from musigain_labels.cuts import blocks
from musigain_labels.execution.jit import Array, frozen, i64, kernel
from musigain_labels.execution.lanes import LANES
from musigain_labels.metrics.efficiency.closeness import closeness_from
from musigain_labels.metrics.efficiency.dominators import (
    Tree,
    build_tree,
    end_of_chain,
    tree_scratch,
)
from musigain_labels.metrics.efficiency.exact import search_work
from musigain_labels.metrics.efficiency.levels import DIGITS
from musigain_labels.metrics.efficiency.reduction import DEPTHS, Core, Reduction, reduce_graph
from musigain_labels.metrics.efficiency.regions import Terrain
from musigain_labels.metrics.efficiency.shares import STEP, crowds

SHALLOW = 32  # links from the hub; dominators cannot nest deeply in such a component
TRIAL_TREES = 5
# A component is long if its typical node has this many dominators, or if it has many that lie on
# chains, each of which one source's sweep serves at once.
LONG, LONG_IN_CHAINS, CHAIN = 256, 32, 4
WAVE_EDGE_WORK, REGION_NODE_WORK, REGION_PAIR_WORK, SWEEP_PAIR_WORK = 4, 30, 5, 15


@dataclass(frozen=True)
class Survey:
    reduction: Reduction
    terrain: Terrain
    core_order: Array  # by component, with nodes that lie close together close in the order
    order: Array  # the same, of original nodes
    # The rest is by component.
    size: Array  # in core nodes
    is_long: Array  # so that sources are better searched one at a time
    passes: Array  # over the edges, that a search of LANES scattered sources takes
    search_work: Array  # of a source, before any node is removed
    removal_work: Array  # of a source, to remove every node

    @classmethod
    def of(cls, graph: Adjacency) -> "Survey":
        reduction = reduce_graph(graph)
        core, forest = reduction.core, reduction.forest
        links = Adjacency(frozen(core.indptr.astype(np.int64)), frozen(core.indices.view(np.int32)))
        terrain = Terrain(
            *map(frozen, (blocks(links), np.zeros(links.nodes, np.int32), crowds(core)))
        )
        place, depth = np.zeros((2, links.nodes), np.int64)
        _walk(core, place, depth, np.ones(links.nodes, np.int64))
        core_order = np.argsort(place)
        order = np.argsort(DEPTHS * place[forest.core_node] + forest.depth, kind="stable")

        size, height = np.diff(core.component_start), depth[core.component_start[1:] - 1]
        subtrees, searched = 4 * np.array([size, size])
        for component in np.flatnonzero(height > SHALLOW):
            nodes = core_order[slice(*core.component_start[component : component + 2])]
            subtrees[component], searched[component] = _subtree_sizes(core, nodes)
        is_long = subtrees > np.where(subtrees > CHAIN * searched, LONG_IN_CHAINS, LONG) * size
        is_long |= 2 * height >= 2**DIGITS

        passes = np.minimum(2 + 2 * np.bincount(core.component, depth) / size, LANES)
        half_edges = np.diff(links.indptr[core.component_start])
        search = np.where(is_long, search_work(core), WAVE_EDGE_WORK * half_edges * passes / LANES)
        in_lanes = REGION_NODE_WORK * size + REGION_PAIR_WORK * subtrees + half_edges
        removal = np.where(is_long, SWEEP_PAIR_WORK * searched, in_lanes)
        return cls(reduction, terrain, core_order, order, size, is_long, passes, search, removal)

    @property
    def core(self) -> Core:
        return self.reduction.core

    def removal_share(self) -> Array:
        """A guess, by degree, at each core node's share of its component's `removal_work`."""
        degree, component = np.diff(self.core.indptr) + 1.0, self.core.component
        return np.asarray(degree / np.bincount(component, degree)[component])

    def with_remoteness(self, drawn: Array) -> "Survey":
        """As seen from these original nodes. Any are right, and a fair sample keeps errors small."""
        _, distance = closeness_from(self.reduction, drawn)
        component = self.core.component
        sources = np.bincount(
            component[self.reduction.forest.core_node[drawn]], None, len(self.size)
        )
        remoteness = (STEP * distance // np.maximum(sources, 1)[component]).astype(np.int32)
        return replace(self, terrain=self.terrain._replace(remoteness=frozen(remoteness)))


@kernel
def _walk(core: Core, place: Array, depth: Array, size: Array) -> None:
    """Each node's place in a preorder of the breadth-first tree that numbered the core."""
    for component in range(len(core.component_start) - 1):
        hub, end = core.component_start[component], core.component_start[component + 1]
        for node in range(end - 1, hub, -1):
            parent = core.indices[core.indptr[node]]
            place[node] = size[parent]  # from its parent's, for now
            size[parent] += size[node]
        place[hub] = hub
        for node in range(hub + 1, end):
            parent = core.indices[core.indptr[node]]
            place[node] += place[parent]
            depth[node] = depth[parent] + 1


def _subtree_sizes(core: Core, nodes: Array) -> Array:
    """Of a typical source among `nodes`: all dominators' together, and with one for each chain."""
    search, tree = tree_scratch(core)
    sizes = []
    for trial in range(TRIAL_TREES):
        build_tree(core, int(nodes[int((trial + 0.5) * len(nodes) / TRIAL_TREES)]), search, tree)
        sizes.append((tree.size[1 : len(nodes)].sum(), _sizes_once_a_chain(core, tree)))
    return np.asarray(np.median(sizes, axis=0))


@kernel
def _sizes_once_a_chain(core: Core, tree: Tree) -> int:
    slot, total = 1, 0
    while slot < tree.size[0]:
        total += i64(tree.size[slot])
        slot = end_of_chain(core, tree, slot) + 1
    return total
