"""What the back ends are given. H is the number of heads, and C the channels in each."""

from typing import NamedTuple

from torch import Tensor


class Inputs(NamedTuple):
    x_src: Tensor  # [sources, H, C]
    x_dst: Tensor  # [rows, H, C]
    att: Tensor  # [H, C]
    indptr: Tensor  # [rows + 1]
    indices: Tensor  # [edges]; entries past indptr[-1] are ignored
    x_edge: Tensor | None  # [types or edges, H, C], added inside the LeakyReLU
    edge_row: Tensor | None  # [edges]: each edge's row of x_edge
    keep: Tensor | None  # [edges, H]: dropout, as factors on the attention weights
    slope: float


class Upstream(NamedTuple):
    """The forward pass's results, and their gradients."""

    out: Tensor  # [rows, H, C]
    log_total: Tensor  # [rows, H]
    grad_out: Tensor
    grad_logit: Tensor | None  # [edges, H]


class PerEdge(NamedTuple):
    """What the backward pass over rows leaves for the one over sources."""

    row: Tensor  # [edges]
    weight: Tensor  # [edges, H], after dropout
    grad_logit: Tensor  # [edges, H]


class RowGradients(NamedTuple):
    """What the backward pass over rows fills in. A chunk is one thread's or program's pieces."""

    x_dst: Tensor  # [pieces, H, C]
    att: Tensor  # [chunks, H, C]
    x_edge: Tensor | None  # chunk k adds to the rows from k · edge_stride
    edge_stride: int  # 0 where each edge has its own row, which no two chunks share
