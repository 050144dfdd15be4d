import csv
import json

import networkx as nx
import pyarrow.parquet as pq
import pytest
import yaml

from tests.jobs.command_line import musigain
from tests.samples import by_id


@pytest.fixture
def tracks(tmp_path):
    rows = [
        {
            "uri": f"app:track:{n}",
            "Track ID": n,
            "Track Name": f"Title {n % 50}",
            "Artist Name(s)": f"A{n % 9}" + f"; A{n % 4}" * (n % 5 == 0),
            "Album": f"Hits {n % 3}",
            "Genre": f"G{n % 2}",
            "Release Date": f"2/3/{1950 + n}",
            "key": n % 12,
            "type": "track",
            "explicit": n % 2 == 0,
            "cover": f"https://example.org/{n % 3}",
        }
        for n in range(60)
    ]
    with open(tmp_path / "tracks.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return tmp_path / "tracks.csv"


def test_inspect_proposes_a_mapping_that_runs_as_printed(tracks, tmp_path):
    assert (
        "musigain inspect"
        in musigain("label", tracks, "--out", tmp_path / "l.parquet", status=2).stderr
    )
    printed = musigain("inspect", tracks).stdout
    proposal = printed[printed.index("# A proposed") :]
    assert yaml.safe_load(proposal)["table"]["nodes"] == {
        "track": {"id": "Track ID", "name": "Track Name", "date": "Release Date"},
        "artist": {"id": "Artist Name(s)"},
        "album": {"id": ["Artist Name(s)", "Album"], "name": "Album"},
        "genre": {"id": "Genre"},
    }
    assert 'split: ";"' in proposal
    facts = json.loads(
        musigain("inspect", tracks, "--json", "--save", tmp_path / "job.yaml").stdout
    )
    assert (tmp_path / "job.yaml").read_text().strip() == proposal.strip()
    musigain("label", tracks, "--config", tmp_path / "job.yaml", "--out", tmp_path / "l.parquet")
    assert len(pq.read_table(tmp_path / "l.parquet")) == facts["nodes"]


def test_a_mapping_by_flags_and_out_to_gephi(tracks, tmp_path):
    flags = (
        "--node",
        "song=Track ID",
        "--node",
        "artist={id: Artist Name(s), split: ;}",
        "--node",
        "genre",
    )
    flags += "--link", "song,artist", "--link", "artist,genre"
    labels, graphml = tmp_path / "l.parquet", tmp_path / "g.graphml"
    musigain("label", tracks, *flags, "--out", labels)
    musigain("export", labels, tracks, *flags, "--out", graphml)
    graph = nx.read_graphml(graphml)
    assert dict(graph.nodes(data="musigain_rank")) == by_id(pq.read_table(labels), "rank")
    assert {relation for *_, relation in graph.edges(data="relation")} == {
        "song-artist",
        "artist-genre",
    }
    assert graph.nodes["artist:A1"]["label"] == "A1"
    assert (
        "not from this catalogue"
        in musigain(
            "export", labels, tracks, *flags[:6], "--out", graphml, "--overwrite", status=2
        ).stderr
    )


def test_the_facts_are_printed_or_given_as_json(catalogue):
    facts = json.loads(musigain("inspect", catalogue, "--json", "--exclude", "emotion").stdout)
    assert facts["nodes"] == sum(facts["node_types"].values()) == 981
    assert facts["skipped"]["nodes excluded"] == 4
    assert facts["hubs"][0]["name"] in musigain("inspect", catalogue).stdout
