"""A survey of new nodes and their neighbours, from the stored survey of the old graph."""

import numpy as np

from musigain.errors import InputError
from musigain.features.measures import MEASURES, NewNodes
from musigain.features.probes import Landmarks, summarise
from musigain.features.structure import ByNode, neighbour_mean_max
from musigain.features.survey import Survey
from musigain.newcomers.probes import probe_newcomers
from musigain_labels import Adjacency
from musigain_labels.execution.jit import Array

# A node that no probe reaches gets this share of its best neighbour's `own` loss.
NEIGHBOURS_OWN = 0.75


def extend_survey(stored: Survey, old_graph: Adjacency, links: Adjacency, old: Array) -> Survey:
    """For the nodes of `links`. `old` gives the number of each in `old_graph`, or −1 if it is new."""
    new = NewNodes(links, old, old_graph, stored.measures)
    computed = {
        name: measure.of_new_nodes(new)[new.is_new]
        for name, measure in MEASURES.items()
        if name in stored.measures
    }
    if stored.landmarks:
        computed |= _probe_measures(new, stored.landmarks, computed["cut off"])
    measures = {name: values[old] for name, values in stored.measures.items()}
    for name, values in measures.items():
        if name not in computed:
            raise InputError(f"This version of MUSIGAIN cannot measure {name!r} for new nodes.")
        values[new.is_new] = computed[name]
    # One link, however many the call brings, so that no score depends on the other new nodes.
    measures["degree"][~new.is_new] += 1
    return stored._replace(measures=measures)


def _probe_measures(new: NewNodes, landmarks: Landmarks, rough_cut_off: Array) -> ByNode:
    """For the new nodes alone. Where the probes reach one, they also count all that it cuts off."""
    distance = new.old_measures["distance"]
    found = probe_newcomers(new.old_graph, distance, landmarks.profile, new.links, new.old)
    own = np.where(new.is_new, 0, np.exp(new.stored("own mean", 0)) * landmarks.nodes - 1)
    guess = NEIGHBOURS_OWN * neighbour_mean_max(new.links, own)[1] + 2 * new.links.degree
    found.loss[:, 0, ~found.is_reached] = guess[new.is_new][~found.is_reached]
    cut_off = np.where(found.is_reached, found.cut_off, rough_cut_off)
    return summarise(found.loss, landmarks) | {"distance": found.distance, "cut off": cut_off}
