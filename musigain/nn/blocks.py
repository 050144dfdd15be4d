"""The edges that one layer reads, and the nodes' inputs: what sampling and sharding both produce."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from musigain.config.hardware import chosen_device
from musigain.kernels.spans import spans
from musigain_labels.execution.jit import Array

SELF_LOOP, UNKNOWN = 0, 1  # edge types; those of the vocabulary follow
MOST_PINNED = 1 << 26  # bytes


class Messages(NamedTuple):
    """The whole graph as a CSR in which every row starts with its self-loop."""

    indptr: Array
    indices: Array
    edge_type: Array


class Block(NamedTuple):
    """A bipartite CSR. Row i is node i of the layer's state, and `indices` point at its sources."""

    indptr: Tensor
    indices: Tensor
    edge_type: Tensor
    keep: Tensor | None = None  # [edges, heads]: attention dropout
    similar: Tensor | None = None  # [rows, m]: the sources in each row's Top-m, with −1 for none

    @classmethod
    def of(cls, messages: Messages, device: torch.device, similar: Array | None = None) -> "Block":
        block = cls(*(as_tensor(array.astype(np.int64), device) for array in messages))
        return block if similar is None else block._replace(similar=as_tensor(similar, device))

    @property
    def rows(self) -> int:
        return len(self.indptr) - 1

    def span(self, start: int, stop: int) -> "Block":
        """These rows alone, without dropout."""
        indptr = self.indptr[start : stop + 1]
        edges = slice(int(indptr[0]), int(indptr[-1]))
        similar = None if self.similar is None else self.similar[start:stop]
        return Block(
            indptr - edges.start, self.indices[edges], self.edge_type[edges], None, similar
        )

    def select(self, rows: Tensor, sources: Tensor) -> tuple["Block", Tensor]:
        """The block of these rows alone, and the sources that it points at."""
        start = self.indptr.index_select(0, rows)
        count = self.indptr.index_select(0, rows + 1) - start
        indptr = torch.cat([count.new_zeros(1), count.cumsum(0)])
        indices, edge_type = (spans(t, start, indptr) for t in (self.indices, self.edge_type))
        keep = None if self.keep is None else spans(self.keep, start, indptr)
        if self.similar is not None:
            return Block(indptr, indices, edge_type, keep, self.similar[rows]), sources
        # Gathering a source costs half as much as projecting it, so it pays only if few are used.
        if 2 * len(indices) < len(sources):
            sources = sources.index_select(0, indices)
            indices = torch.arange(len(indices), device=rows.device)
        return Block(indptr, indices, edge_type, keep), sources


class NodeInputs(NamedTuple):
    """The network's inputs for some nodes: arrays when stored, and tensors after `to`."""

    features: Any  # [nodes, F] float16, scaled
    node_type: Any  # 0 for a type that is not in the vocabulary
    local: Any  # [nodes, 2]: log(1 + degree) and clustering, for DiGRAF and skipping
    prior: Any  # the probes' estimate, in the units of the score; 0 where there is none
    graph: Any  # the node's graph, in a catalogue of many (such as molecules); otherwise 0
    id_hash: Any  # int64; it breaks ties

    def take(self, nodes: Any) -> "NodeInputs":
        return NodeInputs(*(values[nodes] for values in self))

    def to(self, device: torch.device) -> "NodeInputs":
        return NodeInputs(*(as_tensor(values, device) for values in self))


def as_tensor(array: Array, device: torch.device) -> Tensor:
    # Torch would write into a read-only array, which may be shared with other processes.
    tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    # A copy from pinned memory overlaps with the GPU's work. Torch never frees pinned memory, so
    # large arrays are not pinned.
    if device.type == "cuda" and tensor.nbytes <= MOST_PINNED:
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def default_device() -> torch.device:
    """The current GPU, unless there is none or `musigain.using` has chosen the CPU."""
    if chosen_device() == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", torch.cuda.current_device())


def entries_of(indptr: Array, rows: Array) -> tuple[Array, Array]:
    """The `indptr` of these rows of a CSR alone, and the places of their entries in the whole."""
    counts = indptr[rows + 1] - indptr[rows]
    starts = np.concatenate([[0], np.cumsum(counts)])
    return starts, np.arange(starts[-1]) + np.repeat(indptr[rows] - starts[:-1], counts)
