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
