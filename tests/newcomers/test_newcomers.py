import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import musigain
from musigain import Graph, InputError
from musigain.config.settings import FeatureSettings
from musigain.features.measures import MEASURES
from musigain.features.survey import survey
from musigain.newcomers.measures import extend_survey
from musigain.newcomers.probes import probe_newcomers
from musigain.ranking.metrics import spearman
from musigain_labels import Adjacency, Runtime
from musigain_labels.metrics.efficiency.probes import FAR
from musigain_labels.search import distances
from tests.samples import SMALL, by_id


@pytest.fixture(scope="module")
def arrival(model, graph, tmp_path_factory):
    """A snapshot without 30 songs, and those songs' rows."""
    edges, nodes = musigain.generate("pop", scale=0.08)
    songs = graph.nodes["id"].take(graph.of_types("song")[::15]).to_pylist()
    songs = pa.array(sorted(set(songs) - {ids[0] for ids in model.space.probe_ids}))
    snapshot = musigain.take_snapshot(
        model, graph.exclude(songs.to_pylist()), tmp_path_factory.mktemp("snapshot")
    )
    is_new = pc.or_(pc.is_in(edges["src"], songs), pc.is_in(edges["dst"], songs))
    return snapshot, edges.filter(is_new), nodes.filter(pc.is_in(nodes["id"], songs))


def test_new_nodes_rank_as_in_a_full_scoring(arrival, model, graph):
    snapshot, edges, nodes = arrival
    quick, full = snapshot.score(edges, nodes), by_id(model.score(graph), "percentile")
    assert len(quick) == len(nodes)
    expected = np.array([full[id_] for id_ in quick["id"].to_pylist()])
    assert spearman(quick["score"].to_numpy(), expected) > 0.9
    assert np.median(np.abs(quick["percentile"].to_numpy() - expected)) < 5


def test_a_node_scores_the_same_alone(arrival):
    snapshot, edges, nodes = arrival
    together = by_id(snapshot.score(edges, nodes), "score")
    is_inner = pc.and_(pc.is_in(edges["src"], nodes["id"]), pc.is_in(edges["dst"], nodes["id"]))
    assert not pc.any(is_inner).as_py()
    for row, id_ in enumerate(nodes["id"].to_pylist()[:5]):
        own = edges.filter(pc.or_(pc.equal(edges["src"], id_), pc.equal(edges["dst"], id_)))
        assert snapshot.score(own, nodes[row : row + 1])["score"][0].as_py() == pytest.approx(
            together[id_], abs=1e-5
        )


@pytest.fixture(scope="module")
def surveys():
    """Of the karate club, and of the club with `new`, which closes a triangle and brings a leaf."""
    added = [("new", 0), ("new", 1), ("new", "new leaf")]
    graph = Graph.from_networkx(nx.compose(nx.karate_club_graph(), nx.Graph(added)))
    before = graph.exclude(["new", "new leaf"])
    ends = graph.find([str(end) for edge in added for end in edge])
    links = Adjacency.from_edges(len(graph), ends[0::2], ends[1::2])
    settings = FeatureSettings(groups="structure")
    stored, full = (survey(one, settings, 0, (), Runtime()) for one in (before, graph))
    return stored, (before.adjacency, links, before.find(graph.nodes["id"])), full, ends[0]


@pytest.mark.parametrize("name", MEASURES)
def test_each_measure_of_a_new_node_is_near_that_in_the_whole_graph(surveys, name):
    stored, arrival, full, new = surveys
    found = extend_survey(stored, *arrival).measures[name][new]
    tolerance = 0.6 if name == "pagerank" else 0.05  # the new leaf is assumed to be of average rank
    assert found == pytest.approx(full.measures[name][new], rel=tolerance)


def test_a_measure_without_a_rule_for_new_nodes_is_refused(surveys):
    stored, arrival = surveys[:2]
    stored = stored._replace(measures=stored.measures | {"closeness": np.ones(stored.nodes)})
    with pytest.raises(InputError, match="cannot measure 'closeness'"):
        extend_survey(stored, *arrival)


def test_the_continued_searches_equal_searches_of_the_joined_graph():
    """A path of 12 and a loose pair. Three new nodes make a short cut, and attach the pair."""
    ends = np.array([*((k, k + 1) for k in range(11)), (12, 13)])
    added = np.array([(14, 1), (14, 15), (15, 9), (15, 16), (16, 12)])
    whole = Adjacency.from_edges(14, *ends.T)
    joined = Adjacency.from_edges(17, *np.vstack([ends, added]).T)
    stored = np.minimum(
        np.column_stack([distances(whole, s) for s in (0, 11)]).view(np.uint32), FAR
    ).astype(np.uint8)
    old = np.append(np.arange(14), [-1] * 3)
    found = probe_newcomers(
        whole, stored, np.eye(4)[[0, 0]], Adjacency.from_edges(17, *added.T), old
    )
    assert found.cut_off.tolist() == [0, 3, 2]
    for probe, source in enumerate((0, 11)):
        near = distances(joined, source)
        assert found.distance[:, probe].tolist() == near[14:].tolist()
        for node in range(14, 17):
            far, others = distances(joined, source, node), np.setdiff1d(range(17), [source, node])
            lost = 1 / near[others] - np.where(far[others] > 0, 1 / far[others], 0)
            weight = 1 + np.sign(near[node] - distances(joined, node)[others])
            assert found.loss[probe, :, node - 14] == pytest.approx([2 / near[node], weight @ lost])


def test_unknown_ends_and_old_ids_are_refused(arrival, graph):
    snapshot, old = arrival[0], graph.nodes["id"][0].as_py()
    with pytest.raises(InputError, match="'typo' is neither in the snapshot"):
        snapshot.score({"src": ["new"], "dst": ["typo"]}, {"id": ["new"], "type": ["song"]})
    with pytest.raises(InputError, match="already in the snapshot"):
        snapshot.score({"src": ["new"], "dst": [old]}, {"id": ["new", old], "type": ["song"] * 2})
    with pytest.raises(InputError, match="needs a `type`"):
        snapshot.score({"src": ["new"], "dst": [old]}, {"id": ["new"]})
    with pytest.raises(InputError, match="no edge"):
        snapshot.score(arrival[1][:0], arrival[2])


def test_new_rows_of_a_table_and_a_damaged_snapshot(tmp_path):
    mapping = {
        "nodes": {"song": {"id": "no", "features": ["bpm"]}, "artist": {"id": "by", "split": ";"}}
    }
    rows = {"no": range(90), "by": [f"a{n // 5};a{n // 4}" for n in range(90)], "bpm": range(90)}
    graph = Graph.from_mapped(
        pa.table({name: list(values) for name, values in rows.items()}), mapping
    )
    snapshot = musigain.take_snapshot(
        musigain.train(graph, musigain.label(graph), "song", **SMALL), graph, tmp_path
    )
    scores = snapshot.score_rows({"no": [100, 101], "by": ["a3", "a1;a16;debut"], "bpm": [1, None]})
    assert scores["source_id"].to_pylist() == ["101", "100"]
    assert scores["rank"][0].as_py() == 1
    (tmp_path / "embeddings-2.npy").unlink()
    with pytest.raises(InputError, match="whole snapshot"):
        musigain.load_snapshot(tmp_path)


def test_ids_are_trimmed_as_in_a_catalogue(arrival):
    snapshot, edges, nodes = arrival
    spaced = edges.set_column(0, "src", pa.array([f"{id_} " for id_ in edges["src"].to_pylist()]))
    assert snapshot.score(spaced, nodes).equals(snapshot.score(edges, nodes))
