"""What one task needs to score a partition: its nodes, and the halo of their neighbours."""

from dataclasses import dataclass

import numpy as np

from musigain.blocks import Messages, NodeInputs
from musigain_labels.compiled import Array


@dataclass(frozen=True)
class Whole:
    inputs: NodeInputs
    messages: Messages
    part: Array
    parts: int
    is_target: Array

    @property
    def order(self) -> Array:
        """The nodes as the shards hold them, one shard after another."""
        return np.lexsort((~self.is_target, self.part))


@dataclass(frozen=True)
class Shard:
    targets: int  # they come first, in node order
    messages: Messages  # sources are the shard's own nodes, then the halo by part and node order
    exports: list[Array]  # for each part, the rows of this shard that are in its halo


def rows_of(graph: Messages, nodes: Array) -> Messages:
    counts = graph.indptr[nodes + 1] - graph.indptr[nodes]
    indptr = np.concatenate([[0], np.cumsum(counts)])
    edges = np.arange(indptr[-1]) + np.repeat(graph.indptr[nodes] - indptr[:-1], counts)
    return Messages(indptr, graph.indices[edges], graph.edge_type[edges])


def build_shard(whole: Whole, part: int) -> tuple[Shard, NodeInputs]:
    nodes = np.flatnonzero(whole.part == part)
    nodes = nodes[np.argsort(~whole.is_target[nodes], kind="stable")]
    messages = rows_of(whole.messages, nodes)
    owner = whole.part[messages.indices].astype(np.int64)
    crosses, size = owner != part, len(whole.part)
    halo = np.unique(owner[crosses] * size + messages.indices[crosses]) % size
    place = np.empty(size, np.int32)
    place[np.concatenate([nodes, halo])] = np.arange(len(nodes) + len(halo))

    # Edges run both ways, so a node is in the halo of every other part in which it has a neighbour.
    senders = np.repeat(nodes, np.diff(messages.indptr))[crosses]
    receiver, sender = np.divmod(np.unique(owner[crosses] * size + senders), size)
    exports = np.split(place[sender], np.searchsorted(receiver, np.arange(1, whole.parts)))
    shard = Shard(
        int(whole.is_target[nodes].sum()),
        messages._replace(indices=place[messages.indices]),
        exports,
    )
    return shard, whole.inputs.take(nodes)
