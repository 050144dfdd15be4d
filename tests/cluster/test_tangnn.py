"""Top-m needs the whole graph, which no one worker scores."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from musigain import load_model, read_graph
from tests.jobs.command_line import QUICK, musigain
from tests.tasks.generated import community_files

pytestmark = pytest.mark.system


def test_two_workers_rank_as_their_model_does_alone(cluster, catalogue, tmp_path):
    job = "run", catalogue, "--target", "song", "--encoder", "tangnn-lc", *QUICK
    musigain(*job, "--out", tmp_path, "--workers", 2, "--address", cluster.address)
    ran, alone = (
        table.sort_by("id")["score"].to_numpy()
        for table in (
            pq.read_table(tmp_path / "scores.parquet"),
            load_model(tmp_path).score(read_graph(catalogue)),
        )
    )
    assert ran == pytest.approx(alone, abs=1e-5)
    rankers = json.loads((tmp_path / "metrics.json").read_text())["accuracy"]["song"]["all"]
    assert {"tangnn-lc", "MUSIGAIN"} & set(rankers["rankers"]) == {"tangnn-lc"}


def test_a_task_is_submitted_with_relative_paths(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = "predict", *community_files(Path()), "--workers", 2, "--out", "out"
    musigain("submit", "--address", cluster.url, "--", *job)
    assert json.loads((tmp_path / "out/metrics.json").read_text())["test"]["accuracy"] > 0.8
    assert len(pq.read_table("out/embeddings.parquet")) == 180
