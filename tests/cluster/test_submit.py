import os
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.cluster.conftest import free_port
from tests.jobs.command_line import musigain, wait_until

pytestmark = pytest.mark.system


def test_a_submitted_job_ships_only_code_and_gives_the_local_labels(
    cluster, catalogue, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name in (".git/pack", ".venv/lib.py", "data.csv"):
        Path(name).parent.mkdir(exist_ok=True)
        with open(name, "wb") as file:
            file.truncate(150 << 20)
    job = "label", os.path.relpath(catalogue), "--sources", 64, "--out"
    result = musigain(
        "submit", "--address", cluster.url, "--", *job, "there.parquet", "--workers", 2
    )
    musigain(*job, "here.parquet")
    assert pq.read_table("there.parquet").equals(pq.read_table("here.parquet"))
    assert "Top 10: artist" in result.stdout

    shipped = [f for f in cluster.session.glob("runtime_resources/**/*") if f.is_file()]
    shipped = [
        file for file in shipped if "__pycache__" not in file.parts and file.suffix != ".lock"
    ]
    assert {file.suffix for file in shipped} == {".py", ".typed", ".html", ".yaml"}
    assert sum(file.stat().st_size for file in shipped) < 5e6

    job_id = result.stderr.split()[1].rstrip(".")
    assert "succeeded" in musigain("status", job_id, "--address", cluster.url).stdout
    assert "Top 10: artist" in musigain("logs", job_id, "--address", cluster.url).stdout


def test_the_jobs_exit_status_is_submits(cluster, tmp_path):
    result = musigain(
        "submit", "--address", cluster.url, "explain", tmp_path, "--", "-x y", status=2
    )
    assert "Submitted" in result.stderr
    assert "no finished result" in result.stdout


def test_detach_and_stop(cluster, catalogue, tmp_path):
    at = "--address", cluster.url
    job = (
        "run",
        catalogue,
        "--target",
        "song",
        "--set",
        "training.steps_per_epoch=1000000",
        "--out",
        tmp_path,
    )
    job_id = musigain("submit", *at, "--detach", "--", *job).stdout.strip()
    wait_until(lambda: "Read " in musigain("logs", job_id, *at).stdout, 120)
    assert "running" in next(
        line for line in musigain("status", *at).stdout.splitlines() if job_id in line
    )
    assert "stopped" in musigain("stop", job_id, *at).stderr
    musigain("logs", job_id, *at, "--follow", status=130)
    assert "no job" in musigain("stop", "nobody", *at, status=2).stderr


def test_plain_ray_job_submit(cluster, catalogue, tmp_path):
    job = ["musigain", "label", catalogue, "--workers", "2", "--out", tmp_path / "labels.parquet"]
    ray = Path(sys.executable).with_name("ray")
    subprocess.run(
        [ray, "job", "submit", "--address", cluster.url, "--", *job],
        check=True,
        capture_output=True,
    )
    assert len(pq.read_table(tmp_path / "labels.parquet")) == 985


def test_a_wrong_token_is_named(cluster):
    command = [sys.executable, "-m", "musigain_jobs", "status", "--address", cluster.url]
    result = subprocess.run(
        command, env=os.environ | {"RAY_AUTH_TOKEN": "0" * 64}, capture_output=True, text=True
    )
    assert (result.returncode, "RAY_AUTH_TOKEN" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("job", "status", "message"),
    [
        (["run", "{}", "--out", "r"], 2, "--target"),
        (["run", "nowhere", "--target", "song", "--out", "r"], 2, "nowhere does not exist"),
        (["run", "{}", "--set", "training.epoch=1"], 2, "Did you mean 'training.epochs'?"),
        (["run", "{}", "--targte", "song"], 2, "--targte"),
        (["lable"], 2, "Did you mean 'label'?"),
        (["label", "{}", "--out", "l.parquet"], 1, "Jobs API"),
    ],
)
def test_a_command_is_checked_before_the_cluster_is_asked(catalogue, job, status, message):
    words = (word.format(catalogue) for word in job)
    assert (
        message
        in musigain(
            "submit", "--address", f"http://127.0.0.1:{free_port()}", "--", *words, status=status
        ).stderr
    )
