"""Graphs and tables that are already in memory."""

from typing import Any

import numpy as np
import pyarrow as pa

from musigain.errors import InputError
from musigain.graph import Graph
from musigain.readers.lists import from_lists
from musigain.readers.sheet import Sheet


def as_sheet(table: Any, source: str) -> Sheet:
    try:
        return Sheet(pa.table(table), source, first_row=0)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(f"Cannot read {source} as a table: {error}") from None


def from_tables(edges: Any, nodes: Any, features: tuple[str, ...]) -> Graph:
    node_sheet = None if nodes is None else as_sheet(nodes, "the nodes")
    return from_lists(as_sheet(edges, "the edges"), node_sheet, features)


def from_networkx(graph: Any, features: tuple[str, ...]) -> Graph:
    def text(value: Any) -> str | None:
        return None if value is None else str(value)

    nodes: dict[str, list[Any]] = {"id": [str(node).strip() for node in graph]}
    if len(set(nodes["id"])) < len(graph):
        raise InputError("Two nodes are the same as text, such as 1 and '1'. Relabel one of them.")
    for name in ("type", "name", "release_date"):
        nodes[name] = [text(value) for _, value in graph.nodes(data=name)]
    for name in features:
        nodes[name] = [value for _, value in graph.nodes(data=name)]
    links = [[text(value) for value in edge] for edge in graph.edges(data="type")]
    edges = {name: [link[i] for link in links] for i, name in enumerate(("src", "dst", "type"))}
    return from_tables(edges, nodes, features)


def from_pyg(data: Any) -> Graph:
    def ids(type_: str | None, indices: Any) -> Any:
        text = np.asarray(indices).astype(str)
        return text if type_ is None else np.char.add(f"{type_}:", text)

    is_typed = hasattr(data, "node_types")
    node_stores = data.node_items() if is_typed else [(None, data)]
    edge_stores = data.edge_items() if is_typed else [((None, None, None), data)]
    nodes, features = [], []
    for type_, store in node_stores:
        columns = {"id": ids(type_, np.arange(store.num_nodes)), "type": [type_] * store.num_nodes}
        if "x" in store:
            x = store.x.detach().to_dense().cpu().double().reshape(store.num_nodes, -1).numpy()
            features.append("x" if type_ is None else f"{type_}.x")
            columns[features[-1]] = pa.FixedSizeListArray.from_arrays(x.ravel(), x.shape[1])
        nodes.append(pa.table(columns))
    edges = []
    for (src_type, relation, dst_type), store in edge_stores:
        if "edge_index" not in store:
            raise InputError("The PyG data has no `edge_index`.")
        src, dst = store.edge_index.cpu().numpy()
        types = store.edge_type.cpu().numpy() if "edge_type" in store else [relation] * len(src)
        edges.append(
            pa.table({"src": ids(src_type, src), "dst": ids(dst_type, dst), "type": types})
        )
    if not edges:
        raise InputError("The graph is empty: the PyG data has no edges.")
    return from_tables(
        pa.concat_tables(edges, promote_options="default"),
        pa.concat_tables(nodes, promote_options="default"),
        tuple(features),
    )
