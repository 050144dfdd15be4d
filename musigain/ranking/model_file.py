"""A model's model.json. Reading it needs no torch, so a night without changes is quick."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from musigain.config.presets import ENCODERS, PRESETS, preset_settings
from musigain.config.settings import NetworkSettings, Settings
from musigain.errors import InputError
from musigain.ranking.provenance import Provenance
from musigain.storage.checksums import json_checksum
from musigain.storage.location import Location, PathLike
from musigain.storage.transaction import complete_transaction

FORMAT_VERSION = 2  # 1 lacks the encoder's name, and a sample of the catalogue's links


@dataclass(frozen=True)
class ModelFile:
    folder: Location
    content: dict[str, Any]

    @classmethod
    def read(cls, folder: PathLike | Location) -> "ModelFile":
        """Of a model folder, or of the run folder that holds one."""
        folder = Location.of(folder)
        if folder.name == "model":
            complete_transaction(folder.parent)
        complete_transaction(folder)
        if (folder / "model" / "model.json").exists():
            folder = folder / "model"
        file = folder / "model.json"
        try:
            content = file.read_json()
            version = int(content["format_version"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder} does not hold a whole model: {error}") from None
        if version > FORMAT_VERSION:
            raise InputError(f"{folder} is in format {version}, which needs a newer MUSIGAIN.")
        if content.get("checksum") != json_checksum(content):
            raise InputError(f"{file} is damaged, or was edited. Copy the model again.")
        return cls(folder, content)

    @property
    def checksum(self) -> str:
        """It covers the weights' checksum too, and so identifies the model."""
        return self.content["checksum"]

    @property
    def settings(self) -> Settings:
        return Settings().updated(self.content["settings"])

    @property
    def provenance(self) -> Provenance:
        return Provenance.from_json(self.content["origin"])

    @property
    def encoder(self) -> str:
        return self.content.get("encoder") or _nearest_encoder(self.settings.network)


def _nearest_encoder(network: NetworkSettings) -> str:
    """For models of format 1, which store their settings but no encoder's name."""

    def changed(names: tuple[str, str]) -> int:
        return len(vars(preset_settings(*names).network).items() - vars(network).items())

    return min(product(PRESETS, ENCODERS), key=changed)[1]
