import numpy as np
import pyarrow as pa
import pytest

import musigain
from musigain import Graph, InputError
from tests.samples import by_id


def test_the_table_of_a_path_with_an_isolated_node():
    edges = {"src": ["a", "b"], "dst": ["b", "c"]}
    table = musigain.label(Graph.from_tables(edges, {"id": list("cbaz")}))
    assert table.to_pydict() == {
        "id": list("bacz"),
        "type": ["node"] * 4,
        "name": [None] * 4,
        "label": pytest.approx([5 / 12, 3 / 12, 3 / 12, 0]),
        "stderr": [0] * 4,
        "rank": [1, 2, 2, 4],
        "degree": [2, 1, 1, 0],
        "cut_off": [1, 0, 0, 0],
        "own": pytest.approx([4 / 12, 3 / 12, 3 / 12, 0]),
        "others": pytest.approx([1 / 12, 0, 0, 0]),
    }


def test_shuffled_rows_and_swapped_ends_change_no_bit():
    edges, nodes = musigain.generate("pop", scale=0.08)
    shuffle = np.random.default_rng(0).permutation
    swapped = edges.take(shuffle(len(edges))).rename_columns(["dst", "src", "type"])
    graphs = (
        Graph.from_tables(edges, nodes),
        Graph.from_tables(swapped, nodes.take(shuffle(len(nodes)))),
    )
    first, second = (musigain.label(graph, sources=48) for graph in graphs)
    assert first["stderr"].to_numpy().any()
    assert first.equals(second, check_metadata=True)


def test_hiding_changes_ranks_and_excluding_changes_labels(graph, labels):
    artists = musigain.label(graph, "artist")
    leader = artists["id"][0].as_py()
    hidden = musigain.label(graph, "artist", hide=leader)
    assert hidden["label"].equals(artists["label"][1:])
    assert hidden["rank"][0].as_py() == 1
    excluded = by_id(musigain.label(graph.exclude(leader), "artist"), "label")
    assert excluded.keys() == by_id(hidden, "label").keys()
    assert excluded != by_id(hidden, "label")


def test_combined_holds_its_parts(graph):
    table = musigain.label(
        graph, "artist", metric="combined", weights={"connectivity": 0, "spectrum": 2}
    )
    spectrum = musigain.label(graph, "artist", metric="spectrum")
    assert by_id(table, "spectrum") == by_id(spectrum, "label")
    shares = (table.select(["efficiency", "spectrum"]).to_pandas().round(12).rank() - 0.5) / len(
        table
    )
    assert table["label"].to_numpy() == pytest.approx(shares @ [1 / 3, 2 / 3])
    assert table.schema.field("label").type == pa.float64()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "artists"}, "Did you mean 'artist'"),
        ({"metric": "speed"}, "Choose from: 'efficiency'"),
        ({"sources": 1}, "at least 2"),
        ({"source": 10}, "Did you mean 'sources'"),
        ({"target": "artist", "hide": "artist"}, "nothing to rank"),
        ({"hide": "has_genre"}, "exclude them"),
    ],
)
def test_bad_options_name_the_cause(graph, options, message):
    with pytest.raises(InputError, match=message):
        musigain.label(graph, **options)
