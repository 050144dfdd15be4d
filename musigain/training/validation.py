"""A pass over full neighbourhoods, which sets τ, the memory and the Top-m, and scores the targets."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from musigain.nn import skipping
from musigain.nn.blocks import Block, as_tensor
from musigain.nn.encoder import Encoder
from musigain.nn.top_m import top_m
from musigain.partition.shards import rows_of
from musigain.training.problem import Problem
from musigain.training.team import Team
from musigain_labels.execution.jit import Array


class Validation:
    """Each worker takes an even share of the nodes, and they exchange embeddings after every layer."""

    def __init__(self, problem: Problem, team: Team, device: torch.device) -> None:
        self._problem, self._team, is_target = problem, team, problem.task.is_target
        mine = team.share(np.argsort(problem.part, kind="stable"))
        self._mine = mine[np.argsort(~is_target[mine], kind="stable")]
        self._places, self._targets = as_tensor(self._mine, device), int(is_target[mine].sum())
        self._inputs = problem.inputs.take(self._mine).to(device)
        self._block = Block.of(rows_of(problem.messages, self._mine), device)
        self.top_m: list[Array] = []  # each layer's lists, for the next epoch's steps to sample

    @torch.no_grad()
    def __call__(self, network: Encoder) -> tuple[float, Array]:
        """The validation error, and the scores to keep if this epoch is the best."""
        team, nodes, pools = self._team, len(self._problem.part), []
        state, self.top_m = network.embed(self._inputs, self._targets), []
        for layer in range(len(network.layers)):
            if (change := state.moving.change) is not None:
                network.tau[layer] = self._threshold(change, network.settings.skip_alpha)
            sources, block = team.place(state.h, self._places, nodes), self._block
            if similar := network.similar(layer):
                similar.aim(sources)
                keys = similar.keys(sources).cpu().numpy()
                self.top_m.append(top_m(keys, self._problem.inputs, network.settings))
                block = block._replace(
                    similar=as_tensor(self.top_m[-1][self._mine], state.h.device)
                )
            block = block.span(0, self._targets) if layer + 1 == len(network.layers) else block
            state = network.advance(layer, state, sources, block)
            pools.append(network.memory.pool(state.scored))
        network.slots.copy_(network.memory.write(team.stack(torch.stack(pools))))
        scores = team.place(
            network.score(state, network.slots), self._places[: self._targets], nodes
        )
        return self._problem.task.validate(network, scores)

    def _threshold(self, change: Tensor, alpha: float) -> Tensor:
        """τ, from the Δ³ of all workers' nodes that are not yet skipped. A worker may have none."""
        negated_lowest, highest = self._team.stack(
            pad(torch.stack([-change, change]), (0, 1), value=-torch.inf).amax(1)
        ).amax(0)
        return skipping.threshold(-negated_lowest, highest, alpha)
