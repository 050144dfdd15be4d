import gzip

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from torch_geometric.data import Data, HeteroData

import musigain
from musigain import Graph, InputError, read_graph


@pytest.fixture
def read(tmp_path):
    def read(content, name="edges.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_graph(tmp_path / name, **options)

    return read


def ids(graph):
    return graph.nodes["id"].to_pylist()


def links(graph):
    names = ids(graph)
    return {(names[a], names[b]) for a, b in zip(graph.edges.src, graph.edges.dst, strict=True)}


def test_ids_come_back_as_typed(read):
    assert ids(read("src,dst\n007,7\n7,07\n")) == ["007", "07", "7"]


def test_long_integers_keep_every_digit(read, tmp_path):
    a, b = 9007199254740992, 9007199254740993
    pq.write_table(pa.table({"src": [a, a], "dst": [b, None]}), tmp_path / "e.parquet")
    for graph in (read(f"src,dst\n{a},{b}\n{a},\n"), read_graph(tmp_path / "e.parquet")):
        assert ids(graph) == [str(a), str(b)]
        assert graph.skipped == {"edge rows with a blank end": 1}
    with pytest.raises(InputError, match="floats too large"):
        Graph.from_tables({"src": [float(a)], "dst": [1]})
    assert ids(Graph.from_tables({"src": [1.0, np.nan], "dst": [2, 2]})) == ["1", "2"]


def test_no_name_means_missing(read):
    graph = read("src,dst\nNA,null\nnull,nan\nnan,None\nNone,N/A\n")
    assert len(graph) == 5
    assert musigain.label(graph)["id"][0].as_py() == "nan"


def test_repeats_and_loops_are_counted(read):
    messy = read("src,dst\na,b\na,b\nb,a\nb,b\nb,c\nc,d\n")
    assert messy.skipped == {"edges from a node to itself": 1, "repeated edges merged": 2}
    assert messy.fingerprint == read("src,dst\na,b\nb,c\nc,d\n").fingerprint


CLEAN = 'src,dst,type\nBjörk,"Earth, Wind & Fire",likes\nAC/DC,Björk,knows\nSigur Rós,AC/DC,knows\n'


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", ";").replace("; ", ", "),
        CLEAN.replace(",", "\t").replace("\t ", ", "),
        CLEAN.replace("src,dst,type", " Source ,TARGET,Type"),
        "Export of 3 May,,\n\n" + CLEAN.replace("likes\n", "likes\n\n,,\n"),
        "# made by a script\n" + CLEAN.replace(",Björk,", ", Björk ,").rstrip(),
    ],
    ids=range(10),
)
def test_a_file_as_people_save_it_gives_the_clean_result(read, content):
    assert read(content).fingerprint == read(CLEAN).fingerprint


def test_compressed_files(read):
    assert (
        read(gzip.compress(CLEAN.encode()), "edges.csv.gz").fingerprint == read(CLEAN).fingerprint
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("src,dst\n", "graph is empty"),
        ("src,dst\na,a\n", "graph is empty"),
        ("a,b\nc,d\n", "needs `src` and `dst`"),
        ("src,dst,src\na,b,c\n", "several columns 'src'"),
        ("src,dst\na,b\nTyler, The Creator,c\nc,d\n", "row of 3 cells.*Tyler"),
        ('src,dst\na,"12 inch\nb,c\nc,d\n', "quote"),
    ],
)
def test_a_bad_file_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_folder_with_nodes(tmp_path):
    nodes = "id,type,name,release_date,bpm\ns,song,S,3/5/1999,90\na,artist,A,,\nx,song,,soon,1e2\n"
    (tmp_path / "nodes.csv").write_text(nodes)
    (tmp_path / "edges.csv").write_text("src,dst\ns,a\n")
    graph = read_graph(tmp_path, columns="bpm")
    assert graph.nodes.to_pydict() == {
        "id": list("asx"),
        "name": ["A", "S", None],
        "year": [None, 1999, None],
    }
    assert graph.node_types.counts() == {"artist": 1, "song": 2}
    np.testing.assert_equal(graph.features["bpm"], [[np.nan], [90], [100]])
    assert list(graph.skipped.values()) == [1]

    with pytest.raises(InputError, match=r"'name'.* is not numeric"):
        read_graph(tmp_path, columns="name")
    (tmp_path / "edges.csv").write_text("src,dst\ns,a\ns,b\n")
    with pytest.raises(InputError, match=r"edges.csv, row 3: 'b' is not among the nodes"):
        read_graph(tmp_path)
    (tmp_path / "nodes.csv").write_text(nodes + "s,album,S,,\n")
    with pytest.raises(InputError, match=r"'album' \(.*nodes.csv, row 5\) and 'song' \(.*row 2\)"):
        read_graph(tmp_path)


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


def test_excluding_nodes_node_types_and_edge_types():
    edges = {"src": list("aabc"), "dst": list("bbcd"), "type": ["x", "y", "y", "band"]}
    graph = Graph.from_tables(edges, {"id": list("abcd"), "type": ["song"] * 3 + ["band"]})
    assert links(graph.exclude("b")) == {("c", "d")}
    assert links(graph.exclude("y")) == {("a", "b"), ("c", "d")}
    assert graph.exclude("node-type:band").node_types.names == ("song",)
    assert len(graph.exclude("edge-type:band")) == 4
    for name, message in {
        "band": "several meanings",
        "sng": "mean 'song'",
        "song": "No edge is left",
    }.items():
        with pytest.raises(InputError, match=message):
            graph.exclude(name)


def test_networkx_and_pyg_objects():
    path = nx.path_graph(3)
    path.add_node(3)
    data = Data(edge_index=torch.tensor([[0, 1, 1], [1, 0, 2]]), num_nodes=4)
    assert Graph.from_networkx(path).fingerprint == Graph.from_pyg(data).fingerprint

    typed = HeteroData()
    typed["song"].x, typed["artist"].num_nodes = torch.eye(2), 1
    typed["song", "by", "artist"].edge_index = torch.tensor([[1], [0]])
    graph = Graph.from_pyg(typed)
    assert links(graph) == {("artist:0", "song:1")}
    assert graph.edges.types.names == ("by",)
    np.testing.assert_equal(graph.features["song.x"], [[np.nan, np.nan], [1, 0], [0, 1]])
