"""Write a random graph in every format, by other libraries, and read it back. Then the limits."""

import bz2
import csv
import gzip
import json
import lzma
import tempfile
import zipfile
from pathlib import Path
from urllib.parse import quote, unquote

import networkx as nx
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st

from musigain import InputError, read_graph
from musigain.readers import content, delimited
from tests.labels.graphs import random_graphs
from tests.readers.shorthands import ids, links

AWKWARD = [
    "007",
    "7",
    "NA",
    "1e3",
    "a,b",
    "a;b",
    "it's",
    "Björk",
    "東京",
    "<b>&",
    "two words",
    "#1",
    "1999-12-31",
]
HEADER = ["src", "dst"]


@st.composite
def named_graphs(draw):
    graph = draw(random_graphs())
    graph.remove_nodes_from(list(nx.isolates(graph)))
    names = draw(st.permutations(AWKWARD + [f"n{number}" for number in range(15)]))
    return nx.relabel_nodes(graph, dict(enumerate(names)))


def write_delimited(graph, path, delimiter=",", encoding="utf-8"):
    with open(path, "w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows([HEADER, *graph.edges])


def records(graph):
    return [dict(zip(HEADER, edge, strict=True)) for edge in graph.edges]


def write_parts(graph, path):
    rows = [row | {"day": number % 2} for number, row in enumerate(records(graph))]
    pq.write_to_dataset(pa.Table.from_pylist(rows), path, partition_cols=["day"])
    (path / "_SUCCESS").touch()


def write_workbook(graph, path):
    book = openpyxl.Workbook()
    for row in (["Links"], [], HEADER, *graph.edges):
        book.active.append(row)
    book.save(path)


def write_rdf(graph, path):
    triples = rdflib.Graph()
    for a, b in graph.edges:
        triples.add(tuple(rdflib.URIRef(f"urn:x:{quote(term)}") for term in (a, "link", b)))
    triples.serialize(path, {".nt": "nt", ".ttl": "turtle"}[path.suffix], encoding="utf-8")


def packed(compress):
    def write(graph, path):
        write_delimited(graph, path)
        path.write_bytes(compress(path.read_bytes()))

    return write


def write_zip(graph, path):
    write_delimited(graph, path.with_name("inner.csv"))
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(path.with_name("inner.csv"), "inner.csv")


WRITERS = {
    "e.csv": write_delimited,
    "semicolons.csv": lambda graph, path: write_delimited(graph, path, ";", "utf-8-sig"),
    "e.tsv": lambda graph, path: write_delimited(graph, path, "\t", "utf-16"),
    "e.csv.gz": packed(gzip.compress),
    "e.csv.bz2": packed(bz2.compress),
    "e.csv.xz": packed(lzma.compress),
    "e.csv.zst": packed(lambda data: pa.compress(data, "zstd", asbytes=True)),
    "e.csv.zip": write_zip,
    "e.parquet": lambda graph, path: pq.write_table(pa.Table.from_pylist(records(graph)), path),
    "parts.parquet": write_parts,
    "e.jsonl": lambda graph, path: path.write_text("\n".join(map(json.dumps, records(graph)))),
    "e.xlsx": write_workbook,
    "g.graphml": nx.write_graphml,
    "g.graphml.gz": nx.write_graphml,
    "g.gml": nx.write_gml,
    "g.net": nx.write_pajek,
    "g.ttl": write_rdf,
    "g.nt": write_rdf,
}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=20)
@given(graph=named_graphs())
def test_a_graph_comes_back_as_it_was_written(name, graph):
    with tempfile.TemporaryDirectory() as folder:
        WRITERS[name](graph, Path(folder, name))
        found = read_graph(Path(folder, name))
    as_typed = {id_: unquote(id_.removeprefix("urn:x:")) for id_ in ids(found)}
    assert set(as_typed.values()) == set(graph)
    assert {frozenset(map(as_typed.get, link)) for link in links(found)} == set(
        map(frozenset, graph.edges)
    )


def test_rdf_classes_names_and_blank_nodes(read):
    turtle = '@prefix : <urn:x:> . :s a :Work, :Song; :name "Help"; :by [ a :Work; :date "1960-01-02" ] .'
    graph = read(turtle, "g.ttl")
    assert graph.node_types.counts() == {"Song": 1, "Work": 1}
    assert graph.nodes.select(["name", "year"]).to_pydict() == {
        "name": [None, "Help"],
        "year": [1960, None],
    }
    assert read(turtle, "g.ttl").fingerprint == graph.fingerprint


def test_pajek_without_vertex_lines_and_with_arcs_and_edges(read):
    graph = read("*Vertices 4\n*Arcs\n1 2\n*Edges\n 2 3 1\n", "g.net")
    assert (len(graph), links(graph)) == (4, {("1", "2"), ("2", "3")})
    with pytest.raises(InputError, match="label is repeated"):
        read('*Vertices 3\n1 "a"\n2 "a"\n3 "b"\n*Edges\n1 3\n', "g.net")


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "parts.parquet"])
def test_a_file_of_something_else_gets_a_message(read, name):
    with pytest.raises(InputError):
        read(b"\x89PNG\r\n\x1a\n" + bytes(range(256)), name)


@pytest.mark.parametrize(
    ("make", "name", "message"),
    [
        (lambda: gzip.compress(bytes(1 << 23)), "e.csv.gz", "unpacks to more"),
        (
            lambda: "src,dst\n" + "a,b\n" * 200 + "a," + "b" * 3 * delimited.LONGEST_ROW,
            "e.csv",
            "row of more than",
        ),
        (lambda: '{"src": ' + "[" * 100_000, "e.jsonl", "nested"),
        (lambda: "graph [ " + "a [ " * 100_000, "g.gml", "nested"),
        (lambda: "<a> <b> " + "[ <c> " * 100_000, "g.ttl", "nested"),
        (lambda: "*Vertices 9999999999\n*Edges\n1 2\n", "g.net", "past the limit"),
    ],
)
def test_input_past_a_limit_is_refused(read, monkeypatch, make, name, message):
    monkeypatch.setattr(content, "ALWAYS_ALLOWED", 1 << 20)
    with pytest.raises(InputError, match=message):
        read(make(), name)


def test_graphml_defaults_and_undeclared_nodes(read):
    text = (
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><key id="t" for="node" attr.name="type" '
        'attr.type="string"><default>song</default></key><graph edgedefault="undirected"><node id="a"/>'
        '<node id="b"><data key="t">band</data></node><edge source="a" target="b"/></graph></graphml>'
    )
    assert read(text, "g.graphml").node_types.counts() == {"band": 1, "song": 1}
    with pytest.raises(InputError, match="'c' 0 times"):
        read(text.replace('target="b"', 'target="c"'), "g.graphml")


def test_a_zip_may_hold_its_file_in_a_folder_and_a_broken_one_is_named(tmp_path):
    with zipfile.ZipFile(file := tmp_path / "edges.csv.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.mkdir("export")
        archive.writestr("export/edges.csv", "src,dst\n" + "a,b\n" * 50)
    assert links(read_graph(file)) == {("a", "b")}
    data = file.read_bytes()
    start = data.index(b"export/edges.csv") + len("export/edges.csv")
    file.write_bytes(data[:start] + b"\xff" + data[start + 1 :])
    with pytest.raises(InputError, match="Cannot read"):
        read_graph(file)


def test_odd_but_valid_utf_8_is_utf_8(read):
    assert ids(read("src,dst\n¥$,b")) == ["b", "¥$"]


def test_comments_in_a_folder_of_parts_are_no_edges(tmp_path):
    (tmp_path / "edges").mkdir()
    (tmp_path / "edges/1.csv").write_text("src,dst\na,b\n# note, more\nb,c\n")
    (tmp_path / "edges/2.csv").write_text("src,dst\nc,d\n")
    assert ids(read_graph(tmp_path)) == list("abcd")


def test_a_file_that_only_resembles_a_node_list_is_not_taken_for_one(tmp_path):
    (tmp_path / "edges.csv").write_text("src,dst\na,b\n")
    (tmp_path / "nodes_old.csv").write_text("id\na\nb\nc\n")
    with pytest.raises(InputError, match="may or may not list its nodes"):
        read_graph(tmp_path)
