"""Labels against igraph's betweenness and release 0.2.0, and sampled labels against exact ones."""

from functools import partial
from unittest.mock import patch

import igraph
import networkx as nx
import numpy as np
from scipy.sparse import csgraph
from scipy.stats import kendalltau

import musigain
from benchmarks.harness import Table, main, seconds, side_by_side
from benchmarks.release import cpu_seconds, kept, on_release
from musigain.ranking.evaluator import TRUTH_SOURCES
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
from musigain_labels.metrics.efficiency.doubt import Ranking
from musigain_labels.metrics.efficiency.reduction import reduce_graph
from musigain_labels.ranks import TOP_SHARE, top_size
from tests.labels.graphs import adjacency, awkward_shapes

SMALL = ["chinook", "spotify-tracks", "dbpedia-music", "lastfm-kg", "lastfm-hetrec", "acm"]
SMALL += ["cora", "citeseer", "bitcoin-otc", "bitcoin-alpha"]
LARGE = ["mtg-jamendo", "spotify-playlists"]
GRID = "dismantling/eu-powergrid.csv.gz"
TASKS = [("mtg-jamendo", "artist"), ("spotify-playlists", "artist"), ("spotify-playlists", "song")]
TASKS += [("classical", "relation")]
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
    """The least CPU time of a few turns each. On a large graph, igraph's is scaled up from a part."""
    warm_up()
    table = Table("graph", "nodes", "core nodes", "ours (s)", "igraph (s)", "speed-up")
    for name in [*SMALL, GRID]:
        if name == GRID:
            table.geometric_means("speed-up")
        graph = load(name).adjacency
        ours = partial(efficiency_labels, graph, "all", runtime=ONE_THREAD)
        part = 1 + graph.nodes // 3_000
        theirs = partial(as_igraph(graph).betweenness, sources=range(0, graph.nodes, part))
        turns = [[cpu_seconds(run)[1] for run in (ours, theirs)] for _ in range(max(1, 4 - part))]
        times = np.min(turns, axis=0) * [1, part]
        table.add(name, graph.nodes, len(reduce_graph(graph).mass), *times, times[1] / times[0])


def _release_labels(indptr, indices, nodes, sources):
    from musigain_labels import Adjacency, Runtime, Threads, efficiency_labels

    efficiency_labels(Adjacency.from_edges(9, np.arange(9), np.arange(1, 10) % 9), 2)  # compiles
    graph, options = Adjacency(indptr, indices), {"settle": [nodes], "runtime": Runtime(Threads(1))}
    labels, time = cpu_seconds(efficiency_labels, graph, int(sources) or "auto", **options)
    return {"label": labels.label, "stderr": labels.stderr, "seconds": time}


def release_labels(name, graph, type_, sources=0):
    given = graph.adjacency._asdict() | {"nodes": graph.of_types(type_), "sources": sources}
    key = f"{name}-release-{sources or type_}"
    return kept(key, partial(on_release, _release_labels, **given))


def truth_of(name, graph):
    """Exact labels, except on `classical`."""

    def compute():
        if name == "classical":
            return _large_sample(graph.adjacency, graph.of_types("relation"))
        return {"label": efficiency_labels(graph.adjacency, "all").label}

    return kept(f"{name}-truth", compute)["label"]


def _large_sample(graph, nodes):
    """32,768 sources for the top 12%, and all for the nodes that those leave near a boundary."""
    label = efficiency_labels(graph, nodes=nodes).label
    top = nodes[np.argsort(-label[nodes])[: len(nodes) * 12 // 100]]
    sample = efficiency_labels(graph, 32_768, nodes=top, seed=4242)
    label[top] = sample.label[top]
    ranking = Ranking(nodes, label, np.nan_to_num(sample.stderr))
    near = np.unique(np.concatenate([ranking.near(size, 3) for size in _tops(nodes)]))
    label[near] = efficiency_labels(graph, "all", nodes=near).label[near]
    return {"label": label}


def _tops(nodes):
    return 100, top_size(len(nodes), 0.01), top_size(len(nodes), TOP_SHARE)


def _agreement(label, truth, nodes, size):
    """A pick counts if its true label ties with the last that belongs."""
    picks = nodes[np.argsort(-label[nodes], kind="stable")[:size]]
    return float(np.mean(truth[picks] >= np.sort(truth[nodes])[-size] * (1 - 1e-9)))


def _errors(label, stderr, truth, nodes):
    """In standard errors, of the true top 10%, the best first."""
    top = nodes[np.argsort(-truth[nodes])[: len(nodes) // 10]]
    return np.abs(label - truth)[top] / (stderr[top] + 1e-9 * truth[top])


def default(load, tasks=TASKS):
    """One target type. `order` is Kendall's tau among the true top 100."""
    warm_up()
    tops = "top 100", "top 1%", "top 5%"
    table = Table("task", "by", "CPU s", *tops, "order", "coverage", "worst leader (errors)")
    for name, type_ in tasks:
        graph = load(name)
        nodes, truth = graph.of_types(type_), truth_of(name, graph)
        leaders = nodes[np.argsort(-truth[nodes])[:100]]
        ours, time = cpu_seconds(
            efficiency_labels, graph.adjacency, nodes=nodes, runtime=ONE_THREAD
        )
        now = {"label": ours.label, "stderr": ours.stderr, "seconds": time}
        for by, found in ("0.2.0", release_labels(name, graph, type_)), ("now", now):
            label = found["label"]
            errors = _errors(label, found["stderr"], truth, nodes)
            table.add(
                *(f"{name} {type_}", by, float(found["seconds"])),
                *(f"{_agreement(label, truth, nodes, size):.3f}" for size in _tops(nodes)),
                *(kendalltau(label[leaders], truth[leaders])[0], np.mean(errors < 1.96)),
                errors[:100].max(),
            )


def equal_time(load, names=(*SMALL, *LARGE)):
    """Each type alone, from the most sources that take no longer than 1,024 did in release 0.2.0."""
    warm_up()
    headers = "0.2.0 (s)", "its top 5%", "sources", "ours (s)", "top 5%", "coverage", "worst leader"
    table = Table("graph", "type", *headers)
    for name in names:
        graph = load(name)
        truth = truth_of(name, graph)
        for type_ in (type_ for type_, count in graph.node_types.counts().items() if count >= 1000):
            nodes, before = graph.of_types(type_), release_labels(name, graph, type_, 1024)
            sources, ours, time = _most_sources(graph.adjacency, nodes, before["seconds"])
            old, new = (
                f"{_agreement(label, truth, nodes, _tops(nodes)[2]):.3f}"
                for label in (before["label"], ours.label)
            )
            errors = _errors(ours.label, ours.stderr, truth, nodes)
            table.add(
                *(name, type_, float(before["seconds"]), old, sources, time, new),
                *(np.mean(errors < 1.96), errors[:100].max()),
            )


def _most_sources(graph, nodes, allowed):
    best = None
    for sources in 1024 << np.arange(7):
        options = {"nodes": nodes, "runtime": ONE_THREAD}
        labels, time = cpu_seconds(efficiency_labels, graph, int(sources), **options)
        if best and time > allowed:
            break
        best = int(sources), labels, time
        if not labels.stderr[nodes].any():
            break
    return best


def awkward(_, seeds=20, sources=256):
    """The shapes of the tests, in which a few nodes hold much of some leader's loss."""
    table = Table("shape", "coverage", "worst of 20 leaders (errors)", "worst of the top 10%")
    for name, shape in awkward_shapes().items():
        graph = adjacency(shape)
        truth = efficiency_labels(graph, "all").label
        top, everyone = np.argsort(-truth)[: graph.nodes // 10], np.arange(graph.nodes)
        runs = (efficiency_labels(graph, sources, nodes=top, seed=seed) for seed in range(seeds))
        errors = np.array([_errors(run.label, run.stderr, truth, everyone) for run in runs])
        table.add(name, np.mean(errors < 1.96), errors[:, :20].max(), errors.max())


def judging(load, name="classical", type_="relation"):
    """The truth that `run` is judged against. Its error is the root mean square over the top 10%."""
    warm_up()
    graph = load(name)
    nodes, truth = graph.of_types(type_), truth_of(name, graph)
    top = nodes[np.argsort(-truth[nodes])[: len(nodes) // 10]]
    options = {"nodes": nodes, "seed": 1, "runtime": ONE_THREAD}
    ours, time = cpu_seconds(efficiency_labels, graph.adjacency, TRUTH_SOURCES, **options)
    now = {"label": ours.label, "seconds": time}
    table = Table("by", "CPU s", "relative error", "top 5%")
    for by, found in ("0.2.0", release_labels(name, graph, type_, 4096)), ("now", now):
        error = np.sqrt(np.mean((found["label"][top] / truth[top] - 1) ** 2))
        table.add(
            by,
            float(found["seconds"]),
            error,
            _agreement(found["label"], truth, nodes, _tops(nodes)[2]),
        )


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
        with patch.multiple(connectivity, EXACT_NODES=0, MOST_SOLVES=graph.nodes // 20):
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
    main([exact, default, equal_time, awkward, judging, metrics, brute_force, shapes], __doc__)
