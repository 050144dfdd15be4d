import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from scipy.stats import trim_mean

from musigain.config.settings import FeatureSettings
from musigain.features.measures import clustering, coreness, log_walks, pagerank
from musigain.features.names import trigrams
from musigain.features.probes import Landmarks, bare_estimates, log_loss, summarise
from musigain.features.survey import survey
from musigain_labels import Runtime, efficiency_labels
from tests.labels.graphs import SHAPES, adjacency, random_graphs


@given(random_graphs())
def test_structure_equals_networkx(graph):
    ours = adjacency(graph)
    assert coreness(ours).tolist() == list(nx.core_number(graph).values())
    assert clustering(ours) == pytest.approx(list(nx.clustering(graph).values()))
    theirs = nx.pagerank(graph, tol=1e-10, max_iter=1000)
    assert pagerank(ours) / len(graph) == pytest.approx(list(theirs.values()), rel=1e-3)


def test_walks_count_the_nodes_of_a_tree():
    distances = nx.floyd_warshall_numpy(SHAPES["tree"])
    for length, counts in enumerate(np.expm1(log_walks(adjacency(SHAPES["tree"]))).T, 2):
        assert counts == pytest.approx((distances == length).sum(axis=1))


def test_similar_names_get_similar_vectors_in_any_script():
    names = ["Björk Live", "BJO\u0308RK LIVE", "Björk Lives", "東京事変", "東京事変 2", None]
    vectors = trigrams(pa.chunked_array([names]), 512)
    cosine = vectors @ vectors.T
    assert cosine[0, 1] == pytest.approx(1)
    assert min(cosine[0, 2], cosine[3, 4]) > 0.7
    assert abs(cosine[0, 3]) < 0.3
    assert not vectors[5].any()


def test_probe_summaries_equal_scipys():
    loss = np.random.default_rng(0).exponential(5, (20, 2, 7)).astype(np.float32)
    total = loss.sum(axis=1)
    weights = np.tile(np.arange(20) / 190, (2, 1))
    expected = (
        weights[0] @ total,
        total.mean(axis=0),
        np.median(total, axis=0),
        trim_mean(total, 0.1),
    )
    estimates = bare_estimates(summarise(loss, Landmarks(None, weights, None, 7)))
    for found, wanted in zip(estimates.values(), expected, strict=True):
        assert np.exp(found) * 7 - 1 == pytest.approx(wanted, rel=1e-5)


def test_calibration_brings_the_probes_nearer_to_the_true_closeness(graph):
    own = efficiency_labels(graph.adjacency, "all").details["own"] * len(graph) * (len(graph) - 1)
    errors = []
    for seed in range(5):
        measures = survey(graph, FeatureSettings(), seed, (), Runtime()).measures
        means = measures["own calibrated mean"], measures["own mean"]
        errors.append([np.abs(mean - log_loss(own, len(graph))).mean() for mean in means])
    calibrated, plain = np.mean(errors, axis=0)
    assert calibrated < 0.9 * plain


def test_a_probe_that_has_left_is_replaced_and_its_landmark_goes_silent(model, graph):
    gone = model.space.probe_ids[3][0]
    smaller = graph.exclude(f"id:{gone}")
    found = model.space.survey(smaller, Runtime())
    same = [
        old[0] == new[0] for old, new in zip(model.space.probe_ids, found.probe_ids, strict=True)
    ]
    assert same == [True] * 3 + [False] + [True] * 4
    landmarks = model.space.encode(smaller, found).inputs.features[:, -8:]
    assert landmarks.any(axis=0).tolist() == same
