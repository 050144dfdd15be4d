"""Whenever a job fails or is killed, its output is the old result or the new one."""

import errno
import json
import os
import re
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from musigain import InputError, load_model, load_snapshot, take_snapshot
from musigain.storage.location import Location
from musigain_jobs.results.folder import RUN_FILES
from tests.jobs.command_line import QUICK, contents, digest, musigain
from tests.jobs.tracks import MAPPING, save, tracks
from tests.samples import by_id
from tests.storage.killing import killed_after

pytestmark = pytest.mark.system


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


@pytest.fixture
def overwrite(run, tmp_path):
    """Train on labels of our own, over the finished run."""

    def command(values, status=0):
        rows = [{"id": f"song:t{n}", "label": value} for n, value in enumerate(values)]
        inputs = save(tracks(), tmp_path / "t.csv"), "--labels", save(rows, tmp_path / "own.csv")
        job = "--target", "song", "--set", MAPPING, *QUICK, "--out", run, "--overwrite"
        return musigain("run", *inputs, *job, status=status)

    return command


def test_a_run_that_is_killed_among_its_moves_is_completed_by_its_next_reader(run, overwrite):
    def is_move_of_weights(file):
        return re.search(r"run/.drafts/\w+/model/weights", file.path) and file.exists()

    with killed_after(0, is_move_of_weights) as kill:
        overwrite(range(200))
    assert kill.has_struck
    copy = shutil.copytree(run, run.with_name("copy"))
    assert load_model(run / "model").provenance.target == ("song",)
    musigain("export", copy / "scores.parquet", "--out", run.with_name("graph.graphml"))
    for folder in (run, copy):
        manifest = json.loads((folder / "manifest.json").read_text())
        assert manifest["files"] == {name: digest(folder / name) for name in RUN_FILES}


def test_a_users_labels_tie_only_when_equal(run, overwrite):
    overwrite(1_700_000_000 + np.arange(200))
    expected = {f"song:t{n}": 200 - n for n in range(200)}
    assert by_id(pq.read_table(run / "labels.parquet"), "rank") == expected
    assert by_id(pq.read_table(run / "scores.parquet"), "label_rank").items() > expected.items()


def test_extreme_labels_are_learned_or_refused_without_loss(run, overwrite):
    before = contents(run)
    assert "'song:t0' the label 1.7e+308" in overwrite([1.7e308, -1.7e308] * 20, status=2).stderr
    assert contents(run) == before
    overwrite([1e300, -1e300] * 20)
    assert np.isfinite(pq.read_table(run / "scores.parquet")["estimate"]).all()


def test_a_model_is_replaced_whole(model, trained, tmp_path):
    for steps in range(12):
        folder = shutil.copytree(trained / "model", tmp_path / str(steps))
        with killed_after(steps):
            model.save(folder, overwrite=True)
        assert load_model(folder).provenance.target == (("artist",) if steps < 4 else ("song",))


def test_any_damage_to_a_snapshot_is_refused(model, graph, tmp_path):
    take_snapshot(model, graph, tmp_path)
    for file in (*tmp_path.glob("*.npy"), tmp_path / "snapshot.json"):
        whole = file.read_bytes()
        last = len(whole) - 1 if file.suffix == ".npy" else whole.index(b".") + 1
        file.write_bytes(whole[:last] + bytes([whole[last] ^ 1]) + whole[last + 1 :])
        with pytest.raises(InputError, match=f"{file.name} is damaged"):
            load_snapshot(tmp_path)
        file.write_bytes(whole)
    load_snapshot(tmp_path)


@pytest.mark.parametrize("fits", ["an empty file", "nothing new", "nothing at all"])
def test_a_full_disk_leaves_no_published_status(fits, tmp_path, monkeypatch):
    job = "--set", MAPPING, "--target", "artist", "--out", tmp_path / "store"
    musigain("rescore", save(tracks(), tmp_path / "t.csv"), *job)
    status, write = tmp_path / "store/status.json", Location._write

    def write_to_full_disk(file, parts):
        reuses_space = fits != "nothing at all" and file.name == status.name and not status.exists()
        if not (reuses_space or (fits == "an empty file" and not any(parts))):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(file, parts)

    monkeypatch.setattr(Location, "_write", write_to_full_disk)
    result = musigain("rescore", save(tracks()[1:], tmp_path / "t.csv"), *job, status=1)
    assert "No space left" in result.stderr
    if fits == "nothing at all":
        assert not status.exists()
    else:
        assert json.loads(status.read_text())["status"] == "failed"
