"""The same in plain torch, for devices with no kernel. It does build edges × width tensors."""

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from musigain.kernels.gatv2.operands import Inputs


def edge_softmax(logit: Tensor, row: Tensor, rows: int) -> Tensor:
    """Normalise [edges, H] logits over the edges of each row."""
    zeros = logit.new_zeros(rows, logit.shape[1])
    index = row[:, None].expand_as(logit)
    weight = (
        logit - zeros.scatter_reduce(0, index, logit.detach(), "amax", include_self=False)[row]
    ).exp()
    return weight / zeros.index_add(0, row, weight)[row]


def attend(x: Inputs) -> tuple[Tensor, Tensor]:
    row = torch.repeat_interleave(x.indptr.diff())
    edges = slice(len(row))
    message = x.x_src[x.indices[edges]]
    z = message + x.x_dst[row]
    if x.x_edge is not None and x.edge_row is not None:
        z = z + x.x_edge[x.edge_row[edges]]
    logit = (x.att * leaky_relu(z, x.slope)).sum(-1)
    weight = edge_softmax(logit, row, len(x.x_dst))
    if x.keep is not None:
        weight = weight * x.keep[edges]
    out = torch.zeros_like(x.x_dst).index_add(
        0, row, (weight[..., None] * message).to(x.x_dst.dtype)
    )
    return out, logit
