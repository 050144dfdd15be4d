"""TANGNN's five variants on their own tasks, beside the paper's baselines, and at scale."""

import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

import musigain
from benchmarks.harness import Table, in_parallel, main
from benchmarks.scale import catalogue, compare_sizes
from benchmarks.training import prepared_for
from musigain.comparing.contenders import encoder_settings
from musigain.config.presets import TANGNN_VARIANTS
from musigain_jobs.pipeline.meter import Meter
from musigain_labels import Runtime
from musigain_labels.execution.runtime import Inline

SEEDS, ENCODERS = range(3), tuple(encoder_settings("baselines", "link-prediction", {}))
CITATIONS, BITCOIN = ("cora", "citeseer"), ("bitcoin-otc", "bitcoin-alpha")
ATOM = {"id": ["graph", "atom"], "features": [f"f{k}" for k in range(15)]}
ENDS = {end: {"id": ["graph", end], "type": "atom"} for end in ("src", "dst")}
QM9 = {
    "atoms.parquet": {"nodes": {"atom": ATOM, "molecule": {"id": "graph"}}},
    "bonds.parquet": {"nodes": ENDS},
}


@cache
def arguments(folder, task):
    """For `compare_encoders`."""
    if task == "graph-regression":
        labels = pq.read_table(folder / "graphs.parquet")
        given = {"labels": labels, "target": "molecule", "values": labels.column_names[3:]}
        return {"graph": musigain.read_graph(folder, tables=QM9)} | given
    graph = musigain.read_graph(folder)
    if task == "edge-classification":
        return {"graph": graph, "labels": pq.read_table(folder / "edges.parquet")}
    graph = graph.with_features(pq.read_table(folder / "features.parquet"))
    if task == "link-prediction":
        return {"graph": graph}
    labels = pq.read_table(folder / "labels.parquet", columns=["id", "label"])
    return {"graph": graph, "labels": labels.filter(pc.field("label") >= 0)}


def trial(folder, task, options, encoder, seed):
    options = arguments(folder, task) | options | {"seeds": 1, "runtime": Runtime(Inline())}
    return musigain.compare_encoders(task=task, against=encoder, seed=seed, **options).to_pylist()[
        0
    ]


def tabulate(load, task, measure, columns, encoders=ENCODERS, seeds=SEEDS):
    """`columns` gives each header's data set and options."""
    calls = [
        (load.data / name, task, options, encoder, seed)
        for encoder, (name, options), seed in product(encoders, columns.values(), seeds)
    ]
    table, results = Table(measure, *columns), in_parallel(trial, calls)
    for encoder in encoders:
        cells = [[next(results)[measure] for _ in seeds] for _ in columns]
        table.add(
            encoder, *(f"{statistics.mean(x):.3f} ± {statistics.stdev(x):.3f}" for x in cells)
        )


def trained_on(share, **network):
    return {"training": {"validation": 0.1, "test": 0.9 - share}, "network": network}


def nodes(load):
    shares = product(CITATIONS, (0.1, 0.3, 0.5))
    columns = {f"{name} {share:.0%}": (name, trained_on(share)) for name, share in shares}
    tabulate(load, "node-classification", "accuracy", columns)


def more_seeds(load):
    """Three seeds cannot tell TANGNN from GraphSAGE. None of these was used in tuning."""
    columns, encoders = {"cora 50%": ("cora", trained_on(0.5))}, (*TANGNN_VARIANTS, "graphsage")
    tabulate(load, "node-classification", "accuracy", columns, encoders, range(100, 120))


def links(load):
    columns = {name: (name, {"training": {"validation": 0.05}}) for name in CITATIONS}
    tabulate(load, "link-prediction", "auc", columns)


def edges(load):
    tabulate(load, "edge-classification", "macro_f1", {name: (name, {}) for name in BITCOIN})


def graphs(load):
    tabulate(load, "graph-regression", "mae", {"qm9": ("qm9", {})})


def depth(load):
    columns = {f"{k} layers": ("cora", trained_on(0.5, layers=k)) for k in (1, 3, 4, 6)}
    encoders = "tangnn", "tangnn-lc", "tangnn-flc", "gcn", "jk-net"
    tabulate(load, "node-classification", "accuracy", columns, encoders)


def m(load):
    """Every step reads the whole of each list."""
    for search in ("sorted", "exact"):
        network = {"top_m_search": search, "top_m_sample": None}
        sizes = 1, 5, 10, 30, 50
        columns = {f"m = {k}": ("cora", trained_on(0.5, top_m=k, **network)) for k in sizes}
        print(f"\n{search} search:\n")
        tabulate(load, "node-classification", "accuracy", columns, ["tangnn"])


def stages_at(scale):
    meter, runtime, graph = Meter(), Runtime(), musigain.read_graph(catalogue(scale))
    # An epoch is one pass, so that it grows with the graph.
    changes = {"labels": {"sources": 16}, "training": {"epochs": 1, "steps_per_epoch": None}}
    changes["features"] = {"probes": 4}
    prepared = prepared_for(graph, "relation", "default", "tangnn-lc", **changes)
    with meter.stage("an epoch"):
        history = prepared.train(runtime)
    meter.stages["an epoch"]["seconds"] = history.epochs[1].seconds
    model, part = prepared.model(history), np.zeros(len(graph), np.int32)
    with meter.stage("scoring"):
        model.logits(model.partitioned(prepared.encoded, prepared.targets.nodes, part), runtime)
    return meter.stages


def tenfold(_):
    """TANGNN-LC ranks generated `classical`'s relations. Each scale runs in a fresh process."""
    found = []
    for scale in (1, 10):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            found.append(pool.submit(stages_at, scale).result())
    compare_sizes(*found)


if __name__ == "__main__":
    main([nodes, more_seeds, links, edges, graphs, depth, m, tenfold], __doc__)
