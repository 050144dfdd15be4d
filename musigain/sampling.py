"""Neighbour sampling. Every draw is keyed by step, layer and node, never by thread or batch."""

from typing import NamedTuple

import numpy as np
import torch

from musigain.blocks import Block, Messages, as_tensor
from musigain_labels.compiled import Array, frozen, kernel
from musigain_labels.hashing import mix

DROPOUT_STREAM = -1


class Sample(NamedTuple):
    nodes: Array  # the seeds, then each wider frontier: every layer's rows are a prefix
    blocks: list[Block]  # first layer first


class Sampler:
    """Draws one sample at a time, in time that does not depend on the size of hubs or the graph."""

    def __init__(
        self, graph: Messages, fanout: int, layers: int, dropout: float = 0, heads: int = 1
    ) -> None:
        self._graph = Messages(*map(frozen, graph))
        self._fanout, self._layers, self._dropout, self._heads = fanout, layers, dropout, heads
        self._place = np.full(len(graph.indptr) - 1, -1, np.int32)  # of each node in the sample

    def __call__(self, seeds: Array, key: np.uint64, device: torch.device) -> Sample:
        """`seeds` must be distinct."""
        nodes, blocks = seeds.astype(np.int64), []
        self._place[nodes] = np.arange(len(nodes))
        for layer in reversed(range(self._layers)):
            layer_key = np.uint64(mix(key, layer))
            indptr, edges = (
                np.empty(len(nodes) + 1, np.int64),
                np.empty(len(nodes) * (self._fanout + 1), np.int64),
            )
            edges = edges[
                : _draw_edges(self._graph.indptr, nodes, self._fanout, layer_key, indptr, edges)
            ]
            indices, edge_type = np.empty((2, len(edges)), np.int64)
            grown = np.concatenate([nodes, indices])
            nodes = grown[
                : _number_sources(
                    self._graph, edges, self._place, grown, len(nodes), indices, edge_type
                )
            ]
            arrays = [indptr, indices, edge_type]
            if self._dropout:
                arrays.append(np.empty((len(edges), self._heads), np.float32))
                _drop(edges, self._dropout, np.uint64(mix(layer_key, DROPOUT_STREAM)), arrays[-1])
            blocks.append(Block(*(as_tensor(array, device) for array in arrays)))
        self._place[nodes] = -1
        return Sample(nodes, blocks[::-1])


@kernel
def _draw_edges(
    graph_indptr: Array, nodes: Array, fanout: int, key: np.uint64, indptr: Array, edges: Array
) -> int:
    """Each node's self-loop, and up to `fanout` of its other edges by Floyd's algorithm."""
    count = indptr[0] = 0
    for row in range(len(nodes)):
        loop, stop = graph_indptr[nodes[row]], graph_indptr[nodes[row] + 1]
        if stop - loop - 1 <= fanout:
            for edge in range(loop, stop):
                edges[count] = edge
                count += 1
        else:
            edges[count] = loop
            count += 1
            for last in range(stop - fanout, stop):
                # An edge's number belongs to one node, so it keys that node's draw.
                edge = loop + 1 + np.int64(mix(key, last) % np.uint64(last - loop))
                for earlier in range(indptr[row], count):
                    edge = last if edges[earlier] == edge else edge
                edges[count] = edge
                count += 1
        indptr[row + 1] = count
    return count


@kernel
def _number_sources(
    graph: Messages,
    edges: Array,
    place: Array,
    nodes: Array,
    known: int,
    indices: Array,
    edge_type: Array,
) -> int:
    """Append the sources that are new to `nodes`, and return how many nodes there now are."""
    for entry in range(len(edges)):
        source = graph.indices[edges[entry]]
        if place[source] < 0:
            place[source], nodes[known] = known, source
            known += 1
        indices[entry], edge_type[entry] = place[source], graph.edge_type[edges[entry]]
    return known


@kernel
def _drop(edges: Array, rate: float, key: np.uint64, keep: Array) -> None:
    for entry in range(len(edges)):
        for head in range(keep.shape[1]):
            draw = mix(mix(key, edges[entry]), head) / 2.0**64
            keep[entry, head] = (draw >= rate) / (1 - rate)
