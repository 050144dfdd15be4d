"""Finds the nodes that hold a music knowledge graph together."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from musigain.errors import InputError
    from musigain.export import attach, write_graphml
    from musigain.generation.catalogue import generate
    from musigain.graph import Graph
    from musigain.inspection import inspect
    from musigain.labelling import label
    from musigain.model import Model, load_model
    from musigain.readers.catalogue import read_graph
    from musigain.training.fitting import train

__all__ = [
    "Graph",
    "InputError",
    "Model",
    "attach",
    "generate",
    "inspect",
    "label",
    "load_model",
    "read_graph",
    "train",
    "write_graphml",
]

# Imported on first use, so that labelling never waits for torch.
_HOMES = {
    "Graph": "graph",
    "InputError": "errors",
    "Model": "model",
    "attach": "export",
    "generate": "generation.catalogue",
    "inspect": "inspection",
    "label": "labelling",
    "load_model": "model",
    "read_graph": "readers.catalogue",
    "train": "training.fitting",
    "write_graphml": "export",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
