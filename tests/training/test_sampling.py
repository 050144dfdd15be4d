from collections import Counter
from itertools import pairwise

import numba
import numpy as np
import pytest
import torch

from musigain.config.settings import NetworkSettings
from musigain.training.sampling import FILLER, Sampler
from tests.samples import prepare_small

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def messages(graph, labels):
    return prepare_small(graph, labels).problem.messages


def neighbours_drawn(sample, layer):
    indptr, indices, _, keep, _ = sample.blocks[layer]
    rows = [slice(*ends) for ends in pairwise(indptr)]
    return {
        int(node): (sample.nodes[indices[row].numpy()].tolist(), keep[row].tolist())
        for node, row in zip(sample.nodes, rows, strict=False)
        if node != FILLER
    }


def test_a_row_is_a_self_loop_and_distinct_neighbours(graph, messages):
    sample = Sampler(messages, 3, NetworkSettings(layers=2, dropout=0.5))(
        np.arange(0, 900, 9), np.uint64(1), CPU
    )
    indptr, indices = graph.adjacency
    for node, ((first, *others), _) in neighbours_drawn(sample, 0).items():
        real = set(indices[indptr[node] : indptr[node + 1]])
        assert first == node
        assert set(others) <= real
        assert len(set(others)) == len(others) == min(3, len(real))


def test_draws_depend_on_neither_the_batch_nor_the_threads(messages):
    sampler = Sampler(messages, 2, NetworkSettings(layers=3, dropout=0.5))
    threads = torch.get_num_threads()
    whole = sampler(np.arange(200), np.uint64(7), CPU)
    torch.set_num_threads(1)
    numba.set_num_threads(1)
    part = sampler(np.arange(150, 90, -1), np.uint64(7), CPU)
    torch.set_num_threads(threads)
    for layer in range(3):
        assert neighbours_drawn(part, layer).items() <= neighbours_drawn(whole, layer).items()
    assert neighbours_drawn(sampler(np.arange(200), np.uint64(8), CPU), 2) != neighbours_drawn(
        whole, 2
    )


def test_every_neighbour_is_as_likely(graph, messages):
    hub = np.argmax(graph.adjacency.degree, keepdims=True)
    sampler = Sampler(messages, 3, NetworkSettings(layers=1))
    counts = Counter(
        node for key in range(4000) for node in sampler(hub, np.uint64(key), CPU).nodes[1:]
    )
    expected = 4000 * 3 / graph.adjacency.degree.max()
    assert len(counts) == graph.adjacency.degree.max()
    assert max(abs(count - expected) for count in counts.values()) < 4 * expected**0.5


def test_drop_edge_drops_its_share_and_no_self_loop(messages):
    whole, thinned = (
        Sampler(messages, 5, NetworkSettings(layers=1, drop_edge=rate))(
            np.arange(500), np.uint64(3), CPU
        ).blocks[0]
        for rate in (0, 0.3)
    )
    assert thinned.indices[thinned.indptr[:-1]].tolist() == list(range(500))
    assert (len(thinned.indices) - 500) / (len(whole.indices) - 500) == pytest.approx(0.7, abs=0.04)
