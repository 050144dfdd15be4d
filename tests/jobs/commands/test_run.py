import json
import resource
import shutil

import filelock
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tensorboardX.proto.event_pb2 import Event

from musigain import load_model, read_graph
from tests.jobs.command_line import QUICK, contents, digest, musigain
from tests.samples import by_id

pytestmark = pytest.mark.usefixtures("brief_findings")


@pytest.fixture(scope="module")
def finished(catalogue, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "first"
    return out, musigain("run", catalogue, "--target", "artist", "--out", out, *QUICK)


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "run")


def test_a_run_writes_its_folder_and_shows_the_top_ten(finished, catalogue):
    out, result = finished
    scores, labels = (pq.read_table(out / f"{name}.parquet") for name in ("scores", "labels"))
    assert by_id(scores, "label") == by_id(labels, "label")
    assert by_id(scores, "label_rank") == by_id(labels, "rank")
    assert set(scores["split"].to_pylist()) == {"train", "val", "test"}
    assert load_model(out).score(read_graph(catalogue))["score"].equals(scores["score"])
    assert all(name in result.stdout for name in scores["name"][:10].to_pylist())

    metrics = json.loads((out / "metrics.json").read_text())
    accuracy = metrics["accuracy"]["artist"]
    assert (accuracy["unseen"]["nodes"], accuracy["all"]["nodes"]) == (9, 92)
    for ranker in ("MUSIGAIN", "degree", "probes' mean"):
        line = next(line for line in result.stdout.splitlines() if line.startswith(ranker))
        assert line.split()[-1] == f"{accuracy['all']['rankers'][ranker]['top_5']:.3f}"
    assert metrics["stages"]["train"]["seconds"] > 0


def test_the_resolved_job_reruns_as_it_is(finished, tmp_path, monkeypatch):
    out, _ = finished
    monkeypatch.chdir(tmp_path)
    assert "up to date" in musigain("run", "--config", out / "job.yaml").stderr
    musigain("run", "--config", out / "job.yaml", "--out", "again")
    assert pq.read_table("again/scores.parquet").equals(pq.read_table(out / "scores.parquet"))


def test_another_catalogue_neither_replaces_nor_inherits_a_run(run, tmp_path):
    musigain("generate", "pop", "--scale", 0.08, "--seed", 1, "--out", tmp_path / "b")
    command, before = ("run", tmp_path / "b", "--target", "artist", *QUICK), contents(run)
    assert "--overwrite" in musigain(*command, "--out", run, status=2).stderr
    assert contents(run) == before
    assert "resuming" not in musigain(*command, "--out", run, "--overwrite").stderr
    musigain(*command, "--out", tmp_path / "fresh")
    for name in ("labels.parquet", "scores.parquet", "model/weights.safetensors"):
        assert digest(run / name) == digest(tmp_path / "fresh" / name)


@pytest.mark.system
def test_damaged_results_and_damaged_work_are_made_again(run, catalogue):
    whole = digest(run / "scores.parquet")
    for file in (run / "scores.parquet", *(run / "work/journal").iterdir()):
        file.write_bytes(file.read_bytes()[:-9] + bytes(9))
    command = "run", catalogue, "--target", "artist", "--out", run, *QUICK
    assert "scores.parquet that is damaged" in musigain(*command, status=2).stderr
    (run / "scores.parquet").unlink()
    assert "made again" in musigain(*command).stderr
    assert digest(run / "scores.parquet") == whole


def test_a_folder_in_use_or_with_other_files_is_left_alone(run, catalogue):
    command = "run", catalogue, "--target", "artist", "--out", run, *QUICK
    with filelock.FileLock(run / "work/lock"):
        assert "Another job" in musigain(*command, status=2).stderr
    (run / "manifest.json").unlink()
    assert "not from a run" in musigain(*command, status=2).stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["nowhere.csv", "--target", "artist"], "nowhere.csv does not exist"),
        (["{}"], "--target: album, artist"),
        (["{}", "--target", "artists"], "Did you mean 'artist'?"),
        (["{}", "--target", "emotion"], "at least 10 labelled targets"),
        (["{}", "--target", "artist", "--exclude", "moods"], "no node id, node type or edge type"),
        (["{}", "--target", "artist", "--preset", "huge"], "no preset 'huge'"),
        (["{}", "--target", "artist", "--workers", "0"], "workers must be at least 1"),
        (["{}", "--target", "artist", "--sources", "many"], "labels.sources"),
        (["{}", "--target", "artist", "--labels", "none.csv"], "none.csv does not exist"),
        (["{}", "--set", "training.epoch=1"], "Did you mean 'training.epochs'?"),
        (["{}", "--set", "training.epochs=few"], "training.epochs must be a whole number"),
        (["{}", "--set", "network.heads=7"], "must be a multiple of heads"),
        (["{}", "--set", "table.nodes.song.ids=x"], "table.nodes.song.id"),
        (["{}", "--set", "epochs"], "key=value"),
        (["{}", "--config", "none.yaml"], "none.yaml does not exist"),
    ],
)
def test_bad_input_gets_one_message_and_harms_nothing(run, catalogue, args, message):
    before = contents(run)
    result = musigain(
        "run", *(arg.format(catalogue) for arg in args), "--out", run, "--overwrite", status=2
    )
    assert result.stderr.count("Error:") == 1
    assert message in result.stderr
    assert contents(run) == before


def test_a_wide_table_with_a_job_file_and_the_users_labels(tmp_path):
    rows = [f"{n:03},<b>[red]T{n}\x1b[2J,a{n % 7};a{n % 11},{n}" for n in range(60)]
    (tmp_path / "tracks.csv").write_text("\n".join(["no,title,artists,bpm", *rows]))
    (tmp_path / "mine.csv").write_text(
        "id,label\n" + "".join(f"song:{n:03},{n}\n" for n in range(40))
    )
    (tmp_path / "job.yaml").write_text(
        "catalogue: tracks.csv\nout: run\ntarget: song\nlabels_file: mine.csv\ntable:\n  nodes:\n"
        "    song: {id: no, name: title, features: [bpm]}\n    artist: {id: artists, split: ;}\n"
    )
    result = musigain("run", "--config", tmp_path / "job.yaml", *QUICK)
    assert "<b>[red]T" in result.stdout
    assert "\x1b" not in result.stdout
    scores = pq.read_table(tmp_path / "run/scores.parquet")
    assert (len(scores), scores["label"].null_count) == (60, 20)
    assert "007" in scores["source_id"].to_pylist()
    model = load_model(tmp_path / "run")
    assert model.score(read_graph(tmp_path / "tracks.csv", **model.reading))["score"].equals(
        scores["score"]
    )


def test_no_output_replaces_an_input_or_a_strangers_file(run, catalogue, tmp_path):
    own = "--target", "artist", "--labels", run / "labels.parquet", "--out", run
    for command in (
        ("label", catalogue, "--out", catalogue / "nodes.parquet"),
        ("run", catalogue, *own),
    ):
        assert "inputs" in musigain(*command, "--overwrite", status=2).stderr
    (tmp_path / "edges.py").touch()
    musigain("generate", "pop", "--scale", 0.01, "--out", tmp_path, "--overwrite")
    assert (tmp_path / "edges.py").exists()


@pytest.mark.system
def test_a_full_disk_is_named_and_the_rerun_resumes(catalogue, tmp_path):
    """A limit on the size of files fails a write halfway, as a full disk does."""
    command = "run", catalogue, "--target", "artist", *QUICK, "--out", tmp_path
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        result = musigain(*command, status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"Cannot write {tmp_path}" in result.stderr
    assert not [*tmp_path.rglob(".*"), *tmp_path.glob("*.json")]
    assert "Features: already done" in musigain(*command).stderr


def test_tensorboard_gets_every_epoch(finished):
    epochs = json.loads((finished[0] / "metrics.json").read_text())["training"]["epochs"]
    found = {}
    for file in finished[0].glob("tensorboard/*/events.out.tfevents.*"):
        records = file.read_bytes()
        while records:  # each has its length, a checksum, its content, and another checksum
            end = 12 + int.from_bytes(records[:8], "little")
            event, records = Event.FromString(records[12:end]), records[end + 4 :]
            found |= {(event.step, value.tag): value.simple_value for value in event.summary.value}
    for number, epoch in enumerate(epochs):
        assert found[number, "validation_error"] == pytest.approx(epoch["validation_error"])


def test_a_continued_run_keeps_its_probes_and_its_encoders_name(catalogue, tmp_path):
    job = "run", catalogue, "--target", "artist", *QUICK[:4]
    musigain(*job, "--encoder", "jk-net", "--out", tmp_path / "first")
    result = musigain(
        *job, "--seed", 3, "--start-from", tmp_path / "first", "--out", tmp_path / "next"
    )
    first, second = (load_model(tmp_path / name) for name in ("first", "next"))
    assert first.space.probe_ids == second.space.probe_ids
    assert "jk-net" in result.stdout
    assert "MUSIGAIN" not in result.stdout
    assert "up to date" in musigain("run", "--config", tmp_path / "next/job.yaml").stderr


@pytest.mark.system
def test_one_genre_with_every_track_goes_through_every_stage(tmp_path):
    """Anything quadratic in the hub would take hours here."""
    songs = np.arange(100_000)
    columns = {"song": songs, "artist": np.sqrt(songs).astype(int), "genre": 0 * songs}
    pq.write_table(pa.table(columns), tmp_path / "tracks.parquet")
    mapping = (word for name in columns for word in ("--node", name))
    musigain(
        "run",
        tmp_path / "tracks.parquet",
        *mapping,
        "--target",
        "artist",
        *QUICK,
        "--out",
        tmp_path / "run",
    )
    assert pq.read_table(tmp_path / "run/labels.parquet")["id"][0].as_py() == "artist:315"
    assert "cuts off" in musigain("explain", tmp_path / "run", "genre:0").stdout
