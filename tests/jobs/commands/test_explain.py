import json

import networkx as nx
import pytest

from tests.jobs.command_line import musigain
from tests.jobs.tracks import AWKWARD, MAPPING, save, tracks


def test_a_bridge_is_explained_by_name(trained):
    facts = json.loads(musigain("explain", trained, f"artist:{AWKWARD[1]}", "--json").stdout)
    graph = nx.Graph(
        (row["no"], end) for row in tracks() for end in (row["genre"], *row["by"].split(";"))
    )
    graph.remove_node(AWKWARD[1])
    assert sum(facts["cuts_off"]["by_type"].values()) == min(
        map(len, nx.connected_components(graph))
    )
    assert (facts["rank"], facts["label_rank"], facts["rests_on_link"]) == (1, 1, True)
    assert facts["link"]["id"] in ("song:solo", "song:x1")
    attended = facts["model"]["attends_to"]
    assert {node["id"] for node in attended} == {facts["id"], "song:solo", "song:x1"}
    assert sum(node["weight"] for node in attended) == pytest.approx(1)
    assert facts["model"]["stopped_after"] in (4, 5)

    text = musigain("explain", trained, AWKWARD[1].upper()).stdout
    assert f"cuts off {facts['cuts_off']['by_type']['song']} songs, " in text


def test_an_unknown_or_shared_name_gets_the_candidates(trained):
    assert "'genre:genre 0'" in musigain("explain", trained, "genre", status=2).stderr
    assert "2 nodes are called" in musigain("explain", trained, "Track 1", status=2).stderr
    assert "not among the ranked" in musigain("explain", trained, "t7").stdout
    assert "no finished result" in musigain("explain", trained.parent, "t7", status=2).stderr


def test_a_store_is_explained_with_its_model_if_it_has_one(trained, tmp_path):
    file = save(tracks(), tmp_path / "tracks.csv")
    for name, by in {"model": ("--model", trained), "labels": ("--set", MAPPING)}.items():
        musigain("rescore", file, *by, "--out", tmp_path / name)
        assert ("attends to" in musigain("explain", tmp_path / name, "artist 3").stdout) == (
            name == "model"
        )
