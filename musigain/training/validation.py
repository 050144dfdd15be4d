"""A pass over full neighbourhoods, which sets τ and the memory and judges the validation nodes."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from musigain.blocks import Block, as_tensor
from musigain.nn import skipping
from musigain.nn.network import Network
from musigain.scoring.shards import rows_of
from musigain.training.loss import pair_mean
from musigain.training.problem import Problem
from musigain.training.team import Team

MOST_JUDGED = 4096  # validation nodes; all their pairs are compared


class Validation:
    """Each worker takes an even share of the nodes, and they swap embeddings after every layer."""

    def __init__(self, problem: Problem, team: Team, device: torch.device) -> None:
        self._team, self._nodes = team, len(problem.part)
        mine = team.share(np.argsort(problem.part, kind="stable"))
        mine = mine[np.argsort(~problem.is_target[mine], kind="stable")]
        self._mine, self._targets = as_tensor(mine, device), int(problem.is_target[mine].sum())
        self._inputs = problem.inputs.take(mine).to(device)
        self._block = Block.of(rows_of(problem.messages, mine), device)
        truth = problem.validation.truth
        judged = np.argsort(truth.rank, kind="stable")[:: -(-len(truth.rank) // MOST_JUDGED)]
        self._judged = as_tensor(problem.validation.nodes[judged], device)
        self._truth = truth.take(judged, device)

    @torch.no_grad()
    def __call__(self, network: Network) -> tuple[float, Tensor]:
        """The weighted share of validation pairs that are in the wrong order, and scores by node."""
        team, pools = self._team, []
        state = network.embed(self._inputs, self._targets)
        for layer in range(len(network.layers)):
            if state.moving.change is not None:
                network.tau[layer] = self._threshold(
                    state.moving.change, network.settings.skip_alpha
                )
            is_last = layer + 1 == len(network.layers)
            block = self._block.first(self._targets) if is_last else self._block
            state = network.advance(
                layer, state, team.place(state.h, self._mine, self._nodes), block
            )
            pools.append(network.memory.pool(state.scored))
        network.slots.copy_(network.memory.write(team.stack(torch.stack(pools))))

        scores = team.place(
            network.score(state, network.slots), self._mine[: self._targets], self._nodes
        )
        judged = scores[self._judged]
        wrong = (1 - (judged[:, None] - judged).sign()) / 2
        return float(pair_mean(wrong, self._truth)), scores

    def _threshold(self, change: Tensor, alpha: float) -> Tensor:
        """From the nodes that still move, of which a worker may have none."""
        negated_lowest, highest = self._team.stack(
            pad(torch.stack([-change, change]), (0, 1), value=-torch.inf).amax(1)
        ).amax(0)
        return skipping.threshold(-negated_lowest, highest, alpha)
