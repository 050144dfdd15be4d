import numpy as np

from musigain_labels import efficiency_labels, probe
from tests.labels.graphs import (
    SHAPES,
    adjacency,
    brute_force,
)


def test_one_probe_averages_to_the_truth():
    graph = SHAPES["twins"]
    probes = [probe(adjacency(graph), 1, keep=np.array([[node]])) for node in graph]
    mean = np.mean([found.loss.sum(axis=(0, 1)) for found in probes], axis=0)
    np.testing.assert_allclose(mean, brute_force(graph), rtol=1e-6)


def test_probes_estimate_the_loss_and_keep_their_sources(large):
    probes = probe(large, 64)
    loss = efficiency_labels(large, "all").label * large.nodes * (large.nodes - 1)
    assert np.median(np.abs(probes.loss.sum(axis=1).mean(axis=0) / loss - 1)) < 0.05
    again = probe(large, 64, seed=9, keep=np.where(np.arange(64)[:, None] == 5, -1, probes.sources))
    kept = np.arange(64) != 5
    assert (again.sources == probes.sources).all(axis=1).tolist() == kept.tolist()
    assert np.array_equal(again.loss[kept], probes.loss[kept])
