"""The parts that pages are made of."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from musigain.comparing.summary import summarise
from musigain.graph import Graph
from musigain.labelling.explanation import REMOVED_SHARES
from musigain.output import plots
from musigain.output.plots import Plot
from musigain.ranking.metrics import DEGREE_BINS
from musigain.storage.metadata import description
from musigain_jobs.report import prose
from musigain_jobs.report.prose import Rows, called, counted, some

MOST_ROWS, MOST_TYPES, MOST_CHANGES, MOST_LINES = 2000, 12, 200, 8
LONGEST_NAME = 200
SHARED = "All share the labels, the splits and the budget."


class Section(NamedTuple):
    title: str
    note: str
    tables: Sequence[Rows] = ()
    plots: Sequence[Plot] = ()
    is_searchable: bool = False


def ranking(scores: pa.Table) -> Section:
    shown = {
        "rank": "model rank" if "label_rank" in scores.column_names else "rank",
        "label_rank": "measured rank",
    }
    shown |= {
        "name": "name",
        "id": "id",
        "estimate": "estimate",
        "degree": "links",
        "cut_off": "cuts off",
    }
    shown = {column: header for column, header in shown.items() if column in scores.column_names}
    types, tables = pc.unique(scores["type"]).to_pylist()[:MOST_TYPES], list[Rows]()
    for type_ in types:
        of_type = scores.filter(pc.equal(scores["type"], type_))
        top = of_type.slice(0, MOST_ROWS // len(types)).to_pylist()
        for row in top:
            row["name"] = called(row)[:LONGEST_NAME] + (" (new)" if row.get("is_new") else "")
            row["id"] = row["id"][:LONGEST_NAME]
        rows = [[row[column] for column in shown] for row in top]
        tables.append(
            (f"{type_}: the first {len(top):,} of {len(of_type):,}", list(shown.values()), rows)
        )
    return Section(
        "Ranking",
        "Rank 1 is the node of its type whose removal hurts most.",
        tables,
        is_searchable=True,
    )


def movers(changes: pa.Table) -> Section:
    headers = ["name", "type", "rank", "links gained", "links lost"]
    tables = [
        (
            heading,
            headers,
            [
                [called(r), r["type"], prose.movement(r), some(r["gained"]), some(r["lost"])]
                for r in rows
            ],
        )
        for heading, rows in prose.change_rows(changes, MOST_CHANGES)
    ]
    note = "Only changes beyond their error. A node whose own links are the same moved because of others'."
    return Section("What moved", note, tables, is_searchable=True)


def findings(graph: Graph, found: Mapping[str, Any]) -> list[Section]:
    def link(node: Mapping[str, Any]) -> str:
        return f"{node['link']['name']} ({node['link']['type']})" if node["link"] else ""

    leaders = found["leaders"]
    tables: list[Rows] = [
        (
            "",
            [
                "name",
                "its removal cuts off",
                "the link that matters most",
                "its share of the damage",
            ],
            [
                [
                    n["name"],
                    counted(n["cuts_off"]["by_type"]),
                    link(n),
                    n["link"] and f"{n['link']['share']:.0%}",
                ]
                for n in leaders
            ],
        )
    ]
    curve = plots.lines(
        f"Efficiency as nodes of type {leaders[0]['type']} are removed, from a sample of sources.",
        [100.0 * share for share in REMOVED_SHARES],
        found["efficiency_left"],
        ("% removed", "share of efficiency left"),
    )
    drawing = plots.neighbourhood(graph, int(graph.find([leaders[0]["id"]])[0]))
    parts = [
        Section(
            "The leaders",
            "Measured by removing each. The explain command says more.",
            tables,
            [drawing, curve],
        )
    ]
    if doubtful := [[n["name"], n["id"], link(n)] for n in leaders if n["rests_on_link"]]:
        note = "These ranks rest on one link each. If that link is a wrong credit, the rank is wrong too."
        parts.append(Section("Links to check", note, [("", ["name", "id", "linked to"], doubtful)]))
    return parts


def accuracy(metrics: Mapping[str, Any]) -> Section:
    measures = {
        "top_1": "top 1%",
        "top_5": "top 5%",
        "top_10": "top 10%",
        "ndcg_10": "NDCG@10",
        "spearman": "Spearman",
    }
    tables = [
        (
            f"{type_}: {targets} targets ({result['nodes']:,})",
            ["ranked by", *measures.values()],
            [
                [name, *(None if row[m] is None else f"{row[m]:.3f}" for m in measures)]
                for name, row in result["rankers"].items()
            ],
        )
        for type_, by_targets in metrics["accuracy"].items()
        for targets, result in by_targets.items()
    ]
    note = f"Against {metrics['truth']}. Neither training nor model selection saw the unseen targets' labels."
    if metrics["started_from"]:
        note += " The model that this one started from may have."
    note += " Training may have seen those of their neighbours of other types."
    return Section("Accuracy", note, tables)


def training(
    history: Mapping[str, Any], error: str = "Validation pairs in the wrong order."
) -> Section:
    epochs, names = history["epochs"], {"loss": "Training loss.", "validation_error": error}
    curves = [
        plots.lines(
            caption,
            range(len(epochs)),
            {name: [e[name] for e in epochs]},
            ("epoch", name.replace("_", " ")),
            history["best_epoch"],
        )
        for name, caption in names.items()
    ]
    return Section(
        "Training",
        f"The model is that of epoch {history['best_epoch']}. Epoch 0 is untrained.",
        plots=curves,
    )


def inside(graph: Graph, layers: Sequence[Mapping[str, Any]]) -> Section:
    from musigain.scoring.insight import SHAPE_AT

    counts, last = graph.node_types.counts(), layers[-1]
    types = sorted(last["skipped"], key=lambda name: -counts.get(name, 0))[:MOST_LINES]
    drawn = []
    for number in dict.fromkeys((1, len(layers) - 1)):
        if shapes := {
            t: layers[number]["activation"][t] for t in types if t in layers[number]["activation"]
        }:
            caption = f"DiGRAF in layer {number}, for each type's mean velocity field."
            drawn.append(plots.lines(caption, SHAPE_AT.tolist(), shapes, ("input", "output")))
    skipped = {name: 100 * last["skipped"][name] for name in types}
    drawn.append(
        plots.bars(
            "Nodes that have settled before the last layer.", skipped, "% skipped", form="{:.0f}%"
        )
    )
    cosine = {"cosine": [layer["cosine"] for layer in layers]}
    drawn.append(
        plots.lines(
            "How alike the targets' embeddings are.",
            range(len(layers)),
            cosine,
            ("layer", "mean cosine"),
        )
    )
    return Section("Inside the network", "", plots=drawn)


def timing(stages: Mapping[str, Mapping[str, float]]) -> Section:
    rows = [[name, f"{stage['seconds']:,.1f}", stage["peak_mb"]] for name, stage in stages.items()]
    note = "Memory is that of the job's own processes on the machine that drove it."
    return Section("Time", note, [("", ["stage", "seconds", "peak MB"], rows)])


def comparison(results: pa.Table) -> Section:
    """The plots take all types together, and the unseen targets if there are any."""
    targets = "unseen" if "unseen" in results["targets"].to_pylist() else "all"
    by_name: dict[str, list[dict[str, Any]]] = {}
    for row in results.filter(pc.equal(results["targets"], targets)).to_pylist():
        by_name.setdefault(row["name"], []).append(row)
    top = {name: np.array([row["top_5"] for row in rows]) for name, rows in by_name.items()}
    order = sorted(top, key=lambda name: -top[name].mean())

    def mean_curves(column: str, names: Sequence[str]) -> dict[str, Any]:
        names = [
            name for name in dict.fromkeys(names) if by_name.get(name) and by_name[name][0][column]
        ]
        curves = {
            name: np.array([row[column] for row in by_name[name]], float)
            for name in names[:MOST_LINES]
        }
        return {
            name: np.ma.masked_invalid(rows).mean(0).filled(np.nan) for name, rows in curves.items()
        }

    cosine = mean_curves("cosine_by_layer", ["MUSIGAIN", *order])
    errors = mean_curves("rank_error_by_degree", ["MUSIGAIN", "degree", *order])
    bins = [
        f"{low}–{high - 1}" if high > low + 1 else str(low) for low, high in pairwise(DEGREE_BINS)
    ]
    drawn = [
        plots.bars(
            f"Top-5% accuracy on {targets} targets.",
            {name: top[name].mean() for name in order},
            "top-5% accuracy",
            [top[name].std(ddof=len(top[name]) > 1) for name in order],
        ),
        plots.lines(
            "How alike the targets' embeddings are, for MUSIGAIN and the best others.",
            range(max(map(len, cosine.values()), default=0)),
            cosine,
            ("layer", "mean cosine"),
        ),
        plots.lines(
            "Rank error by degree.",
            [*bins, f"{DEGREE_BINS[-1]}+"],
            errors,
            ("degree", "mean error in percentile"),
        ),
    ]
    return Section(
        "Accuracy",
        SHARED,
        list(prose.comparison_tables(results)),
        drawn,
    )


def encoder_comparison(results: pa.Table) -> Section:
    metric, summary = description(results)["metric"], summarise(results).to_pylist()
    means = {row["name"]: row[f"{metric}_mean"] for row in summary}
    errors = [row[f"{metric}_stddev"] or 0 for row in summary]
    drawn = plots.bars(f"The test split's {metric}.", means, metric, errors)
    return Section("Accuracy", SHARED, list(prose.comparison_tables(results)), [drawn])
