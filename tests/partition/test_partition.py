import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numba
import numpy as np
import pytest

from musigain.partition import metis, propagation
from musigain.partition.assignment import partition
from musigain.storage.journal import FolderJournal
from musigain.storage.location import Location
from musigain_labels import Runtime
from musigain_labels.adjacency import Adjacency

needs_metis = pytest.mark.skipif(not metis.is_installed(), reason="METIS is not installed")


@pytest.mark.parametrize("has_metis", [pytest.param(True, marks=needs_metis), False])
def test_parts_are_even_and_cut_few_edges(graph, has_metis, monkeypatch):
    if not has_metis:
        monkeypatch.setitem(sys.modules, "pymetis", None)
    part, edges = partition(graph, 4, Runtime()), graph.adjacency
    assert np.bincount(part) == pytest.approx([len(graph) / 4] * 4, rel=0.15)
    assert (part[edges.rows] != part[edges.indices]).mean() < 0.1  # 0.75 by chance


@needs_metis
def test_a_job_does_not_resume_with_the_other_methods_parts(graph, tmp_path, monkeypatch):
    runtime = Runtime(journal=FolderJournal(Location.of(tmp_path)))
    by_metis = partition(graph, 4, runtime)
    monkeypatch.setitem(sys.modules, "pymetis", None)
    without = partition(graph, 4, runtime)
    assert np.array_equal(without, propagation.cut(*graph.adjacency, 4))
    assert not np.array_equal(without, by_metis)


@pytest.mark.parametrize(
    ("shape", "most_cut"),
    [
        (nx.ring_of_cliques(120, 5), 8),
        (nx.disjoint_union_all([nx.path_graph(3)] * 200), 0),
        (nx.star_graph(599), 450),
        (nx.empty_graph(600), 0),
    ],
    ids=["ring of cliques", "small components", "star", "no edges"],
)
def test_label_propagation_keeps_its_balance_and_finds_obvious_cuts(shape, most_cut):
    src, dst = np.random.default_rng(0).permutation(600)[
        np.array(shape.edges, int).reshape(-1, 2).T
    ]
    part = propagation.cut(*Adjacency.from_edges(600, src, dst), 4)
    assert np.bincount(part).max() <= 150 * (1 + propagation.SLACK)
    assert np.count_nonzero(part[src] != part[dst]) <= most_cut


@needs_metis
def test_other_threads_random_numbers_change_no_part(graph):
    rand, stop = ctypes.CFUNCTYPE(ctypes.c_int)(("rand", ctypes.CDLL(None))), np.zeros(1, bool)

    @numba.njit("(boolean[:],)", nogil=True)
    def draw(stop):  # as Ray's network threads do now and then
        while not stop[0]:
            rand()

    quiet = partition(graph, 4, Runtime())
    with ThreadPoolExecutor() as pool:
        pool.submit(draw, stop)
        try:
            disturbed = [partition(graph, 4, Runtime()) for _ in range(5)]
        finally:
            stop[0] = True
    assert all(np.array_equal(part, quiet) for part in disturbed)


@needs_metis
def test_a_failure_names_metis_and_its_cause(graph):
    with pytest.raises(ChildProcessError, match=r"(?s)METIS failed.*ValueError"):
        metis.cut(*graph.adjacency, "two")
