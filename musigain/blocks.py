"""The edges that one layer reads, and the nodes' inputs: what sampling and sharding both produce."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from musigain_labels.compiled import Array

SELF_LOOP, UNKNOWN = 0, 1  # edge types; those of the vocabulary follow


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

    @property
    def rows(self) -> int:
        return len(self.indptr) - 1

    def first(self, rows: int) -> "Block":
        edges = int(self.indptr[rows])
        return Block(self.indptr[: rows + 1], self.indices[:edges], self.edge_type[:edges])

    def select(self, rows: Tensor, sources: int) -> tuple["Block", Tensor]:
        """The block of these rows alone, and the sources that it still needs."""
        count = self.indptr[rows + 1] - self.indptr[rows]
        indptr = torch.cat([count.new_zeros(1), count.cumsum(0)])
        shift = (self.indptr[rows] - indptr[:-1]).repeat_interleave(count)
        edges = torch.arange(len(shift), device=rows.device) + shift
        indices = self.indices[edges].long()
        is_needed = torch.zeros(sources, dtype=torch.bool, device=rows.device).index_fill_(
            0, indices, True
        )
        keep = None if self.keep is None else self.keep[edges]
        block = Block(indptr, (is_needed.cumsum(0) - 1)[indices], self.edge_type[edges], keep)
        return block, is_needed.nonzero().flatten()


class NodeInputs(NamedTuple):
    """What the network is told about nodes, as arrays at rest and as tensors in use."""

    features: Any  # [nodes, F] float16, scaled
    node_type: Any  # 0 for a type that is not in the vocabulary
    local: Any  # [nodes, 2]: log(1 + degree) and clustering, for DiGRAF and skipping
    prior: Any  # the probes' estimate, in the units of the score; 0 where there is none

    def take(self, nodes: Any) -> "NodeInputs":
        return NodeInputs(*(values[nodes] for values in self))

    def to(self, device: torch.device) -> "NodeInputs":
        return NodeInputs(*(as_tensor(values, device) for values in self))


def as_tensor(array: Array, device: torch.device) -> Tensor:
    # Torch would write into a read-only array, which may be shared with other processes.
    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(
        device, non_blocking=True
    )


def default_device() -> torch.device:
    return (
        torch.device("cuda", torch.cuda.current_device())
        if torch.cuda.is_available()
        else torch.device("cpu")
    )
