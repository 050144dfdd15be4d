"""Graphs and tables that are already in memory."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from musigain.errors import InputError
from musigain.graph import Graph
from musigain.readers import conventions
from musigain.readers.files import flattened
from musigain.readers.lists import from_lists, say_ignored
from musigain.readers.mapped import from_mapped
from musigain.readers.options import ReadOptions
from musigain.readers.sheet import TEXT, Sheet, plain, typed_ids


def as_sheet(table: Any, source: str) -> Sheet:
    if isinstance(table, Sheet):
        return table
    try:
        return Sheet.of(flattened(pa.table(table)), source)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(f"Cannot read {source} as a table: {error}") from None


def from_tables(
    edges: Any, nodes: Any, features: tuple[str, ...], source: str | None = None
) -> Graph:
    node_sheets = [] if nodes is None else [as_sheet(nodes, source or "the nodes")]
    return from_lists(
        [as_sheet(edges, source or "the edges")], node_sheets, ReadOptions(columns=features)
    )


def from_mapped_table(table: Any, mapping: dict[str, Any]) -> Graph:
    options = ReadOptions().updated({"table": mapping})
    assert options.table is not None
    return replace(
        from_mapped([(as_sheet(table, "the table"), options.table)]), reading=asdict(options)
    )


def from_networkx(
    graph: Any, features: tuple[str, ...], source: str = "The NetworkX graph"
) -> Graph:
    def attributes(items: list[dict[str, Any]], known: tuple[str, ...]) -> dict[str, Any]:
        wanted = set(map(plain, known))
        names = {name for item in items for name in item if plain(str(name)) in wanted}
        return {name: [_as_text(item.get(name)) for item in items] for name in names}

    ids = [str(node).strip() for node in graph]
    if len(set(ids)) < len(ids):
        raise InputError("Two nodes are the same as text, such as 1 and '1'. Relabel one of them.")
    nodes = attributes(
        list(graph.nodes.values()),
        conventions.NODE_TYPE + conventions.NODE_NAME + conventions.NODE_DATE,
    )
    nodes |= {name: [value for _, value in graph.nodes(data=name)] for name in features}
    for name in features:
        if all(value is None for value in nodes[name]):
            raise InputError(f"{source} has no node attribute {name!r}.")
    links = list(graph.edges(data=True))
    edges = attributes([data for _, _, data in links], conventions.EDGE_TYPE)
    edges |= {"src": [str(link[0]) for link in links], "dst": [str(link[1]) for link in links]}
    if graph.is_directed():
        say_ignored(source, "directions")
    if any(data.get(name, 1) != 1 for _, _, data in links for name in conventions.WEIGHT):
        say_ignored(source, "weights")
    return from_tables(edges, nodes | {"id": ids}, features, source)


def _as_text(value: Any) -> str | None:
    return None if value is None or value != value else str(value)  # NaN is pandas' missing value


def from_scipy(matrix: Any, bipartite: bool) -> Graph:
    entries = sparse.coo_array(matrix, copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    rows, columns = entries.shape
    if rows != columns and not bipartite:
        raise InputError(
            f"A {rows} × {columns} matrix is no adjacency matrix. For rows linked to columns, "
            "pass bipartite=True."
        )
    if (entries.data != 1).any():
        say_ignored("The matrix", "weights")
    if not bipartite and (entries != entries.T).nnz:
        say_ignored("The matrix", "directions")
    sizes = {"row": rows, "column": columns} if bipartite else {None: rows}
    types = list(sizes)
    edges = {
        "src": numbered_ids(types[0], entries.row),
        "dst": numbered_ids(types[-1], entries.col),
    }
    return from_tables(
        edges, pa.concat_tables(_numbered_nodes(*item) for item in sizes.items()), ()
    )


def numbered_ids(type_: str | None, indices: Any) -> pa.Array:
    numbers = pa.array(indices).cast(TEXT)
    return numbers if type_ is None else typed_ids(type_, numbers)


def pyg_node_stores(data: Any) -> list[tuple[str | None, Any]]:
    """Of the types that have nodes. Merely looking a type up gives it a store, of unknown size."""
    stores = data.node_items() if hasattr(data, "node_types") else [(None, data)]
    return [(type_, store) for type_, store in stores if len(store) and store.num_nodes]


def _numbered_nodes(type_: str | None, count: int) -> pa.Table:
    return pa.table(
        {
            "id": numbered_ids(type_, np.arange(count)),
            "type": pa.repeat(pa.scalar(type_, TEXT), count),
        }
    )


def from_pyg(data: Any) -> Graph:
    is_typed = hasattr(data, "node_types")
    stores = data.edge_items() if is_typed else [((None, None, None), data)]
    edges = [table for type_, store in stores if (table := _pyg_edges(type_, store))]
    if not edges:
        raise InputError("The graph is empty: the PyG data has no edges.")
    nodes, features = [_numbered_nodes(None, 0)], []
    for type_, store in pyg_node_stores(data):
        table = _numbered_nodes(type_, store.num_nodes)
        if "x" in store and store.x.numel():
            x = store.x.detach().to_dense().cpu().float().reshape(store.num_nodes, -1).numpy()
            features.append("x" if type_ is None else f"{type_}.x")
            table = table.append_column(
                features[-1], pa.FixedSizeListArray.from_arrays(x.ravel(), x.shape[1])
            )
        nodes.append(table)
    all_nodes = pa.concat_tables(nodes, promote_options="default")
    return from_tables(pa.concat_tables(edges), all_nodes, tuple(features), "The PyG data")


def _pyg_edges(edge_type: tuple[str | None, ...], store: Any) -> pa.Table | None:
    """None for a type that has no edges."""
    src_type, relation, dst_type = edge_type
    if len(store) and "edge_index" not in store:
        of_type = f" for {edge_type}" if relation else ""
        raise InputError(f"The PyG data has no `edge_index`{of_type}.")
    if not len(store) or not store.edge_index.numel():
        return None
    if "edge_weight" in store:
        say_ignored("The PyG data", "weights")
    src, dst = store.edge_index.cpu().numpy()
    types = pa.repeat(pa.scalar(relation, TEXT), len(src))
    if "edge_type" in store:
        types = numbered_ids(relation, store.edge_type.cpu().numpy())
    ends = {"src": numbered_ids(src_type, src), "dst": numbered_ids(dst_type, dst)}
    return pa.table(ends | {"type": types})
