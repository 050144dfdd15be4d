"""A network without its head, in steps that minibatches, validation and sharded scoring share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import torch
from torch import Tensor, nn

from musigain.config.settings import NetworkSettings
from musigain.kernels.linear import Linear, mlp
from musigain.nn.blocks import Block, NodeInputs
from musigain.nn.layer import Layer
from musigain.nn.lst import LST
from musigain.nn.memory import Memory
from musigain.nn.similar import SimilarAttention
from musigain.nn.skipping import FIRST_LAYER, Moving
from musigain.nn.tangnn import TangnnLayer

PLAIN_BATCH = 1 << 14  # nodes
MLP_WIDTH = 64

# Stacks one tensor from every worker on a new first axis.
Gather = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Sizes:
    """The sizes of the network that depend on the data."""

    features: int
    node_types: int
    edge_types: int


@dataclass(frozen=True)
class State:
    """Some nodes, part of the way through the layers. Those that will be scored come first."""

    h: Tensor  # [nodes, d]
    inputs: NodeInputs  # without the features; GCNII keeps the first embedding in their place
    scales: Tensor  # [scored nodes, d]: projections of the embeddings before any skipping, summed
    moving: Moving = field(default_factory=Moving)
    jumped: Tensor | float = 0  # the same for `jumping`, of every layer's result

    @property
    def scored(self) -> Tensor:
        return self.h[: len(self.scales)]

    def first(self, nodes: int) -> "State":
        if nodes == len(self.h):
            return self
        inputs, moving = self.inputs.take(slice(nodes)), self.moving.first(nodes)
        return replace(self, h=self.h[:nodes], inputs=inputs, moving=moving)


class Encoder(nn.Module, ABC):
    tau: Tensor  # [layers]: the skipping threshold before each
    slots: Tensor  # the memory

    def __init__(self, settings: NetworkSettings, sizes: Sizes) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.lst, self.shortcut = _embeddings(settings, sizes)
        self.layers = nn.ModuleList(
            TangnnLayer(settings, depth)
            if settings.is_tangnn
            else Layer(settings, sizes.node_types, sizes.edge_types, depth)
            for depth in range(1, settings.layers + 1)
        )
        self.memory = Memory(width, settings.memory_slots)
        self.scales = _projections(width, min(settings.layers, FIRST_LAYER) * settings.multi_scale)
        # A linear layer over a concatenation is a sum of projections, and so holds one at a time.
        self.jumps = _projections(width, settings.layers * settings.jumping)
        self.after_jumps = nn.Sequential(nn.ReLU(), Linear(width, width)) if self.jumps else None
        # τ and the memory are whole-graph quantities. Validation sets them, and scoring only reads.
        self.register_buffer("tau", torch.zeros(settings.layers))
        self.register_buffer("slots", self.memory.initial.detach().clone())

    @abstractmethod
    def score(self, state: State, slots: Tensor) -> Tensor:
        """Each scored node's output, after the last layer."""

    def forward(
        self, inputs: NodeInputs, blocks: Sequence[Block], is_pooled: Tensor, gather: Gather
    ) -> tuple[Tensor, Tensor]:
        """The scores and last embeddings of a minibatch's seeds. `is_pooled` masks the first few."""
        state, pools = self.embed(inputs, blocks[-1].rows), []
        for layer, block in enumerate(blocks):
            state = self.advance(layer, state, state.h, block)
            pools.append(self.memory.pool(state.h[: len(is_pooled)][is_pooled]))
        slots = self.memory.write(gather(torch.stack(pools)))
        return self.score(state, slots), state.h

    def embed(self, inputs: NodeInputs, scored: int, batch_size: int | None = None) -> State:
        parts = []
        size = batch_size or (self.lst.batch_size(inputs.features) if self.lst else PLAIN_BATCH)
        for start in range(0, max(1, len(inputs.features)), size):
            batch = inputs.take(slice(start, start + size))
            features = batch.features.to(self.slots.dtype)
            terms = [self.lst(features, batch.node_type)] if self.lst else []
            terms += [self.shortcut(features)] if self.shortcut else []
            parts.append(reduce(torch.add, terms))
        h = (parts[0] if len(parts) == 1 else torch.cat(parts)).to(self.slots.dtype)
        is_needed_again = self.settings.convolution == "gcnii"
        spent = inputs._replace(features=h if is_needed_again else h.new_empty(len(h), 0))
        return State(h, spent, h.new_zeros(scored, h.shape[1] * self.settings.multi_scale))

    def advance(self, layer: int, state: State, sources: Tensor, block: Block) -> State:
        """One layer, for the first `block.rows` nodes. Without autograd, it may overwrite `state`."""
        state, settings = state.first(block.rows), self.settings
        scales = state.scales
        if layer < len(self.scales):
            scales = scales + self.scales[layer](state.scored)
        moving = self.moving(layer, state)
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
        return self._jump(layer, State(h, state.inputs, scales, moving, state.jumped))

    def _jump(self, layer: int, state: State) -> State:
        """TANGNN-LC's and JK-Net's output, which takes the place of the last embedding."""
        if self.after_jumps is None:
            return state
        jumped = state.jumped + self.jumps[layer](state.scored)
        if layer + 1 < len(self.layers):
            return replace(state, jumped=jumped)
        return replace(state, h=self.after_jumps(jumped).to(state.h.dtype))

    def similar(self, layer: int) -> SimilarAttention | None:
        """The part of this layer that reads each node's Top-m, if it has one."""
        found = self.layers[layer].similar if layer < len(self.layers) else None
        return found if isinstance(found, SimilarAttention) else None

    def moving(self, layer: int, state: State) -> Moving:
        """The nodes that this layer updates."""
        log_degree = state.inputs.local[:, 0]
        return state.moving.decide(self.tau[layer], log_degree, self.settings.skip_beta)


def _embeddings(settings: NetworkSettings, sizes: Sizes) -> tuple[LST | None, nn.Module | None]:
    """The one or two modules whose sum is a node's first embedding."""
    features, width = sizes.features, settings.width
    if settings.embedding == "linear":
        return None, Linear(features, width)
    if settings.embedding == "mlp":
        return None, mlp(features, MLP_WIDTH, width)
    lst = LST(features, sizes.node_types, settings.grid, settings.channels, width)
    # LST normalises, which loses the magnitudes of features that a residual network can use.
    return lst, Linear(features, width) if settings.residual else None


def _projections(width: int, count: int) -> nn.ModuleList:
    return nn.ModuleList(Linear(width, width, bias=False) for _ in range(count))
