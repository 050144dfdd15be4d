import numpy as np
import pytest
import torch

import musigain
from musigain.config.settings import NetworkSettings
from musigain.nn.blocks import NodeInputs
from musigain.nn.top_m import check_search, top_m
from musigain.storage.journal import FolderJournal
from musigain.storage.location import Location
from musigain.training.loop import fit, new_network
from musigain.training.sampling import FILLER, Sampler
from musigain.training.team import Team
from musigain.training.validation import Validation
from tests.samples import ignore_progress, in_id_order, prepare_small

CPU = torch.device("cpu")
QUICK = {"features": {"probes": 8}, "training": {"epochs": 2, "steps_per_epoch": 4}}


def search(keys, m, graph=None, id_hash=None):
    graph = np.zeros(len(keys), np.int32) if graph is None else np.array(graph)
    id_hash = np.arange(len(keys)) if id_hash is None else np.array(id_hash)
    settings = NetworkSettings(top_m=m, top_m_search="sorted" if keys.ndim == 1 else "exact")
    return top_m(keys, NodeInputs(None, None, None, None, graph, id_hash), settings)


def test_sorted_search_takes_the_window_around_each_node_within_its_graph():
    table = search(np.array([0.5, 0.1, 0.9, 0.3, 0.7, 0.4, 0.6]), 3, graph=[0, 0, 0, 0, 0, 1, 1])
    assert table[:, 0].tolist() == list(range(7))
    others = [{3, 4}, {3, 0}, {0, 4}, {1, 0}, {0, 2}, {6, -1}, {5, -1}]
    assert [set(row) for row in table[:, 1:].tolist()] == others


def test_exact_search_equals_all_pairs_of_cosines_within_each_graph():
    random = np.random.default_rng(0)
    x = random.normal(size=(700, 5))
    x, graph = x / np.linalg.norm(x, axis=1, keepdims=True), random.integers(3, size=700)
    graph[:2] = 3
    cosine = np.where(graph[:, None] == graph, x @ x.T, -2)
    table = search(x, 4, graph)
    assert np.array_equal(table[2:], np.argsort(-cosine, axis=1)[2:, :4])
    assert table[:2].tolist() == [[0, 1, -1, -1], [1, 0, -1, -1]]


@pytest.mark.parametrize("shape", [(50,), (50, 1)], ids=["sorted", "exact"])
def test_ties_break_by_id_hash_whatever_the_rounding(shape):
    random = np.random.default_rng(0)
    noisy = [0.5 + random.normal(scale=1e-12, size=shape) for _ in range(2)]
    hashes = random.permutation(50)
    assert np.array_equal(*(search(keys, 5, id_hash=hashes) for keys in noisy))
    assert not np.array_equal(search(noisy[0], 5, id_hash=hashes), search(noisy[0], 5))


def test_exact_search_is_refused_on_a_large_graph():
    inputs = NodeInputs(None, None, None, None, np.zeros(200_001, np.int32), None)
    with pytest.raises(musigain.InputError, match="at most 200,000 nodes"):
        check_search(inputs, NetworkSettings(top_m=5, top_m_search="exact"))


@pytest.fixture(scope="module")
def problem(graph, labels):
    network = {"layers": 2, "top_m": 6, "dropout": 0}
    return prepare_small(graph, labels, network=network, training={"epochs": 2}).problem


@pytest.mark.parametrize("sample", [None, 3])
def test_a_sample_follows_each_layers_lists(problem, sample):
    validate = Validation(problem, Team(), CPU)
    validate(new_network(problem))
    sampler = Sampler(
        problem.messages, 2, problem.settings.network.updated({"top_m_sample": sample})
    )
    nodes, blocks = sampler(np.arange(100), np.uint64(1), CPU, validate.top_m)
    assert not np.array_equal(*validate.top_m)
    assert blocks[1].similar.max() < blocks[0].rows
    for block, table in zip(blocks, validate.top_m, strict=True):
        for node, places in zip(nodes, block.similar.tolist(), strict=False):
            if node != FILLER:
                assert nodes[places[0]] == node
                assert len(set(nodes[places]) & set(table[node])) == (sample or 6)


def test_the_axis_is_orthogonal_to_the_mean_direction(problem):
    similar, h = new_network(problem).similar(0), torch.rand(100, 32)
    similar.aim(h)
    assert float(similar.keys(h).mean()) == pytest.approx(0, abs=1e-6)
    assert float(similar.axis.norm()) == pytest.approx(1)


def test_training_resumes_with_the_same_lists(problem, tmp_path):
    def interrupt(task, done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    journal = FolderJournal(Location.of(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        fit(problem, "key", journal, interrupt)
    courses = (fit(problem, "key", kept, ignore_progress) for kept in (journal, None))
    np.testing.assert_equal(*([epoch.loss for epoch in history.epochs] for history in courses))


@pytest.mark.parametrize("how", ["sorted", "exact"])
def test_scores_depend_on_neither_batch_nor_partition(graph, labels, how, tmp_path):
    network = {"top_m_search": how}
    model = musigain.train(graph, labels, "song", encoder="tangnn-lc", network=network, **QUICK)
    torch.nn.init.normal_(model.network.head[-1].weight)
    whole = in_id_order(model.score(graph), "score")
    for split in ({"batch_size": 7}, {"partitions": 5}):
        np.testing.assert_allclose(in_id_order(model.score(graph, **split), "score"), whole, 1e-9)
    with pytest.raises(musigain.InputError, match="no snapshot"):
        musigain.take_snapshot(model, graph, tmp_path)
