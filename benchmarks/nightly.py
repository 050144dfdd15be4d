"""Rescoring, the model against labels, reported changes against real ones, and new nodes."""

import json
import statistics
import sys
import tempfile
from functools import partial
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from matplotlib.figure import Figure

import musigain
from benchmarks.harness import Table, main, seconds
from benchmarks.release import cpu_seconds, kept, on_release
from benchmarks.scale import KEPT, catalogue, command, default_run
from musigain.labelling.labels import by_node
from musigain.nightly.changes import Night, find_changes
from musigain.ranking.metrics import spearman, top_accuracy
from musigain_labels import Adjacency, Runtime, Threads
from musigain_labels.metrics.efficiency.paired import Paired, paired_labels
from musigain_labels.ranks import TOP_SHARE, top_size


def tables_of(graph):
    nodes = pa.table(graph.identify(np.arange(len(graph))))
    if "year" in graph.nodes.column_names:
        nodes = nodes.append_column("release_date", graph.nodes["year"].cast(pa.int32()))
    src, dst, types = graph.edges
    columns = {"src": nodes["id"].take(src), "dst": nodes["id"].take(dst)}
    return pa.table(columns | {"type": pa.array(types.names).take(types.codes)}), nodes


def next_night(graph, random, also_gone=(), percent=2):
    """Some of the songs change. Half leave. Half arrive with the links of a random song, and one in
    four of those also with one link of another.
    """
    songs = random.permutation(graph.of_types("song"))
    gone, like, other = np.split(songs[: 3 * (percent * len(songs) // 200)], 3)
    (edges, nodes), (src, dst, _), ids = tables_of(graph), graph.edges, graph.nodes["id"]
    new_ids = pa.array([f"song:new-{n}" for n in random.integers(2**62, size=len(like))], ids.type)
    incident = np.concatenate([src, dst], dtype=np.int64)
    order = np.argsort(incident, kind="stable")
    rows, owners = [], []
    for number, pair in enumerate(zip(like, other, strict=True)):
        own, foreign = (
            order[slice(*incident.searchsorted([s, s + 1], sorter=order))] for s in pair
        )
        links = [*own, *random.permutation(foreign)[: int(random.random() < 0.25)]]
        rows += links
        owners += [number] * len(links)
    added = {
        "src": new_ids.take(owners),
        "dst": ids.take(np.concatenate([dst, src])[rows]),
        "type": edges["type"].take(np.array(rows) % len(src)),
    }
    nodes = pa.concat_tables([nodes, nodes.take(like).set_column(0, "id", new_ids)])
    grown = musigain.Graph.from_tables(pa.concat_tables([edges, pa.table(added)]), nodes)
    mask = np.zeros(len(grown), bool)
    mask[grown.find(ids.take(gone))] = mask[grown.find(list(also_gone))] = True
    return grown.without(mask)


def rescoring(_):
    """The second night on `classical`, as a command, which also measures what moved."""
    model, tonight = default_run(), KEPT / "classical-next"
    tonight.mkdir(exist_ok=True)
    changed = next_night(musigain.read_graph(catalogue()), np.random.default_rng(0))
    for name, rows in zip(("edges", "nodes"), tables_of(changed), strict=True):
        pq.write_table(rows, tonight / f"{name}.parquet")
    table = Table("night", "seconds", "of which the audit", "peak MB", "report (MB)")
    with tempfile.TemporaryDirectory() as store:
        for name, folder in (("first", catalogue()), ("second", tonight), ("unchanged", tonight)):
            flags = "--model", model, "--out", store, "--set", f"nightly.audit={name != 'first'}"
            time = seconds(partial(command, "rescore", folder, *flags))
            night = Path(store, json.loads(Path(store, "latest.json").read_text())["path"])
            stages = json.loads((night / "metrics.json").read_text())["stages"]
            facts = stages["audit"]["seconds"], max(stage["peak_mb"] for stage in stages.values())
            facts += ((night / "report.html").stat().st_size / 1e6,)
            table.add(name, time, *(facts if name != "unchanged" else [None] * 3))
            if name == "second":
                print({name: stage["seconds"] for name, stage in stages.items()}, file=sys.stderr)


def routes(load, plot="docs/routes.svg"):
    """Accuracy against wall time, on a catalogue in which 2% of the songs have changed since training.

    The truth is 4,096 independent sources. Reading is left out of both routes.
    """
    table = Table("graph", "route", "seconds", "top-5% accuracy")
    figure = Figure((8, 3), layout="constrained")
    tasks = {"classical": "relation", "spotify-playlists": "artist"}
    for axes, (name, type_) in zip(figure.subplots(1, 2, sharey=True), tasks.items(), strict=True):
        graph = load(name)
        if name == "classical":
            model = musigain.load_model(default_run())
        else:
            model = musigain.train(graph, musigain.label(graph, settle=type_), type_)
        model.score(graph)  # so that neither route is timed compiling
        graph = next_night(graph, np.random.default_rng(0))
        nodes, points = graph.of_types(type_), {}
        truth = by_node(graph, musigain.label(graph, type_, sources=4096, seed=99), "label")[nodes]
        ways = {
            f"{k:,} sources": partial(musigain.label, graph, type_, sources=k)
            for k in (64, 128, 256, 512, 1024)
        }
        for route, way in (ways | {"model": partial(model.score, graph)}).items():
            found = []
            time = seconds(lambda way=way, found=found: found.append(way()))
            points[route] = (
                time,
                top_accuracy(-by_node(graph, found[0], "rank")[nodes], truth, graph.id_hash[nodes]),
            )
            table.add(name, route, *points[route])
        axes.plot(*points.pop("model"), "*", markersize=12, color="#d9782d", label="model")
        axes.plot(
            *zip(*points.values(), strict=True),
            ".-",
            color="#1f5fa8",
            label="labels, 64 to 1,024 sources",
        )
        axes.set(title=f"{name}: {type_}", xlabel="seconds", ylabel="top-5% accuracy", xlim=0)
    axes.legend(loc="lower right")
    figure.savefig(plot, metadata={"Date": None, "Creator": None})


def twenty_nights(load, name="spotify-tracks", type_="artist"):
    """Entries and exits, against exact labels. On the tenth night a probe is deleted."""
    graphs, random = [load(name)], np.random.default_rng(0)
    model = musigain.train(graphs[0], musigain.label(graphs[0]), type_)
    for night in range(1, 21):
        probes = [ids[0] for ids in model.space.probe_ids if graphs[-1].meanings(ids[0])]
        graphs.append(next_night(graphs[-1], random, probes[: night == 10]))
    exact = [musigain.label(graph, type_, sources="all") for graph in graphs]
    ranked = {
        "model": [model.score(graph) for graph in graphs],
        "exact labels": exact,
        "256 sources": [musigain.label(graph, type_, sources=256) for graph in graphs],
    }

    def crossings(results):
        tops = [
            set(t.filter(pc.less_equal(t["rank"], top_size(len(t), TOP_SHARE)))["id"].to_pylist())
            for t in results
        ]
        return {
            (night, id_, "entered" if id_ in after else "left")
            for night, (before, after) in enumerate(pairwise(tops))
            for id_ in before ^ after
        }

    real = crossings(exact)
    table = Table("ranked by", "confirmed by", "reported", "share real", "real ones missed", "of")
    for route, results in ranked.items():
        nights = [
            Night(
                graph,
                rows if route == "model" else rows.append_column("estimate", rows["label"]),
                {"metric": "efficiency"},
            )
            for graph, rows in zip(graphs, results, strict=True)
        ]
        ways = {"nothing": crossings(results)} if route != "exact labels" else {}
        for way, sources in (
            ("exact labels (the default here)", None),
            ("256 paired sources", 256),
        ):
            ways[way] = {
                (night, row["id"], row["change"])
                for night, pair in enumerate(pairwise(nights))
                for row in find_changes(*pair, sources, 0, Runtime()).to_pylist()
                if row["change"] in ("entered", "left")
            }
        for way, reported in ways.items():
            table.add(
                route,
                way,
                len(reported),
                len(reported & real) / len(reported),
                len(real - reported),
                len(real),
            )


def _release_changes(**arrays):
    from musigain_labels.efficiency.paired import paired_labels

    from musigain_labels import Adjacency, Runtime, Threads

    ring = Adjacency.from_edges(9, np.arange(9), np.arange(1, 10) % 9)
    paired_labels((ring, ring), np.array([[0], [0]]), np.arange(9), 2, 0, Runtime())  # compiles
    graphs = [Adjacency(arrays[f"indptr{night}"], arrays[f"indices{night}"]) for night in (0, 1)]
    given = graphs, arrays["pairs"], arrays["earlier"], None, 0, Runtime(Threads(1))
    found, time = cpu_seconds(paired_labels, *given)
    return found._asdict() | {"seconds": time}


def moves(load, tasks=(("spotify-playlists", "artist"),), nights=2):
    """`rose` and `fell` on sampled graphs, against exact labels, among either night's top 5%.

    Each trial changes a tenth of the songs. The seconds are those of measuring both nights.
    """
    ring = Adjacency.from_edges(99, np.arange(99), np.arange(1, 100) % 99)
    paired_labels((ring, ring), np.array([[0], [0]]), np.arange(99), 2, 0, Runtime())  # compiles
    headers = "moves over 15%", "share reported", "reported", "share over 5%"
    table = Table("task", "by", "CPU s a night", *headers)
    for name, type_ in tasks:
        first, counts = _exact_night(load(name), type_), {"0.2.0": [], "now": []}
        for seed in range(nights):
            changed = next_night(first.graph, np.random.default_rng(seed), percent=10)
            second = _exact_night(changed, type_)
            size = _move_sizes(first, second)
            for by, measure in ("0.2.0", _measure_on_release), ("now", _measure):
                time, reported = _reported_moves(first, second, measure)
                large = {id_ for id_, moved in size.items() if moved > 1.15}
                real = sum(size.get(id_, 1) > 1.05 for id_ in reported["moved"])
                found = len(large & (reported["moved"] | reported["crossed"]))
                counts[by].append((time / nights, len(large), found, len(reported["moved"]), real))
        for by, rows in counts.items():
            time, large, found, reported, real = np.sum(rows, axis=0)
            shares = found / max(1, large), real / max(1, reported)
            table.add(f"{name} {type_}", by, time, int(large), shares[0], int(reported), shares[1])


def _exact_night(graph, type_):
    def compute():
        labels = musigain.label(graph, type_, sources="all")
        return {column: by_node(graph, labels, column) for column in ("label", "rank")}

    nodes, known = graph.of_types(type_), kept(f"{graph.fingerprint}-{type_}", compute)
    columns = {"estimate": known["label"][nodes], "rank": known["rank"][nodes]}
    return Night(graph, pa.table(graph.identify(nodes) | columns), {"metric": "efficiency"})


def _move_sizes(first, second):
    """By id, for either night's top 5%: the factor by which it moved against the median."""
    before, after = (night.scores.to_pandas().set_index("id") for night in (first, second))
    ratio = (after["estimate"] / before["estimate"]).replace([0, np.inf], np.nan).dropna()
    ratio /= ratio.median()
    tops = [rows.index[rows["rank"] <= top_size(len(rows), TOP_SHARE)] for rows in (before, after)]
    return np.maximum(ratio, 1 / ratio)[ratio.index.isin(tops[0].union(tops[1]))].to_dict()


def _measure(*given):
    return cpu_seconds(paired_labels, *given)


def _measure_on_release(graphs, pairs, earlier, *_):
    arrays = {f"{k}{n}": v for n, graph in enumerate(graphs) for k, v in graph._asdict().items()}
    found = on_release(_release_changes, pairs=pairs, earlier=earlier, **arrays)
    return Paired(*(found[name] for name in Paired._fields)), float(found["seconds"])


def _reported_moves(first, second, measure):
    times = []

    def timed(*given):
        found, time = measure(*given)
        times.append(time)
        return found

    with patch("musigain.nightly.changes.paired_labels", timed):
        rows = find_changes(first, second, None, 0, Runtime(Threads(1))).to_pylist()
    kinds = {"moved": ("rose", "fell"), "crossed": ("entered", "left")}
    return times[0], {k: {r["id"] for r in rows if r["change"] in v} for k, v in kinds.items()}


def new_nodes(load, batch=256):
    """The model is trained without them. Only the links to old nodes and to each other are given."""
    table = Table("graph", "new", "ms each in a batch", "ms alone", "Spearman with a full scoring")
    for name, type_ in (
        ("spotify-tracks", "song"),
        ("lastfm-hetrec", "artist"),
        ("classical", "relation"),
    ):
        graph, is_new = load(name), np.zeros(len(load(name)), bool)
        linked = graph.of_types(type_)[graph.adjacency.degree[graph.of_types(type_)] > 0]
        is_new[np.random.default_rng(0).choice(linked, batch, replace=False)] = True
        old, (edges, nodes) = graph.without(is_new), tables_of(graph)
        if name == "classical":
            model = musigain.load_model(default_run())
        else:
            model = musigain.train(old, musigain.label(old), type_)
        src, dst, _ = graph.edges

        def arrival(mask, src=src, dst=dst, edges=edges, nodes=nodes, is_new=is_new):
            return edges.filter(
                (mask[src] & (mask | ~is_new)[dst]) | (mask[dst] & ~is_new[src])
            ), nodes.filter(mask)

        with tempfile.TemporaryDirectory() as folder:
            snapshot = musigain.take_snapshot(model, old, folder)
            together = partial(snapshot.score, *arrival(is_new))
            quick = by_node(graph, together(), "score")[is_new]
            each = statistics.median(seconds(together) for _ in range(9)) / batch
            singles = [
                arrival(np.arange(len(graph)) == node) for node in np.flatnonzero(is_new)[:50]
            ]
            alone = statistics.median(
                seconds(partial(snapshot.score, *rows)) for rows in singles if len(rows[0])
            )
        full = by_node(graph, model.score(graph), "score")[is_new]
        table.add(name, type_, 1000 * each, 1000 * alone, spearman(quick, full))


if __name__ == "__main__":
    main([rescoring, routes, twenty_nights, moves, new_nodes], __doc__)
