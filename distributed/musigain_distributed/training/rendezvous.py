"""How DDP workers find one another: on a cluster by their nodes' addresses, embedded by a file."""

import os
import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import psutil
import ray
import torch.distributed as dist
from ray.train.backend import Backend
from ray.train.torch import TorchConfig
from ray.train.torch.config import _TorchBackend


def bind_gloo_to_node_address() -> None:
    """Left alone, gloo binds to the host name's address, which on Debian is often 127.0.1.1."""
    node_address = ray.util.get_node_ip_address()
    for interface, addresses in psutil.net_if_addrs().items():
        if any(entry.address == node_address for entry in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)


class _ClusterBackend(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        worker_group.execute(bind_gloo_to_node_address)
        super().on_start(worker_group, backend_config)


class ClusterRendezvous(TorchConfig):
    @property
    def backend_cls(self) -> type[Backend]:
        return _ClusterBackend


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
    """Ray Train's own opens a port on every interface, which an embedded Ray must not do."""

    folder: str = ""

    @property
    def backend_cls(self) -> type[Backend]:
        return _FileBackend
