"""PyG's `GATv2Conv`, with its forward pass on the fused kernel."""

from typing import Any, ClassVar

import torch
import torch_geometric.nn as pyg
from torch import Tensor
from torch.nn.functional import dropout
from torch_geometric.typing import OptTensor, PairTensor
from torch_geometric.utils import add_self_loops, is_torch_sparse_tensor, remove_self_loops

from musigain.kernels.gatv2.op import gatv2
from musigain.kernels.gatv2.plain import edge_softmax
from musigain.kernels.linear import linear
from musigain.nn.edges import EdgeList, as_edge_list, by_target, with_self_loops

# What the kernel does in one pass, and where PyG keeps the hooks around each of these steps.
STEPS = ("edge_update", "message", "aggregate", "update")
HOOKS = tuple(
    f"_{step}_forward_{kind}"
    for step in ("propagate", "edge_update", "message", "aggregate")
    for kind in ("pre_hooks", "hooks")
)


class _Linear(pyg.Linear):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class GATv2Conv(pyg.GATv2Conv):  # type: ignore[misc]
    """Takes the arguments, the inputs and the state dict of `torch_geometric.nn.GATv2Conv`.

    The kernel never builds the messages. So PyG's own forward pass runs for whatever needs them:
    explainers, message hooks, a subclass's own steps, another `aggr` or `flow`, and `torch.jit.trace`.
    """

    # PyG replaces its layer's `propagate` with a generated one, which ignores an explainer's masks.
    propagate = pyg.MessagePassing.propagate
    # PyG would read these from the parent's source, but cannot tell two classes of one name apart.
    propagate_type: ClassVar = {"x": PairTensor, "alpha": Tensor}
    edge_updater_type: ClassVar = {"x": PairTensor, "edge_attr": OptTensor}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for module in self.children():
            if type(module) is pyg.Linear:
                module.__class__ = _Linear

    def forward(
        self,
        x: Tensor | tuple[Tensor, Tensor],
        edge_index: Any,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        if self._needs_messages():
            return super().forward(x, edge_index, edge_attr, return_attention_weights)
        x_src, x_dst = (x, x) if isinstance(x, Tensor) else x
        rows, shape = x_dst.shape[0], (self.heads, self.out_channels)
        adds_loops = self.add_self_loops
        if adds_loops and is_torch_sparse_tensor(edge_index):  # this also merges repeated entries
            edge_index, edge_attr = remove_self_loops(edge_index, edge_attr)
            edge_index, adds_loops = add_self_loops(edge_index, None, self.fill_value)[0], False
        edges = self._edge_list(edge_index, edge_attr)
        if adds_loops:
            fill = 1 if self.fill_value is None else self.fill_value
            edges = with_self_loops(edges, min(x_src.shape[0], rows), rows, fill)
        indptr, order = by_target(edges, rows, adds_loops)

        message = self.lin_l(x_src).unflatten(1, shape)
        is_same = self.share_weights and x_src is x_dst
        query = message if is_same else self.lin_r(x_dst).unflatten(1, shape)
        x_edge = keep = None
        if edges.attr is not None:
            x_edge = self.lin_edge(edges.attr[order]).unflatten(1, shape)
        if self.training and self.dropout > 0:
            keep = dropout(self.att.new_ones(order.shape[0], self.heads), self.dropout)
        out, logit = gatv2(
            message,
            query,
            self.att[0],
            indptr,
            edges.src.index_select(0, order),
            x_edge=x_edge,
            keep=keep,
            slope=self.negative_slope,
            want_logits=bool(return_attention_weights),
        )

        out = out.flatten(1) if self.concat else out.mean(1)
        if self.res is not None:
            out = out + self.res(x_dst)
        # Backward needs the kernel's own result, so the caller gets one that is safe to overwrite.
        out = out.clone() if self.bias is None else out + self.bias
        if not return_attention_weights:
            return out
        return out, _attention(edge_index, edges, indptr, order, logit, keep, x_src.shape[0])

    def _needs_messages(self) -> bool:
        return (
            torch.jit.is_tracing()  # type: ignore[attr-defined]
            or bool(self.explain)
            or self.aggr not in ("add", "sum")
            or self.flow != "source_to_target"
            or any(getattr(self, hooks) for hooks in HOOKS)
            or any(getattr(type(self), step) is not getattr(pyg.GATv2Conv, step) for step in STEPS)
        )

    def _edge_list(self, edge_index: Any, edge_attr: Tensor | None) -> EdgeList:
        src, dst, attr = edges = as_edge_list(edge_index, edge_attr)
        if attr is None:
            return edges
        if self.lin_edge is None:
            raise ValueError("Edge features need a layer that was made with edge_dim.")
        if attr.shape[0] != src.shape[0]:
            raise IndexError(f"There are {len(src)} edges, but {len(attr)} rows of edge_attr.")
        return EdgeList(src, dst, attr if attr.dim() > 1 else attr[:, None])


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
    matrix = torch.sparse_coo_tensor(pairs.flip(0), weight, (rows, sources, weight.shape[1]))
    return matrix.coalesce().to_sparse(layout=given.layout), weight
