"""The whole of MUSIGAIN, as steps that minibatches, validation and sharded scoring all take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise

import torch
from torch import Tensor, nn

from musigain.blocks import Block, NodeInputs
from musigain.kernels.linear import Linear
from musigain.nn.layer import Layer
from musigain.nn.lst import LST
from musigain.nn.memory import Memory
from musigain.nn.skipping import FIRST_LAYER, Moving
from musigain.settings import NetworkSettings

PLAIN_BATCH = 1 << 14  # nodes
MLP_WIDTH = 64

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
    inputs: NodeInputs  # the features are spent; GCNII keeps the first embedding in their place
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


class Network(nn.Module):
    tau: Tensor  # [layers]: the skipping threshold before each
    slots: Tensor  # the memory
    correction_scale: Tensor

    def __init__(
        self, settings: NetworkSettings, sizes: Sizes, correction_scale: float = 1.0
    ) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.lst, self.shortcut = _embeddings(settings, sizes)
        self.layers = nn.ModuleList(
            Layer(settings, sizes.node_types, sizes.edge_types, depth)
            for depth in range(1, settings.layers + 1)
        )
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
        self, inputs: NodeInputs, blocks: Sequence[Block], is_pooled: Tensor, gather: Gather
    ) -> tuple[Tensor, Tensor]:
        """The scores and type logits of a minibatch's seeds. `is_pooled` masks the first few."""
        state, pools = self.embed(inputs, blocks[-1].rows), []
        for layer, block in enumerate(blocks):
            state = self.advance(layer, state, state.h, block)
            pools.append(self.memory.pool(state.h[: len(is_pooled)][is_pooled]))
        slots = self.memory.write(gather(torch.stack(pools)))
        return self.score(state, slots), self.classifier(state.h)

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
        return State(h, state.inputs, scales, moving)

    def moving(self, layer: int, state: State) -> Moving:
        """The nodes that this layer updates."""
        log_degree = state.inputs.local[:, 0]
        return state.moving.decide(self.tau[layer], log_degree, self.settings.skip_beta)

    def score(self, state: State, slots: Tensor) -> Tensor:
        """Eq. 29-30: the logit, as a correction to the probes' estimate where there is one."""
        h = state.scored
        read = self.memory.read(h, slots)
        correction = self.head(torch.cat([h, read, state.scales], 1)).flatten().to(h.dtype)
        return state.inputs.prior[: len(h)] + self.correction_scale * correction


def _embeddings(settings: NetworkSettings, sizes: Sizes) -> tuple[LST | None, nn.Module | None]:
    """The one or two modules whose sum is a node's first embedding."""
    features, width = sizes.features, settings.width
    if settings.embedding == "linear":
        return None, Linear(features, width)
    if settings.embedding == "mlp":
        return None, nn.Sequential(Linear(features, MLP_WIDTH), nn.ReLU(), Linear(MLP_WIDTH, width))
    lst = LST(features, sizes.node_types, settings.grid, settings.channels, width)
    # LST normalises, which loses the sizes of features that a residual network can use.
    return lst, Linear(features, width) if settings.residual else None


def _head(*widths: int) -> nn.Sequential:
    hidden = [module for pair in pairwise(widths) for module in (Linear(*pair), nn.ReLU())]
    # With zero weights and no bias, training starts from the probes' estimate.
    last = Linear(widths[-1], 1, bias=False)
    nn.init.zeros_(last.weight)
    return nn.Sequential(*hidden, last)
