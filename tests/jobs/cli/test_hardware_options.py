"""--threads and --device, from the command line to the work."""

import pytest
import torch
import typer.main
import yaml

from musigain.nn.blocks import default_device
from musigain_jobs.cli.app import app
from musigain_jobs.cli.packing import pack
from musigain_jobs.pipeline import stages
from tests.jobs.command_line import musigain


@pytest.mark.parametrize("flags", [("--device", "cpu"), ("--set", "cluster.gpus=0")])
def test_they_reach_the_work_and_change_no_key(catalogue, tmp_path, monkeypatch, flags):
    def watched(graph, job, runtime):
        seen.append((runtime.workers.count, torch.get_num_threads(), default_device().type))
        return compute(graph, job, runtime)

    seen, compute = [], stages.compute_labels
    monkeypatch.setattr(stages, "compute_labels", watched)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    job = "label", catalogue, "--sources", 8, "--out", tmp_path / "labels.parquet"
    musigain(*job, "--threads", 1, *flags)
    assert "up to date" in musigain(*job, "--threads", 2, "--device", "cuda").stderr
    assert seen == [(1, 1, "cpu")]


@pytest.mark.parametrize("name", ["label", "run", "rescore", "compare", "predict", "explain"])
def test_cuda_without_a_gpu_is_refused_before_anything_is_read(name, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    rest = ["node"] if name == "explain" else ["--out", tmp_path / "out"]
    result = musigain(name, tmp_path / "missing", *rest, "--device", "cuda", status=2)
    assert "The device is cuda, but torch" in result.stderr


def test_a_device_and_gpus_that_disagree_are_refused():
    result = musigain("run", "--device", "cuda", "--set", "cluster.gpus=0", status=2)
    assert "device is cuda, but gpus is 0" in result.stderr


def test_they_survive_submit(catalogue):
    root = typer.main.get_command(app).make_context("musigain", ["submit"])
    flags = ["--threads=3", "--device=cuda"]
    _, files = pack(root, ["label", str(catalogue), "--out", "/labels.parquet", *flags])
    (job,) = map(yaml.safe_load, files.values())
    assert (job["cluster"]["threads"], job["cluster"]["device"]) == (3, "cuda")
    assert set(flags) < set(pack(root, ["explain", "/run", "node", *flags])[0])
