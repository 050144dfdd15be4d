"""Finds the nodes that hold a music knowledge graph together."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from musigain.config.spinning import shorten_spins

if TYPE_CHECKING:
    from musigain.comparing.encoders import compare_encoders
    from musigain.comparing.rankers import compare
    from musigain.config.hardware import using
    from musigain.errors import InputError
    from musigain.generation.catalogue import generate
    from musigain.graph import Graph
    from musigain.graph.inspection import inspect
    from musigain.labelling.labels import label
    from musigain.newcomers.snapshot import Snapshot, load_snapshot, take_snapshot
    from musigain.output.export import attach, write_graphml
    from musigain.ranking.fitting import train
    from musigain.ranking.model import Model, load_model
    from musigain.readers.catalogue import read_graph
    from musigain.tasks.prediction import Prediction, predict

shorten_spins()  # at import, because torch reads its variables when it is loaded

__version__ = "0.3.0"

__all__ = [
    "Graph",
    "InputError",
    "Model",
    "Prediction",
    "Snapshot",
    "attach",
    "compare",
    "compare_encoders",
    "generate",
    "inspect",
    "label",
    "load_model",
    "load_snapshot",
    "predict",
    "read_graph",
    "take_snapshot",
    "train",
    "using",
    "write_graphml",
]

# Imported on first use, so that labelling never waits for torch.
_HOMES = {
    "Graph": "graph",
    "InputError": "errors",
    "Model": "ranking.model",
    "Prediction": "tasks.prediction",
    "Snapshot": "newcomers.snapshot",
    "attach": "output.export",
    "compare": "comparing.rankers",
    "compare_encoders": "comparing.encoders",
    "generate": "generation.catalogue",
    "inspect": "graph.inspection",
    "label": "labelling.labels",
    "load_model": "ranking.model",
    "load_snapshot": "newcomers.snapshot",
    "predict": "tasks.prediction",
    "read_graph": "readers.catalogue",
    "take_snapshot": "newcomers.snapshot",
    "train": "ranking.fitting",
    "using": "config.hardware",
    "write_graphml": "output.export",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from musigain.config.threads import respect_cpu_quota

    respect_cpu_quota()
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
