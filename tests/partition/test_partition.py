import ctypes
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from musigain.partition import metis
from musigain.partition.assignment import partition
from musigain_labels import Runtime


def test_parts_are_even_and_cut_few_edges(graph):
    part, edges = partition(graph, 4, Runtime()), graph.adjacency
    assert np.bincount(part) == pytest.approx([len(graph) / 4] * 4, rel=0.1)
    assert (part[edges.rows] != part[edges.indices]).mean() < 0.3  # 0.75 by chance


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


def test_a_failure_names_metis_and_its_cause(graph):
    with pytest.raises(ChildProcessError, match=r"(?s)METIS failed.*TypeError"):
        metis.cut(*graph.adjacency, "two")
