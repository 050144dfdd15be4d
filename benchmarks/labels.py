"""Labels against igraph's betweenness, and sampled labels against exact ones."""

import statistics
from functools import partial
from unittest.mock import patch

import igraph
import networkx as nx
import numpy as np
from scipy.sparse import csgraph

import musigain
from benchmarks.harness import Table, main, seconds, side_by_side
from musigain.ranking.metrics import top_accuracy
from musigain_labels import (
    Adjacency,
    Runtime,
    Threads,
    connectivity_labels,
    cut_off,
    efficiency_labels,
    spectrum_labels,
)
from musigain_labels.metrics import connectivity
from musigain_labels.metrics.efficiency.estimate import EXACT_UP_TO
from musigain_labels.metrics.efficiency.reduction import reduce_graph

SMALL = ["chinook", "spotify-tracks", "dbpedia-music", "lastfm-kg", "lastfm-hetrec", "acm"]
SMALL += ["cora", "citeseer", "bitcoin-otc", "bitcoin-alpha"]
LARGE = ["mtg-jamendo", "spotify-playlists"]
ONE_THREAD = Runtime(Threads(1))


def as_igraph(graph):
    return igraph.Graph(
        graph.nodes, np.column_stack([graph.rows, graph.indices])[graph.rows < graph.indices]
    )


def warm_up():
    graph = musigain.Graph.from_tables(*musigain.generate("pop", 0.1)).adjacency
    for labels in (partial(efficiency_labels, sources=32), spectrum_labels, connectivity_labels):
        labels(graph)


def exact(load):
    warm_up()
    table = Table("graph", "nodes", "core nodes", "ours (s)", "igraph (s)", "speed-up")
    for name in SMALL:
        graph = load(name).adjacency
        contenders = {
            "ours": partial(efficiency_labels, graph, "all", runtime=ONE_THREAD),
            "igraph": as_igraph(graph).betweenness,
        }
        ours, theirs = side_by_side(
            contenders, 1 + 2 * (40_000 // len(graph.indices)), warm_up=False
        ).values()
        table.add(name, graph.nodes, len(reduce_graph(graph).mass), ours, theirs, theirs / ours)
    table.geometric_means("speed-up")


def sampled(load, count=256):
    """Ours includes the reductions, the small components and the standard errors."""
    warm_up()
    table = Table("graph", "nodes", "ours (ms a source)", "igraph (ms a source)", "speed-up")
    for name in [*LARGE, "classical"]:
        graph = load(name).adjacency
        sources = np.random.default_rng(0).choice(graph.nodes, count, replace=False).tolist()
        contenders = {
            "ours": partial(efficiency_labels, graph, count, runtime=ONE_THREAD),
            "igraph": partial(as_igraph(graph).betweenness, sources=sources),
        }
        ours, theirs = side_by_side(contenders, 1, warm_up=False).values()
        table.add(name, graph.nodes, 1000 * ours / count, 1000 * theirs / count, theirs / ours)


def agreement(load, seeds=3):
    table = Table(
        "graph",
        "type",
        "default's sources",
        "default",
        "1,024 sources",
        "coverage, default",
        "coverage, 1,024",
    )
    for name in SMALL + LARGE:
        graph = load(name)
        exact_labels = efficiency_labels(graph.adjacency, "all")
        truth = exact_labels.label
        is_sampled = len(reduce_graph(graph.adjacency).mass) > EXACT_UP_TO
        held = [efficiency_labels(graph.adjacency, 1024, seed=seed) for seed in range(seeds)]
        for type_ in (type_ for type_, count in graph.node_types.counts().items() if count >= 1000):
            nodes = graph.of_types(type_)
            default = (
                efficiency_labels(graph.adjacency, settle=[nodes]) if is_sampled else exact_labels
            )
            (found, covered), at_1024 = (
                np.mean([_judge(labels, truth, nodes, graph.id_hash) for labels in runs], axis=0)
                for runs in ([default], held)
            )
            sources = default.summary.split()[2] if default.stderr.any() else "all"
            table.add(name, type_, sources, found, at_1024[0], covered, at_1024[1])
    for header, values in list(table.columns.items())[3:]:
        print(f"{header}: mean {statistics.mean(values):.3f}, least {min(values):.3f}")


def _judge(labels, truth, nodes, id_hash):
    """Top-5% agreement, and the share of the top 10% that the 95% intervals cover."""
    top = nodes[np.argsort(-truth[nodes])[: len(nodes) // 10]]
    is_covered = np.abs(labels.label - truth)[top] <= 1.96 * labels.stderr[top] + 1e-9 * truth[top]
    return top_accuracy(labels.label[nodes], truth[nodes], id_hash[nodes]), is_covered.mean()


def metrics(load):
    warm_up()
    table = Table("graph", "efficiency (s)", "its sources", "spectrum (s)", "connectivity (s)")
    for name in ("mtg-jamendo", "classical"):
        graph, made = load(name), []
        times = [
            seconds(
                lambda metric=metric, graph=graph, made=made: made.append(
                    musigain.label(graph, metric=metric)
                )
            )
            for metric in ("efficiency", "spectrum", "connectivity")
        ]
        table.add(
            name,
            times[0],
            musigain.labelling.description(made[0])["summary"].split()[2],
            *times[1:],
        )


def brute_force(load):
    """Top-5% agreement with the definitions, over all nodes, and NetworkX's time for efficiency."""
    graphs = {
        "generated pop × 0.06": musigain.Graph.from_tables(
            *musigain.generate("pop", 0.06)
        ).adjacency,
        "lastfm-hetrec's 800 best-linked users": _densest(
            load("lastfm-hetrec").exclude("node-type:artist"), 800
        ),
    }
    table = Table("graph", "nodes", "cut vertices", "screened", "spectrum", "connectivity")
    for name, graph in graphs.items():
        graph = graph.induced(
            np.flatnonzero(graph.components() == np.bincount(graph.components()).argmax())
        )
        dense, order = graph.matrix().toarray(), np.arange(graph.nodes)
        whole = _eigenvalues(dense)
        rests = np.array([_eigenvalues(np.delete(np.delete(dense, v, 0), v, 1)) for v in order])
        spectrum = ((1 - rests) ** 4).sum(axis=1) - ((1 - whole) ** 4).sum()
        fall = whole[1] * (1 + cut_off(graph) / graph.nodes) - rests[:, 1]
        with patch.object(connectivity, "MOST_SOLVES", graph.nodes // 20):
            ours = connectivity_labels(graph)
        counts = [
            int((ours.details["solution"] == how).sum()) for how in ("cut vertex", "screened")
        ]
        found = (
            top_accuracy(spectrum_labels(graph).label, spectrum, order),
            top_accuracy(ours.label, fall, order),
        )
        table.add(name, graph.nodes, *counts, *found)

    graph = musigain.Graph.from_tables(*musigain.generate("pop", 0.04)).adjacency
    peer = nx.from_scipy_sparse_array(graph.matrix())
    theirs = seconds(
        lambda: [nx.global_efficiency(nx.restricted_view(peer, [v], []).copy()) for v in peer]
    )
    ours = side_by_side({"ours": partial(efficiency_labels, graph, "all", runtime=ONE_THREAD)})[
        "ours"
    ]
    print(
        f"\nRemove and recompute on {graph.nodes} nodes: NetworkX {theirs:.0f} s, ours {1000 * ours:.0f} ms."
    )


def _densest(graph, nodes):
    return graph.adjacency.induced(np.argsort(-graph.adjacency.degree, kind="stable")[:nodes])


def _eigenvalues(dense):
    return np.linalg.eigvalsh(csgraph.laplacian(dense, normed=True))


def shapes(load, nodes=100_000, count=64):
    warm_up()
    line, side = np.arange(nodes), round(nodes**0.5)
    edges = {
        "random, mean degree 4": np.random.default_rng(0).integers(0, nodes, (2, 2 * nodes)),
        "path": (line[:-1], line[1:]),
        "ring": (line, np.roll(line, 1)),
        "grid": np.array(nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, side)).edges).T,
        "star": (line[1:], 0 * line[1:]),
    }
    graphs = {name: Adjacency.from_edges(nodes, *ends) for name, ends in edges.items()}
    times = side_by_side(
        {n: partial(efficiency_labels, g, count, runtime=ONE_THREAD) for n, g in graphs.items()},
        3,
        False,
    )
    table = Table("shape", "ms a source", "against random")
    for name, time in times.items():
        table.add(name, 1000 * time / count, time / next(iter(times.values())))


if __name__ == "__main__":
    main([exact, sampled, agreement, metrics, brute_force, shapes], __doc__)
