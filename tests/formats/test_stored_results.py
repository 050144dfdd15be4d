"""A run, labels and a store that release 0.2.0 wrote from a generated table of tracks.

The store's first night was ranked by labels, and its second by the run's model.
"""

import csv
import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from musigain import load_model, read_graph
from tests.jobs.command_line import musigain
from tests.jobs.tracks import MAPPING, save
from tests.samples import by_id

FIRST, SECOND = "2027-01-04", "2027-01-04.2"


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("1"), tmp_path / "1"))


def published():
    return json.loads(Path("store/latest.json").read_text())["path"]


def test_the_runs_model_gives_its_scores():
    model = load_model("run")
    scores = model.score(read_graph("first.csv", **model.reading))
    stored = by_id(pq.read_table("run/scores.parquet"), "score")
    assert by_id(scores, "score") == pytest.approx(stored, abs=1e-4)


def test_the_run_and_the_labels_count_as_finished():
    job = "run", "first.csv", "--config", "run/job.yaml", "--out", "run"
    assert "up to date" in musigain(*job).stderr
    job = "label", "first.csv", "--target", "artist", "--set", MAPPING, "--out", "labels.parquet"
    assert "up to date" in musigain(*job).stderr


@pytest.mark.parametrize("folder", ["run", f"store/{FIRST}", f"store/{SECOND}"])
def test_a_result_explains_its_leader(folder):
    leader = pq.read_table(f"{folder}/scores.parquet")["id"][0].as_py()
    assert json.loads(musigain("explain", folder, leader, "--json").stdout)["rank"] == 1


def test_the_store_guards_takes_a_night_and_rolls_back():
    rows = list(csv.DictReader(Path("second.csv").read_text().splitlines()))
    job = "--model", "run", "--out", "store", "--set", "nightly.audit=false"
    musigain("rescore", save(rows[:80], "half.csv"), *job, status=4)
    musigain("rescore", save([*rows, rows[0] | {"no": "new", "by": "debut"}], "third.csv"), *job)
    is_new = by_id(pq.read_table(f"store/{published()}/scores.parquet"), "is_new")
    assert [id_ for id_ in is_new if is_new[id_]] == ["artist:debut"]
    for night in (SECOND, FIRST):
        musigain("rollback", "store")
        assert published() == night
