"""A real Ray head without CPUs, and nodes of one CPU each, on loopback and with a token."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import ray.cluster_utils

from musigain.config.environment import environment

NODE = {"object_store_memory": 200 << 20, "node_ip_address": "127.0.0.1"}
QUICK_TO_MISS_A_NODE = {"health_check_period_ms": 1000, "health_check_failure_threshold": 3}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Cluster:
    def __init__(self, home):
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._variables, port = {"HOME": str(home), "PATH": path}, free_port()
        self.ray, self.nodes = ray.cluster_utils.Cluster(), []
        head = self._start(
            num_cpus=0,
            include_dashboard=True,
            dashboard_host="127.0.0.1",
            dashboard_port=port,
            _system_config=QUICK_TO_MISS_A_NODE,
        )
        self.address, self.url = self.ray.address, f"http://127.0.0.1:{port}"
        self.session = Path(head.get_session_dir_path())

    def _start(self, **options):
        with environment(self._variables):
            return self.ray.add_node(dashboard_agent_listen_port=free_port(), **NODE, **options)

    def add_node(self, **options):
        self.nodes.append(self._start(num_cpus=1, **options))
        return self.nodes[-1]

    def remove_node(self, node):
        """As a power cut would."""
        workers = self.processes("", [node])
        self.ray.remove_node(node, allow_graceful=False)
        self.nodes.remove(node)
        for process in workers:
            with suppress(psutil.Error):
                process.kill()

    def processes(self, title, nodes=None):
        found = []
        for node in nodes or self.nodes:
            raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
            for process in raylet.children(recursive=True):
                with suppress(psutil.Error):
                    found += [process] * (title in " ".join(process.cmdline()))
        return found

    def command(self, *args):
        """For a process of its own."""
        return [sys.executable, "-m", "musigain_jobs", *map(str, args), "--address", self.address]


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("home"))
    try:
        for _ in range(2):
            cluster.add_node()
        yield cluster
    finally:
        cluster.ray.shutdown()
