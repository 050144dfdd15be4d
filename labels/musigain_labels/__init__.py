"""How much removing each node hurts a graph, on plain CSR arrays."""

from musigain_labels.adjacency import Adjacency
from musigain_labels.cuts import cut_off
from musigain_labels.execution.runtime import Runtime, Threads, Workers
from musigain_labels.metrics.combined import combined_labels
from musigain_labels.metrics.connectivity import connectivity_labels
from musigain_labels.metrics.efficiency.estimate import efficiency_labels
from musigain_labels.metrics.efficiency.probes import Probes, probe
from musigain_labels.metrics.spectrum import spectrum_labels
from musigain_labels.result import Labels

__all__ = [
    "Adjacency",
    "Labels",
    "Probes",
    "Runtime",
    "Threads",
    "Workers",
    "combined_labels",
    "connectivity_labels",
    "cut_off",
    "efficiency_labels",
    "probe",
    "spectrum_labels",
]
