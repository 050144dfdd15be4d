"""What can be checked of the examples without a cloud."""

import re
import shlex
from pathlib import Path

import pytest
import typer.main
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from musigain_jobs.cli.app import app
from musigain_jobs.cli.flags import job_of

ROOT = Path(__file__).parent.parent


def load(name):
    return yaml.safe_load((ROOT / name).read_text())


COMMANDS = {
    "RayJob": lambda: shlex.split(load("distributed/rayjob.yaml")["spec"]["entrypoint"]),
    "CronJob": lambda: load("jobs/cronjob.yaml")["spec"]["jobTemplate"]["spec"]["template"]["spec"][
        "containers"
    ][0]["command"],
    "crontab": lambda: shlex.split((ROOT / "jobs/crontab").read_text().splitlines()[-1])[5:],
}


@pytest.mark.parametrize("example", COMMANDS)
def test_the_command_makes_a_job(example):
    _, name, *rest = COMMANDS[example]()
    job = job_of(typer.main.get_command(app).commands[name].make_context(name, rest))
    assert job.out
    assert job.catalogue


def test_the_cluster_file_passes_rays_schema():
    config = prepare_config(load("distributed/cluster.yaml"))
    validate_config(config)
    with pytest.raises(Exception, match="max_wrokers"):
        validate_config(config | {"max_wrokers": 1})


def test_the_image_and_the_rayjob_match_the_project():
    copied = re.findall(
        r"^COPY (.*) \S+$", (ROOT / "distributed/Dockerfile").read_text(), re.MULTILINE
    )
    assert all((ROOT / name).exists() for name in " ".join(copied).split())
    version = load("distributed/rayjob.yaml")["spec"]["rayClusterSpec"]["rayVersion"]
    assert f"ray=={version}" in (ROOT / "constraints.txt").read_text()
