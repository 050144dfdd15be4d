"""What a model was trained on. Reading it needs no torch, so a night without changes is quick."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any

from musigain.errors import InputError
from musigain.graph import as_tuple
from musigain.graph.census import Census
from musigain.storage.location import Location, PathLike

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Provenance:
    target: tuple[str, ...]
    hide: tuple[str, ...]
    reading: dict[str, Any]  # the options of `read_graph` that its catalogue was read with
    labelling: dict[str, Any] | None  # the options of `label`; None for the user's own labels
    accuracy: dict[str, float]  # top-5%, by type, over the training and validation nodes
    census: Census

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Provenance":
        values: dict[str, Any] = {name: tuple(stored[name]) for name in ("target", "hide")}
        values["census"] = Census(**stored["census"])
        return cls(**stored | values)

    @property
    def left_out(self) -> tuple[str, ...]:
        return (*as_tuple(self.reading.get("exclude")), *self.hide)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def checksum(stored: dict[str, Any]) -> str:
    """Of all else in model.json, which includes the weights' checksum. It identifies the model."""
    rest = {name: value for name, value in stored.items() if name != "checksum"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()


def read_model_json(folder: PathLike | Location) -> tuple[Location, dict[str, Any]]:
    """Of a model folder, or the run folder that holds one. Also returns the model folder."""
    folder = Location.of(folder)
    if (folder / "model" / "model.json").exists():
        folder = folder / "model"
    try:
        stored = (folder / "model.json").read_json()
        version = int(stored["format_version"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} does not hold a whole model: {error}") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{folder} is in format {version}, which needs a newer MUSIGAIN.")
    if stored.get("checksum") != checksum(stored):
        raise InputError(
            f"{folder / 'model.json'} is damaged, or was edited. Copy the model again."
        )
    return folder, stored
