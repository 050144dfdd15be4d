"""Continues each probe's stored search into the new nodes, and into any node that they bring nearer.

New nodes that are linked to one another form a group. Groups do not see each other, so a score
does not depend on what else is in the call.
"""

from typing import NamedTuple

import numpy as np

from musigain.errors import InputError
from musigain_labels import Adjacency
from musigain_labels.execution.jit import Array, frozen, i64, kernel
from musigain_labels.metrics.efficiency.probes import FAR

LARGEST_GROUP = 2000  # each member costs a search of the group


class Probed(NamedTuple):
    """What the probes found of the new nodes."""

    loss: Array  # [probes, 2, nodes]
    distance: Array  # [nodes, probes]
    cut_off: Array  # [nodes]

    @property
    def is_reached(self) -> Array:
        return self.distance[:, 0] < FAR


class JoinedGraph(NamedTuple):
    """The old graph, and the new nodes, which are numbered after its own."""

    old_graph: Adjacency
    distance: Array  # [old nodes, probes], as stored
    links: Adjacency  # a row for each new node


class Search(NamedTuple):
    # By node: FAR minus its new distance, or 0 if not visited. Zeroed memory costs nothing until used.
    gain: Array
    order: Array  # the visited nodes


def probe_newcomers(
    old_graph: Adjacency, distance: Array, profile: Array, local: Adjacency, old: Array
) -> Probed:
    new = np.flatnonzero(old < 0)
    number = old.astype(np.int32)
    number[new] = old_graph.nodes + np.arange(len(new))
    links = Adjacency(
        frozen(np.append(0, local.degree[new].cumsum())),
        frozen(number[local.indices[old[local.rows] < 0]]),
    )
    is_linked = (links.indices >= old_graph.nodes).any()
    group = local.induced(new).components() if is_linked else np.arange(len(new))
    sizes = np.bincount(group)
    if sizes.max() > LARGEST_GROUP:
        raise InputError(
            f"{sizes.max():,} of the new nodes are linked to one another, but the limit is "
            f"{LARGEST_GROUP:,}. Score the old_graph catalogue again."
        )
    steps = np.arange(FAR + 1)[:, None] + np.arange(profile.shape[1])
    # [probes, distance]: Σ 1/d from the nodes that a landmark stands for
    reach = profile @ (1 / np.maximum(steps, 1)).T
    reach[:, FAR] = 0
    found = Probed(
        np.zeros((len(profile), 2, len(new)), np.float32),
        np.empty((len(new), len(profile)), np.uint8),
        np.zeros(len(new)),
    )
    size = old_graph.nodes + len(new)
    full, without = (Search(np.zeros(size, np.uint8), np.empty(size, np.int32)) for _ in range(2))
    groups = Adjacency(np.append(0, sizes.cumsum()), np.argsort(group, kind="stable"))
    _probe(JoinedGraph(old_graph, distance, links), groups, reach, full, without, found)
    return found


@kernel
def _probe(
    graph: JoinedGraph,
    groups: Adjacency,
    reach: Array,
    full: Search,
    without: Search,
    found: Probed,
) -> None:
    first_new = len(graph.distance)
    for group in range(len(groups.indptr) - 1):
        members = groups.indices[groups.indptr[group] : groups.indptr[group + 1]]
        for probe in range(len(reach)):
            reached = _search(graph, members, -1, probe, full)
            for member in members:
                to_member = _distance(graph, full, first_new + member, probe)
                found.distance[member, probe] = to_member
                found.loss[probe, 0, member] = 2 * reach[probe, to_member]
                still_reached = _search(graph, members, member, probe, without)
                for node in full.order[:reached]:
                    if node != first_new + member:
                        short = _distance(graph, full, node, probe)
                        long = _distance(graph, without, node, probe)
                        weight = 1 + np.sign(2 * to_member - short)  # counted from the farther end
                        found.loss[probe, 1, member] += weight * (
                            reach[probe, short] - reach[probe, long]
                        )
                        found.cut_off[member] += probe == 0 and long == FAR
                _clear(without, still_reached)
            _clear(full, reached)


@kernel
def _distance(graph: JoinedGraph, search: Search, node: int, probe: int) -> int:
    if search.gain[node] or node >= len(graph.distance):
        return FAR - i64(search.gain[node])
    return i64(graph.distance[node, probe])


@kernel
def _search(graph: JoinedGraph, members: Array, absent: int, probe: int, search: Search) -> int:
    """Visit the nodes that the members, except `absent`, bring nearer. Returns their number."""
    first_new, level, last_entry = len(graph.distance), FAR, 0
    for member in members:
        entry = _entry(graph, member, probe)
        if member != absent and entry < FAR:
            level, last_entry = min(level, entry), max(last_entry, entry)
    done = reached = 0
    while level < FAR and (done < reached or level <= last_entry):
        if level <= last_entry:
            for member in members:
                if member != absent and _entry(graph, member, probe) == level:
                    reached = _offer(graph, search, first_new + member, level, probe, reached)
        frontier, done = search.order[done:reached], reached
        for node in frontier:
            rows, row = (
                (graph.old_graph, i64(node))
                if node < first_new
                else (graph.links, node - first_new)
            )
            for other in rows.indices[rows.indptr[row] : rows.indptr[row + 1]]:
                if absent < 0 or other != first_new + absent:
                    reached = _offer(graph, search, other, level + 1, probe, reached)
        level += 1
    return reached


@kernel
def _entry(graph: JoinedGraph, member: int, probe: int) -> int:
    """A new node's distance by way of its old neighbours."""
    nearest = FAR
    for other in graph.links.indices[graph.links.indptr[member] : graph.links.indptr[member + 1]]:
        if other < len(graph.distance):
            nearest = min(nearest, i64(graph.distance[other, probe]) + 1)
    return nearest


@kernel
def _offer(
    graph: JoinedGraph, search: Search, node: int, distance: int, probe: int, reached: int
) -> int:
    if distance >= _distance(graph, search, node, probe):
        return reached
    search.gain[node], search.order[reached] = FAR - distance, node
    return reached + 1


@kernel
def _clear(search: Search, reached: int) -> None:
    for node in search.order[:reached]:
        search.gain[node] = 0
