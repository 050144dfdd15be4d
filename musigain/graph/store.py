"""A graph as it was read, kept beside its results: the catalogue itself is replaced every night."""

import numpy as np
import pyarrow as pa

from musigain.errors import InputError
from musigain.graph import Edges, Graph, Types
from musigain.storage.location import Location
from musigain.storage.metadata import describe, description

GRAPH_FILES = ("nodes.parquet", "links.parquet")


def save_graph(graph: Graph, folder: Location) -> None:
    nodes = graph.nodes.append_column("type", pa.array(graph.node_types.codes))
    for name, values in graph.features.items():
        vectors = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        nodes = nodes.append_column(f"feature {name}", vectors)
    src, dst, types = graph.edges
    links = pa.table({"src": src, "dst": dst, "type": types.codes})
    about = {"types": graph.node_types.names, "features": list(graph.features)}
    (folder / "nodes.parquet").write_parquet(describe(nodes, graph=graph.fingerprint, **about))
    (folder / "links.parquet").write_parquet(describe(links, types=types.names))


def load_graph(folder: Location) -> Graph:
    def types_of(table: pa.Table) -> Types:
        return Types(tuple(description(table)["types"]), table["type"].to_numpy())

    try:
        nodes, links = ((folder / name).read_parquet() for name in GRAPH_FILES)
        about = description(nodes)
        features = {
            name: np.asarray(nodes[f"feature {name}"].combine_chunks().flatten()).reshape(
                len(nodes), -1
            )
            for name in about["features"]
        }
        graph = Graph(
            nodes.drop_columns(
                ["type", *(f"feature {name}" for name in features)]
            ).combine_chunks(),
            types_of(nodes),
            Edges(links["src"].to_numpy(), links["dst"].to_numpy(), types_of(links)),
            features,
        )
    except (OSError, pa.ArrowException, KeyError, ValueError) as error:
        raise InputError(f"{folder} does not hold a whole graph: {error}") from None
    if graph.fingerprint != about["graph"]:
        raise InputError(f"The graph in {folder} is damaged.")
    return graph
