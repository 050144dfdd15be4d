"""A private Ray on this machine: it listens on loopback only and contacts nothing outside."""

import os
import secrets
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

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
def environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


@contextmanager
def embedded_ray(cpus: int, **options: Any) -> Iterator[Path]:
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
        try:
            with environment({"HOME": folder}):
                ray.init(
                    "local",
                    num_cpus=cpus,
                    include_dashboard=False,
                    runtime_env=runtime_env,
                    **options,
                )
            yield Path(folder)
        finally:
            ray.shutdown()
