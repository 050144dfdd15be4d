"""Betweenness by Brandes's algorithm: exact up to a size, and beyond it from a sample of sources."""

import numpy as np

from musigain.graph import Graph
from musigain_labels import Adjacency, Runtime
from musigain_labels.execution.jit import Array, kernel
from musigain_labels.execution.tally import Tally, fingerprint
from musigain_labels.search import UNREACHED, search

EXACT_UP_TO, SAMPLE, BLOCK = 30_000, 4096, 128  # nodes


def betweenness(graph: Graph, runtime: Runtime) -> Array:
    sources = np.argsort(graph.id_hash)[: len(graph) if len(graph) <= EXACT_UP_TO else SAMPLE]
    blocks = np.split(sources, range(BLOCK, len(sources), BLOCK))
    key = fingerprint("betweenness", graph.fingerprint)
    shared = runtime.workers.put(graph.adjacency)
    total = Tally("Betweenness", key, _block, shared, blocks, runtime).advance(len(blocks))
    return total * len(graph) / len(sources) / 2


def _block(graph: Adjacency, sources: Array) -> Array:
    total, paths, dependency = np.zeros((3, graph.nodes))
    distance, order = np.full((2, graph.nodes), UNREACHED, np.int32)
    for source in sources.tolist():
        reached = order[: search(graph, source, distance, order)]
        _accumulate(graph, reached, distance, paths, dependency, total)
        distance[reached] = UNREACHED
    return total


@kernel
def _accumulate(
    graph: Adjacency, order: Array, distance: Array, paths: Array, dependency: Array, total: Array
) -> None:
    for node in order:
        paths[node], dependency[node] = distance[node] == 0, 0
        for other in graph.indices[graph.indptr[node] : graph.indptr[node + 1]]:
            if distance[other] < distance[node]:
                paths[node] += paths[other]
    for node in order[:0:-1]:
        total[node] += dependency[node]
        for other in graph.indices[graph.indptr[node] : graph.indptr[node + 1]]:
            if distance[other] < distance[node]:
                dependency[other] += paths[other] / paths[node] * (1 + dependency[node])
