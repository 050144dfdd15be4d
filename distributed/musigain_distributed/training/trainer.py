"""A Ray Train run that holds on to nothing once its driver has ended.

Ray frees a job's CPUs and GPUs once, at the moment that its driver ends. Ray Train's controller
runs a little longer and sees its workers die, and what it reserved for new ones would never be
freed. So restarts are the driver's, except after a node's planned shutdown.
"""

import uuid
from collections.abc import Callable
from typing import Any

from ray.train.torch import TorchConfig
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.torch.torch_trainer import TorchTrainer

from musigain.storage.location import Location
from musigain_distributed.training.rendezvous import FileRendezvous
from musigain_distributed.workers import RayWorkers

CONTROLLER_ENVIRONMENT = {
    # The controller notices that training is over only when it next checks on the workers.
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    # Waiting for another job's CPUs, or for a new node, is no failure.
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": str(365 * 24 * 3600),
    # One process less to start. Every epoch is saved, so a warning would change nothing.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
}


class Trainer(TorchTrainer):
    def __init__(self, work: Callable[[], None], workers: RayWorkers, scratch: Location) -> None:
        backend, folder = "nccl" if workers.gpus else "gloo", workers.private_folder
        super().__init__(
            work,
            torch_config=FileRendezvous(backend, folder=str(folder))
            if folder
            else TorchConfig(backend),
            scaling_config=ScalingConfig(
                num_workers=workers.trainers,
                use_gpu=bool(workers.gpus),
                resources_per_worker={"CPU": workers.cpus_each},
            ),
            run_config=RunConfig(
                name=uuid.uuid4().hex,  # Ray Train would resume by name, whatever the data
                storage_path=scratch.path,
                storage_filesystem=scratch.filesystem,
                failure_config=FailureConfig(max_failures=0, controller_failure_limit=0),
            ),
        )

    def _create_default_callbacks(self) -> list[Any]:
        # The cleaner outlives every job that is stopped, at 200 MB of the head's memory each. It is
        # for drivers that go on without their controller, and ours end with it.
        callbacks = super()._create_default_callbacks()
        return [one for one in callbacks if not isinstance(one, PlacementGroupCleanerCallback)]
