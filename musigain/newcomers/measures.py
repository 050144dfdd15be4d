"""A survey of new nodes and their neighbours, from the stored survey of the old graph."""

import numpy as np

from musigain.features.probes import summarise
from musigain.features.structure import DAMPING, ByNode, around, total_around
from musigain.features.survey import Survey
from musigain.newcomers.probes import probe_newcomers
from musigain_labels import Adjacency
from musigain_labels.adjacency import is_linked
from musigain_labels.execution.jit import Array, kernel

NEIGHBOURS_OWN = 0.75  # outside the landmarks' reach, a node's own part over its best neighbour's


def extend_survey(stored: Survey, whole: Adjacency, local: Adjacency, old: Array) -> Survey:
    """For the nodes of `local`, of which `old` gives the number in `whole`, or −1."""
    is_new = old < 0
    measures = {name: values[old] for name, values in stored.measures.items()}
    # What a neighbour offers is what it had before, which for a new one is its other links.
    other_links = np.where(is_new, local.degree - 1, measures["degree"])
    measures["degree"] = (other_links + 1).astype(np.float32)
    triangles = np.zeros(local.nodes)
    _count_triangles(whole, local, old, triangles)
    fresh = {
        "clustering": triangles / np.maximum(local.degree * (local.degree - 1) / 2, 1),
        "cut off": total_around(local, other_links == 0),
    }
    if "pagerank" in measures:
        fresh |= _structure(local, measures, is_new, other_links)
    for name, values in fresh.items():
        measures[name][is_new] = values[is_new]
    if stored.landmarks:
        found = probe_newcomers(
            whole, stored.measures["distance"], stored.landmarks.profile, local, old
        )
        own = np.where(is_new, 0, np.exp(measures["own mean"]) * stored.nodes - 1)
        nearby = NEIGHBOURS_OWN * around(local, own)[1] + 2 * local.degree
        found.loss[:, 0, ~found.is_reached] = nearby[is_new][~found.is_reached]
        measures["cut off"][is_new] = np.where(
            found.is_reached, found.cut_off, fresh["cut off"][is_new]
        )
        for name, values in (
            summarise(found.loss, stored.landmarks) | {"distance": found.distance}
        ).items():
            measures[name][is_new] = values
    return stored._replace(measures=measures)


def _structure(local: Adjacency, measures: ByNode, is_new: Array, other_links: Array) -> ByNode:
    """One step of each measure's own recurrence."""
    core = np.where(is_new, other_links + 1, np.maximum(measures["coreness"], 1))[local.indices]
    order = np.lexsort((-core, local.rows))
    place = 1 + np.arange(len(order)) - local.indptr[local.rows]
    shorter = np.column_stack(
        [other_links, np.expm1(measures["log walks"][:, :-1], dtype=np.float64)]
    )
    shorter[is_new, 1:] = 0
    rank = np.where(is_new, 1, measures["pagerank"]) / np.maximum(other_links + 1, 1)
    return {
        "coreness": np.bincount(local.rows, core[order] >= place, local.nodes),
        "component size": 1
        + around(local, np.where(is_new, local.degree, measures["component size"]))[1],
        "pagerank": 1 - DAMPING + DAMPING * total_around(local, rank),
        "log walks": np.log1p(np.column_stack([total_around(local, walks) for walks in shorter.T])),
    }


@kernel
def _count_triangles(whole: Adjacency, local: Adjacency, old: Array, triangles: Array) -> None:
    for node in range(len(old)):
        if old[node] >= 0:
            continue
        for first in range(local.indptr[node], local.indptr[node + 1]):
            for second in range(first + 1, local.indptr[node + 1]):
                a, b = local.indices[first], local.indices[second]
                is_old = old[a] >= 0 and old[b] >= 0
                triangles[node] += (
                    is_linked(whole, old[a], old[b]) if is_old else is_linked(local, a, b)
                )
