"""Top-5% accuracy of the default preset, beside the probes, the baselines and its own ablations.

Trials run side by side, on one thread each.
"""

import statistics
from collections import defaultdict
from functools import partial

import numpy as np

import musigain
from benchmarks.harness import Table, in_parallel, main
from musigain.labelling.labels import by_node
from musigain.ranking.metrics import top_accuracy
from musigain_labels import Runtime, Threads

TUNED_ON = ("chinook", "spotify-tracks", "dbpedia-music", "pop")
UNTOUCHED = ("lastfm-kg", "lastfm-hetrec", "acm")
SMALL = (("chinook", "composer"), ("dbpedia-music", "songwriter"), ("spotify-tracks", "album"))
LARGE = (("spotify-playlists", "artist"), ("mtg-jamendo", "artist"))
SEEDS, HALF, SHORT = 3, {"test": 0.5}, {"test": 0.5, "epochs": 8}
PROBES = tuple(f"probes' {name}" for name in ("calibrated mean", "mean", "median", "trimmed mean"))


def tasks(load):
    for name in (*TUNED_ON, *UNTOUCHED):
        graph = load(name)
        labels = musigain.label(graph, sources="all")
        for type_, count in graph.node_types.counts().items():
            if type_ == "relation" if name == "pop" else count >= 1000:
                yield name, graph, labels, type_


def trial(graph, labels, type_, seed, against=PROBES, **options):
    """Each contender's row, by name and set of targets."""
    runtime = Runtime(Threads(1))
    rows = musigain.compare(
        graph, labels, type_, against, seeds=1, seed=seed, runtime=runtime, **options
    )
    return {(row["name"], row["targets"]): row for row in rows.to_pylist()}


def by_task(function, chosen, seeds=SEEDS):
    """Each task's results for all seeds, as they come."""
    results = in_parallel(function, [(*task[1:], seed) for task in chosen for seed in range(seeds)])
    for name, _, _, type_ in chosen:
        yield f"{name} {type_}", [next(results) for _ in range(seeds)]


def mean(runs, name, targets, measure="top_5"):
    known = [run[name, targets][measure] for run in runs if run[name, targets][measure] is not None]
    return statistics.mean(known) if known else None


def least(runs):
    return min(run["MUSIGAIN", "unseen"]["top_5"] for run in runs)


def unseen(load):
    """Half of the targets withheld. The probes' figure is that of each task's best estimate."""
    table = Table("task", "unseen", "least seed", "best untrained", "probes' mean", "bridges found")
    for task, runs in by_task(partial(trial, training=HALF), list(tasks(load))):
        table.add(
            task,
            mean(runs, "MUSIGAIN", "unseen"),
            least(runs),
            max(mean(runs, name, "unseen") for name in PROBES),
            mean(runs, "probes' mean", "unseen"),
            mean(runs, "MUSIGAIN", "unseen", "bridges_found"),
        )
    table.means()


def all_targets(load):
    """The default split."""
    table = Table("task", "all targets", "bridges found")
    for task, runs in by_task(partial(trial, against=()), list(tasks(load))):
        table.add(
            task, mean(runs, "MUSIGAIN", "all"), mean(runs, "MUSIGAIN", "all", "bridges_found")
        )
    table.means()


def accuracy_on(graph, labels, type_, model):
    nodes, scores = graph.of_types(type_), model.score(graph, type_, runtime=Runtime(Threads(1)))
    ranks, truth = by_node(graph, scores, "rank"), by_node(graph, labels, "label")
    return top_accuracy(-ranks[nodes], truth[nodes], graph.id_hash[nodes])


def less_a_tenth(graph, labels, type_, seed):
    gone = np.random.default_rng(seed).choice(len(graph), len(graph) // 10, replace=False)
    smaller, runtime = graph.without(np.isin(np.arange(len(graph)), gone)), Runtime(Threads(1))
    model = musigain.train(
        smaller, musigain.label(smaller, runtime=runtime), type_, seed=seed, runtime=runtime
    )
    return accuracy_on(graph, labels, type_, model)


def grown(load):
    """Trained on the catalogue less a random tenth of its nodes, then scoring the whole."""
    table = Table("task", "grown")
    for task, runs in by_task(less_a_tenth, list(tasks(load))):
        table.add(task, statistics.mean(runs))
    table.means()


def large(load):
    """Against 4,096 independent sources, with half of the targets withheld."""
    table = Table("task", "unseen", "least seed", "all", "best untrained, unseen")
    chosen = [
        (name, load(name), musigain.label(load(name), settle=type_), type_) for name, type_ in LARGE
    ]
    for task, runs in by_task(partial(trial, training=HALF), chosen):
        best = max(mean(runs, name, "unseen") for name in PROBES)
        table.add(
            task, mean(runs, "MUSIGAIN", "unseen"), least(runs), mean(runs, "MUSIGAIN", "all"), best
        )


def small_tasks(load, **options):
    return [
        (name, load(name), musigain.label(load(name), **options), type_) for name, type_ in SMALL
    ]


def spectrum(load):
    """Trained on spectrum labels, with half of the targets withheld and one seed."""
    table = Table("task", "unseen", "all", "degree, unseen")
    run = partial(trial, against="degree", training=HALF)
    for task, runs in by_task(run, small_tasks(load, metric="spectrum"), 1):
        columns = ("MUSIGAIN", "unseen"), ("MUSIGAIN", "all"), ("degree", "unseen")
        table.add(task, *(mean(runs, *column) for column in columns))


def paper_preset(load):
    """On the paper's kind of task, with its own 100-source labels."""
    graph, table = load("pop"), Table("task", "unseen", "all", "degree, all", "epochs")
    run = trial(graph, musigain.label(graph, sources=100), "relation", 0, "degree", preset="paper")
    columns = ("MUSIGAIN", "unseen"), ("MUSIGAIN", "all"), ("degree", "all")
    table.add(
        "pop relation",
        *(run[column]["top_5"] for column in columns),
        run["MUSIGAIN", "all"]["epochs"],
    )


def one_to_others(graph, labels, landmarks, others):
    features, runtime = {"landmarks": landmarks}, Runtime(Threads(1))
    model = musigain.train(graph, labels, "song", features=features, runtime=runtime)
    return [accuracy_on(*other, "song", model) for other in others]


def transfer(load, source="spotify-tracks", names=("chinook", "dbpedia-music", "pop")):
    """A model of one catalogue's songs ranks those of others."""
    labelled = {name: (load(name), musigain.label(load(name))) for name in (source, *names)}
    others = [labelled[name] for name in names]
    table = Table(f"trained on {source}", *names)
    calls = [(*labelled[source], landmarks, others) for landmarks in (True, False)]
    for title, found in zip(
        ("default", "no landmarks"), in_parallel(one_to_others, calls), strict=True
    ):
        table.add(title, *found)
    options = {"against": PROBES[0], "training": {"epochs": 1, "steps_per_epoch": 1}}
    table.add(
        PROBES[0],
        *(trial(*other, "song", 0, **options)[PROBES[0], "all"]["top_5"] for other in others),
    )


def contest(load, against, seeds, second="spearman"):
    """Unseen targets, with half withheld, at a short budget that is equal for all."""
    chosen, found = small_tasks(load), defaultdict(list)
    for _, runs in by_task(partial(trial, against=against, training=SHORT), chosen, seeds):
        for name in (name for name, targets in runs[0] if targets == "unseen"):
            found[name].append(
                [mean(runs, name, "unseen", m) for m in ("top_5", second, "seconds")]
            )
    table = Table("ranked by", *(" ".join(task) for task in SMALL), "mean", second, "seconds")
    for name, rows in found.items():
        columns = [[x for x in column if x is not None] for column in zip(*rows, strict=True)]
        table.add(name, *columns[0], *(statistics.mean(x) if x else None for x in columns))


def baselines(load):
    contest(load, "baselines", SEEDS)


def top_m(load):
    contest(load, "top-m", SEEDS, "bridges_found")


def ablations(load):
    contest(load, "ablations", 1)


if __name__ == "__main__":
    sections = [
        unseen,
        all_targets,
        grown,
        large,
        spectrum,
        paper_preset,
        transfer,
        baselines,
        top_m,
        ablations,
    ]
    main(sections, __doc__)
