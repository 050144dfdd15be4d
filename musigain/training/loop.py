"""The training loop. In a process group it is one DDP worker; otherwise it works alone."""

import math
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from musigain.blocks import as_tensor, default_device
from musigain.nn.network import Network
from musigain.settings import TrainingSettings
from musigain.training.batches import Batch, Batches
from musigain.training.checkpoint import Course, Epoch, as_tensors, pack, restore, unpack_course
from musigain.training.loss import total_loss
from musigain.training.problem import Problem
from musigain.training.team import Team
from musigain.training.validation import Validation
from musigain_labels.runtime import Journal, Progress

MOST_GRADIENT = 1.0  # norm
WARM_UP = 0.05  # the share of steps over which the cosine schedule rises


def fit(
    problem: Problem,
    key: str,
    journal: Journal | None,
    progress: Progress,
    record: Callable[[int, Epoch], None] = lambda number, epoch: None,
) -> Course:
    """Train, with a checkpoint under `key` after every epoch, and resume from one if it is there."""
    settings, team, device = problem.settings.training, Team.current(), default_device()
    network = new_network(problem).to(device)
    optimiser = new_optimiser(network, settings)
    batches, validate = Batches(problem, team, device), Validation(problem, team, device)
    saved = journal and journal.load(key)
    course = unpack_course(saved) if saved else Course()
    if saved:
        restore(saved, network, optimiser)
    parallel, labelled = team.wrap(network), as_tensor(problem.labelled, device)

    steps = settings.epochs * batches.steps_per_epoch
    while not course.is_over(settings):
        epoch, started, losses = len(course.epochs), time.perf_counter(), []
        # Epoch 0 takes no step. Its validation gives τ a value, and the probes' estimate a chance.
        these_steps = range(
            max(0, epoch - 1) * batches.steps_per_epoch, epoch * batches.steps_per_epoch
        )
        for step, batch in zip(these_steps, batches.ahead(these_steps), strict=True):
            optimiser.param_groups[0]["lr"] = learning_rate(settings, step / steps, 1 / steps)
            losses.append(take_step(parallel, network, optimiser, batch, team, settings))
            progress("Training", step + 1, steps)
        error, scores = validate(network)
        loss = float(torch.stack(losses).mean()) if losses else None
        if not math.isfinite(error + (loss or 0)):
            raise FloatingPointError(
                f"Training diverged in epoch {epoch}. Lower training.learning_rate."
            )
        course.add(Epoch(loss, error, time.perf_counter() - started), network, scores[labelled])
        if team.rank == 0:
            record(epoch, course.epochs[-1])
            if journal:
                journal.save(key, pack(course, network, optimiser))
    return course


def new_network(problem: Problem) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(problem.settings.seed)
        network = Network(problem.settings.network, problem.sizes, problem.correction_scale)
    if problem.first_weights:
        network.load_state_dict(as_tensors(problem.first_weights))
    return network


def new_optimiser(network: Network, settings: TrainingSettings) -> torch.optim.Optimizer:
    return torch.optim.Adam(
        network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )


def take_step(
    parallel: nn.Module,
    network: Network,
    optimiser: torch.optim.Optimizer,
    batch: Batch,
    team: Team,
    settings: TrainingSettings,
) -> Tensor:
    optimiser.zero_grad()
    loss = backpropagate(parallel, network, batch, team, settings)
    nn.utils.clip_grad_norm_(network.parameters(), MOST_GRADIENT, foreach=True)
    optimiser.step()
    return loss


def backpropagate(
    parallel: nn.Module, network: Network, batch: Batch, team: Team, settings: TrainingSettings
) -> Tensor:
    """Add the gradients of one step. Scores are gathered first, so the team's size changes nothing."""
    device = network.slots.device
    with torch.autocast(device.type, torch.bfloat16, enabled=_is_mixed(settings, device)):
        scores, type_logits = parallel(batch.inputs, batch.blocks, batch.is_target, team.stack)
    types = batch.inputs.node_type[: len(scores)].long()
    mine = torch.stack(
        [scores, cross_entropy(type_logits.to(scores.dtype), types, reduction="none")], 1
    )
    labelled = team.join(mine[: len(batch.is_target)], len(batch.truth.rank))
    others = team.join(mine[len(batch.is_target) :], batch.others)
    type_loss = torch.cat([labelled, others])[:, 1]
    loss = total_loss(
        labelled[:, 0], batch.truth, type_loss, network.head, network.correction_scale, settings
    )
    loss.backward()
    return loss.detach()


def _is_mixed(settings: TrainingSettings, device: torch.device) -> bool:
    if settings.precision == "auto":
        return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return settings.precision == "bfloat16"


def learning_rate(settings: TrainingSettings, elapsed: float, step: float) -> float:
    """`elapsed` and `step` are shares of the whole of training."""
    if settings.schedule == "constant":
        return settings.learning_rate
    return (
        settings.learning_rate
        * min(1, (elapsed + step) / WARM_UP)
        * (1 + math.cos(math.pi * elapsed))
        / 2
    )
