"""report.html for `run`, `rescore`, `predict` and `compare`: one file that needs nothing else."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import pyarrow as pa

from musigain import __version__
from musigain.graph import Graph
from musigain.output.plots import Plot
from musigain_jobs.job import Job
from musigain_jobs.pipeline import stages
from musigain_jobs.report import prose, sections
from musigain_jobs.report.sections import Section

NUMBER = re.compile(r"[-+\d.,e% ±]*")


def run_page(
    job: Job, graph: Graph, scores: pa.Table, labels: pa.Table, metrics: Mapping[str, Any]
) -> str:
    notes = stages.closeness_notes(labels)
    parts = [
        sections.ranking(scores),
        *sections.findings(graph, metrics["findings"]),
        sections.accuracy(metrics),
        sections.training(metrics["training"]),
        sections.inside(graph, metrics["layers"]),
        sections.timing(metrics["stages"]),
    ]
    return _page("Run", job, graph, [f"Labels: {metrics['labels']}", *notes], parts)


def night_page(
    job: Job, graph: Graph, scores: pa.Table, changes: pa.Table, metrics: Mapping[str, Any]
) -> str:
    parts = [
        *([sections.movers(changes)] if len(changes) else []),
        sections.ranking(scores),
        *sections.findings(graph, metrics["findings"]),
        sections.timing(metrics["stages"]),
    ]
    facts = prose.night_facts(graph, scores, changes, metrics)
    return _page(f"Night {metrics['night']}", job, graph, facts, parts)


def prediction_page(job: Job, graph: Graph, metrics: Mapping[str, Any], tsne: Plot) -> str:
    metric = metrics["metric"]
    note = (
        f"The validation split's {metric} chose the epoch. The test split had no part in training."
    )
    parts = [
        Section("Accuracy", note, [prose.measures_table(metrics)]),
        Section("Embeddings", "Near points have like embeddings.", plots=[tsne]),
        sections.training(metrics["training"], f"The validation error, by {metric}."),
    ]
    return _page(
        "Prediction", job, graph, [f"Trained on {metrics['examples']['train']:,} examples."], parts
    )


def compare_page(job: Job, graph: Graph, results: pa.Table) -> tuple[str, Sequence[Plot]]:
    section = sections.encoder_comparison(results) if job.task else sections.comparison(results)
    facts = [f"Means and standard deviations over {prose.counted({'seed': job.compare.seeds})}."]
    return _page("Comparison", job, graph, facts, [section]), section.plots


def _page(kind: str, job: Job, graph: Graph, facts: list[str], parts: list[Section]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "cell": prose.cell,
        "numeric_columns": _numeric_columns,
        "base64": lambda data: b64encode(data).decode(),
    }
    size = f"{len(graph):,} nodes and {graph.adjacency.edges:,} edges."
    name = ", ".join(catalogue.name for catalogue in job.locations("catalogue"))
    return templates.get_template("page.html").render(
        kind=kind, name=name, facts=[size, *facts], sections=parts, version=__version__
    )


def _numeric_columns(rows: Sequence[Sequence[object]]) -> set[int]:
    columns = ((k, cells) for k, cells in enumerate(zip(*rows, strict=True)) if any(cells))
    return {
        k for k, cells in columns if all(NUMBER.fullmatch(prose.cell(value)) for value in cells)
    }
