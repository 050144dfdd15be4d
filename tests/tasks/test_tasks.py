import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from sklearn.metrics import f1_score, roc_auc_score

import musigain
from musigain import Graph, InputError
from musigain.config.presets import preset_settings
from musigain.tasks.pairs import edge_pairs, pair_keys
from musigain.tasks.prediction import make_dataset, task_inputs
from musigain.training.splits import TEST, TRAIN
from tests.samples import by_id
from tests.tasks.generated import albums, communities, community_graph, ratings

BRIEF = {"epochs": 4, "steps_per_epoch": 8, "test": 0.3, "learning_rate": 0.01}
GRAPH, CLASSES = community_graph()


def rows_in(result, split):
    return result.predictions.filter(pc.field("split") == split)


def dataset(graph, task, labels=None):
    settings = preset_settings("default", "tangnn", task)
    return make_dataset(graph, task_inputs(task, labels), settings)


def test_nodes_are_classified_whether_labelled_or_not():
    result = musigain.predict(GRAPH, "node-classification", CLASSES.slice(20), training=BRIEF)
    test, truth = rows_in(result, "test"), by_id(CLASSES, "label")
    accuracy = pc.mean(pc.equal(test["prediction"], test["label"])).as_py()
    assert result.metrics["test"]["accuracy"] == pytest.approx(accuracy)
    assert accuracy > 0.9
    rest = by_id(result.predictions.filter(pc.field("label").is_null()), "prediction")
    assert len(rest) == 20
    assert np.mean([truth[int(id_)] == guess for id_, guess in rest.items()]) > 0.8
    assert result.embeddings["embedding"].type == pa.list_(pa.float32(), 64)
    assert b"&lt;b&gt;" in result.tsne().svg


def test_a_given_split_is_kept_and_its_test_labels_change_no_prediction():
    split = np.array(["train", "Val", "test", None])[np.arange(len(CLASSES)) % 4]
    labels = CLASSES.append_column("split", pa.array(split))
    wrong = labels.set_column(1, "label", pc.if_else(split == "test", "jazz", labels["label"]))
    right, wrong = (
        musigain.predict(GRAPH, "node-classification", given, training={"epochs": 2})
        for given in (labels, wrong)
    )
    assert right.metrics["examples"] == {"train": 45, "val": 45, "test": 45}
    assert right.predictions["probability"].equals(wrong.predictions["probability"])
    assert right.metrics["test"] != wrong.metrics["test"]


def test_links_are_predicted_and_the_users_pairs_scored():
    pairs = {"src": ["0"] * 118, "dst": [str(node) for node in range(1, 119)]}
    result = musigain.predict(GRAPH, "link-prediction", pairs=pairs, training=BRIEF)
    test = rows_in(result, "test")
    assert pc.mean(test["label"]).as_py() == 0.5
    assert result.metrics["test"]["auc"] == pytest.approx(
        roc_auc_score(test["label"], test["score"])
    )
    assert result.metrics["test"]["auc"] > 0.7
    asked = result.predictions.filter(pc.field("split").is_null())
    assert asked["dst"].to_pylist() == pairs["dst"]
    assert pc.mean(asked["score"][:59]).as_py() > 2 * pc.mean(asked["score"][59:]).as_py()


def test_no_graph_shows_a_link_that_it_is_asked_about(graph):
    problem = dataset(graph, "link-prediction")
    task, pairs = problem.task, problem.task.sets.nodes.reshape(-1, 2)
    keys, types = pair_keys(pairs), graph.node_types.codes
    assert set(pair_keys(edge_pairs(problem.graph))) == set(keys[task.split == TRAIN])
    for fold, view in enumerate(problem.folds):
        assert set(pair_keys(edge_pairs(view))) == set(
            keys[(task.split == TRAIN) & (task.fold != fold)]
        )
    for batch in task.shuffle(preset_settings("default").training, np.random.default_rng(0)):
        assert len(set(task.fold[batch])) == 1
    linked, unlinked = (pairs[(task.split == TEST) & (task.label == k)] for k in (1, 0))
    assert not np.isin(pair_keys(unlinked), pair_keys(edge_pairs(graph))).any()
    assert np.array_equal(types[linked], types[unlinked])


def test_edges_are_classified_in_their_direction():
    graph = Graph.from_tables(ratings())
    labels, training = ratings().slice(50), BRIEF | {"epochs": 10}
    result = musigain.predict(graph, "edge-classification", labels, training=training)
    test = rows_in(result, "test")
    macro_f1 = f1_score(test["label"], test["prediction"], average="macro")
    assert result.metrics["test"]["macro_f1"] == pytest.approx(macro_f1)
    assert macro_f1 > 0.9
    unlabelled = result.predictions.filter(pc.field("label").is_null()).to_pylist()
    guesses = {(int(row["src"]), int(row["dst"])): row["prediction"] for row in unlabelled}
    rows = [row for row in ratings()[:50].to_pylist() if (row["src"], row["dst"]) in guesses]
    assert len(rows) > 40
    assert np.mean([guesses[row["src"], row["dst"]] == row["type"] for row in rows]) > 0.9


def test_edges_keep_a_given_split_and_a_pair_goes_to_the_later_one():
    labels = ratings().append_column("split", pa.array(["train", "val", "test"] * 400))
    task = dataset(Graph.from_tables(ratings()), "edge-classification", labels).task
    assert 400 < np.sum(task.split == TEST) < 450
    keys = pair_keys(task.sets.nodes.reshape(-1, 2))
    assert not np.isin(keys[task.split == TRAIN], keys[task.split != TRAIN]).any()


def test_a_graph_without_features_is_learned_from_its_links():
    graph = Graph.from_tables(communities()[0])
    result = musigain.predict(graph, "node-classification", CLASSES, training=BRIEF)
    assert result.metrics["test"]["accuracy"] > 0.9


def test_renamed_classes_are_another_job():
    settings, renamed = preset_settings("default"), pc.utf8_upper(CLASSES["label"])
    labels = CLASSES, CLASSES.set_column(1, "label", renamed)
    assert len({dataset(GRAPH, "node-classification", one).key(settings) for one in labels}) == 2


def test_classes_that_are_noise_cannot_be_read_off_the_graph():
    pairs = ratings().select(["src", "dst"])
    noise = pa.array(np.random.default_rng(0).choice(["a", "b"], len(pairs)))
    graph = Graph.from_tables(pairs.append_column("type", noise))
    result = musigain.predict(graph, "edge-classification", training=BRIEF)
    assert result.metrics["test"]["accuracy"] < 0.6
    problem = dataset(graph, "edge-classification")
    task, keys = problem.task, pair_keys(problem.task.sets.nodes.reshape(-1, 2))
    for fold, view in [(-1, problem.graph), *enumerate(problem.folds)]:
        shown = pair_keys(edge_pairs(view)[view.edges.types.codes > 0])
        assert set(shown) == set(keys[(task.split == TRAIN) & (task.fold != fold)])
        assert np.array_equal(view.adjacency.indices, graph.adjacency.indices)


def regress(edges, nodes, labels, **options):
    graph = Graph.from_tables(edges, nodes, features="tempo")
    given = {"target": "album", "values": ["songs", "pace"], "training": BRIEF | {"epochs": 10}}
    return musigain.predict(graph, "graph-regression", labels, **given | options)


def test_graphs_values_are_predicted_in_their_own_units():
    edges, nodes, labels = albums()
    result = regress(edges, nodes, labels.slice(1))
    test = rows_in(result, "test")
    for name in ("songs", "pace"):
        error = np.abs(np.subtract(test[f"prediction of {name}"], test[f"label of {name}"])).mean()
        assert result.metrics["test"][f"mae of {name}"] == pytest.approx(error, rel=1e-4)
        assert error < 0.25 * np.std(labels[name])
    assert result.embeddings["id"].equals(result.predictions["id"])
    assert len(result.embeddings) == len(labels)
    assert b"songs" in result.tsne().svg


@pytest.mark.parametrize(
    ("edge", "fault"),
    [
        (("album 0", "album 1, song 0"), "member of several graphs"),
        (("album 0, song 0", "album 1, song 0"), "linked to a member of another graph"),
    ],
)
def test_graphs_that_overlap_are_refused(edge, fault):
    edges, nodes, labels = albums(12)
    with pytest.raises(InputError, match=fault):
        regress(
            pa.concat_tables([edges, pa.table({"src": edge[:1], "dst": edge[1:]})]), nodes, labels
        )


@pytest.mark.parametrize(
    ("task", "labels", "fault"),
    [
        ("node-clasification", CLASSES, "Did you mean 'node-classification'"),
        ("node-classification", None, "needs labels"),
        ("node-classification", CLASSES.slice(0, 60), "needs 2 to 10,000 classes"),
        ("node-classification", CLASSES.slice(58, 4), "at least 5 labelled nodes"),
        ("node-classification", {"id": ["0", "x"], "label": ["a", "b"]}, "'x' is not in the graph"),
        ("node-classification", {"id": ["0", "0"], "label": ["a", "b"]}, "two different labels"),
        ("node-classification", {"id": [0, 1], "label": [0, 1], "split": ["tst"] * 2}, "'test'"),
        ("link-prediction", CLASSES, "no use for `labels`"),
        ("edge-classification", None, "found 1 in the types of the edges"),
        ("graph-regression", CLASSES, "Name with --target"),
    ],
)
def test_bad_input_is_named(task, labels, fault):
    with pytest.raises(InputError, match=fault):
        musigain.predict(GRAPH, task, labels)


def test_a_complete_graph_has_no_links_to_predict():
    src, dst = np.triu_indices(8, 1)
    with pytest.raises(InputError, match="Nearly every pair is linked"):
        musigain.predict(Graph.from_tables({"src": src, "dst": dst}), "link-prediction")


def test_every_encoder_of_the_papers_comparison_learns():
    results = musigain.compare_encoders(
        GRAPH, "node-classification", CLASSES, seeds=1, training=BRIEF
    )
    assert len(set(results["name"].to_pylist())) == 12
    assert pc.min(results["accuracy"]).as_py() > 0.8


def test_blank_rows_among_labelled_edges_change_nothing():
    graph, blank = Graph.from_tables(ratings()), pa.Table.from_pylist([{}], ratings().schema)
    tables = ratings(), pa.concat_tables([blank, ratings(), blank])
    settings = preset_settings("default")
    assert len({dataset(graph, "edge-classification", t).key(settings) for t in tables}) == 1
