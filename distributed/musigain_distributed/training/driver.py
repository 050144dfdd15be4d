"""Run the library's training loop as DDP workers under Ray Train."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from threading import Thread
from typing import Any

import ray
from ray.train.v2.api.exceptions import TrainingFailedError
from ray.util.queue import Empty, Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from musigain.config.environment import environment
from musigain.config.hardware import Device, using
from musigain.errors import InputError, JobError
from musigain.storage.location import Location
from musigain.training.checkpoint import History
from musigain.training.loop import Fit
from musigain.training.problem import Problem
from musigain.training.team import Team
from musigain_distributed.resources import Wait
from musigain_distributed.training.trainer import CONTROLLER_ENVIRONMENT, Trainer
from musigain_distributed.workers import RayWorkers
from musigain_labels.execution.runtime import Journal, Progress

log = logging.getLogger(__name__)

MOST_RESTARTS = 3
SECONDS_BETWEEN_REPORTS = 0.25


def fit_on_ray(
    workers: RayWorkers,
    scratch: Location,
    fit: Fit,
    problem: Problem,
    key: str,
    journal: Journal | None,
    progress: Progress,
) -> History:
    """As `fit`, on the cluster. Workers that are restarted resume from the journal."""
    # The queue is on the driver's node, so that it survives the loss of any other.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    reports = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})
    work = partial(
        _work, workers.cpus_each, workers.device, fit, [workers.put(problem)], key, journal, reports
    )
    needs = f"{workers.trainers * workers.cpus_each} CPUs"
    needs += f" and {workers.gpus} GPUs" if workers.gpus else ""

    def attempt() -> History:
        progress("Starting the training workers", 0, 1)
        with environment(CONTROLLER_ENVIRONMENT):
            ended = _start(Trainer(work, workers, scratch))
            return _follow(reports, ended, progress, f"the training workers, which need {needs}")

    history = _with_restarts(attempt)
    reports.shutdown()
    scratch.delete()
    return history


def _with_restarts(attempt: Callable[[], History]) -> History:
    restarts = 0
    while True:
        try:
            return attempt()
        except TrainingFailedError as error:
            if restarts == MOST_RESTARTS:
                raise JobError(
                    f"Ray Train gave up. The same command will resume the job. {error}"
                ) from None
            restarts += 1
            log.warning("%s\nRestart %d of at most %d ...", error, restarts, MOST_RESTARTS)


def _start(trainer: Trainer) -> Future[None]:
    """On the main thread, Ray Train would take over Ctrl-C and then exit as if all were well."""
    ended: Future[None] = Future()

    def run() -> None:
        try:
            trainer.fit()
            ended.set_result(None)
        except BaseException as error:
            ended.set_exception(error)

    Thread(target=run, daemon=True).start()
    return ended


def _follow(reports: Queue, ended: Future[None], progress: Progress, awaited: str) -> History:
    wait = Wait(awaited)
    while True:
        try:
            item = reports.get(timeout=0.2)
        except Empty:
            if ended.done():
                ended.result()  # raises what stopped the run
            wait.log_if_due()
            continue
        if isinstance(item, Exception):
            raise item
        if isinstance(item, History):
            ended.exception()  # only to wait until the workers have given back their CPUs
            return item
        progress(*item)
        wait = Wait(awaited)


def _work(
    cpus: int,
    device: Device,
    fit: Fit,
    shared: list[Any],
    key: str,
    journal: Journal | None,
    reports: Queue,
) -> None:
    is_first = Team.current().rank == 0

    def report(item: object) -> None:
        if is_first:
            reports.put(item)

    due = 0.0

    def progress(task: str, done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due or done == total:  # each call holds up every worker
            due = time.monotonic() + SECONDS_BETWEEN_REPORTS
            report((task, done, total))

    report(("Starting the training workers", 1, 1))
    try:
        with using(threads=cpus, device=device):
            report(fit(ray.get(shared[0]), key, journal, progress))
    except (FloatingPointError, InputError, JobError, OSError, MemoryError) as error:
        # A restart would fail in the same way, so the driver raises these at once.
        reports.put(error)
