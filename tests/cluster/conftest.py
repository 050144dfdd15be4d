"""A real Ray head without CPUs, and nodes of one CPU each, on loopback and with a token."""

import os
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from musigain_distributed.embedded import PRIVATE, environment
from tests.jobs.commands import musigain, wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Cluster:
    def __init__(self, folder):
        self.folder, self.nodes, port, dashboard = folder, [], free_port(), free_port()
        self.address, self.url = f"127.0.0.1:{port}", f"http://127.0.0.1:{dashboard}"
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        self.head = self._start(
            "--head",
            f"--port={port}",
            "--num-cpus=0",
            "--dashboard-host=127.0.0.1",
            f"--dashboard-port={dashboard}",
            f"--temp-dir={folder}",
            f"--dashboard-agent-listen-port={free_port()}",
        )

    def _start(self, *flags, **variables):
        scripts, log = Path(sys.executable).parent, self.folder / f"{free_port()}.log"
        variables |= {
            "HOME": str(self.folder),
            "PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}",
        }
        # Quick to notice a node that has gone.
        variables |= {
            "RAY_health_check_period_ms": "1000",
            "RAY_health_check_failure_threshold": "3",
            "PYTHONUNBUFFERED": "1",
        }
        command = [scripts / "ray", "start", "--block", "--node-ip-address=127.0.0.1", *flags]
        command += ["--object-store-memory=200000000", "--min-worker-port=0", "--max-worker-port=0"]
        with log.open("w") as output:
            node = psutil.Popen(
                command, env=os.environ | variables, cwd=self.folder, stdout=output, stderr=output
            )
        wait_until(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None, 120)
        assert node.poll() is None, log.read_text()
        return node

    def add_node(self, *flags, **variables):
        flags += (
            f"--address={self.address}",
            "--num-cpus=1",
            f"--dashboard-agent-listen-port={free_port()}",
        )
        self.nodes.append(self._start(*flags, **variables))
        return self.nodes[-1]

    def remove_node(self, node):
        """As a power cut would."""
        end(node)
        self.nodes.remove(node)

    def processes(self, title):
        found = []
        for process in (child for node in self.nodes for child in node.children(recursive=True)):
            with suppress(psutil.Error):
                found += [process] * (title in " ".join(process.cmdline()))
        return found

    def command(self, *args):
        """For a process of its own."""
        return [sys.executable, "-m", "musigain_jobs", *map(str, args), "--address", self.address]


def end(node):
    family = [node, *node.children(recursive=True)]
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    node.wait()


@pytest.fixture(scope="package")
def cluster():
    # The folder's path has to be short, since Ray's sockets lie in it.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, environment(PRIVATE):
        cluster = Cluster(Path(folder))
        try:
            for _ in range(2):
                cluster.add_node()
            yield cluster
        finally:
            for node in (*cluster.nodes, cluster.head):
                end(node)


@pytest.fixture(scope="package")
def catalogue(tmp_path_factory):
    folder = tmp_path_factory.mktemp("catalogue")
    musigain("generate", "pop", "--scale", 0.08, "--out", folder)
    return folder
