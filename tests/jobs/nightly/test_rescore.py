import csv
import json
import subprocess
import sys

import filelock
import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from musigain import load_model, load_snapshot
from musigain.storage.location import Location
from musigain_jobs.nightly.store import Store
from tests.jobs.command_line import QUICK, contents, musigain
from tests.jobs.nightly.stores import RELEASED, TODAY, nights, published, status
from tests.jobs.tracks import AWKWARD, MAPPING, save, tracks
from tests.samples import by_id, in_id_order

pytestmark = pytest.mark.usefixtures("brief_findings")

BRIDGE = f"artist:{AWKWARD[1]}"


def with_new_bridge(rows):
    return [row for row in rows if row["no"] != "solo"] + [
        rows[k] | {"no": f"new{k}", "by": "newcomer"} for k in (0, 1)
    ]


def test_the_same_catalogue_gives_the_runs_scores_and_then_costs_nothing(
    rescore, store, trained, tmp_path
):
    rescore(tracks())
    ran, tonight = pq.read_table(trained / "scores.parquet"), published(store)
    assert tonight.select(["id", "score", "rank"]).equals(ran.select(["id", "score", "rank"]))
    assert (str(tonight["date"][0]), status(store)["status"]) == (TODAY, "published")

    before = contents(store / TODAY)
    arguments = [
        "rescore",
        str(save(tracks()[::-1], tmp_path / "again.csv")),
        "--model",
        str(trained),
        "--out",
        str(store),
    ]
    code = f"from musigain_jobs.cli.app import app; import sys; app({arguments}, standalone_mode=False)"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)
    assert (status(store)["status"], nights(store), contents(store / TODAY)) == (
        "unchanged",
        [TODAY],
        before,
    )


@pytest.mark.parametrize("by", [{}, {"model": None}], ids=["model", "labels"])
def test_entries_and_exits_come_with_their_links(rescore, store, by):
    rescore(tracks(), **by)
    result = rescore(with_new_bridge(tracks()), **by)
    changes = {row["id"]: row for row in published(store, "changes.parquet").to_pylist()}
    new, old = changes["artist:newcomer"], changes[BRIDGE]
    assert (new["change"], new["rank"], new["rank_before"]) == ("entered", 1, None)
    assert [link["id"] for link in new["gained"]] == ["song:new0", "song:new1"]
    assert (old["change"], [link["id"] for link in old["lost"]], old["gained"]) == (
        "left",
        ["song:solo"],
        [],
    )
    assert [id_ for id_, is_new in by_id(published(store), "is_new").items() if is_new] == [
        "artist:newcomer"
    ]
    assert "newcomer (artist): new at 1; gained Track 0 and Track 1" in result.stdout


def test_noise_is_no_news(catalogue, store):
    """Another seed gives the same graph other sampled labels, and so another top 5%."""
    command = (
        "rescore",
        catalogue,
        "--out",
        store,
        "--sources",
        8,
        "--set",
        "nightly.change_sources=32",
    )
    tops = []
    for seed in (1, 2):
        musigain(*command, "--seed", seed)
        tops.append(
            {id_ for id_, share in by_id(published(store), "percentile").items() if share > 95}
        )
    assert len(tops[0] - tops[1]) > 3
    assert len(published(store, "changes.parquet")) == 0


def with_random_head(trained, scale, folder):
    """Briefly trained, a network adds next to nothing to the probes' estimates. This one does."""
    model = load_model(trained)
    model.network.correction_scale.fill_(scale)
    model.network.head[-1].weight.data.normal_(generator=torch.Generator().manual_seed(0))
    model.save(folder)
    return folder


def test_an_extreme_value_is_clipped_by_the_stored_scaling(rescore, store, trained, tmp_path):
    """Scaling that was fitted again, or a value that was not clipped, would move with the value."""
    model = with_random_head(trained, 0.1, tmp_path / "model")

    def scores(bpm):
        first, *others = tracks()
        rescore([first | {"bpm": bpm}, *others], "--set", "nightly.audit=false", model=model)
        return in_id_order(published(store), "score")

    usual, extreme, absurd = map(scores, (120, 1e4, 1e30))
    assert np.isfinite(absurd).all()
    np.testing.assert_array_equal(absurd, extreme)
    assert not np.allclose(usual, extreme)


def test_a_model_that_ranks_wrongly_has_drifted(rescore, store, trained, tmp_path):
    erratic = with_random_head(trained, 1e4, tmp_path / "model")
    assert "HAS DRIFTED" in rescore(tracks(), model=erratic, status=3).stdout
    assert (status(store)["exit_status"], len(published(store))) == (
        3,
        len(pq.read_table(trained / "scores.parquet")),
    )
    rescore(tracks(), model=erratic, status=3)
    assert "The model holds" in rescore(tracks()).stdout


def test_rollback_and_prune(rescore, store):
    rows = tracks()
    for lost in (0, 1, 2):
        rescore(rows[lost:])
    musigain("rollback", store)
    assert json.loads((store / "latest.json").read_text())["path"] == f"{TODAY}.2"
    assert "rolled back" in rescore(rows[2:], status=4).stderr
    (store / "2001-01-01").mkdir()
    (store / "2001-01-01/manifest.json").write_text('{"key": "a run of mine", "files": {}}')
    rescore(rows[3:], "--keep", 2)
    assert nights(store) == ["2001-01-01", f"{TODAY}.2", f"{TODAY}.4"]
    musigain("prune", store, "--keep", 1)
    assert nights(store) == ["2001-01-01", f"{TODAY}.4"]
    assert "--to" in musigain("rollback", store, status=2).stderr


def test_a_night_that_fails_halfway_is_never_read(rescore, store, monkeypatch):
    rescore(tracks())
    first, write = published(store), Location.write

    def full(self, *parts):
        if self.name == "report.html":
            raise OSError("No space left on device")
        write(self, *parts)

    with monkeypatch.context() as patch:
        patch.setattr(Location, "write", full)
        rescore(tracks()[1:], status=1)
    assert published(store).equals(first)
    assert (status(store)["status"], "No space" in status(store)["message"]) == ("failed", True)
    rescore(tracks()[1:])
    assert nights(store) == [TODAY, f"{TODAY}.2"]


def test_a_damaged_night_is_replaced_and_cannot_be_rolled_back_to(rescore, store):
    rescore(tracks())
    (store / TODAY / "scores.parquet").write_bytes(b"PAR1")
    assert "damaged" in rescore(tracks()).stderr
    assert len(published(store)) > 50
    assert "damaged" in musigain("rollback", store, "--to", TODAY, status=2).stderr


def test_status_tells_of_bad_input_but_a_second_job_leaves_it_alone(rescore, store):
    rescore(tracks(), "--set", "nightly.kep=1", status=2)
    assert "nightly.keep" in status(store)["message"]
    with filelock.FileLock(store / "work/lock"):
        assert "Another job" in rescore(tracks(), status=2).stderr
    assert "nightly.keep" in status(store)["message"]


def test_an_excluded_node_may_leave_but_a_misspelt_one_is_refused(rescore, store):
    assert "no node id" in rescore(tracks(), "--exclude", "song:sol", status=2).stderr
    rescore(tracks(), "--exclude", "song:solo", "--hide", "artist:=1+1")
    rescore(
        [row for row in tracks() if row["no"] not in ("solo", "x0")],
        "--exclude",
        "song:solo",
        "--hide",
        "artist:=1+1",
    )
    assert len(nights(store)) == 2


def test_a_new_type_is_handled_and_reported(catalogue, store, tmp_path):
    musigain(
        "run",
        catalogue,
        "--target",
        "artist",
        "--exclude",
        "relation",
        *QUICK,
        "--out",
        tmp_path / "run",
    )
    edges, nodes = (
        pq.read_table(catalogue / f"{name}.parquet").to_pylist() for name in ("edges", "nodes")
    )
    nodes.append(nodes[0] | {"id": "pod", "type": "podcast"})
    edges.append({"src": "pod", "dst": nodes[0]["id"], "type": "mentions"})
    (tmp_path / "b").mkdir()
    save(nodes, tmp_path / "b/nodes.csv"), save(edges, tmp_path / "b/edges.csv")
    result = musigain("rescore", tmp_path / "b", "--model", tmp_path / "run", "--out", store)
    assert "has not seen these node types: podcast." in result.stdout


def test_names_stay_text_in_the_csv_and_the_terminal(rescore, store):
    rescore(tracks(), "--target", "song")
    result = rescore(
        [row for row in tracks() if row["no"] != "x1"]
        + [tracks()[1] | {"no": "b", "title": AWKWARD[2], "by": "artist 0"}],
        "--target",
        "song",
    )
    assert "A$AP & Ty $ign" in result.stdout
    assert "\x1b" not in result.stdout + (store / f"{TODAY}.2/summary.txt").read_text()
    assert "Audit of song" in result.stdout
    rows = list(csv.DictReader((store / TODAY / "scores.csv").open(encoding="utf-8-sig")))
    assert {"'=1+1", AWKWARD[3]} <= {row["name"] for row in rows}
    assert "=1+1" in published(store)["name"].to_pylist()


def test_several_catalogues_get_a_store_each_and_the_worst_status(trained, store, tmp_path):
    files = save(tracks()[:100], tmp_path / "EU.csv"), save(tracks(), tmp_path / "US.csv")
    musigain(
        "rescore", *files, "--each", "--snapshot", "--model", trained, "--out", store, status=4
    )
    assert status(store)["message"] == "EU: refused; US: published"
    assert not (store / "EU/latest.json").exists()
    new = load_snapshot(store / "US" / TODAY / "snapshot").score_rows(
        pa.Table.from_pylist([tracks()[0] | {"no": "n", "by": "debut"}])
    )
    assert new["id"].to_pylist() == ["artist:debut"]


def test_a_type_of_leaves_is_said_to_show_closeness_only(store, tmp_path):
    rows = [{"song": n % 7, "album": n} for n in range(40)]
    table = "table.nodes={song: {id: song}, album: {id: album}}"
    file = save([*rows, {"song": 0, "album": 40}], tmp_path / "t.csv")
    musigain("run", file, "--set", table, "--target", "album", *QUICK, "--out", tmp_path / "run")
    assert (
        "closeness only"
        in musigain("rescore", file, "--model", tmp_path / "run", "--out", store).stdout
    )
    assert all(
        "closeness only" in page.read_text()
        for page in (tmp_path / "run/report.html", store / TODAY / "report.html")
    )


def test_nights_that_cannot_be_compared_report_no_change(rescore, store):
    rescore(tracks(), model=None)
    assert "measured something else" in rescore(tracks(), "--metric", "spectrum", model=None).stdout
    for rows in (tracks(), tracks()[1:]):
        result = rescore(rows, "--metric", "combined", "--sources", 16, model=None)
    assert "no known error" in result.stdout
    assert len(published(store, "changes.parquet")) == 0
    assert "labels that it learned" in rescore(tracks(), "--metric", "spectrum", status=2).stderr


def test_a_run_and_a_store_never_share_a_folder(rescore, store, trained, tmp_path):
    before, file = contents(trained), save(tracks(), tmp_path / "t.csv")
    musigain("rescore", file, "--config", trained / "job.yaml", "--model", trained, status=2)
    assert contents(trained) == before
    rescore(tracks())
    job = "run", file, "--config", trained / "job.yaml", "--out", store, "--overwrite"
    assert "store of nights" in musigain(*job, status=2).stderr
    musigain("export", store, "--out", tmp_path / "night.graphml")
    assert nx.read_graphml(tmp_path / "night.graphml").nodes[BRIDGE]["musigain_date"] == TODAY


@pytest.mark.parametrize("metric", ["efficiency", "combined"])
def test_a_night_by_labels_is_exported(rescore, store, tmp_path, metric):
    rescore(tracks(), "--metric", metric, model=None)
    musigain("export", store, "--out", tmp_path / "night.graphml")
    ranks = nx.get_node_attributes(nx.read_graphml(tmp_path / "night.graphml"), "musigain_rank")
    assert ranks.pop(r"artist:A$AP & Ty $ign \x1b[2J")
    assert ranks.items() < by_id(published(store), "rank").items()
    assert len(ranks) == len(published(store)) - 1


def test_a_night_by_labels_of_release_0_2_0_is_exported_with_its_own_graph_only(tmp_path):
    night, out = RELEASED / "store/2027-01-04", tmp_path / "night.graphml"
    other = RELEASED / "second.csv", "--set", MAPPING
    assert "not from this" in musigain("export", night, *other, "--out", out, status=2).stderr
    musigain("export", night, "--out", out)
    ranks = nx.get_node_attributes(nx.read_graphml(out), "musigain_rank")
    assert ranks == by_id(pq.read_table(night / "scores.parquet"), "rank")


def test_the_models_reading_options_and_exclusions_outlast_the_jobs(store, tmp_path):
    file = tmp_path / "t.csv"
    file.write_text(
        save([row | {"by": f"ř{row['by']}"} for row in tracks()[:400]], file).read_text(), "cp1250"
    )
    job = (
        "--target",
        "artist",
        "--set",
        MAPPING,
        "--set",
        "text.encoding=cp1250",
        "--exclude",
        "song:t0",
    )
    musigain("run", file, *job, *QUICK, "--out", tmp_path / "run")
    file.write_bytes(
        b"".join(line for line in file.read_bytes().splitlines(True) if not line.startswith(b"t0,"))
    )
    musigain(
        "rescore", file, "--model", tmp_path / "run", "--set", "text.ragged=true", "--out", store
    )
    assert "řartist 0" in published(store)["name"].to_pylist()
    again = (
        "run",
        file,
        "--config",
        tmp_path / "run/job.yaml",
        "--start-from",
        tmp_path / "run",
        "--out",
        tmp_path / "next",
    )
    assert "old model's `network`" in musigain(*again, "--set", "network.width=64", status=2).stderr
    musigain(*again)


def test_a_rollback_does_not_orphan_an_interrupted_night(rescore, store):
    for rows in (tracks(), tracks()[1:]):
        rescore(rows, model=None)
    half = Store(Location.of(store)).begin().root
    (half / "scores.parquet").write(b"half")
    musigain("rollback", store)
    Store(Location.of(store)).begin()
    assert not half.exists()


def test_own_labels_are_not_silently_replaced_by_efficiency(rescore):
    ended = rescore(tracks(), "--set", "labels_file=own.csv", model=None, status=2)
    assert "no use for `labels_file`" in ended.stderr


def test_results_may_not_join_a_folder_of_tables(tmp_path):
    (tmp_path / "links.csv").write_text("src,dst\na,b\nb,c\n")
    for command, out in (("label", "labels.parquet"), ("rescore", "store")):
        assert (
            "is an input" in musigain(command, tmp_path, "--out", tmp_path / out, status=2).stderr
        )
