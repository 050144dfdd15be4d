"""A private Ray on this machine: it listens on loopback only and contacts nothing outside."""

import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from musigain.config.environment import environment
from musigain_distributed.session import end_session, start_session

# Ray reads some of these when it is imported.
PRIVATE = {
    # Otherwise Ray finds its own address by way of a public one, and listens on all interfaces.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),  # one for the process, since Ray reads it only once
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    # The driver only waits, so workers have no reason to give way to it.
    "RAY_worker_niceness": "0",
}


@contextmanager
def embedded_ray(cpus: int) -> Iterator[Path]:
    """Start Ray, and stop all its processes on the way out. Yields a private folder."""
    with (
        tempfile.TemporaryDirectory(prefix="musigain-") as folder,
        environment(PRIVATE),
    ):
        import ray

        if ray.util.get_node_ip_address() not in ("127.0.0.1", "::1"):
            raise RuntimeError("Ray was imported before MUSIGAIN could confine it to this machine.")
        # Without this file in its home, Ray asks cloud metadata services where it is running.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        # Workers get the real home back, for the user's credentials and Numba's cache.
        runtime_env = {"env_vars": {"HOME": str(Path.home())}}
        earlier, services = set(psutil.Process().children()), set[psutil.Process]()
        try:
            try:
                with environment({"HOME": folder}):
                    start_session(
                        "local", num_cpus=cpus, include_dashboard=False, runtime_env=runtime_env
                    )
            finally:
                services = set(psutil.Process().children()) - earlier
            yield Path(folder)
        finally:
            _stop(services)


def _stop(services: set[psutil.Process]) -> None:
    """Ray's own shutdown misses busy workers, and every process if it was still starting."""
    processes = set(services)
    for service in services:
        with suppress(psutil.Error):
            processes.update(service.children(recursive=True))
    try:
        end_session()
    finally:
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
