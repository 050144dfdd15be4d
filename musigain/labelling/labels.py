"""Robustness labels for a catalogue, as a table."""

import logging
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

import musigain_labels as metrics
from musigain.config.options import Seed, validated
from musigain.config.settings import LabelSettings
from musigain.errors import InputError
from musigain.graph import Graph, Names
from musigain.storage.metadata import describe
from musigain_labels import Labels, Runtime
from musigain_labels.execution.jit import Array
from musigain_labels.metrics.eigenvectors import NoConvergenceError
from musigain_labels.ranks import rank

log = logging.getLogger(__name__)


@validated
def label(
    graph: Graph,
    target: Names | None = None,
    *,
    hide: Names = (),
    settle: Names | None = None,
    seed: Seed = 0,
    runtime: Runtime | None = None,
    **options: Any,
) -> pa.Table:
    """Label the nodes of the `target` types (by default, all), best first within each type.

    Sampling goes on until the top of the `settle` types is settled: by default, of all targets.
    The options are those of `LabelSettings`: `metric`, `sources`, `order` and `weights`.
    """
    settings = LabelSettings().updated(options)
    nodes = ranked_nodes(graph, target, hide)
    types = graph.node_types.codes[nodes]
    watched = ranked_nodes(graph, settle, hide) if settle else nodes
    watched = watched[np.argsort(graph.node_types.codes[watched], kind="stable")]
    groups = np.split(watched, np.flatnonzero(np.diff(graph.node_types.codes[watched])) + 1)
    # A combined label is a rank among all nodes of a type.
    wanted = None if settings.metric == "combined" else graph.of_types(target)
    labels = _compute(graph, settings.metric, settings, wanted, groups, seed, runtime or Runtime())
    log.info(labels.summary)

    ranks = rank(labels.label[nodes], types)
    order = np.lexsort((ranks, types))
    nodes = nodes[order]
    columns = graph.identify(nodes) | {
        "label": labels.label[nodes],
        "stderr": pa.array(labels.stderr[nodes], from_pandas=True),
        "rank": ranks[order],
        "degree": graph.adjacency.degree[nodes],
        "cut_off": graph.cut_off[nodes],
        **{name: values[nodes] for name, values in labels.details.items()},
    }
    about = {"summary": labels.summary, "seed": seed, "graph": graph.fingerprint}
    return describe(pa.table(columns), **asdict(settings), **about)


def ranked_nodes(graph: Graph, target: Names | None, hide: Names) -> Array:
    nodes = graph.of_types(target)
    hidden, edges = graph.match(hide)
    if edges.any():
        raise InputError("Only nodes and node types can be hidden. To drop edges, exclude them.")
    if hidden[nodes].all():
        raise InputError("Every target is hidden, so there is nothing to rank.")
    return nodes[~hidden[nodes]]


def by_node(graph: Graph, results: pa.Table, column: str) -> Array:
    """A column of this graph's labels or scores, with NaN for the nodes that have no row."""
    values = np.full(len(graph), np.nan)
    values[graph.find(results["id"])] = results[column].to_numpy()
    return values


def lacks_errors(labels: pa.Table, measure: dict[str, Any]) -> bool:
    """Whether some are noisy by an unknown amount. Screened connectivity is rough, but repeats."""
    has_gaps = "stderr" in labels.column_names and labels["stderr"].null_count > 0
    return has_gaps and measure["metric"] == "combined"


def _compute(
    graph: Graph,
    metric: str,
    settings: LabelSettings,
    wanted: Array | None,
    groups: list[Array],
    seed: int,
    runtime: Runtime,
) -> Labels:
    if metric == "efficiency":
        return metrics.efficiency_labels(
            graph.adjacency,
            settings.sources,
            nodes=wanted,
            seed=seed,
            settle=groups,
            runtime=runtime,
        )
    if metric == "spectrum":
        return metrics.spectrum_labels(graph.adjacency, settings.order, runtime=runtime)
    if metric == "connectivity":
        try:
            return metrics.connectivity_labels(graph.adjacency, runtime=runtime)
        except NoConvergenceError as error:
            raise InputError(str(error)) from None
    parts = {
        name: _compute(graph, name, settings, wanted, groups, seed, runtime)
        for name, weight in sorted(settings.weights.items())
        if weight > 0
    }
    return metrics.combined_labels(parts, settings.weights, graph.node_types.codes)
