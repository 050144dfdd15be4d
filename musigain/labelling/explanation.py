"""Why a node ranks where it does: what its removal does, and what the model looks at."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from musigain.errors import InputError
from musigain.graph import Graph
from musigain_labels import Runtime
from musigain_labels.execution.jit import Array
from musigain_labels.removal import Removal, efficiency_without, removal

NAMES_SHOWN = 5
FEWEST_SOURCES, MOST_SOURCES = 16, 4096
EXPLAIN_WORK, REPORT_WORK = 200_000_000, 10_000_000  # nodes and half-edges that sources may visit
RESTS_ON_LINK, HOLDS_TOGETHER = 0.9, 0.5  # shares of `others` that a link carries, and of the label
REMOVED_SHARES = (0, 0.005, 0.01, 0.02, 0.05, 0.1)


def find_node(graph: Graph, text: str, ranked: Array) -> int:
    """By id, by the key as it was typed, or by name in any case. Ranked nodes come first."""
    if (node := int(graph.find([text])[0])) >= 0:
        return node
    columns = [
        graph.nodes[name] for name in ("source_id", "name") if name in graph.nodes.column_names
    ]

    def where(test: Any) -> Array:
        found = np.unique(np.concatenate([pc.indices_nonzero(test(column)) for column in columns]))
        return found[np.isin(found, ranked)] if np.isin(found, ranked).any() else found

    def listed(nodes: Array) -> str:
        rows = zip(
            graph.nodes["id"].take(nodes[:10]).to_pylist(), graph.called(nodes[:10]), strict=True
        )
        return ", ".join(f"{id_!r} ({name})" for id_, name in rows)

    found = where(lambda column: pc.equal(column, text))
    if len(found) == 0:
        found = where(
            lambda column: pc.equal(pc.utf8_lower(column), pc.utf8_lower(text.strip()).as_py())
        )
    if len(found) == 1:
        return int(found[0])
    if len(found):
        raise InputError(f"{len(found):,} nodes are called {text!r}. Give an id: {listed(found)}.")
    similar = where(lambda column: pc.match_substring(column, text, ignore_case=True))
    hint = f" Did you mean {listed(similar)}?" if len(similar) else ""
    raise InputError(f"No node has the id or name {text!r}.{hint}")


def _sources(graph: Graph, work: int) -> int:
    return int(
        np.clip(work // (len(graph) + len(graph.adjacency.indices)), FEWEST_SOURCES, MOST_SOURCES)
    )


def effects(graph: Graph, nodes: Array, work: int, runtime: Runtime) -> Iterator[dict[str, Any]]:
    """What removing each of these nodes does, with names."""
    shared = runtime.workers.put((graph.adjacency, _sources(graph, work)))
    for node, found in zip(
        nodes, runtime.workers.map(_removal, shared, nodes.tolist()), strict=True
    ):
        link = None if found.link is None else describe_node(graph, found.link)
        yield describe_node(graph, node) | {
            "cuts_off": _some(
                graph,
                found.cut_off[np.argsort(-graph.adjacency.degree[found.cut_off], kind="stable")],
            ),
            "lengthens": _some(graph, found.lengthened),
            "others_share": found.others_share,
            "link": link and link | {"share": found.link_share},
            "rests_on_link": found.link_share > RESTS_ON_LINK
            and found.others_share > HOLDS_TOGETHER,
            "sources": found.sources,
        }


def _removal(shared: tuple[Any, int], node: int) -> Removal:
    return removal(shared[0], node, shared[1])


def describe_node(graph: Graph, node: int) -> dict[str, Any]:
    return {
        "id": graph.nodes["id"][int(node)].as_py(),
        "type": graph.node_types.names[graph.node_types.codes[node]],
        "name": graph.called(np.array([node]))[0],
    }


def _some(graph: Graph, nodes: Array) -> dict[str, Any]:
    counts = graph.node_types.take(nodes).counts()
    by_type = dict(sorted(counts.items(), key=lambda item: -item[1]))
    return {"by_type": by_type, "names": graph.called(nodes[:NAMES_SHOWN])}


def removal_curves(graph: Graph, best_first: Array, runtime: Runtime) -> dict[str, list[float]]:
    """The share of efficiency that is left as REMOVED_SHARES of these nodes go, in three orders."""
    shuffled = best_first[np.argsort(graph.id_hash[best_first])]
    by_degree = shuffled[np.argsort(-graph.adjacency.degree[shuffled], kind="stable")]
    orders = {"this ranking": best_first, "degree": by_degree, "random": shuffled}
    sources = np.argsort(~graph.id_hash)[: _sources(graph, REPORT_WORK // 2)]
    shared = runtime.workers.put((graph.adjacency, sources))
    counts = [int(np.ceil(share * len(best_first))) for share in REMOVED_SHARES[1:]]
    removed = [best_first[:0], *(order[:count] for order in orders.values() for count in counts)]
    whole, *left = runtime.workers.map(_efficiency, shared, removed)
    shares = np.reshape(left, (len(orders), -1)) / (whole or 1)
    return {name: [1.0, *curve] for name, curve in zip(orders, shares.tolist(), strict=True)}


def _efficiency(shared: tuple[Any, Array], removed: Array) -> float:
    return efficiency_without(*shared, removed)
