"""Let DDP workers on one machine meet through a file.

Ray Train's own rendezvous opens a port on every interface, which an embedded Ray must not do.
"""

import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import ray
import torch.distributed as dist
from ray.train.backend import Backend
from ray.train.torch import TorchConfig


def _join(backend: str, url: str, rank: int, size: int, seconds: int) -> None:
    dist.init_process_group(backend, url, timedelta(seconds=seconds), size, rank)


class _FileBackend(Backend):
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        # A new file each time, since workers that restart must not find the old group's.
        url, size = f"file://{backend_config.folder}/{uuid.uuid4().hex}", len(worker_group)
        backend, seconds = backend_config.backend, backend_config.timeout_s
        ray.get(
            [
                worker_group.execute_single_async(rank, _join, backend, url, rank, size, seconds)
                for rank in range(size)
            ]
        )


@dataclass
class FileRendezvous(TorchConfig):
    folder: str = ""

    @property
    def backend_cls(self) -> type[Backend]:
        return _FileBackend
