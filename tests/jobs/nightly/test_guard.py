import csv
import json
import random
import shutil

import pytest

from musigain_jobs.report import pages
from tests.jobs.command_line import musigain
from tests.jobs.nightly.stores import RELEASED, TODAY, nights, status
from tests.jobs.tracks import save, tracks

pytestmark = pytest.mark.usefixtures("brief_findings")


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    """Drawing it is most of a small night's time."""
    monkeypatch.setattr(pages, "night_page", lambda *_: "")


def shuffled_genres(rows):
    others = random.Random(0).sample(rows, len(rows))
    return [row | {"genre": other["genre"]} for row, other in zip(rows, others, strict=True)]


def first(share):
    """This share of the tracks. Their artists all keep a track, so that only songs are lost."""
    rows = [row | {"by": f"artist {n % 20}"} for n, row in enumerate(tracks()[:400])]
    return rows[: round(400 * share)]


def ending_in_genre(rows, file, cut=0):
    """A file whose last cell is a genre, without its last `cut` bytes."""
    save([{"bpm": None} | row for row in rows], file)
    file.write_bytes(file.read_bytes()[: -cut or None])
    return file


def without_records(store):
    """As release 0.2.0 left its nights."""
    for file in store.glob("*/manifest.json"):
        manifest = json.loads(file.read_text())
        manifest.pop("guard", None)
        file.write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rows: [row | {"bpm": ""} for row in rows], "feature 'song.bpm' fell from 405 to 0"),
        (lambda rows: rows[:200], "nodes of type 'song' fell from 405 to 200"),
        (
            lambda rows: [row | {"genre": ""} for row in rows],
            "nodes of type 'genre' fell from 6 to 0",
        ),
        (
            lambda rows: [row | {"no": row["no"].upper()} for row in rows],
            "100% of the ids of type 'song'",
        ),
        (shuffled_genres, "of type 'song-genre' between 'genre' and 'song' are gone"),
    ],
    ids=["blank feature", "cut off", "blank genres", "other ids", "shuffled genres"],
)
def test_a_broken_export_is_refused(rescore, store, damage, message):
    assert "Since training" in rescore(damage(tracks()), status=4).stderr
    assert not (store / "latest.json").exists()
    rescore(tracks())
    latest = (store / "latest.json").read_bytes()
    assert message in rescore(damage(tracks()), status=4).stderr
    assert ((store / "latest.json").read_bytes(), nights(store)) == (latest, [TODAY])
    assert (status(store)["status"], message in status(store)["message"]) == ("refused", True)
    rescore(damage(tracks()), "--force", "--set", "nightly.audit=false")
    assert len(nights(store)) == 2


def test_damage_to_a_night_does_not_switch_the_guard_off(rescore, store):
    rescore(tracks(), model=None)
    (store / TODAY / "scores.csv").write_text("saved from a spreadsheet")
    assert "looks broken" in rescore(tracks()[:200], model=None, status=4).stderr
    (store / TODAY / "graph/links.parquet").unlink()
    assert "no earlier night can be read" in rescore(tracks()[:200], model=None, status=4).stderr


def test_a_model_of_release_0_2_0_finds_its_links_in_its_run(rescore, tmp_path):
    rows = shuffled_genres(list(csv.DictReader((RELEASED / "first.csv").read_text().splitlines())))
    assert "'song-genre'" in rescore(rows, model=RELEASED / "run", status=4).stderr
    alone = shutil.copytree(RELEASED / "run/model", tmp_path / "model")
    ended = rescore(rows, "--set", "nightly.audit=false", model=alone)
    assert "cannot be checked" in ended.stderr


def test_losses_add_up_though_nights_are_pruned_until_one_is_forced(rescore, store):
    for share in (1, 0.92, 0.84):
        rescore(first(share), "--keep", 1, model=None)
    message = rescore(first(0.76), model=None, status=4).stderr
    assert f"Over the 3 nights since {TODAY}:" in message
    assert "nodes of type 'song' fell from 400 to 304" in message
    rescore(first(0.84), "--force", model=None)
    rescore(first(0.76), model=None)
    assert "from 336 to 260" in rescore(first(0.65), model=None, status=4).stderr
    rescore(first(0.65), "--force", model=None)
    assert "Nothing has changed" in rescore(first(0.65), "--force", model=None).stdout
    rescore(first(0.55), model=None)


def test_losses_add_up_from_the_training_catalogue(rescore):
    rescore(tracks()[60:], "--set", "nightly.audit=false")
    assert "2 nights since training" in rescore(tracks()[120:], status=4).stderr


def test_a_loss_is_forgotten_after_seven_nights(rescore):
    for songs in (400, *range(345, 339, -1)):
        rescore(first(songs / 400), model=None)
    assert "Over the 7 nights" in rescore(first(0.75), model=None, status=4).stderr
    rescore(first(339 / 400), model=None)
    rescore(first(0.75), model=None)


def test_a_rollback_restores_that_nights_baseline(rescore, store):
    for share, *flags in ((1,), (0.85,), (0.7, "--force")):
        rescore(first(share), *flags, model=None)
    musigain("rollback", store)
    assert "from 400 to 288" in rescore(first(0.72), model=None, status=4).stderr


def test_nights_of_release_0_2_0_count_back_to_one_that_was_forced(rescore, store):
    for share, *flags in ((1,), (0.7, "--force"), (0.63,)):
        rescore(first(share), *flags, model=None)
    without_records(store)
    rescore(first(0.58), "--keep", 1, model=None)
    assert "from 280 to 212" in rescore(first(0.53), model=None, status=4).stderr


@pytest.mark.parametrize("by", [{}, {"model": None}], ids=["since training", "since last night"])
def test_a_file_that_is_cut_in_a_cell_is_refused(rescore, tmp_path, by):
    if by:
        rescore(tracks(), **by)
    file = ending_in_genre(tracks()[:350], tmp_path / "cut.csv", cut=5)
    message = rescore(file, **by, status=4).stderr
    assert "looks cut off" in message
    assert "55 songs" in message


def test_a_cut_that_cannot_be_told_is_in_the_summary(rescore, tmp_path):
    rescore(first(0.9), model=None)
    grown = ending_in_genre(first(1), tmp_path / "t.csv", cut=len("\r\n"))
    assert "Lost" not in rescore(grown, model=None).stdout
    summary = rescore(ending_in_genre(first(0.85), grown, cut=5), model=None).stdout
    lost = "60 songs and 121 links (61 song-genre and 60 song-artist)"
    assert f"Lost since {TODAY}.2: {lost}." in summary
    assert "Check that it was not cut off" in summary


def test_honest_nights_are_published(rescore, store):
    rows = tracks()
    grown = rows + [row | {"no": f"new {row['no']}"} for row in rows[:200]]
    taken_down = random.Random(0).sample(grown, round(0.88 * len(grown)))
    retagged = [
        row | {"genre": f"genre {(int(row['genre'][-1]) + 1) % 6}"} if n % 10 == 0 else row
        for n, row in enumerate(taken_down)
    ]
    for night in (rows, grown, taken_down, retagged):
        rescore(night, "--set", "nightly.audit=false")
    assert len(nights(store)) == 4
