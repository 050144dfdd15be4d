"""Small graphs that between them reach every reduction and special case."""

import networkx as nx
import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from musigain_labels import Adjacency

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def adjacency(graph):
    edges = np.array(graph.edges, int).reshape(-1, 2)
    return Adjacency.from_edges(len(graph), *edges.T)


def without(graph, node):
    return graph.subgraph(set(graph) - {node}).copy()


def twins_with_trees():
    graph = nx.complete_bipartite_graph(2, 5)
    nx.add_path(graph, [2, 7, 8, 9, 10, 11, 12])
    graph.add_edges_from([(3, 13), (3, 14), (14, 15), (0, 16), (1, 17), (16, 17)])
    return graph


def theta():
    graph = nx.cycle_graph(19)
    nx.add_path(graph, [0, *range(19, 27), 8])
    graph.add_edges_from([(21, 27), (22, 28), (28, 29)])
    return graph


SHAPES = {
    "one node": nx.empty_graph(1),
    "no edges": nx.empty_graph(4),
    "one edge": nx.path_graph(2),
    "chain": nx.path_graph(25),
    "even ring": nx.cycle_graph(20),
    "odd ring": nx.cycle_graph(21),
    "theta": theta(),
    "star": nx.star_graph(20),
    "tree": nx.random_labeled_tree(45, seed=1),
    "balanced tree": nx.balanced_tree(2, 4),
    "twins": twins_with_trees(),
    "all twins": nx.complete_bipartite_graph(4, 6),
    "wheel": nx.wheel_graph(24),
    "ladder": nx.ladder_graph(12),
    "grid": nx.grid_2d_graph(5, 6),
    "clique": nx.complete_graph(7),
    "barbell": nx.barbell_graph(6, 3),
    "two hubs": nx.complete_multipartite_graph(1, 1, 60),
    "clustered": nx.powerlaw_cluster_graph(60, 2, 0.6, seed=2),
    "disconnected": nx.disjoint_union_all(
        [nx.karate_club_graph(), nx.path_graph(3), nx.empty_graph(2), nx.cycle_graph(5)]
    ),
}
SHAPES = {name: nx.convert_node_labels_to_integers(graph) for name, graph in SHAPES.items()}


@st.composite
def random_graphs(draw):
    nodes = draw(st.integers(2, 28))
    edges = draw(st.integers(nodes // 2, 2 * nodes))
    return nx.gnm_random_graph(nodes, edges, seed=draw(st.integers(0, 2**16)))


class Notebook:
    """A journal in memory."""

    def __init__(self):
        self.pages = {}

    def load(self, key):
        return self.pages.get(key)

    def save(self, key, arrays):
        self.pages[key] = arrays


def hang_ring(graph, anchors, chain, size=10):
    """Attach a small ring, by a chain of so many nodes from each of the `anchors`."""
    ring = range(len(graph), len(graph) + size)
    nx.add_cycle(graph, ring)
    for turn, anchor in enumerate(anchors):
        links = range(len(graph), len(graph) + chain)
        nx.add_path(graph, [anchor, *links, ring[turn * size // len(anchors)]])
    return graph


def awkward_shapes():
    """Graphs of a few thousand nodes, in which a few nodes hold much of some leader's loss."""

    def small_world():
        return nx.random_regular_graph(4, 2500, seed=1)

    def with_hubs():
        return nx.barabasi_albert_graph(2500, 2, seed=1)

    many = small_world()
    for anchor in range(20):
        hang_ring(many, [anchor], anchor // 2, 3 + anchor % 5)
    clique = nx.disjoint_union(small_world(), nx.complete_graph(12))
    clique.add_edge(0, 2500)
    communities = nx.disjoint_union_all(
        nx.barabasi_albert_graph(size, 3, seed=size) for size in (8, 1200, 30, 600, 100, 300)
    )
    for last, first in zip(
        (7, 1207, 1237, 1837, 1937, 2237), (8, 1208, 1238, 1838, 1938, 0), strict=True
    ):
        communities.add_edge(last, first)
    shapes = {
        "communities in a ring": communities,
        "ring on a chain": hang_ring(small_world(), [0], 6),
        "ring on two chains": hang_ring(small_world(), [0, 1], 6),
        "ring on four chains": hang_ring(with_hubs(), [5, 900, 1500, 2400], 6),
        "ring on a long chain": hang_ring(with_hubs(), [2000], 120),
        "ring on two long chains": hang_ring(small_world(), [0, 1], 60),
        "many rings": many,
        "clique on a bridge": clique,
        "grid with a ring": hang_ring(_numbered(nx.grid_2d_graph(45, 45)), [1000], 12),
        "long ring with a ring": hang_ring(nx.cycle_graph(1500), [0], 12),
        "caves": nx.connected_caveman_graph(60, 12),
    }
    return {name: _numbered(graph) for name, graph in shapes.items()}


def _numbered(graph):
    return nx.convert_node_labels_to_integers(graph)


def brute_force(graph):
    """Each node's loss, by removing it."""

    def total(g):
        return nx.global_efficiency(g) * len(g) * (len(g) - 1)

    whole = total(graph)
    return np.array([whole - total(without(graph, node)) for node in graph])
