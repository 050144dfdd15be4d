"""Time and peak memory of every stage, on generated `classical`. It starts Ray."""

import json
import multiprocessing
import pickle
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import FunctionType

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import musigain
from benchmarks.harness import Table, main, peak_bytes, seconds, side_by_side
from benchmarks.training import prepared_for
from musigain.config.settings import Settings
from musigain.partition.assignment import partition
from musigain.ranking.fitting import prepare
from musigain.ranking.targets import make_targets
from musigain.readers.sheet import Sheet
from musigain.storage.location import Location
from musigain.training.loop import fit
from musigain_distributed.cluster import connect
from musigain_jobs.pipeline.meter import Meter
from musigain_labels import Runtime
from musigain_labels.execution.runtime import Inline

KEPT = Path("runs")  # the catalogues and the default run, which the nightly benchmarks use too


def command(*args):
    subprocess.run(
        [sys.executable, "-m", "musigain_jobs", *map(str, args)], check=True, stdout=sys.stderr
    )


def catalogue(scale=1):
    folder = KEPT / f"classical-{scale}"
    if not folder.exists():
        command("generate", "classical", "--scale", scale, "--out", folder)
    return folder


def default_run():
    folder = KEPT / "classical"
    command("run", catalogue(), "--target", "relation", "--out", folder)
    return folder


def whole_job(_):
    metrics = json.loads((default_run() / "metrics.json").read_text())
    table = Table("stage", "seconds", "peak MB")
    for name, stage in metrics["stages"].items():
        table.add(name, stage["seconds"], stage["peak_mb"])
    table.add("**all**", sum(table.columns["seconds"]), max(table.columns["peak MB"]))
    print(f"\n{metrics['labels']} Top-5% accuracy against {metrics['truth']}:\n")
    table, accuracy = Table("ranked by", "unseen", "all"), metrics["accuracy"]["relation"]
    for name in accuracy["all"]["rankers"]:
        table.add(
            name, *(accuracy[targets]["rankers"][name]["top_5"] for targets in ("unseen", "all"))
        )


def two_workers(_):
    """Single-thread Ray workers, start-up aside."""
    graph, times = musigain.read_graph(catalogue()), []
    prepared = prepared_for(
        graph, "relation", "default", labels={"sources": 16}, training={"epochs": 4}
    )
    for count in (1, 2):
        with connect(count, cpus_each=1) as workers, tempfile.TemporaryDirectory() as scratch:
            from musigain_distributed.training.driver import fit_on_ray

            runtime = Runtime(workers)
            musigain.label(graph, sources=32, runtime=runtime)
            label = seconds(lambda: musigain.label(graph, sources=512, runtime=runtime))  # noqa: B023
            part = partition(graph, count, runtime)
            problem = replace(prepared.problem, part=part)
            history = fit_on_ray(
                workers, Location.of(scratch), fit, problem, "", None, runtime.progress
            )
            model = prepared.model(history)
            partitioned = model.partitioned(prepared.encoded, prepared.targets.nodes, part)
            score = side_by_side({"score": lambda: model.logits(partitioned, runtime)}, 3)["score"]  # noqa: B023
            times.append(
                [label, float(np.median([epoch.seconds for epoch in history.epochs[2:]])), score]
            )
    table = Table("stage", "one worker (s)", "two (s)", "speed-up")
    for name, (one, two) in zip(
        ("512 sources", "an epoch", "scoring"), zip(*times, strict=True), strict=True
    ):
        table.add(name, one, two, one / two)


def stages_at(scale):
    """Read, partition, 256 sources, features, one epoch, score: seconds and peak MB of each."""
    meter, runtime, settings = Meter(), Runtime(), Settings().updated({"training": {"epochs": 1}})
    with meter.stage("read"):
        graph = musigain.read_graph(catalogue(scale))
    with meter.stage("partition"):
        part = partition(graph, 8, runtime)
    with meter.stage("256 sources"):
        labels = Sheet.of(musigain.label(graph, sources=256, settle="relation"), "labels")
    with meter.stage("features"):
        targets = make_targets(graph, labels, graph.of_types("relation"), settings)
        prepared = prepare(graph, targets, settings, part, runtime)
    with meter.stage("one epoch"):
        model = prepared.model(prepared.train(runtime))
    with meter.stage("score"):
        model.logits(model.partitioned(prepared.encoded, targets.nodes, part), runtime)
    return meter.stages


def tenfold(_):
    """Each scale in a fresh process. The first only fills the cache of compiled kernels."""
    found = []
    for scale in (1, 1, 10):
        catalogue(scale)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            found.append(pool.submit(stages_at, scale).result())
    compare_sizes(*found[1:])


def compare_sizes(small, big):
    table = Table("stage", "1× (s)", "10× (s)", "ratio", "1× (MB)", "10× (MB)")
    for name in (name for name in small if name != "start"):
        times, peaks = (
            [stages[name][key] for stages in (small, big)] for key in ("seconds", "peak_mb")
        )
        table.add(name, *times, times[1] / max(times[0], 0.01), *peaks)


class Weighing(Inline):
    """Notes the most memory that any task needs: its arguments, and what it adds to them."""

    most = 0

    def submit(self, function, *args, results=1):
        found = []
        rise = peak_bytes(
            lambda: found.extend(Inline.submit(self, function, *args, results=results))
        )
        if (
            function.__name__ != "build_shard"
        ):  # its argument is the graph, which a machine holds once
            rise += len(pickle.dumps([a for a in args if not isinstance(a, FunctionType)], 5))
        self.most = max(self.most, rise)
        return found


def partitions(_):
    graph = musigain.read_graph(catalogue())
    table = Table("partitions", "a task's peak (MB)", "share")
    model = musigain.load_model(default_run())
    encoded = model.space.encode(graph, model.space.survey(graph, Runtime()))
    for parts in (2, 8):
        workers, part = Weighing(), partition(graph, parts, Runtime())
        model.logits(model.partitioned(encoded, model.ranked(graph), part), Runtime(workers))
        peaks = [*table.columns["a task's peak (MB)"], workers.most / 1e6]
        table.add(parts, peaks[-1], peaks[-1] / peaks[0])


def one_hub(_):
    """One genre linked to every track. The first run only fills the cache of compiled kernels."""
    found = []
    for tracks in (100_000, 100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            numbers = np.arange(tracks)
            columns = {
                "song": numbers,
                "artist": np.sqrt(numbers).astype(int),
                "genre": 0 * numbers,
            }
            pq.write_table(pa.table(columns), file := Path(folder, "tracks.parquet"))
            mapping = (word for name in columns for word in ("--node", name))
            job = "--target", "artist", "--set", "training.epochs=1", "--out", Path(folder, "run")
            command("run", file, *mapping, *job)
            found.append(json.loads(Path(folder, "run/metrics.json").read_text())["stages"])
    compare_sizes(*found[1:])


def workers_and_accuracy(load, seeds=3):
    """DDP against one process, on unseen artists of spotify-tracks, with half withheld."""
    table = Table("workers", *(f"seed {seed}" for seed in range(seeds)))
    with tempfile.TemporaryDirectory() as scratch:
        for flags in ((), ("--workers", 2)):
            found = []
            for seed in range(seeds):
                out = Path(scratch, f"{len(flags)}-{seed}")
                job = (
                    "--target",
                    "artist",
                    "--seed",
                    seed,
                    "--set",
                    "training.test=0.5",
                    "--out",
                    out,
                )
                command("run", load.data / "spotify-tracks", *job, *flags)
                accuracy = json.loads((out / "metrics.json").read_text())["accuracy"]["artist"]
                found.append(accuracy["unseen"]["rankers"]["MUSIGAIN"]["top_5"])
            table.add(flags[1] if flags else 1, *found)


if __name__ == "__main__":
    main([whole_job, two_workers, tenfold, partitions, one_hub, workers_and_accuracy], __doc__)
