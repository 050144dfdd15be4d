"""Tables that say something about a graph's nodes: labels, pairs, and sparse features."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from musigain.errors import InputError
from musigain.graph import Graph
from musigain.readers import conventions
from musigain.readers.assembly import LARGEST_FLOAT
from musigain.readers.numbering import sorted_distinct
from musigain.readers.options import EdgeColumns
from musigain.readers.sheet import Sheet, rows_where, typed_ids
from musigain_labels.execution.jit import Array

log = logging.getLogger(__name__)

MOST_FEATURE_VALUES = 2**30  # nodes × features, since they are held densely


def find_nodes(
    graph: Graph, sheet: Sheet, column: str, rows: Array, types: tuple[str, ...] = ()
) -> Array:
    """The nodes that these rows name. Those of one mapped type may also go by their bare keys."""
    ids = sheet.text(column).take(pa.array(rows))
    nodes = graph.find(ids)
    if len(types) == 1 and "source_id" in graph.nodes.column_names and not (nodes >= 0).any():
        nodes = graph.find(typed_ids(types[0], ids))
    if (is_unknown := nodes < 0).any():
        place = is_unknown.argmax()
        raise InputError(
            f"{sheet.at(rows[place])}: {ids[place].as_py() or ''!r} is not in the graph "
            f"({is_unknown.sum():,} such rows in all). Use the ids that `musigain label` writes."
        )
    return nodes


def find_pairs(graph: Graph, sheet: Sheet) -> tuple[Array, Array]:
    """[rows, 2] from the columns of an edge list, and which rows those are: all but the blank."""
    src, dst = conventions.edge_ends(sheet, EdgeColumns()) or ("src", "dst")
    rows = rows_where(pc.or_(sheet.text(src).is_valid(), sheet.text(dst).is_valid()))
    return np.column_stack([find_nodes(graph, sheet, end, rows) for end in (src, dst)]), rows


def values_by_node(
    graph: Graph, labels: Sheet, values: Array, types: tuple[str, ...], column: str = "id"
) -> Array:
    """[nodes, k] from the table's [rows, k]. A node that it does not label gets NaN."""
    rows = np.flatnonzero(np.isfinite(values).any(axis=1))
    if blank := len(values) - len(rows):
        log.warning("%d rows of %s have no finite label, and are left out.", blank, labels.source)
    nodes, given = find_nodes(graph, labels, column, rows, types), values[rows]
    by_node = np.full((len(graph), values.shape[1]), np.nan)
    by_node[nodes] = given
    if (differs := ~np.isclose(by_node[nodes], given, 0, 0, equal_nan=True).all(axis=1)).any():
        row = rows[differs][0]
        id_ = labels.text(column)[row].as_py()
        raise InputError(f"{labels.at(row)}: {id_!r} has two different labels.")
    return by_node


def with_sparse_features(graph: Graph, sheet: Sheet) -> Graph:
    """Add a vector column from rows of `id`, `feature` and perhaps `value`. All else is 0."""
    names, columns = sorted_distinct(sheet.text("feature"))
    values = sheet.numbers("value")[:, 0] if sheet.find("value") else np.ones(len(sheet))
    values, rows = values.clip(-LARGEST_FLOAT, LARGEST_FLOAT), np.flatnonzero(columns >= 0)
    if not 0 < len(graph) * len(names) <= MOST_FEATURE_VALUES:
        raise InputError(
            f"{sheet.source} has {len(names):,} features for {len(graph):,} nodes. Their product "
            f"must be from 1 to {MOST_FEATURE_VALUES:,}."
        )
    places = find_nodes(graph, sheet, "id", rows), columns[rows]
    matrix, given = np.zeros((len(graph), len(names)), np.float32), values[rows].astype(np.float32)
    matrix[places] = given
    if (differs := ~np.isclose(matrix[places], given, 0, 0, equal_nan=True)).any():
        row = rows[differs][0]
        raise InputError(f"{sheet.at(row)}: this node and feature have two different values.")
    return replace(graph, features=graph.features | {"sparse features": matrix})
