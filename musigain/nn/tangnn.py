"""A layer of TANGNN: a neighbour branch that gives h, and a Top-m attention branch that gives h′.

Each is half of the width, so that the variants differ only in how they read and merge [h ‖ h′].
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from musigain.config.settings import NetworkSettings
from musigain.kernels.linear import Linear, mlp
from musigain.nn.blocks import SELF_LOOP, Block, NodeInputs
from musigain.nn.layer import FIXED_ACTIVATIONS
from musigain.nn.similar import SimilarAttention

FIRST_OWN = 0.3  # how much a node counts against its neighbours at the start
ROWS_AT_ONCE = 2048  # of a whole graph, so that the many temporaries stay in cache


def _reads(variant: str, width: int, depth: int) -> tuple[slice, slice]:
    """The channels of the previous layer that the neighbour and attention branches read."""
    both, h, h_prime = slice(None), slice(width // 2), slice(width // 2, None)
    by_variant = {
        "tangnn": (both, both),
        "tangnn-flc": (h, h_prime),
        "tangnn-nai": (both, h_prime),
        "tangnn-tai": (h, both),
    }
    return (both, both) if depth == 1 else by_variant[variant]


class NeighbourBranch(nn.Module):
    """Algorithm 2: h = σ(W [x ‖ mean of the neighbours' x])."""

    def __init__(self, settings: NetworkSettings, reads: slice) -> None:
        super().__init__()
        inputs, outputs = len(range(settings.width)[reads]), settings.width // 2
        self.reads, self.activation = reads, FIXED_ACTIVATIONS[settings.activation]
        self.own, self.neighbours = Linear(inputs, outputs), Linear(inputs, outputs, bias=False)

    def send(self, sources: Tensor) -> Tensor:
        return self.neighbours(sources[:, self.reads])

    def forward(self, sent: Tensor, h: Tensor, block: Block) -> Tensor:
        total = embedding_bag(
            block.indices,
            sent,
            block.indptr,
            mode="sum",
            per_sample_weights=(block.edge_type != SELF_LOOP).to(sent.dtype),
            include_last_offset=True,
        )
        mean = total / (block.indptr.diff() - 1).clamp(min=1)[:, None]
        return self.activation(self.own(h[:, self.reads]) + mean)


class AttentionBranch(nn.Module):
    """Algorithm 3: a Transformer block over the Top-m."""

    def __init__(self, settings: NetworkSettings, reads: slice) -> None:
        super().__init__()
        inputs, outputs = len(range(settings.width)[reads]), settings.width // 2
        self.attention = SimilarAttention(settings, reads, outputs)
        self.skip = nn.Identity() if inputs == outputs else Linear(inputs, outputs, bias=False)
        self.after_attention = nn.LayerNorm(outputs)
        self.feed_forward = mlp(outputs, outputs, outputs)
        self.after_feed_forward = nn.LayerNorm(outputs)

    def forward(self, sent: Tensor, h: Tensor, block: Block) -> Tensor:
        own = self.skip(h[:, self.attention.reads])
        x = self.after_attention(own + self.attention(sent, h, block.similar))
        return self.after_feed_forward(x + self.feed_forward(x))


class TangnnLayer(nn.Module):
    conv = digraf = None  # MUSIGAIN's parts, which reports look into

    def __init__(self, settings: NetworkSettings, depth: int) -> None:
        super().__init__()
        width, self.residual = settings.width, settings.residual
        for_neighbours, for_attention = _reads(settings.convolution, width, depth)
        self.neighbour_branch = NeighbourBranch(settings, for_neighbours)
        self.attention_branch = AttentionBranch(settings, for_attention)
        merges = settings.convolution == "tangnn" or depth == settings.layers
        self.merge = mlp(width, width, width) if merges else None
        self._start_as_a_convolution(settings.top_m_gain)

    @torch.no_grad()
    def _start_as_a_convolution(self, gain: float) -> None:
        """With torch's default weights, the normalised h′ outweighs h, and links are hardly learned."""
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.orthogonal_(module.weight)
                if module.bias is not None:
                    module.bias.zero_()
        self.neighbour_branch.own.weight.copy_(FIRST_OWN * self.neighbour_branch.neighbours.weight)
        self.attention_branch.after_feed_forward.weight.fill_(gain)
        if self.merge:
            self.merge.get_parameter("2.weight").zero_()

    @property
    def similar(self) -> SimilarAttention:
        return self.attention_branch.attention

    def forward(self, sources: Tensor, h: Tensor, inputs: NodeInputs, block: Block) -> Tensor:
        sent = self.neighbour_branch.send(sources), self.similar.send(sources)
        if torch.is_grad_enabled() or not h.is_cpu:
            return self._update(sent, h, block)
        out = h.new_empty(h.shape)
        for start in range(0, len(h), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            out[rows] = self._update(sent, h[rows], block.span(start, min(rows.stop, len(h))))
        return out

    def _update(self, sent: tuple[Tensor, Tensor], h: Tensor, block: Block) -> Tensor:
        both = self.neighbour_branch(sent[0], h, block), self.attention_branch(sent[1], h, block)
        g = torch.cat(both, 1)
        g = g + self.merge(g) if self.merge else g
        return h + g if self.residual else g.to(h.dtype)
