"""Run the library's training loop as DDP workers under Ray Train."""

import time
import uuid
from concurrent.futures import Future
from functools import partial
from threading import Thread
from typing import Any

import ray
import ray.train
from ray.train.torch import TorchConfig, TorchTrainer
from ray.util.queue import Empty, Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from musigain.errors import JobError
from musigain.storage import Location
from musigain.training.checkpoint import Course
from musigain.training.loop import Fit
from musigain.training.problem import Problem
from musigain_distributed.rendezvous import FileRendezvous
from musigain_distributed.resources import Wait
from musigain_distributed.tasks import RayWorkers
from musigain_labels.runtime import Journal, Progress

MOST_RESTARTS = 3
SECONDS_BETWEEN_NEWS = 0.25


def fit_on_ray(
    workers: RayWorkers,
    scratch: Location,
    fit: Fit,
    problem: Problem,
    key: str,
    journal: Journal | None,
    progress: Progress,
) -> Course:
    """As `fit`, on one worker for each GPU, or on all workers where there is none.

    Workers that restart resume from the journal. Ray Train would resume by run name, whatever the
    data, so every run gets a new name and hands it no checkpoints.
    """
    # Beside the driver, so that it outlives any other node.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    news = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})
    count = workers.gpus or workers.count
    backend = "nccl" if workers.gpus else "gloo"
    folder = workers.private_folder
    trainer = TorchTrainer(
        partial(_work, fit, [workers.put(problem)], key, journal, news),
        torch_config=FileRendezvous(backend, folder=str(folder))
        if folder
        else TorchConfig(backend),
        scaling_config=ray.train.ScalingConfig(
            num_workers=count,
            use_gpu=bool(workers.gpus),
            resources_per_worker={"CPU": workers.cpus_each},
        ),
        run_config=ray.train.RunConfig(
            name=uuid.uuid4().hex,
            storage_path=scratch.path,
            storage_filesystem=scratch.filesystem,
            failure_config=ray.train.FailureConfig(max_failures=MOST_RESTARTS),
        ),
    )
    # On the main thread, Ray Train would take over Ctrl-C and then exit as if all were well.
    ended: Future[None] = Future()
    Thread(target=_run, args=(trainer, ended), daemon=True).start()
    progress("Starting the training workers", 0, 1)
    needs = f"{count * workers.cpus_each} CPUs" + (f" and {count} GPUs" if workers.gpus else "")
    course = _follow(news, ended, progress, f"the training workers, which need {needs}")
    news.shutdown()
    scratch.delete()
    return course


def _run(trainer: TorchTrainer, ended: Future[None]) -> None:
    try:
        trainer.fit()
        ended.set_result(None)
    except BaseException as error:
        ended.set_exception(error)


def _follow(news: Queue, ended: Future[None], progress: Progress, awaited: str) -> Course:
    wait = Wait(awaited)
    while True:
        try:
            item = news.get(timeout=0.2)
        except Empty:
            if ended.done() and (error := ended.exception()):
                raise JobError(
                    f"Ray Train gave up. The same command will resume the job. {error}"
                ) from None
            wait.goes_on()
            continue
        if isinstance(item, Exception):
            raise item
        if isinstance(item, Course):
            ended.exception()  # only to wait until the workers have given back their CPUs
            return item
        progress(*item)
        wait = Wait(awaited)


def _work(fit: Fit, shared: list[Any], key: str, journal: Journal | None, news: Queue) -> None:
    is_first = ray.train.get_context().get_world_rank() == 0

    def tell(item: object) -> None:
        if is_first:
            news.put(item)

    due = 0.0

    def progress(task: str, done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due or done == total:  # each call holds up every worker
            due = time.monotonic() + SECONDS_BETWEEN_NEWS
            tell((task, done, total))

    tell(("Starting the training workers", 1, 1))
    try:
        tell(fit(ray.get(shared[0]), key, journal, progress))
    except (
        FloatingPointError,
        OSError,
        MemoryError,
    ) as error:  # a restart would only meet these again
        news.put(error)
