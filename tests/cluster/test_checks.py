"""What cannot work is refused before any work, and no wait is silent."""

import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
import ray

from musigain import InputError
from musigain.config.memory import Memory
from musigain_distributed import preflight, resources
from musigain_distributed.cluster import connect
from tests.cluster.conftest import free_port
from tests.jobs.command_line import musigain, wait_until

pytestmark = pytest.mark.system


@pytest.fixture
def label(cluster, catalogue, tmp_path):
    def command(*flags, out=tmp_path / "labels.parquet", status=2):
        return musigain(
            "label", catalogue, "--out", out, "--address", cluster.address, *flags, status=status
        ).stderr

    return command


def test_more_than_the_cluster_has(label):
    assert "3 workers need 3 CPUs, but the cluster has 2" in label("--workers", 3)
    assert "room for 0 workers of 2 CPU(s)" in label("--set", "cluster.cpus_per_worker=2")
    assert "needs 1 GPU(s)" in label("--set", "cluster.gpus=1")


def test_an_autoscaler_counts_with_what_it_can_add(monkeypatch):
    groups = [
        SimpleNamespace(resources={"CPU": 8}, max_count=3),
        SimpleNamespace(resources={"CPU": 4, "GPU": 1}, max_count=2),
    ]
    monkeypatch.setattr(
        resources.state, "get_cluster_config", lambda: SimpleNamespace(node_group_configs=groups)
    )
    assert resources.grant(8, 4, None) == 2
    with pytest.raises(InputError, match="can scale to 32"):
        resources.grant(9, 4, None)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_path_that_the_nodes_cannot_see(cluster, catalogue, tmp_path):
    # Every process has this path, but it leads each to its own working folder.
    command = cluster.command("run", catalogue, "--target", "song", "--out", "/proc/self/cwd/run")
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert "127.0.0.1) cannot use /proc/self/cwd/run" in result.stderr
    assert "labels" not in result.stderr


def test_other_versions_and_too_little_memory_on_a_node(label, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(preflight, "version", lambda name: "0.0")
        assert "but 0.0 here" in label()
    monkeypatch.setattr("musigain_jobs.pipeline.stages.machine_memory", lambda: 10**16)
    monkeypatch.setattr("musigain_jobs.commands.label.memory_needed", lambda *_: Memory(10**15, 1))
    assert "needs about 1e+06 GB, but the node" in label()


def test_no_cluster_at_the_address(catalogue, tmp_path):
    for address, message in (
        (f"127.0.0.1:{free_port()}", "Cannot join"),
        ("http://127.0.0.1:1", "musigain submit"),
    ):
        flags = "--out", tmp_path / "labels.parquet", "--address", address
        assert message in musigain("label", catalogue, *flags, status=2).stderr


def test_a_job_says_that_it_waits_for_anothers_cpus(cluster, monkeypatch, caplog):
    def free_once_noticed(group):
        try:
            wait_until(lambda: "Free in the cluster" in caplog.text, 60)
        finally:
            ray.util.remove_placement_group(group)

    monkeypatch.setattr(resources, "SECONDS_TO_FIRST_NOTICE", 0)
    caplog.set_level("INFO", "musigain_distributed")
    with connect(2, cluster.address) as workers:
        others = ray.util.placement_group([{"CPU": 1}] * 2)
        assert others.wait(60)
        wait_until(lambda: "CPU" not in ray.available_resources(), 60)
        threading.Thread(target=free_once_noticed, args=[others]).start()
        assert workers.get(*workers.submit(abs, -1)) == 1
    assert "Free in the cluster: 0 of 2 CPUs" in caplog.text
