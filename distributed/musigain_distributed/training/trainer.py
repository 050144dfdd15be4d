"""A Ray Train run that keeps no CPU or GPU reserved once its driver has ended.

Ray frees a job's resources only once, when its driver ends. Ray Train's controller runs a little
longer. If it restarted the dying workers, their new reservation would never be freed. So the
driver does the restarts, and the controller does them only after a node's planned shutdown.
"""

import uuid
from collections.abc import Callable
from typing import Any

from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.torch.torch_trainer import TorchTrainer

from musigain.config.spinning import SHORT_SPINS
from musigain.storage.location import Location
from musigain_distributed.training.rendezvous import ClusterRendezvous, FileRendezvous
from musigain_distributed.workers import RayWorkers

CONTROLLER_ENVIRONMENT = {
    # The controller notices that training is over only when it next checks on the workers.
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    # Waiting for another job's CPUs, or for a new node, is not a failure.
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": str(365 * 24 * 3600),
    # Saves starting a process. Every epoch is saved, so notice of a preemption would not help.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
}


class Trainer(TorchTrainer):
    def __init__(self, work: Callable[[], None], workers: RayWorkers, scratch: Location) -> None:
        backend, folder = "nccl" if workers.gpus else "gloo", workers.private_folder
        # Ray Train makes the first visible GPU current, even in a worker that was given none.
        variables = SHORT_SPINS | ({} if workers.gpus else {"CUDA_VISIBLE_DEVICES": ""})
        super().__init__(
            work,
            torch_config=FileRendezvous(backend, folder=str(folder))
            if folder
            else ClusterRendezvous(backend),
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
                worker_runtime_env={"env_vars": variables},
            ),
        )

    def _create_default_callbacks(self) -> list[Any]:
        # The cleaner outlives a stopped job, and keeps 200 MB of the head's memory. It is needed
        # only by a driver that goes on after its controller has died, which ours does not.
        callbacks = super()._create_default_callbacks()
        return [one for one in callbacks if not isinstance(one, PlacementGroupCleanerCallback)]
