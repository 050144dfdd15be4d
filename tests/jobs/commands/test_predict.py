import csv
import json
from unittest.mock import Mock

import pyarrow.parquet as pq
import pytest

from musigain.comparing import encoders
from tests.jobs.command_line import contents, musigain
from tests.tasks.generated import community_files


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    return community_files(tmp_path_factory.mktemp("communities"))


def test_predict_writes_its_results_and_reruns_from_its_job_file(given, tmp_path):
    assert "tangnn on node-classification" in musigain("predict", *given, "--out", tmp_path).stdout
    assert json.loads((tmp_path / "metrics.json").read_text())["test"]["accuracy"] > 0.8
    assert len(pq.read_table(tmp_path / "embeddings.parquet")) == 180
    rows = csv.DictReader((tmp_path / "predictions.csv").open(encoding="utf-8-sig"))
    assert {row["label"] for row in rows} == {"jazz", "'=1+1", "<b>"}
    assert "t-SNE of 180" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "tsne.svg").read_bytes().count(b"<use") > 180

    before = contents(tmp_path)
    assert "up to date" in musigain("predict", "--config", tmp_path / "job.yaml").stderr
    assert (
        "--overwrite"
        in musigain("predict", *given, "--seed", 1, "--out", tmp_path, status=2).stderr
    )
    assert (
        "no use for `task`" in musigain("run", "--config", tmp_path / "job.yaml", status=2).stderr
    )
    assert contents(tmp_path) == before


def test_compare_takes_a_task_and_keeps_its_trials(given, tmp_path, monkeypatch):
    make = Mock(wraps=encoders.make_dataset)
    monkeypatch.setattr(encoders, "make_dataset", make)
    command = "compare", *given, "--out", tmp_path, "--seeds", 2, "--against", "gcn"
    assert "±" in musigain(*command).stdout
    assert [call.args[-1].seed for call in make.call_args_list] == [0, 1]
    first = pq.read_table(tmp_path / "results.parquet")
    musigain(*command, "--against", "tangnn-flc", "--overwrite")
    results = pq.read_table(tmp_path / "results.parquet")
    assert results["name"].to_pylist() == ["gcn", "gcn", "tangnn-flc", "tangnn-flc"]
    assert results["seconds"][:2].equals(first["seconds"])
    assert set(results["epochs"].to_pylist()) == {2}
