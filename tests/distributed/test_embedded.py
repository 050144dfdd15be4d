"""The main job on two Ray workers, as a process of its own."""

import ipaddress
import json
import os
import signal
import subprocess
import sys
import uuid
from contextlib import suppress

import psutil
import pyarrow.parquet as pq
import pytest

from musigain_distributed.embedded import PRIVATE
from tests.jobs.command_line import QUICK, musigain, wait_until
from tests.jobs.halting import halting_command, steps_taken


def processes_with(marker):
    """Found by their environment, so that an orphan is found too."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if (
                process.environ().get("MARKER") == marker
                and process.status() != psutil.STATUS_ZOMBIE
            ):
                found.append(process)
    return found


def addresses(processes):
    found = set()
    for process in processes:
        with suppress(psutil.Error):
            for socket in process.net_connections("tcp"):
                ips = (ipaddress.ip_address(end.ip) for end in (socket.laddr, socket.raddr) if end)
                found |= {getattr(ip, "ipv4_mapped", None) or ip for ip in ips}
    return found


def test_two_workers_give_the_labels_and_the_accuracy_of_one_process(catalogue, tmp_path):
    job = "run", catalogue, "--target", "song", "--set", "training.epochs=5", "--out"
    on_ray, alone = tmp_path / "on Ray", tmp_path / "alone"
    musigain(*job, alone)
    command = [sys.executable, "-m", "musigain_jobs", *job, on_ray, "--workers", "2"]
    subprocess.run(command, check=True)
    assert pq.read_table(on_ray / "labels.parquet").equals(pq.read_table(alone / "labels.parquet"))
    accuracy = [
        json.loads((folder / "metrics.json").read_text())["accuracy"]["song"]["all"]["rankers"]
        for folder in (on_ray, alone)
    ]
    assert abs(accuracy[0]["MUSIGAIN"]["spearman"] - accuracy[1]["MUSIGAIN"]["spearman"]) < 0.01
    assert accuracy[0]["MUSIGAIN"]["spearman"] > accuracy[0]["probes' mean"]["spearman"]


@pytest.mark.system
def test_ray_stays_private_leaves_nothing_behind_and_resumes(catalogue, tmp_path):
    marker, out, home = uuid.uuid4().hex, tmp_path / "run", tmp_path / "home"
    home.mkdir()
    # The product must make Ray private by itself, whatever the tests run in.
    env = {name: value for name, value in os.environ.items() if name not in PRIVATE}
    env |= {"MARKER": marker, "HOME": str(home), "RAY_SPT_NOENV": "1", "SPT_NOENV": "1"}
    job = "run", catalogue, "--target", "song", *QUICK[2:], "--set", "training.epochs=3"
    halt = 3  # the first step of the second epoch
    command = halting_command(tmp_path, halt, *job, "--workers", 2, "--out", out)

    with subprocess.Popen(
        command, env=env, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as first:
        try:
            wait_until(lambda: halt in steps_taken(tmp_path) or first.poll() is not None, 300)
            running = processes_with(marker)
            seen = addresses(running)
        finally:
            os.killpg(first.pid, signal.SIGINT)  # as a terminal sends Ctrl-C
        messages = first.communicate(timeout=60)[1]
    assert first.returncode == 130, messages
    assert "Traceback" not in messages
    assert len(running) > 5
    assert seen
    assert all(address.is_loopback for address in seen), seen
    wait_until(lambda: not processes_with(marker), 10)
    assert not (out / "manifest.json").exists()

    second = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
    assert second.returncode == 0, second.stderr
    assert "Training: resuming after epoch 1." in second.stderr
    wait_until(lambda: not processes_with(marker), 10)
    assert not (home / ".ray").exists()
