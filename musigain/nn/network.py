"""The whole of MUSIGAIN, as steps that minibatches, validation and sharded scoring all take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import torch
from torch import Tensor, nn

from musigain.blocks import Block, NodeInputs
from musigain.kernels.linear import Linear
from musigain.nn.digraf import DiGRAF
from musigain.nn.gatv2 import GATv2Conv
from musigain.nn.lst import LST
from musigain.nn.memory import Memory
from musigain.nn.skipping import FIRST_LAYER, Moving
from musigain.settings import NetworkSettings

# Stacks one tensor from every worker on a new first axis.
Gather = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Sizes:
    """What the data decides about the network."""

    features: int
    node_types: int
    edge_types: int


@dataclass(frozen=True)
class State:
    """Some nodes, part of the way through the layers. Those that will be scored come first."""

    h: Tensor  # [nodes, d]
    inputs: NodeInputs  # without the features, which are spent
    scales: Tensor  # [scored nodes, d]: projections of the embeddings before any skipping, summed
    moving: Moving = field(default_factory=Moving)

    @property
    def scored(self) -> Tensor:
        return self.h[: len(self.scales)]

    def first(self, nodes: int) -> "State":
        if nodes == len(self.h):
            return self
        return State(
            self.h[:nodes], self.inputs.take(slice(nodes)), self.scales, self.moving.first(nodes)
        )


class Layer(nn.Module):
    """Eq. 7: GATv2, then DiGRAF."""

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__()
        width, heads = settings.width, settings.heads
        self.conv = GATv2Conv(width, width // heads, heads)
        self.x_edge = (
            nn.Parameter(torch.zeros(sizes.edge_types, width)) if settings.edge_types else None
        )
        self.activation = DiGRAF(width, sizes.node_types)
        self.residual = settings.residual

    def forward(self, sources: Tensor, h: Tensor, inputs: NodeInputs, block: Block) -> Tensor:
        edge_type = None if self.x_edge is None else block.edge_type
        message, _ = self.conv.attend(
            sources,
            h,
            block.indptr,
            block.indices,
            self.x_edge,
            edge_type=edge_type,
            keep=block.keep,
        )
        update = self.activation(message, h, inputs.node_type, inputs.local)
        return h + update if self.residual else update.to(h.dtype)


class Network(nn.Module):
    tau: Tensor  # [layers]: the skipping threshold before each
    slots: Tensor  # the memory
    correction_scale: Tensor

    def __init__(
        self, settings: NetworkSettings, sizes: Sizes, correction_scale: float = 1.0
    ) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.lst = LST(sizes.features, sizes.node_types, settings.grid, settings.channels, width)
        self.shortcut = Linear(sizes.features, width) if settings.residual else None
        self.layers = nn.ModuleList(Layer(settings, sizes) for _ in range(settings.layers))
        self.memory = Memory(width, settings.memory_slots)
        self.scales = nn.ModuleList(
            Linear(width, width, bias=False)
            for _ in range(min(settings.layers, FIRST_LAYER) * settings.multi_scale)
        )
        self.head = _head((2 + settings.multi_scale) * width, *settings.head)
        self.classifier = Linear(width, sizes.node_types)
        # τ and the memory are whole-graph quantities. Validation sets them, and scoring only reads.
        self.register_buffer("tau", torch.zeros(settings.layers))
        self.register_buffer("slots", self.memory.initial.detach().clone())
        self.register_buffer("correction_scale", torch.tensor(correction_scale))

    def forward(
        self, inputs: NodeInputs, blocks: Sequence[Block], pooled: int, gather: Gather
    ) -> tuple[Tensor, Tensor]:
        """The scores and type logits of a minibatch's seeds. The memory pools the first `pooled`."""
        state, pools = self.embed(inputs, blocks[-1].rows), []
        for layer, block in enumerate(blocks):
            state = self.advance(layer, state, state.h, block)
            pools.append(self.memory.pool(state.h[:pooled]))
        slots = self.memory.write(gather(torch.stack(pools)))
        return self.score(state, slots), self.classifier(state.h)

    def embed(self, inputs: NodeInputs, scored: int, batch_size: int | None = None) -> State:
        parts = []
        size = batch_size or self.lst.batch_size(inputs.features)
        for start in range(0, max(1, len(inputs.features)), size):
            batch = inputs.take(slice(start, start + size))
            features, node_type = batch.features.to(self.slots.dtype), batch.node_type
            h = self.lst(features, node_type)
            # LST normalises, which loses the sizes of features that a residual network can use.
            parts.append(h if self.shortcut is None else h + self.shortcut(features))
        h = (parts[0] if len(parts) == 1 else torch.cat(parts)).to(self.slots.dtype)
        spent = inputs._replace(features=h.new_empty(len(h), 0))
        return State(h, spent, h.new_zeros(scored, h.shape[1] * self.settings.multi_scale))

    def advance(self, layer: int, state: State, sources: Tensor, block: Block) -> State:
        """One layer, for the first `block.rows` nodes. Without autograd, it may overwrite `state`."""
        state, settings = state.first(block.rows), self.settings
        scales = state.scales
        if layer < len(self.scales):
            scales = scales + self.scales[layer](state.scored)
        moving = state.moving.decide(self.tau[layer], state.inputs.local[:, 0], settings.skip_beta)
        if moving.rows is None or moving.pace is None:
            before = state.h
            h = after = self.layers[layer](sources, before, state.inputs, block)
        else:
            block, sources = block.select(moving.rows, sources)
            before, inputs = state.h.index_select(0, moving.rows), state.inputs.take(moving.rows)
            after = self.layers[layer](sources, before, inputs, block)
            after = before.lerp(after, moving.pace[:, None])
            h = state.h.clone() if torch.is_grad_enabled() else state.h
            h.index_copy_(0, moving.rows, after)
        if settings.skip_alpha:
            moving = moving.record(before, after, layer + 1, settings.layers)
        return State(h, state.inputs, scales, moving)

    def score(self, state: State, slots: Tensor) -> Tensor:
        """Eq. 29-30: the logit, as a correction to the probes' estimate where there is one."""
        h = state.scored
        read = self.memory.read(h, slots)
        correction = self.head(torch.cat([h, read, state.scales], 1)).flatten().to(h.dtype)
        return state.inputs.prior[: len(h)] + self.correction_scale * correction


def _head(*widths: int) -> nn.Sequential:
    hidden = [module for pair in pairwise(widths) for module in (Linear(*pair), nn.ReLU())]
    # Ranking losses cannot see a bias. With zero weights, training starts from the probes' estimate.
    last = Linear(widths[-1], 1, bias=False)
    nn.init.zeros_(last.weight)
    return nn.Sequential(*hidden, last)
