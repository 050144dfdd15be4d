from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from musigain_labels import efficiency_labels
from musigain_labels.metrics.efficiency import survey
from musigain_labels.metrics.efficiency.reduction import reduce_graph
from musigain_labels.metrics.efficiency.removals import sample_detours
from musigain_labels.metrics.efficiency.survey import Survey
from musigain_labels.metrics.efficiency.sweep import Rule, sweep
from tests.labels.graphs import (
    SHAPES,
    adjacency,
    brute_force,
    random_graphs,
)


def assert_exact(graph):
    loss, pairs = brute_force(graph), max(1, len(graph) * (len(graph) - 1))
    labels = efficiency_labels(adjacency(graph), "all")
    np.testing.assert_allclose(labels.label * pairs, loss, rtol=1e-9, atol=1e-9)
    harmonic = nx.harmonic_centrality(graph)
    np.testing.assert_allclose(labels.details["own"] * pairs, [2 * harmonic[v] for v in graph])
    assert not labels.stderr.any()

    # Every rule for sharing a pair between its ends must reach the same total, in either engine.
    known = Survey.of(adjacency(graph)).with_remoteness(np.arange(0, len(graph), 3))
    core, reduction = known.core, known.reduction
    everyone, ones = np.arange(len(core.profile)), np.ones(len(core.profile))
    near = sweep(core, everyone, ones, Rule.plain(core, from_far_end=False))
    np.testing.assert_allclose(sum(reduction.unfold(*near)) + sum(reduction.inner), loss, atol=1e-9)
    nodes = everyone[~core.has_twin]
    for is_long in (False, True):
        engine = replace(known, is_long=np.full(len(known.size), is_long))
        (found,) = sample_detours(engine, everyone, ones, nodes)
        np.testing.assert_allclose(found.loss.sum(axis=1), near.detours[nodes], atol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_exact_labels_equal_brute_force(shape):
    assert_exact(SHAPES[shape])


@given(random_graphs())
def test_exact_labels_equal_brute_force_on_random_graphs(graph):
    assert_exact(graph)


def test_trees_fold_and_twins_merge():
    assert len(reduce_graph(adjacency(SHAPES["star"])).mass) == 1
    assert sorted(reduce_graph(adjacency(SHAPES["all twins"])).mass) == [4, 6]


def test_a_detached_pair_ranks_below_the_leaves_of_a_star():
    label = efficiency_labels(adjacency(nx.disjoint_union(SHAPES["star"], nx.path_graph(2)))).label
    assert label[0] > label[1:21].max()
    assert label[1:21].min() > label[21:].max()


def test_a_long_ring_has_its_closed_form():
    nodes = 3001
    whole = 2 * nodes * sum(1 / d for d in range(1, nodes // 2 + 1))
    path = 2 * sum((nodes - 1 - d) / d for d in range(1, nodes - 1))
    label = efficiency_labels(adjacency(nx.cycle_graph(nodes)), "all").label
    np.testing.assert_allclose(label * nodes * (nodes - 1), whole - path, rtol=1e-9)


def test_lanes_agree_with_one_source_at_a_time(large, monkeypatch):
    in_lanes = efficiency_labels(large, "all")
    monkeypatch.setattr(survey, "LONG", 0)
    np.testing.assert_allclose(in_lanes.label, efficiency_labels(large, "all").label, rtol=1e-9)


def test_detours_too_long_for_the_table_are_exact():
    wheel = nx.wheel_graph(700)
    rim = 699 * 2 * sum(1 / d for d in range(1, 350))
    whole = 2 * 2 * 699 + (700 * 699 - 2 * 2 * 699) / 2
    assert efficiency_labels(adjacency(wheel)).label[0] * 700 * 699 == pytest.approx(whole - rim)


def test_only_the_nodes_asked_for_are_labelled(large):
    nodes = np.arange(3, large.nodes, 7)
    some, whole = efficiency_labels(large, nodes=nodes), efficiency_labels(large)
    np.testing.assert_allclose(some.label[nodes], whole.label[nodes], rtol=1e-12)
    assert np.isnan(np.delete(some.label, nodes)).all()
