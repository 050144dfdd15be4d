import json

import numpy as np
import pyarrow as pa
import pytest

import musigain
from musigain import Graph, InputError
from tests.samples import SMALL, by_id, in_id_order


@pytest.fixture(scope="module")
def scores(model, graph):
    return model.score(graph)


def test_scores_are_ranked_and_in_label_units(scores, labels):
    assert scores.column_names == [
        "id",
        "type",
        "name",
        "score",
        "rank",
        "percentile",
        "estimate",
        "degree",
        "cut_off",
    ]
    assert (np.diff(scores["score"]) <= 0).all()
    assert (np.diff(scores["estimate"]) <= 0).all()
    truth = by_id(labels, "label")
    ratio = np.array([estimate / truth[id_] for id_, estimate in by_id(scores, "estimate").items()])
    assert np.median(np.abs(ratio - 1)) < 0.15


@pytest.mark.parametrize(
    "split", [{"batch_size": 1}, {"batch_size": 7}, {"partitions": 2}, {"partitions": 5}], ids=str
)
def test_scores_depend_on_neither_batch_nor_partition(model, graph, scores, split):
    assert model.network.tau[4:].all()
    assert model.network.head[-1].weight.any()
    np.testing.assert_allclose(
        in_id_order(model.score(graph, **split), "score"), in_id_order(scores, "score"), atol=1e-5
    )


def test_a_saved_model_scores_the_same(model, graph, scores, tmp_path):
    model.save(tmp_path / "model")
    assert musigain.load_model(tmp_path / "model").score(graph).equals(scores)
    assert musigain.load_model(tmp_path).settings == model.settings


def test_a_damaged_or_newer_model_is_refused_and_another_is_not_overwritten(model, tmp_path):
    with pytest.raises(InputError, match="does not hold a whole model"):
        musigain.load_model(tmp_path)
    model.save(tmp_path)
    weights, manifest = tmp_path / "weights.safetensors", tmp_path / "model.json"
    weights.write_bytes(weights.read_bytes()[:-1] + b"?")
    with pytest.raises(InputError, match="damaged"):
        musigain.load_model(tmp_path)
    manifest.write_text(manifest.read_text().replace('"deviation": ', '"deviation": 1'))
    with pytest.raises(InputError, match="damaged, or was edited"):
        musigain.load_model(tmp_path)
    manifest.write_text(json.dumps({"format_version": 99, "weights_sha256": ""}))
    with pytest.raises(InputError, match="newer"):
        musigain.load_model(tmp_path)
    with pytest.raises(InputError, match="another model"):
        model.save(tmp_path)


def test_isolated_nodes_new_types_and_more_partitions_than_nodes(model, caplog):
    nodes = {"id": list("abcdefg"), "type": ["song"] * 5 + ["podcast"] * 2}
    graph = Graph.from_tables({"src": ["f"], "dst": ["g"], "type": ["mentions"]}, nodes)
    scores = model.score(graph, partitions=9, batch_size=2)
    assert sorted(scores["id"].to_pylist()) == list("abcde")
    assert np.isfinite(scores["score"]).all()
    assert "podcast" in caplog.text
    assert "mentions" in caplog.text


def test_stored_scaling_keeps_an_extreme_newcomer_from_moving_others():
    edges, nodes = musigain.generate("pop", scale=0.03)
    tempo = np.random.default_rng(0).normal(120, 20, len(nodes))
    nodes = nodes.append_column("tempo", pa.array(tempo, mask=tempo < 100))
    graph = Graph.from_tables(edges, nodes, features="tempo")
    model = musigain.train(graph, musigain.label(graph), "song", **SMALL)
    assert model.space.scaling["column tempo [0]"][0] == pytest.approx(tempo[tempo >= 100].mean())

    def with_newcomer(value):
        newcomer = pa.table({"id": ["new"], "type": ["song"], "tempo": [value]})
        grown = pa.concat_tables([nodes, newcomer], promote_options="default")
        return by_id(model.score(Graph.from_tables(edges, grown, features="tempo")), "score")

    usual, extreme = with_newcomer(120.0), with_newcomer(1e30)
    assert np.isfinite(extreme.pop("new"))
    assert extreme == pytest.approx({id_: usual[id_] for id_ in extreme}, abs=1e-6)
    with pytest.raises(InputError, match="needs the feature column 'tempo'"):
        model.score(Graph.from_tables(edges, nodes))
