"""The training loop. In a process group it is one DDP worker; otherwise it works alone."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from musigain.config.settings import TrainingSettings
from musigain.config.spinning import short_spins
from musigain.nn.blocks import default_device
from musigain.nn.encoder import Encoder
from musigain.nn.top_m import check_search
from musigain.training.batches import Batch, Batches
from musigain.training.checkpoint import Epoch, History, as_tensors, pack, restore, unpack_history
from musigain.training.problem import Problem
from musigain.training.team import Team
from musigain.training.validation import Validation
from musigain_labels.execution.jit import Array
from musigain_labels.execution.runtime import Journal, Progress, Runtime

log = logging.getLogger(__name__)

MAX_GRADIENT_NORM = 1.0
WARM_UP = 0.05  # the share of steps over which the cosine schedule rises

Fit = Callable[[Problem, str, Journal | None, Progress], History]


@short_spins()
def fit(
    problem: Problem,
    key: str,
    journal: Journal | None,
    progress: Progress,
    record: Callable[[int, Epoch], None] = lambda number, epoch: None,
) -> History:
    """Train, with a checkpoint under `key` after every epoch, and resume from one if it is there."""
    settings, team, device = problem.settings.training, Team.current(), default_device()
    network = new_network(problem, problem.first_weights).to(device)
    optimiser = new_optimiser(network, settings)
    batches, validate = Batches(problem, team, device), Validation(problem, team, device)
    saved = journal and journal.load(key)
    history = unpack_history(saved) if saved else History()
    if saved:
        restore(saved, network, optimiser)
        if network.settings.top_m:
            validate(network)  # rebuilds the Top-m lists, which is cheaper than storing them
    parallel = team.wrap(network)

    per_epoch, steps = batches.steps_per_epoch, settings.epochs * batches.steps_per_epoch
    while not history.is_over(settings):
        epoch, started, losses = len(history.epochs), time.perf_counter(), []
        # Epoch 0 only validates. That sets τ, and lets the untrained network, whose scores are the
        # probes' estimate, be chosen as the best.
        these_steps = range(max(0, epoch - 1) * per_epoch, epoch * per_epoch)
        for step, batch in zip(
            these_steps, batches.ahead(these_steps, validate.top_m), strict=True
        ):
            optimiser.param_groups[0]["lr"] = learning_rate(settings, step / steps, 1 / steps)
            losses.append(take_step(parallel, network, optimiser, batch, team, problem))
            progress("Training", step + 1, steps)
        error, scores = validate(network)
        loss = float(torch.stack(losses).mean()) if losses else None
        if not math.isfinite(error + (loss or 0)):
            raise FloatingPointError(
                f"Training diverged in epoch {epoch}. Lower training.learning_rate."
            )
        history.add(Epoch(loss, error, time.perf_counter() - started), network, scores)
        if team.rank == 0:
            record(epoch, history.epochs[-1])
            if journal:
                journal.save(key, pack(history, network, optimiser))
    return history


def fit_once(problem: Problem, key: str, runtime: Runtime, fit: Fit = fit) -> History:
    """Run `fit`, unless the journal shows that it has already run to its end."""
    check_search(problem.inputs, problem.settings.network)
    if saved := runtime.journal and runtime.journal.load(key):
        history = unpack_history(saved)
        if history.is_over(problem.settings.training):
            log.info("Training: already done.")
            return history
        log.info("Training: resuming after epoch %d.", len(history.epochs) - 1)
    return fit(problem, key, runtime.journal, runtime.progress)


def new_network(problem: Problem, weights: dict[str, Array] | None = None) -> Any:
    """The task's network, with these `weights` or else with seeded random ones."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(problem.settings.seed)
        network = problem.task.network(problem.settings.network, problem.sizes)
    if weights:
        network.load_state_dict(as_tensors(weights))
    return network


def new_optimiser(network: Encoder, settings: TrainingSettings) -> torch.optim.Optimizer:
    return torch.optim.Adam(
        network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )


def take_step(
    parallel: nn.Module,
    network: Encoder,
    optimiser: torch.optim.Optimizer,
    batch: Batch,
    team: Team,
    problem: Problem,
) -> Tensor:
    optimiser.zero_grad()
    loss = backpropagate(parallel, network, batch, team, problem)
    nn.utils.clip_grad_norm_(optimiser.param_groups[0]["params"], MAX_GRADIENT_NORM, foreach=True)
    optimiser.step()
    return loss


def backpropagate(
    parallel: nn.Module, network: Encoder, batch: Batch, team: Team, problem: Problem
) -> Tensor:
    """Accumulate one step's gradients, and return its loss."""
    device, settings = network.slots.device, problem.settings.training
    with torch.autocast(device.type, torch.bfloat16, enabled=_is_mixed(settings, device)):
        scores, h = parallel(batch.inputs, batch.blocks, batch.is_pooled, team.stack)
    loss = problem.task.loss(network, scores, h, batch.truth, team, settings)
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
