import io
import json

import pandas as pd
import pytest

import musigain
from musigain import Graph, InputError, read_graph
from tests.readers.shorthands import links

TRACKS = """id,title,artist,album
1,Intro,"Earth, Wind & Fire",Greatest Hits
2,More,Boston,Boston
3,Amanda,Boston,Greatest Hits
4,Duet,1,
"""
MAPPING = {
    "song": {"id": "id", "name": "title"},
    "artist": {"id": "artist"},
    "album": {"id": ["artist", "album"], "name": "album"},
}


def test_a_wide_table_keeps_namesakes_apart_and_splits_only_when_told(read):
    graph = read(TRACKS, "tracks.csv", table={"nodes": MAPPING})
    assert graph.node_types.counts() == {"album": 3, "artist": 3, "song": 4}
    assert {("artist:1", "song:4"), ("album:Boston|Boston", "song:2")} < links(graph)
    assert graph.skipped == {"rows with no album": 1}
    assert "Earth, Wind & Fire" in musigain.label(graph)["source_id"].to_pylist()

    mapping = {
        "nodes": MAPPING | {"artist": {"id": "artist", "split": ","}},
        "links": [["album", "artist"]],
    }
    album = "album:Earth, Wind & Fire|Greatest Hits"
    found = links(read(TRACKS, "tracks.csv", table=mapping))
    assert {b for a, b in found if a == album} == {"artist:Earth", "artist:Wind & Fire"}
    assert len(found) == 4


def test_composite_keys_cannot_collide(read):
    graph = read("id,title,artist,album\n1,x,a|b,c\n2,y,a,b|c\n", "t.csv", table={"nodes": MAPPING})
    assert graph.node_types.counts()["album"] == 2


def test_two_line_titles_survive_in_a_large_file(read):
    rows = [f'{n},"Part {n}\nof {"many " * 60}",a{n % 9},b' for n in range(60_000)]
    graph = read(
        "\n".join(["id,title,artist,album", *rows]), "tracks.csv", table={"nodes": MAPPING}
    )
    titles = graph.nodes["name"].take(graph.of_types("song")).to_pylist()
    assert set(titles) == {f"Part {n}\nof {'many ' * 60}".strip() for n in range(60_000)}


def test_placeholders_are_flagged(read):
    rows = [
        f"{n},t,{artist},b{n}"
        for n, artist in enumerate(["Various Artists", "Unknown", "Blur"] * 6)
    ]
    graph = read("\n".join(["id,title,artist,album", *rows]), "t.csv", table={"nodes": MAPPING})
    assert {node["name"] for node in musigain.inspect(graph)["placeholders"]} == {
        "Various Artists",
        "Unknown",
    }


def test_several_files_and_a_data_frame_read_as_one(tmp_path, read):
    frame = pd.read_csv(io.StringIO(TRACKS))
    (tmp_path / "parts").mkdir()
    frame[:2].to_parquet(tmp_path / "parts/a.parquet")
    frame[2:].iloc[:, ::-1].rename(columns=str.upper).to_csv(tmp_path / "parts/b.csv", index=False)
    mapping = {"nodes": MAPPING}
    whole = read(TRACKS, "t.csv", table=mapping).fingerprint
    assert read_graph(tmp_path / "parts", table=mapping).fingerprint == whole
    assert Graph.from_mapped(frame, mapping).fingerprint == whole
    (tmp_path / "other.csv").write_text("id,title\n9,x\n")
    with pytest.raises(InputError, match="differ in the columns"):
        read_graph([tmp_path / "t.csv", tmp_path / "other.csv"], table=mapping)


def test_json_lists_records_and_titles_that_look_like_dates(read):
    rows = [
        {
            "id": 1,
            "title": "1999-12-31",
            "artists": [{"id": "x", "name": "Tyler, The Creator"}, {"id": "y", "name": "Y"}],
        },
        {"id": 2, "title": "2000-01-01", "artists": None, "audio": {"vector": [1, 2.5]}},
    ]
    nodes = {
        "song": {"id": "id", "name": "title", "features": "audio.vector"},
        "artist": {"id": "artists.id", "name": "artists.name"},
    }
    graph = read("\n".join(map(json.dumps, rows)), "t.jsonl", table={"nodes": nodes})
    assert graph.nodes["name"].to_pylist() == [
        "Tyler, The Creator",
        "Y",
        "1999-12-31",
        "2000-01-01",
    ]
    assert links(graph) == {("artist:x", "song:1"), ("artist:y", "song:1")}
    assert graph.features["song.audio.vector"][3].tolist() == [1, 2.5]


def test_ragged_rows_and_two_columns_of_one_type(read):
    nodes = {
        "song": {"id": "id"},
        "by": {"id": "by", "type": "person"},
        "with": {"id": "with", "type": "person", "split": "\t"},
    }
    graph = read(
        "id\tby\twith\n1\ta\tb\tc\n2\tb\tc\ta\td\n",
        "t.tsv",
        table={"nodes": nodes},
        text={"ragged": True},
    )
    assert graph.node_types.counts() == {"person": 4, "song": 2}
    assert graph.edges.types.counts() == {"song-by": 2, "song-with": 5}


@pytest.mark.parametrize(
    "date", ["1999", "1999-05", "3.5.1999", "May 3, 1999", "19990503", "1999-05-03T10:00:00Z"]
)
def test_dates_in_any_spelling_with_a_whole_year(read, date):
    nodes = {"song": {"id": "id", "date": "d"}, "artist": {"id": "a"}}
    assert read(f"id;a;d\n1;x;{date}\n", table={"nodes": nodes}).nodes["year"].to_pylist() == [
        None,
        1999,
    ]


def test_short_years_and_decimal_commas_need_their_options(read):
    table = {"nodes": {"song": {"id": "id", "date": "d", "features": "bpm"}, "artist": {"id": "a"}}}
    content = "id;a;d;bpm\n1;x;01/02/03;90,5\n"
    with pytest.raises(InputError, match=r"row 2.*text\.date_format"):
        read(content, table=table)
    with pytest.raises(InputError, match=r"text\.decimal"):
        read(content, table=table, text={"date_format": "%y/%m/%d"})
    graph = read(content, table=table, text={"date_format": "%y/%m/%d", "decimal": ","})
    assert (graph.nodes["year"][1].as_py(), graph.features["song.bpm"][1, 0]) == (2001, 90.5)


def test_a_dump_is_joined_by_its_keys(tmp_path):
    (tmp_path / "Artist.csv").write_text("ArtistId,Name\n1,Zappa\n2,Unheard\n")
    (tmp_path / "Track.csv").write_text("TrackId,Name,ArtistId\n1,Peaches,1\n2,Willie,1\n")
    tables = {
        "Artist.csv": {"nodes": {"artist": {"id": "ArtistId", "name": "Name"}}},
        "Track.csv": {
            "nodes": {"song": {"id": "TrackId", "name": "Name"}, "artist": {"id": "ArtistId"}}
        },
    }
    graph = read_graph(tmp_path, tables=tables)
    assert graph.nodes["name"].to_pylist() == ["Zappa", "Unheard", "Peaches", "Willie"]
    assert links(graph) == {("artist:1", "song:1"), ("artist:1", "song:2")}
    (tmp_path / "Artist.csv").write_text("ArtistId,Name\n2,Unheard\n")
    with pytest.raises(InputError, match=r"Track.csv, row 2: 'artist:1' is not among the nodes"):
        read_graph(tmp_path, tables=tables)
