"""Neighbour sampling. Every draw is keyed by step and node, never by thread or batch.

A node's neighbours are drawn once for all layers. Nodes are numbered hop by hop, so each layer's
block is a prefix of the one before it. Top-m lists differ from layer to layer.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from musigain.config.settings import NetworkSettings
from musigain.kernels.linear import ROUND_ROWS
from musigain.nn.blocks import SELF_LOOP, Block, Messages, as_tensor
from musigain_labels.execution.hashing import mix
from musigain_labels.execution.jit import Array, frozen, i64, kernel
from musigain_labels.execution.streams import (
    DROP_EDGE_STREAM,
    DROPOUT_STREAM,
    FEATURE_STREAM,
    TOP_M_STREAM,
)

# Rounds a frontier's size up, so that torch meets the same few shapes again and reuses its plans and
# its memory. The filler nodes that it adds have no edges.
FILLER = -1


class Drawn(NamedTuple):
    nodes: Array
    rows: list[int]  # how many rows each layer has, the last layer first
    indptr: Array
    edges: Array  # the sampled edges' numbers in the whole graph
    indices: Array  # their sources' places in `nodes`
    similar: Sequence[Array] = ()  # each layer's Top-m as places in `nodes`, the last layer first


class Sample(NamedTuple):
    nodes: Array  # the seeds, then each further hop
    blocks: list[Block]  # the first layer first


class Sampler:
    """Draws one sample at a time, in time that does not depend on the size of hubs or the graph."""

    def __init__(self, graph: Messages, fanout: int, network: NetworkSettings) -> None:
        self._graph = Messages(*map(frozen, graph))
        self._fanout, self._layers, self._network = fanout, network.layers, network
        self._place = np.full(len(graph.indptr) - 1, -1, np.int32)  # each node's, in the sample
        self._listed = min(network.top_m, network.top_m_sample or network.top_m)

    def __call__(
        self, seeds: Array, key: np.uint64, device: torch.device, top_m: Sequence[Array] = ()
    ) -> Sample:
        """`seeds` must be distinct. `top_m` has the whole graph's table for each layer, or none."""
        nodes, rows, indptr, edges, indices, lists = self._draw(seeds.astype(np.int64), key, top_m)
        network = self._network
        if network.drop_edge:
            kept = _survivors(edges, 1, network.drop_edge, key, DROP_EDGE_STREAM)[:, 0] > 0
            kept |= self._graph.edge_type[edges] == SELF_LOOP
            indptr, edges, indices = np.append(0, kept.cumsum())[indptr], edges[kept], indices[kept]
        arrays = indptr, indices, self._graph.edge_type[edges].astype(np.int64)
        widest, blocks = [as_tensor(array, device) for array in arrays], []
        for layer, count in enumerate(reversed(rows)):
            used, keep = indptr[count], None
            if network.dropout:
                stream = DROPOUT_STREAM - layer
                factors = _survivors(edges[:used], network.heads, network.dropout, key, stream)
                keep = as_tensor(factors, device)
            similar = as_tensor(lists[-1 - layer], device) if lists else None
            csr = widest[0][: count + 1], widest[1][:used], widest[2][:used]
            blocks.append(Block(*csr, keep, similar))
        return Sample(nodes, blocks)

    def _draw(self, nodes: Array, key: np.uint64, top_m: Sequence[Array]) -> Drawn:
        self._place[nodes] = np.arange(len(nodes))
        rows, counts, edges, indices, lists = [0], [np.zeros(1, np.int64)], [], [], []
        for layer in reversed(range(self._layers)):
            hop = nodes[rows[-1] :]
            rows.append(len(nodes))
            counts.append(np.zeros(len(hop), np.int64))
            drawn = np.empty(len(hop) * (self._fanout + 1), np.int64)
            total = _draw_edges(self._graph.indptr, hop, self._fanout, key, counts[-1], drawn)
            edges.append(drawn[:total])
            read = self._graph.indices[edges[-1]].astype(np.int64)
            if top_m:
                read = np.append(read, self._draw_similar(top_m[layer], nodes, key, layer))
            grown = np.concatenate([nodes, read, np.empty(ROUND_ROWS, np.int64)])
            nodes = grown[: _renumber(read, self._place, grown, len(nodes))]
            indices.append(read[:total])
            if top_m:
                lists.append(read[total:].astype(np.int32).reshape(rows[-1], self._listed))
        self._place[nodes] = -1
        indptr = np.concatenate(counts).cumsum()
        return Drawn(nodes, rows[1:], indptr, np.concatenate(edges), np.concatenate(indices), lists)

    def _draw_similar(self, table: Array, nodes: Array, key: np.uint64, layer: int) -> Array:
        drawn = np.full((len(nodes), self._listed), -1, np.int64)
        _draw_evenly(table, nodes, np.uint64(mix(key, TOP_M_STREAM - layer)), drawn)
        return drawn


def drop_features(features: Array, nodes: Array, rate: float, key: np.uint64) -> None:
    """Zero this share of the float16 features of these nodes, in place."""
    _zero_some(features.view(np.uint16), nodes, rate, np.uint64(mix(key, FEATURE_STREAM)))


@kernel
def _zero_some(values: Array, nodes: Array, rate: float, key: np.uint64) -> None:
    for row in range(len(nodes)):
        for column in range(values.shape[1]):
            if values[row, column] and mix(mix(key, nodes[row]), column) / 2.0**64 < rate:
                values[row, column] = 0


@kernel
def _draw_evenly(table: Array, nodes: Array, key: np.uint64, drawn: Array) -> None:
    """Sample each node's Top-m: the node itself, then evenly spaced entries from a random start."""
    for row in range(len(nodes)):
        node = nodes[row]
        if node == FILLER:
            continue
        others = table.shape[1] - 1
        while table[node, others] < 0:
            others -= 1
        count, start = min(others, drawn.shape[1] - 1), mix(key, node) / 2.0**64
        drawn[row, 0] = node
        for place in range(count):
            drawn[row, 1 + place] = table[node, 1 + i64((place + start) * others / count) % others]


@kernel
def _draw_edges(
    indptr: Array, nodes: Array, fanout: int, key: np.uint64, counts: Array, edges: Array
) -> int:
    """Each node's self-loop, and up to `fanout` of its other edges by Floyd's algorithm."""
    total = 0
    for row in range(len(nodes)):
        if nodes[row] == FILLER:
            continue
        loop, stop = indptr[nodes[row]], indptr[nodes[row] + 1]
        counts[row] = min(stop - loop, fanout + 1)
        edges[total] = loop
        for place in range(1, counts[row]):
            edge = last = stop - counts[row] + place
            if stop - loop > counts[row]:
                # Edge numbers differ between nodes, so keying by one gives each its own draw.
                edge = loop + 1 + i64(mix(key, last) % np.uint64(last - loop))
                for earlier in range(total, total + place):
                    edge = last if edges[earlier] == edge else edge
            edges[total + place] = edge
        total += counts[row]
    return total


@kernel
def _renumber(indices: Array, place: Array, nodes: Array, known: int) -> int:
    """Turn sources into places, appending new ones to `nodes`. Returns how many there now are."""
    for entry in range(len(indices)):
        source = indices[entry]
        if source < 0:
            continue
        if place[source] < 0:
            place[source], nodes[known] = known, source
            known += 1
        indices[entry] = place[source]
    while known > 4 * ROUND_ROWS and known % ROUND_ROWS:
        nodes[known] = FILLER
        known += 1
    return known


def _survivors(edges: Array, heads: int, rate: float, key: np.uint64, stream: int) -> Array:
    """[edges, heads]: 0 where dropped, and 1 / (1 − rate) elsewhere."""
    factors = np.empty((len(edges), heads), np.float32)
    _drop(edges, rate, np.uint64(mix(key, stream)), factors)
    return factors


@kernel
def _drop(edges: Array, rate: float, key: np.uint64, keep: Array) -> None:
    for entry in range(len(keep)):
        for head in range(keep.shape[1]):
            draw = mix(mix(key, edges[entry]), head) / 2.0**64
            keep[entry, head] = (draw >= rate) / (1 - rate)
