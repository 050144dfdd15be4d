"""Whatever is killed, the job ends with the result of an undisturbed one."""

import json
import os
import signal
import subprocess

import pyarrow.parquet as pq
import pytest
from ray.util.state import list_actors

from musigain_distributed.workers import RayWorkers
from musigain_jobs.commands.run import run_job
from musigain_jobs.job import resolve
from tests.jobs.command_line import digest, musigain, wait_until
from tests.jobs.halting import halting_command, halting_fit, steps_taken
from tests.samples import ignore_progress

pytestmark = pytest.mark.system

EPOCHS, STEPS = 12, 4
RESULTS = ("labels.parquet", "model/weights.safetensors", "scores.parquet")
# As on a busy machine, the job's actors run on for a second after Ray has told them to end.
LAG = ",".join(
    f"CoreWorkerService.grpc_server.{call}=1000000:1000000" for call in ("KillActor", "Exit")
)
LAGGING_JOB = json.dumps({"runtime_env": {"env_vars": {"RAY_testing_asio_delay_us": LAG}}})


@pytest.fixture(scope="module")
def job_file(catalogue, tmp_path_factory):
    job = {
        "catalogue": str(catalogue),
        "target": "song",
        "labels": {"sources": 256},
        "training": {"epochs": EPOCHS, "patience": EPOCHS, "steps_per_epoch": STEPS, "batch": 64},
        "cluster": {"workers": 2},
    }
    file = tmp_path_factory.mktemp("job") / "job.yaml"
    file.write_text(json.dumps(job))
    return file


def results(out):
    return {name: digest(out / name) for name in RESULTS}


def run(cluster, job_file, out, progress=ignore_progress):
    run_job(
        resolve(str(job_file), {"out": str(out), "cluster.address": cluster.address}, []),
        False,
        progress,
    )
    return results(out)


@pytest.fixture(scope="module")
def undisturbed(cluster, job_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    return out, run(cluster, job_file, out)


def test_one_model_scores_alike_on_any_workers_and_partitions(
    cluster, undisturbed, catalogue, tmp_path
):
    ran = pq.read_table(undisturbed[0] / "scores.parquet").sort_by("id")["score"].to_numpy()
    for number, flags in enumerate(
        [(), ("--workers", 2, "--address", cluster.address, "--set", "cluster.partitions=5")]
    ):
        musigain(
            "rescore", catalogue, "--model", undisturbed[0], "--out", tmp_path / str(number), *flags
        )
        (file,) = tmp_path.glob(f"{number}/2*/scores.parquet")
        assert pq.read_table(file).sort_by("id")["score"].to_numpy() == pytest.approx(ran, abs=1e-5)


def test_workers_die_in_every_stage_and_a_node_is_replaced(
    cluster, job_file, undisturbed, tmp_path, monkeypatch
):
    submit, doomed = RayWorkers.submit, ("_sampled", "_one_probe", "_advance")
    worker_dies, node_dies = 2 * STEPS + 2, 8 * STEPS + 1

    def dies_once(function):
        marker = tmp_path / function.__name__

        def task(*args):
            if function.__name__ in doomed and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*args)

        return task

    def replace_node():
        cluster.remove_node(cluster.nodes[0])
        cluster.add_node()

    blows = {
        worker_dies: lambda: cluster.processes("RayTrainWorker")[0].kill(),
        node_dies: replace_node,
    }

    def sabotage(task, done, total):
        if task == "Training" and done in blows:
            blows.pop(done)()

    monkeypatch.setattr("musigain_jobs.pipeline.fitting.fit", halting_fit(tmp_path, *blows))
    monkeypatch.setattr(
        RayWorkers, "submit", lambda self, f, *a, **k: submit(self, dies_once(f), *a, **k)
    )
    assert run(cluster, job_file, tmp_path / "out", sabotage) == undisturbed[1]
    assert all((tmp_path / name).exists() for name in doomed)
    repeated = [2 * STEPS + 1, worker_dies, node_dies]  # only the steps since the last checkpoint
    assert sorted(steps_taken(tmp_path)) == sorted([*range(1, EPOCHS * STEPS + 1), *repeated])


def read_up_to(last_words, stream):
    log = ""
    for line in stream:
        print(line, end="")  # for the report, should the driver never get there
        log += line
        if last_words in line:
            return log
    pytest.fail(f"The driver ended before {last_words!r}.")


def test_the_driver_is_killed_in_every_stage(cluster, job_file, undisturbed, tmp_path):
    def actors():
        return {actor.actor_id for actor in list_actors(cluster.url, [("state", "=", "ALIVE")])}

    out, halt, logs, before = tmp_path / "out", 2 * STEPS + 1, [], actors()
    job = "run", "--config", job_file, "--out", out, "--address", cluster.address
    command = halting_command(tmp_path, halt, *job)
    env = os.environ | {"RAY_JOB_CONFIG_JSON_ENV_VAR": LAGGING_JOB}
    for stage in ("Sampled labels ...", "Probes ...", "Training ...", "Scoring ..."):
        with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as driver:
            try:
                logs.append(read_up_to(stage, driver.stderr))
                if stage == "Training ...":
                    wait_until(lambda: halt in steps_taken(tmp_path), 120)
            finally:
                driver.kill()
        assert not (out / "manifest.json").exists()
    logs.append(subprocess.run(command, capture_output=True, text=True, check=True).stderr)
    assert results(out) == undisturbed[1]
    assert "Training: resuming after epoch 2." in logs[-2]
    for stage in ("Partitioning", "Sampled labels", "Features", "Training"):
        assert f"{stage}: already done" in logs[-1]
    wait_until(lambda: actors() <= before, 60)
