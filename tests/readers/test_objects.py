import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from scipy import sparse
from torch_geometric.data import Data, HeteroData

import musigain
from musigain import Graph, InputError
from tests.readers.shorthands import links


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


@pytest.mark.parametrize(
    ("key", "attributes"),
    [
        ("genre", {"x": torch.empty(0, 4)}),
        ("genre", {"num_nodes": 0}),
        ("genre", {}),
        ("artist", {"x": torch.empty(1, 0)}),
        (("song", "in", "genre"), {"edge_index": torch.empty(2, 0, dtype=torch.long)}),
        (("song", "in", "genre"), {"edge_index": torch.tensor([])}),
        (("song", "in", "genre"), {}),
    ],
    ids=str,
)
def test_empty_parts_of_pyg_data_change_nothing(key, attributes):
    data = HeteroData()
    data["song"].x, data["artist"].num_nodes = torch.eye(2), 1
    data["song", "by", "artist"].edge_index = torch.tensor([[0, 1], [0, 0]])
    expected = Graph.from_pyg(data).fingerprint
    data[key].update(attributes)
    graph = Graph.from_pyg(data)
    assert graph.fingerprint == expected
    musigain.attach(musigain.label(graph), data)
    assert data["artist"].musigain_cut_off.tolist() == [1]


@pytest.mark.parametrize(
    "data", [Data(), HeteroData(), Data(torch.empty(0, 3), torch.empty(2, 0, dtype=torch.long))]
)
def test_pyg_data_without_edges_is_refused(data):
    with pytest.raises(InputError, match="has no edges"):
        Graph.from_pyg(data)


def test_tables_and_matrices(caplog):
    edges = {"src": [0, 1], "dst": [1, 2]}
    graphs = [Graph.from_tables(kind(edges)) for kind in (pa.table, pd.DataFrame, pl.DataFrame)]
    matrix = sparse.csr_array(([2.0, 1, 0], ([0, 1, 0], [1, 2, 2])), (3, 3))
    assert len({graph.fingerprint for graph in (*graphs, Graph.from_scipy(matrix))}) == 1
    assert "weights" in caplog.text
    assert links(Graph.from_scipy(matrix[:1], bipartite=True)) == {("column:1", "row:0")}
    with pytest.raises(InputError, match="bipartite=True"):
        Graph.from_scipy(matrix[:1])


def test_results_go_back_onto_their_nodes():
    path = nx.path_graph(12)  # as text, 10 sorts before 2
    labels = musigain.label(Graph.from_networkx(path), hide="0")
    data = Data(edge_index=torch.tensor(list(path.edges)).T, num_nodes=12)
    for graph in (path, data):
        musigain.attach(labels, graph)
    expected = [1, 2, 3, 4, 5, 5, 4, 3, 2, 1, 0]
    assert [count for _, count in path.nodes(data="musigain_cut_off")] == [None, *expected]
    np.testing.assert_equal(data.musigain_cut_off.numpy(), [np.nan, *expected])
    with pytest.raises(InputError, match="not in this graph"):
        musigain.attach(labels, nx.path_graph(3))


def test_more_rows_than_the_numbering_holds_are_refused(monkeypatch):
    monkeypatch.setattr("musigain.readers.assembly.MOST_ROWS", 2)
    with pytest.raises(InputError, match="has 3 rows"):
        Graph.from_tables({"src": list("abc"), "dst": list("bcd")})


def test_the_order_of_rows_does_not_choose_between_two_vectors():
    graphs = (
        Graph.from_tables({"src": ["a"], "dst": ["b"]}, {"id": list("aab"), "x": x}, features="x")
        for x in ([[1, 0], [0, 1], [2, 2]], [[0, 1], [1, 0], [2, 2]])
    )
    assert len({graph.fingerprint for graph in graphs}) == 1
