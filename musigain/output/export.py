"""Labels and scores back onto the objects that a graph came from, and out to Gephi and spreadsheets."""

import codecs
import io
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from musigain.errors import InputError
from musigain.graph import Graph, Names, as_tuple
from musigain.readers.objects import numbered_ids, pyg_node_stores
from musigain.storage.location import Location, PathLike

IDENTITY = ("id", "type", "name", "source_id")
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
FORMULA = r"^([=+\-@\t\r])"


def attach(results: pa.Table, graph: Any, columns: Names = (), prefix: str = "musigain_") -> None:
    """Set columns of labels or scores (by default, all) as node attributes, in place.

    NetworkX nodes without a result get no attribute. PyG takes numeric columns only, as tensors with
    NaN for such nodes.
    """
    names = as_tuple(columns) or [name for name in results.column_names if name not in IDENTITY]
    ids = results["id"].combine_chunks()
    if hasattr(graph, "is_multigraph"):
        nodes = {str(node).strip(): node for node in graph}
        _check_found(sum(id_ in nodes for id_ in ids.to_pylist()), len(ids))
        for row in results.select(["id", *names]).to_pylist():
            attributes = graph.nodes[nodes[row.pop("id")]]
            attributes.update(
                {prefix + name: value for name, value in row.items() if value is not None}
            )
        return
    import torch

    stores = pyg_node_stores(graph)
    places = [
        pc.index_in(numbered_ids(type_, np.arange(store.num_nodes)), ids) for type_, store in stores
    ]
    _check_found(sum(len(rows) - rows.null_count for rows in places), len(ids))
    for (_, store), rows in zip(stores, places, strict=True):
        for name in names if rows.null_count < len(rows) else ():
            if pa.types.is_floating(results[name].type) or pa.types.is_integer(results[name].type):
                store[prefix + name] = torch.tensor(results[name].take(rows).to_numpy())


def _check_found(found: int, results: int) -> None:
    if found < results:
        raise InputError(f"{results - found:,} of the results' ids are not in this graph.")


def write_graphml(graph: Graph, results: pa.Table, path: PathLike | Location) -> None:
    """The whole graph, with names as Gephi's `label`, and the results as attributes."""
    import networkx as nx

    whole, identity = nx.MultiGraph(), pa.table(graph.identify(np.arange(len(graph))))
    ids = identity["id"].to_pylist()
    for row in identity.to_pylist():
        whole.add_node(
            row["id"], label=legal_in_xml(row["name"] or row["id"]), type=legal_in_xml(row["type"])
        )
    src, dst, types = graph.edges
    relations = [{"relation": legal_in_xml(name)} for name in types.names]
    # Keys become the edges' ids, which Gephi needs to be distinct.
    whole.add_edges_from(
        (ids[a], ids[b], key, relations[code])
        for key, (a, b, code) in enumerate(zip(src, dst, types.codes, strict=True))
    )
    if "date" in results.column_names:  # GraphML has no type for it
        results = results.drop_columns("date").append_column(
            "date", results["date"].cast(pa.string())
        )
    attach(results, whole)
    sink = io.BytesIO()
    nx.relabel_nodes(
        whole, {id_: legal_in_xml(id_) for id_ in filter(NOT_XML.search, ids)}, copy=False
    )
    nx.write_graphml(whole, sink, prettyprint=False, named_key_ids=True)
    Location.of(path).write(sink.getvalue())


def legal_in_xml(text: str) -> str:
    return NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)


def as_csv(table: pa.Table) -> bytes:
    """For spreadsheets: marked as UTF-8, and with an apostrophe before text that they would run."""

    def inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
        is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
        return pc.replace_substring_regex(column, FORMULA, r"'\1") if is_text else column

    sink = io.BytesIO()
    pyarrow.csv.write_csv(pa.table(list(map(inert, table.columns)), table.column_names), sink)
    return codecs.BOM_UTF8 + sink.getvalue()
