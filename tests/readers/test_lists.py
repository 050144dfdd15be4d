import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import musigain
from musigain import Graph, InputError, read_graph
from musigain.graph.census import UNTERMINATED
from tests.readers.shorthands import ids, links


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
        CLEAN.replace("ö", "o\u0308", 1).replace("Sigur ", "Sigur\u00a0"),
        CLEAN + "Total,3,\n",
        CLEAN.replace(",", ";").replace("; ", ", "),
        CLEAN.replace(",", "\t").replace("\t ", ", "),
        CLEAN.replace("src,dst,type", " Source ,TARGET,Type"),
        "Export of 3 May,,\n\n" + CLEAN.replace("likes\n", "likes\n\n,,\n"),
        "# made by a script\n" + CLEAN.replace(",Björk,", ", Björk ,").rstrip(),
    ],
    ids=range(12),
)
def test_a_file_as_people_save_it_gives_the_clean_result(read, content):
    assert read(content).fingerprint == read(CLEAN).fingerprint


def test_ids_that_look_alike_are_pointed_out(read):
    graph = read("src,dst\nBlur,7\nblur,7.0\nPulp,70\0\n")
    assert musigain.inspect(graph)["lookalikes"] == [["7", "7.0"], ["Blur", "blur"]]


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
        ("track,artist,2020\nt1,A,1.5\n", "needs `src` and `dst`"),
        ("a,b\nb,c,1.5\nc,d,2.5\nd,b,1\n", "needs `src` and `dst`"),
        ('src,dst\na, "b"\n', "quotes do not wrap"),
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


EDGES = [(f"s{n}", f"a{n % 7}") for n in range(30)] + [("s0", "a3"), ("a1", "s2")]


@pytest.mark.parametrize(
    ("line", "above", "name"),
    [
        ("{}\t{}", "# Directed graph\n# FromNodeId\tToNodeId\n", "e.txt"),
        ("   {}    {} 0.5 ", "% sym weighted\n", "e.edges"),
        ("{},{},7,1289241911", "", "e.csv"),
        ("{},{},likes", "", "e.csv"),
        ("{}\tlikes\t{}", "", "e.tsv"),
        ("{},likes,{}", "subject,predicate,object\n", "e.csv"),
        ("{},{},Undirected,likes,2", "Source,Target,Type,Label,Weight\n", "e.csv"),
        ("{},{},likes", ":START_ID,:END_ID,:TYPE\n", "e.csv"),
    ],
)
def test_edge_lists_and_triples_with_or_without_a_header(read, line, above, name, caplog):
    lines = [line.format(*edge) for edge in EDGES]
    graph = read(above + "\n".join([*lines[:5], "# more, below", *lines[5:]]), name)
    assert links(graph) == {tuple(sorted(edge)) for edge in EDGES}
    assert graph.edges.types.names == (("likes",) if "likes" in line else ("link",))
    assert ("weights" in caplog.text) == any(map(str.isdigit, line))


def test_what_is_ambiguous_names_the_option_that_settles_it(read):
    triples = "".join(f"{n},{n % 3},{n + 1}\n" for n in range(20))
    with pytest.raises(InputError, match=r"text.header=\[src,type,dst\]"):
        read(triples)
    assert len(read(triples, text={"header": ["src", "type", "dst"]}).edges.types.names) == 3
    with pytest.raises(InputError, match=r"edges\.src=COLUMN"):
        read("user,friend\nann,bo\n")
    assert ids(read("user,friend\nann,bo\n", edges={"src": "user", "dst": "friend"})) == [
        "ann",
        "bo",
    ]
    assert ids(read('src\tdst\n"Weird Al" Y\tb\n', "e.tsv", text={"quotes": False})) == [
        '"Weird Al" Y',
        "b",
    ]
    assert ids(
        read("src,dst\n東京,事変\n".encode("shift_jis"), text={"encoding": "shift_jis"})
    ) == ["事変", "東京"]


def test_joined_files_keep_their_row_numbers(tmp_path):
    (tmp_path / "nodes.csv").write_text("id\na\nb\n")
    (tmp_path / "edges.csv").write_text("Title\nsrc,dst\na,b\n\nsrc,dst\nb,a\nb,c\n")
    with pytest.raises(InputError, match=r"row 7: 'c' is not among the nodes \(1 such"):
        read_graph(tmp_path)


def test_gephis_pair_of_files(tmp_path, caplog):
    (tmp_path / "got-nodes.csv").write_text("Id,Label\r1,Ann\r2,Bo\r3,Cy")
    (tmp_path / "got-edges.csv").write_text("Source,Target,Type\r1,2,Directed")
    graph = read_graph(tmp_path)
    assert graph.nodes["name"].to_pylist() == ["Ann", "Bo", "Cy"]
    assert graph.edges.types.names == ("link",)
    assert "directions" in caplog.text


def test_neo4js_id_spaces_and_apoc(tmp_path, read):
    (tmp_path / "songs.csv").write_text("songId:ID(Song),title:string,year:int\n1,Help,1965\n")
    (tmp_path / "bands.csv").write_text(":ID(Band),name,:LABEL\n1,Beatles,Artist\n")
    (tmp_path / "by.csv").write_text(":START_ID(Song),:END_ID(Band),:TYPE\n1,1,BY\n")
    graph = read_graph(tmp_path)
    assert graph.nodes.to_pydict() == {
        "id": ["Band:1", "Song:1"],
        "name": ["Beatles", "Help"],
        "year": [None, 1965],
    }
    assert graph.node_types.names == ("Artist", "Song")

    graph = read(
        "_id,_labels,name,_start,_end,_type\n0,:Song,Help,,,\n1,:Band,Beatles,,,\n,,,0,1,BY\n"
    )
    assert (links(graph), graph.node_types.names, graph.skipped) == (
        {("0", "1")},
        ("Band", "Song"),
        {},
    )


def test_no_row_or_file_is_mistaken_or_passed_over(read, tmp_path):
    assert ids(read("My export, 2024\nsrc,dst\na,b\n")) == ["a", "b"]
    assert len(read("a,b,,,\nb,c,1,2,3\nc,d,1,2,3\n", text={"header": ["src", "dst", *"xyz"]})) == 4
    assert ids(read("src,dst\n% so, then\na,b\n")) == ["a", "b"]
    (tmp_path / "nodes.csv").write_text("id,start,end\na,1990,1995\nb,1991,1996\n")
    assert ids(read_graph(tmp_path)) == ["a", "b"]
    (tmp_path / "edges_2.csv").touch()
    with pytest.raises(InputError, match=r"both edges\.csv and edges_2\.csv"):
        read_graph(tmp_path)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n  ", "", " "])
def test_a_last_row_without_a_line_break_is_read_and_noted(read, end):
    graph = read(f"src,dst\na,b\nb,c{end}")
    assert links(graph) == {("a", "b"), ("b", "c")}
    assert (UNTERMINATED in graph.skipped) == (end in ("", " "))


def test_a_file_that_ends_in_a_short_row_is_said_to_be_cut_off(read):
    with pytest.raises(InputError, match="looks cut off"):
        read("src,dst,type\na,b,by\nb,c,by\nc,d")
    with pytest.raises(InputError, match="Mend that row"):
        read("src,dst,type\na,b,by\nc,d\nb,c,by\n")
