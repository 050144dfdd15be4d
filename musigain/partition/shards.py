"""What one task needs to score a partition: its nodes, and the halo of their neighbours."""

from dataclasses import dataclass

import numpy as np

from musigain.config.settings import NetworkSettings
from musigain.nn.blocks import Messages, NodeInputs, entries_of
from musigain_labels.execution.jit import Array


@dataclass(frozen=True)
class PartitionedGraph:
    inputs: NodeInputs
    messages: Messages
    part: Array
    parts: int
    is_target: Array

    @classmethod
    def of(
        cls,
        network: NetworkSettings,
        inputs: NodeInputs,
        messages: Messages,
        part: Array,
        is_target: Array,
    ) -> "PartitionedGraph":
        part = np.zeros_like(part) if network.pools_its_batch else part
        return cls(inputs, messages, part, int(part.max()) + 1, is_target)

    @property
    def order(self) -> Array:
        """The nodes as the shards hold them, one shard after another."""
        return np.lexsort((~self.is_target, self.part))


@dataclass(frozen=True)
class Shard:
    targets: int  # they come first, in node order
    messages: Messages  # sources are the shard's own nodes, then the halo by part and node order
    exports: list[Array]  # for each part, the rows of this shard that are in its halo
    sources: Array  # their numbers in the whole graph

    def own(self, similar: Array) -> Array:
        """This shard's rows of the whole graph's Top-m, pointing at its sources."""
        place = np.append(np.argsort(self.sources), -1).astype(np.int32)  # −1 stays −1
        return place[similar[self.sources[: len(self.messages.indptr) - 1]]]


def rows_of(graph: Messages, nodes: Array) -> Messages:
    indptr, edges = entries_of(graph.indptr, nodes)
    return Messages(indptr, graph.indices[edges], graph.edge_type[edges])


def build_shard(
    partitioned: PartitionedGraph, part: int, reads_all: bool
) -> tuple[Shard, NodeInputs]:
    """A part's Top-m lists reach nearly every node between them, so then it `reads_all`."""
    nodes, size = np.flatnonzero(partitioned.part == part), len(partitioned.part)
    nodes = nodes[np.argsort(~partitioned.is_target[nodes], kind="stable")]
    messages = rows_of(partitioned.messages, nodes)
    # Each is a node and a part, as one number: the node's owner, or the part that needs it.
    if reads_all:
        others = np.flatnonzero(partitioned.part != part)
        imports = partitioned.part[others].astype(np.int64) * size + others
        exports = (np.delete(np.arange(partitioned.parts), part)[:, None] * size + nodes).ravel()
    else:
        owner = partitioned.part[messages.indices].astype(np.int64)
        imports = (owner * size + messages.indices)[owner != part]
        # Edges run both ways, so a node is in the halo of every part in which it has a neighbour.
        exports = (owner * size + np.repeat(nodes, np.diff(messages.indptr)))[owner != part]

    sources, place = np.concatenate([nodes, np.unique(imports) % size]), np.empty(size, np.int32)
    place[sources] = np.arange(len(sources))
    receiver, sender = np.divmod(np.unique(exports), size)
    shard = Shard(
        int(partitioned.is_target[nodes].sum()),
        messages._replace(indices=place[messages.indices]),
        np.split(place[sender], np.searchsorted(receiver, np.arange(1, partitioned.parts))),
        sources,
    )
    return shard, partitioned.inputs.take(nodes)
