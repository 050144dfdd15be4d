"""PyG's ways of writing a graph, turned into the CSR that the kernel reads."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric.utils import to_edge_index

from musigain.kernels.grouping import group_by


class EdgeList(NamedTuple):
    src: Tensor
    dst: Tensor
    attr: Tensor | None


def as_edge_list(edges: Any, attr: Tensor | None) -> EdgeList:
    """From a [2, E] tensor or `EdgeIndex`, or a sparse matrix with a row for each target.

    As in PyG, a matrix's values stand in for `attr` only if they are vectors.
    """
    if not isinstance(edges, Tensor):  # torch_sparse.SparseTensor
        dst, src, values = edges.coo()
    elif edges.layout != torch.strided:
        (dst, src), values = to_edge_index(edges)
    else:
        (src, dst), values = edges.as_tensor() if hasattr(edges, "as_tensor") else edges, None
    if attr is None and values is not None and values.dim() > 1:
        attr = values
    return EdgeList(src.long(), dst.long(), attr)


def with_self_loops(edges: EdgeList, loops: int, rows: int, fill: float | Tensor | str) -> EdgeList:
    """Replace any self-loops by one on each of the first `loops` nodes.

    The old ones are sent to the row past the last instead of being removed, so that no shape
    depends on the data and `torch.compile` needs no graph break.
    """
    src, dst, attr = edges
    dst = torch.where(src == dst, rows, torch.where(dst == rows, rows + 1, dst))
    if attr is not None:
        shape = (rows + 1, attr.shape[1])
        if isinstance(fill, str):
            reduce = {"add": "sum", "mul": "prod", "min": "amin", "max": "amax"}.get(fill, fill)
            index = dst[:, None].expand_as(attr)
            blank = attr.new_full(shape, 1 if reduce == "prod" else 0)
            filled = blank.scatter_reduce(0, index, attr, reduce, include_self=False)
        else:
            filled = torch.as_tensor(fill, dtype=attr.dtype, device=attr.device).expand(shape)
        attr = torch.cat([attr, filled[:loops]])
    nodes = torch.arange(loops, device=src.device)
    return EdgeList(torch.cat([src, nodes]), torch.cat([dst, nodes]), attr)


def by_target(edges: EdgeList, rows: int, has_spare_row: bool) -> tuple[Tensor, Tensor]:
    """The CSR's `indptr`, and which edge of the list each of its entries is."""
    indptr, order = group_by(edges.dst, rows + has_spare_row)
    return indptr[: rows + 1], order
