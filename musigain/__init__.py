"""Finds the nodes that hold a music knowledge graph together."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from musigain.comparison import compare
    from musigain.errors import InputError
    from musigain.export import attach, write_graphml
    from musigain.generation.catalogue import generate
    from musigain.graph import Graph
    from musigain.inspection import inspect
    from musigain.labelling import label
    from musigain.model import Model, load_model
    from musigain.newcomers.snapshot import Snapshot, load_snapshot, take_snapshot
    from musigain.readers.catalogue import read_graph
    from musigain.tasks.comparison import compare_encoders
    from musigain.tasks.prediction import Prediction, predict
    from musigain.training.fitting import train

__version__ = "0.2.0"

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
    "write_graphml",
]

# Imported on first use, so that labelling never waits for torch.
_HOMES = {
    "Graph": "graph",
    "InputError": "errors",
    "Model": "model",
    "Prediction": "tasks.prediction",
    "Snapshot": "newcomers.snapshot",
    "attach": "export",
    "compare": "comparison",
    "compare_encoders": "tasks.comparison",
    "generate": "generation.catalogue",
    "inspect": "inspection",
    "label": "labelling",
    "load_model": "model",
    "load_snapshot": "newcomers.snapshot",
    "predict": "tasks.prediction",
    "read_graph": "readers.catalogue",
    "take_snapshot": "newcomers.snapshot",
    "train": "training.fitting",
    "write_graphml": "export",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
