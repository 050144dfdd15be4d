import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch

import musigain
from musigain import InputError
from musigain.ranking.loss import Truth, listwise, pairwise, pointwise
from musigain.ranking.metrics import spearman
from musigain.storage.journal import FolderJournal
from musigain.storage.location import Location
from musigain.training.loop import fit
from musigain.training.splits import TEST, TRAIN, VALIDATION
from tests.samples import SMALL, ignore_progress, in_id_order, prepare_small


def test_losses_on_paper():
    truth = Truth(*map(torch.tensor, ([1.0, 0, 0, 5], [1, 2, 2, 1], [1.0, 1, 1, 1], [0, 0, 0, 1])))
    score = torch.tensor([1.0, 0.8, -3, 9])
    # The tied pair and the node of another type make no pairs.
    assert pairwise(score, truth, 0.5) == pytest.approx((0.3 + 0) / 2)
    assert pointwise(score, truth) == pytest.approx((0 + 0.8 + 3 + 4) / 4)
    first_list = torch.nn.functional.cross_entropy(score[:3], truth.value[:3].softmax(0))
    assert listwise(score, truth) == pytest.approx(first_list / 2)


def test_the_split_is_80_10_10_in_every_range_of_labels(graph, labels):
    targets = prepare_small(graph, labels).targets
    for quarter in np.array_split(targets.split[np.argsort(targets.label)], 4):
        assert np.bincount(quarter) / len(quarter) == pytest.approx([0.8, 0.1, 0.1], abs=0.025)


def test_training_beats_the_probes_on_unseen_nodes(graph, labels):
    prepared = prepare_small(graph, labels, training={"epochs": 15})
    scores = prepared.model(fit(prepared.problem, "", None, ignore_progress)).score(graph)
    unseen, targets = prepared.targets.of(TEST), prepared.targets
    learned, bare = in_id_order(scores, "score"), prepared.encoded.inputs.prior[targets.nodes]
    errors = [1 - spearman(score[unseen], targets.label[unseen]) for score in (learned, bare)]
    assert errors[0] < 0.7 * errors[1]


def test_held_out_labels_never_reach_the_problem(graph, labels):
    prepared = prepare_small(graph, labels)
    targets, problem = prepared.targets, prepared.problem
    is_target = problem.task.is_target[problem.task.train.nodes]
    assert np.array_equal(problem.task.train.nodes[is_target], targets.nodes[targets.of(TRAIN)])
    assert not is_target.all()
    assert np.array_equal(problem.task.validation.nodes, targets.nodes[targets.of(VALIDATION)])
    assert problem.task.train.truth.value[is_target].mean() == pytest.approx(0, abs=1e-6)


def test_an_interrupted_run_ends_with_the_same_weights(graph, labels, tmp_path):
    problem, journal = prepare_small(graph, labels).problem, FolderJournal(Location.of(tmp_path))

    def interrupt(task, done, total):
        if done > 0.6 * total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(problem, "key", journal, interrupt)
    steps = []
    resumed = fit(problem, "key", journal, lambda task, done, total: steps.append(done / total))
    undisturbed = fit(problem, "key", None, ignore_progress)
    assert steps[0] > 0.5
    for one, other in zip(resumed.epochs, undisturbed.epochs, strict=True):
        assert (one.loss, one.validation_error) == (other.loss, other.validation_error)
    np.testing.assert_equal(resumed.best_weights, undisturbed.best_weights)


def test_training_stops_when_validation_does_not_improve(graph, labels):
    problem = prepare_small(
        graph, labels, training={"epochs": 50, "patience": 2, "learning_rate": 0}
    ).problem
    assert len(fit(problem, "", None, ignore_progress).epochs) == 3


def test_the_users_labels_for_some_nodes_of_several_types(graph):
    nodes = graph.of_types(["song", "album"])[::2]
    own = {"id": graph.nodes["id"].take(nodes), "label": -graph.adjacency.degree[nodes]}
    model = musigain.train(
        graph, own, ["song", "album"], **SMALL | {"training": {"epochs": 5, "batch": 64}}
    )
    scores = model.score(graph)
    for type_ in ("song", "album"):
        rows = scores.filter(pc.equal(scores["type"], type_))
        assert len(rows) == graph.node_types.counts()[type_]
        assert spearman(rows["score"].to_numpy(), -rows["degree"].to_numpy()) > 0.8


@pytest.mark.parametrize(("preset", "layers", "width"), [("paper", 4, 256), ("deep", 6, 32)])
def test_presets_train_and_score(graph, labels, preset, layers, width):
    model = musigain.train(graph, labels, "artist", preset=preset, training={"epochs": 2})
    assert (len(model.network.layers), model.network.slots.shape[1]) == (layers, width)
    assert ("probe loss" in model.space.scaling) == (preset != "paper")
    assert len(set(model.score(graph)["score"].to_pylist())) > 50


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table[:1], "at least 10 labelled targets"),
        (
            lambda table: table.set_column(3, "label", pa.repeat(1.0, len(table))),
            "no order to learn",
        ),
        (
            lambda table: table.set_column(0, "id", pc.utf8_upper(table["id"])),
            "is not in the graph",
        ),
        (
            lambda table: table.set_column(0, "id", pa.repeat("album:1", len(table))),
            "two different labels",
        ),
        (lambda table: table.drop_columns("label"), "no column 'label'"),
    ],
)
def test_unusable_labels_are_refused_with_the_reason(graph, labels, change, message):
    with pytest.raises(InputError, match=message):
        musigain.train(graph, change(labels), "album")


def test_edited_labels_and_those_of_another_graph_are_the_users_own(graph, labels):
    assert prepare_small(graph, labels).scale.corrects_probes
    edited = labels.set_column(3, "label", pc.negate(labels["label"]))
    assert not prepare_small(graph, edited).scale.corrects_probes
    assert not prepare_small(graph.exclude("similar_to"), labels).scale.corrects_probes


def test_vector_columns_reach_the_network():
    edges, nodes = musigain.generate("pop", scale=0.05)
    sound = np.random.default_rng(0).normal(size=(len(nodes), 3))
    graph = musigain.Graph.from_tables(
        edges, nodes.append_column("sound", pa.array(list(sound))), features="sound"
    )
    own = {"id": nodes["id"], "label": sound @ [1, -2, 0]}
    scores = musigain.train(graph, own, "song", **SMALL | {"training": {"epochs": 4}}).score(graph)
    truth = pa.table(own).take(pc.index_in(scores["id"], nodes["id"]))["label"]
    assert spearman(scores["score"].to_numpy(), truth.to_numpy()) > 0.9


def test_mixed_precision_trains_about_as_float32_does(graph, labels):
    courses = [
        fit(
            prepare_small(graph, labels, training={"precision": kind}).problem,
            "",
            None,
            ignore_progress,
        )
        for kind in ("float32", "bfloat16")
    ]
    exact, mixed = (history.epochs[1].loss for history in courses)
    assert mixed != exact
    assert mixed == pytest.approx(exact, rel=0.05)


def test_training_goes_on_from_an_old_model_with_its_probes(model, graph, labels):
    still = {"training": {"epochs": 1, "learning_rate": 0}}
    again = musigain.train(graph, labels, "song", start_from=model, seed=5, **still)
    assert again.space.probe_ids == model.space.probe_ids
    np.testing.assert_allclose(
        *(in_id_order(m.score(graph), "score") for m in (again, model)), atol=1e-5
    )
    with pytest.raises(InputError, match="Train from scratch"):
        musigain.train(graph, musigain.label(graph, metric="spectrum"), "song", start_from=model)
