"""What can be checked of the examples without a cloud."""

import re
import shlex
from pathlib import Path
from typing import Any, Literal

import kubernetes_validate
import pytest
import typer.main
import yaml
from pydantic import BaseModel, ValidationError, field_validator
from ray.autoscaler._private.util import prepare_config, validate_config

import musigain
from musigain_jobs.cli.app import app
from musigain_jobs.cli.flags import job_of

pytestmark = pytest.mark.system

ROOT = Path(__file__).parent.parent


def load(name, old="", new=""):
    return yaml.safe_load((ROOT / name).read_text().replace(old, new))


def check_against_kubernetes(resource):
    kubernetes_validate.validate(resource, "1.31", strict=True)


# No Python package ships KubeRay's schema, so these list the fields that the example uses, as KubeRay's
# API reference gives them. Its pod templates are checked against Kubernetes' own schema.
class KubeRay(BaseModel, extra="forbid", strict=True):
    @field_validator("template", "submitterPodTemplate", check_fields=False)
    @classmethod
    def check_pod(cls, template):
        check_against_kubernetes({"apiVersion": "v1", "kind": "PodTemplate", "template": template})


class HeadGroupSpec(KubeRay):
    rayStartParams: dict[str, str]
    template: Any


class WorkerGroupSpec(HeadGroupSpec):
    groupName: str
    replicas: int
    minReplicas: int
    maxReplicas: int


class AuthOptions(KubeRay):
    mode: Literal["token"]


class RayClusterSpec(KubeRay):
    rayVersion: str
    authOptions: AuthOptions
    headGroupSpec: HeadGroupSpec
    workerGroupSpecs: list[WorkerGroupSpec]


class RayJobSpec(KubeRay):
    entrypoint: str
    backoffLimit: int
    shutdownAfterJobFinishes: bool
    submitterPodTemplate: Any
    rayClusterSpec: RayClusterSpec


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


@pytest.mark.parametrize("field", ["concurrencyPolicy", "secretRef"])
def test_the_cronjob_passes_kubernetes_schema(field):
    check_against_kubernetes(load("jobs/cronjob.yaml"))
    with pytest.raises(kubernetes_validate.ValidationError, match=field.lower()):
        check_against_kubernetes(load("jobs/cronjob.yaml", field, field.lower()))


@pytest.mark.parametrize("field", ["authOptions", "minReplicas", "secretRef"])
def test_the_rayjob_has_only_fields_that_kuberay_and_kubernetes_know(field):
    RayJobSpec(**load("distributed/rayjob.yaml")["spec"])
    with pytest.raises((ValidationError, kubernetes_validate.ValidationError), match=field.lower()):
        RayJobSpec(**load("distributed/rayjob.yaml", field, field.lower())["spec"])


@pytest.mark.parametrize(
    "name",
    [
        "distributed/Dockerfile",
        "distributed/cluster.yaml",
        "distributed/rayjob.yaml",
        "jobs/cronjob.yaml",
    ],
)
def test_the_image_has_the_packages_version(name):
    assert set(re.findall(r"/musigain:(\S+)", (ROOT / name).read_text())) == {musigain.__version__}


def test_the_image_copies_files_that_exist():
    copied = re.findall(r"^COPY (.*) \S+$", (ROOT / "distributed/Dockerfile").read_text(), re.M)
    assert copied
    assert all((ROOT / name).exists() for name in " ".join(copied).split())


def test_the_rayjob_names_the_pinned_ray():
    version = load("distributed/rayjob.yaml")["spec"]["rayClusterSpec"]["rayVersion"]
    assert f"ray=={version}\n" in (ROOT / "constraints.txt").read_text()
