"""The baselines' convolutions: PyG's layers, adapted to sampled bipartite blocks.

Each takes the embeddings of a block's sources and of its rows, the rows' inputs, and the block.
"""

from collections.abc import Callable

import torch
import torch_geometric.nn as pyg
from torch import Tensor, nn
from torch.nn.functional import elu, leaky_relu, pad
from torch_geometric.nn.models.sgformer import SGModule
from torch_geometric.utils import scatter, softmax

from musigain.config.settings import NetworkSettings
from musigain.nn.blocks import SELF_LOOP, Block, NodeInputs

PREDICATE_WIDTH = 10


def _edges(block: Block, self_loops: bool = True) -> tuple[Tensor, Tensor]:
    """PyG's `edge_index`, and the edges' types."""
    rows = torch.repeat_interleave(block.indptr.diff().long())
    edges, types = torch.stack([block.indices.long(), rows]), block.edge_type.long()
    return (
        (edges, types) if self_loops else (edges[:, types != SELF_LOOP], types[types != SELF_LOOP])
    )


class Sage(nn.Module):
    def __init__(self, settings: NetworkSettings, edge_types: int, depth: int) -> None:
        super().__init__()
        self.conv = pyg.SAGEConv(settings.width, settings.width)

    def forward(self, sources: Tensor, h: Tensor, inputs: NodeInputs, block: Block) -> Tensor:
        return self.conv((sources, h), _edges(block, self_loops=False)[0])


class Gin(nn.Module):
    """The sum is degree × mean, so that a sample of a hub's neighbours stands for all of them."""

    def __init__(self, settings: NetworkSettings, edge_types: int, depth: int) -> None:
        super().__init__()
        self.conv = pyg.GINConv(nn.Identity(), train_eps=True, aggr="mean")
        self.mlp = pyg.MLP([settings.width] * 3, norm="layer_norm", norm_kwargs={"mode": "node"})

    def forward(self, sources: Tensor, h: Tensor, inputs: NodeInputs, block: Block) -> Tensor:
        degree = inputs.local[:, :1].expm1().clamp(min=1)
        mean = self.conv((sources, h / degree), _edges(block, self_loops=False)[0])
        return self.mlp(degree * mean)


class Gcnii(nn.Module):
    """Neighbours are averaged, which unlike the symmetric normalisation survives sampling."""

    def __init__(self, settings: NetworkSettings, edge_types: int, depth: int) -> None:
        super().__init__()
        self.conv = pyg.GCN2Conv(settings.width, 0.1, 0.5, depth, normalize=False, aggr="mean")

    def forward(self, sources: Tensor, h: Tensor, inputs: NodeInputs, block: Block) -> Tensor:
        return self.conv((sources, h), inputs.features, _edges(block)[0])


class Han(nn.Module):
    """Each edge type is a metapath of one step. Stacked layers make the longer ones."""

    def __init__(self, settings: NetworkSettings, edge_types: int, depth: int) -> None:
        super().__init__()
        self.paths = [("source", f"type{code}", "row") for code in range(edge_types)]
        metadata = ["source", "row"], self.paths
        self.conv = pyg.HANConv(settings.width, settings.width, metadata, settings.heads)

    def forward(self, sources: Tensor, h: Tensor, inputs: NodeInputs, block: Block) -> Tensor:
        edges, types = _edges(block)
        by_path = {path: edges[:, types == code] for code, path in enumerate(self.paths)}
        return self.conv({"source": sources, "row": h}, by_path)["row"]


class Rgcn(nn.Module):
    def __init__(self, settings: NetworkSettings, edge_types: int, depth: int) -> None:
        super().__init__()
        self.conv = pyg.RGCNConv(settings.width, settings.width, edge_types)

    def forward(self, sources: Tensor, h: Tensor, inputs: NodeInputs, block: Block) -> Tensor:
        return self.conv((sources, h), *_edges(block, self_loops=False))


class MeiRec(nn.Module):
    """Each step of a metapath pools its neighbours by mean and by maximum, and the paths are joined.

    MEIRec's LSTM pools a user's history, for which a catalogue has no order.
    """

    def __init__(self, settings: NetworkSettings, edge_types: int, depth: int) -> None:
        super().__init__()
        self.paths, self.pool = edge_types, pyg.aggr.MultiAggregation(["mean", "max"])
        self.join = nn.Linear(2 * edge_types * settings.width, settings.width)

    def forward(self, sources: Tensor, h: Tensor, inputs: NodeInputs, block: Block) -> Tensor:
        (src, dst), types = _edges(block)
        # The gradient of `sources[src]` would be summed in whatever order the threads arrive.
        sent = sources.index_select(0, src)
        pooled = self.pool(sent, dst * self.paths + types, dim_size=len(h) * self.paths)
        return self.join(pooled.view(len(h), self.join.in_features))


class Geni(nn.Module):
    """Score aggregation: each channel is a score, which predicate-aware attention averages.

    The last layer adjusts for centrality. The others pass on the mean of their channels.
    """

    def __init__(self, settings: NetworkSettings, edge_types: int, depth: int) -> None:
        super().__init__()
        width = settings.width
        self.predicate = nn.Sequential(
            nn.Embedding(edge_types, PREDICATE_WIDTH), nn.Linear(PREDICATE_WIDTH, width)
        )
        self.ends = nn.Parameter(0.1 * torch.randn(2, width))
        self.centrality = None
        if depth == settings.layers:
            self.centrality = nn.Parameter(torch.stack([torch.zeros(width), torch.ones(width)]))

    def forward(self, sources: Tensor, h: Tensor, inputs: NodeInputs, block: Block) -> Tensor:
        (src, dst), types = _edges(block)
        sent, own = sources.index_select(0, src), h.index_select(0, dst)
        logit = self.ends[0] * own + self.predicate(types) + self.ends[1] * sent
        weight = softmax(leaky_relu(logit, 0.2), dst, num_nodes=len(h))
        scores = scatter(weight * sent, dst, dim_size=len(h))
        if self.centrality is None:
            return scores.mean(1, keepdim=True).expand_as(scores)
        return elu((self.centrality[0] * inputs.local[:, :1] + self.centrality[1]) * scores)


class Gcn(nn.Module):
    """Like GCNII, it averages each node with its neighbours."""

    def __init__(self, settings: NetworkSettings, edge_types: int, depth: int) -> None:
        super().__init__()
        self.conv = pyg.GCNConv(settings.width, settings.width, normalize=False, aggr="mean")

    def forward(self, sources: Tensor, h: Tensor, inputs: NodeInputs, block: Block) -> Tensor:
        return self.conv(sources, _edges(block)[0])[: len(h)]


class Sgc(nn.Module):
    """Propagation alone. SGC's one linear map is the first embedding."""

    def __init__(self, settings: NetworkSettings, edge_types: int, depth: int) -> None:
        super().__init__()
        self.conv = pyg.SimpleConv("mean")

    def forward(self, sources: Tensor, h: Tensor, inputs: NodeInputs, block: Block) -> Tensor:
        return self.conv((sources, h), _edges(block)[0])


class Gat(nn.Module):
    def __init__(self, settings: NetworkSettings, edge_types: int, depth: int) -> None:
        super().__init__()
        width, heads = settings.width, settings.heads
        self.conv = pyg.GATConv(width, width // heads, heads, add_self_loops=False)

    def forward(self, sources: Tensor, h: Tensor, inputs: NodeInputs, block: Block) -> Tensor:
        return self.conv((sources, h), _edges(block)[0])


class SgFormer(nn.Module):
    """Half of the width is a GCN. The other carries one layer of attention over all of a graph."""

    def __init__(self, settings: NetworkSettings, edge_types: int, depth: int) -> None:
        super().__init__()
        width, self.half_width = settings.width, settings.width // 2
        self.attention = SGModule(width, self.half_width, 1, dropout=0) if depth == 1 else None
        self.reads = width if depth == 1 else self.half_width
        self.conv = pyg.GCNConv(self.reads, self.half_width, normalize=False, aggr="mean")

    def forward(self, sources: Tensor, h: Tensor, inputs: NodeInputs, block: Block) -> Tensor:
        local = self.conv(sources[:, : self.reads], _edges(block)[0])[: len(h)].relu()
        if self.attention is None:
            return torch.cat([local, h[:, self.half_width :]], 1)
        return torch.cat([local, self._attend(self.attention, h, inputs.graph)], 1)

    def _attend(self, attention: nn.Module, h: Tensor, graph: Tensor) -> Tensor:
        """PyG pads graphs to one size and attends to the padding, so each size is run separately."""
        # An extra graph of one node makes sure that a worker without nodes still has gradients.
        h, graph = pad(h, (0, 0, 0, 1)), pad(graph, (0, 1), value=-1)
        _, graph, sizes = graph.unique(return_inverse=True, return_counts=True)
        out = h.new_empty(len(h), self.half_width)
        for size in sizes.unique():
            rows = (sizes[graph] == size).nonzero().flatten()
            out[rows] = attention(h[rows], graph[rows].unique(return_inverse=True)[1]).to(h.dtype)
        return out[:-1]


CONVOLUTIONS: dict[str, Callable[[NetworkSettings, int, int], nn.Module]] = {
    "sage": Sage,
    "gin": Gin,
    "gcnii": Gcnii,
    "han": Han,
    "rgcn": Rgcn,
    "meirec": MeiRec,
    "geni": Geni,
    "gcn": Gcn,
    "sgc": Sgc,
    "gat": Gat,
    "sgformer": SgFormer,
}
