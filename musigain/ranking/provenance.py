"""What a model was trained on."""

from dataclasses import asdict, dataclass
from typing import Any

from musigain.graph import as_tuple
from musigain.graph.census import Census


@dataclass(frozen=True)
class Provenance:
    target: tuple[str, ...]
    hide: tuple[str, ...]
    reading: dict[str, Any]  # the options of `read_graph` that its catalogue was read with
    labelling: dict[str, Any] | None  # the options of `label`; None for the user's own labels
    accuracy: dict[str, float]  # top-5% accuracy by type, on the training and validation nodes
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
