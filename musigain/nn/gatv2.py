"""GATv2 (Eq. 20-22) on the fused kernel, as a drop-in for PyG's layer."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout

from musigain.kernels.gatv2.op import gatv2
from musigain.kernels.gatv2.plain import edge_softmax
from musigain.kernels.linear import Linear
from musigain.nn.edges import EdgeList, as_edge_list, by_target, with_self_loops


class _Linear(Linear):
    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.xavier_uniform_(self.weight)


class _LazyLinear(nn.LazyLinear):
    cls_to_become = _Linear

    def reset_parameters(self) -> None:
        if not self.has_uninitialized_params() and self.in_features:
            nn.Linear.reset_parameters(self)
            nn.init.xavier_uniform_(self.weight)


def _linear(inputs: int, outputs: int, bias: bool) -> nn.Linear:
    return _Linear(inputs, outputs, bias) if inputs > 0 else _LazyLinear(outputs, bias)


class GATv2Conv(nn.Module):
    """Takes the arguments, the inputs and the state dict of `torch_geometric.nn.GATv2Conv`."""

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: float | Tensor | str | None = "mean",
        bias: bool = True,
        share_weights: bool = False,
        residual: bool = False,
        *,
        aggr: str = "add",
        flow: str = "source_to_target",
    ) -> None:
        super().__init__()
        if aggr not in ("add", "sum") or flow != "source_to_target":
            raise ValueError("The kernel sums messages, from source to target, and nothing else.")
        self.in_channels, self.out_channels, self.heads = in_channels, out_channels, heads
        self.concat, self.negative_slope, self.dropout = concat, negative_slope, dropout
        self.add_self_loops, self.edge_dim, self.fill_value = add_self_loops, edge_dim, fill_value
        self.share_weights, self.residual = share_weights, residual

        source, target = (in_channels,) * 2 if isinstance(in_channels, int) else in_channels
        width = heads * out_channels
        outputs = width if concat else out_channels
        self.lin_l = _linear(source, width, bias)
        self.lin_r = self.lin_l if share_weights else _linear(target, width, bias)
        self.lin_edge = None if edge_dim is None else _linear(edge_dim, width, False)
        self.res = _linear(target, outputs, False) if residual else None
        self.att = nn.Parameter(torch.empty(1, heads, out_channels))
        self.bias = nn.Parameter(torch.empty(outputs)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for linear in (self.lin_l, self.lin_r, self.lin_edge, self.res):
            if linear is not None:
                linear.reset_parameters()
        bound = math.sqrt(6 / (self.heads + self.out_channels))
        nn.init.uniform_(self.att, -bound, bound)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self,
        x: Tensor | tuple[Tensor, Tensor],
        edge_index: Any,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        x_src, x_dst = (x, x) if isinstance(x, Tensor) else x
        rows = x_dst.shape[0]
        edges = as_edge_list(edge_index, edge_attr)
        if self.lin_edge is None and edge_attr is not None:
            raise ValueError("edge_attr needs a layer that was made with edge_dim.")
        if edge_attr is not None and edge_attr.shape[0] != edges.src.shape[0]:
            raise IndexError(
                f"There are {len(edges.src)} edges, but {len(edge_attr)} rows of edge_attr."
            )
        attr = None if self.lin_edge is None else edges.attr
        edges = edges._replace(attr=attr if attr is None or attr.dim() > 1 else attr[:, None])
        if self.add_self_loops:
            edges = with_self_loops(
                edges,
                min(x_src.shape[0], rows),
                rows,
                1 if self.fill_value is None else self.fill_value,
            )
        indptr, order = by_target(edges, rows, self.add_self_loops)

        keep = None
        if self.training and self.dropout > 0:
            keep = dropout(self.att.new_ones(order.shape[0], self.heads), self.dropout)
        x_edge = None
        if self.lin_edge is not None and edges.attr is not None:
            x_edge = self.lin_edge(edges.attr[order])
        want_weights, indices = bool(return_attention_weights), edges.src.index_select(0, order)
        out, logit = self.attend(
            x_src, x_dst, indptr, indices, x_edge, keep=keep, want_logits=want_weights
        )
        if not want_weights:
            return out
        return out, _attention(edge_index, edges, indptr, order, logit, keep, x_src.shape[0])

    def attend(
        self,
        x_src: Tensor,
        x_dst: Tensor,
        indptr: Tensor,
        indices: Tensor,
        x_edge: Tensor | None = None,
        **options: Any,
    ) -> tuple[Tensor, Tensor]:
        """The layer on a ready CSR, to which no self-loops are added. See `gatv2` for the rest."""
        shape = (self.heads, self.out_channels)
        message = self.lin_l(x_src).unflatten(1, shape)
        is_same = self.share_weights and x_src is x_dst
        query = message if is_same else self.lin_r(x_dst).unflatten(1, shape)
        x_edge = None if x_edge is None else x_edge.unflatten(1, shape)
        out, logit = gatv2(
            message,
            query,
            self.att[0],
            indptr,
            indices,
            x_edge=x_edge,
            slope=self.negative_slope,
            **options,
        )
        out = out.flatten(1) if self.concat else out.mean(1)
        if self.res is not None:
            out = out + self.res(x_dst)
        # Backward needs the kernel's own result, so the caller gets one that is safe to overwrite.
        return out.clone() if self.bias is None else out + self.bias, logit

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, heads={self.heads}"


def _attention(
    given: Any,
    edges: EdgeList,
    indptr: Tensor,
    order: Tensor,
    logit: Tensor,
    keep: Tensor | None,
    sources: int,
) -> Any:
    """The attention weights, in the form that PyG returns for this kind of input."""
    rows, used = len(indptr) - 1, slice(int(indptr[-1]))
    weight = edge_softmax(logit[used], edges.dst[order[used]], rows)
    if keep is not None:
        weight = weight * keep[used]
    listed, place = order[used].sort()
    pairs, weight = torch.stack([edges.src[listed], edges.dst[listed]]), weight[place]
    if not isinstance(given, Tensor):
        return type(given)(row=pairs[1], col=pairs[0], value=weight, sparse_sizes=(rows, sources))
    if given.layout == torch.strided:
        return pairs, weight
    matrix = torch.sparse_coo_tensor(
        pairs.flip(0), weight, (rows, sources, weight.shape[1])
    ).coalesce()
    return matrix.to_sparse(layout=given.layout), matrix.values()
