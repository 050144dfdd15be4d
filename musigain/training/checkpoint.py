"""Training's state between epochs. Resuming from it gives the same result as never stopping."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from musigain.config.settings import TrainingSettings
from musigain.storage.journal import pack_json, unpack_json
from musigain_labels.execution.jit import Array


@dataclass(frozen=True)
class Epoch:
    loss: float | None  # None for the validation before any training
    validation_error: float
    seconds: float


@dataclass
class History:
    """How training has gone so far."""

    epochs: list[Epoch] = field(default_factory=list)  # epoch 0 is the untrained network
    best_epoch: int = 0
    best_weights: dict[str, Array] = field(default_factory=dict)
    best_scores: Array = field(default_factory=lambda: np.empty(0))  # from `Task.validate`

    def add(self, epoch: Epoch, network: nn.Module, scores: Array) -> None:
        self.epochs.append(epoch)
        best = self.epochs[self.best_epoch].validation_error
        # On a tie the later epoch wins, since a small validation set often gives equal errors.
        if epoch.validation_error <= best:
            self.best_epoch = len(self.epochs) - 1
            self.best_weights, self.best_scores = as_arrays(network.state_dict()), scores

    def summary(self) -> dict[str, Any]:
        return {"best_epoch": self.best_epoch, "epochs": list(map(asdict, self.epochs))}

    def is_over(self, settings: TrainingSettings) -> bool:
        errors = [epoch.validation_error for epoch in self.epochs]
        done, last_gain = len(errors) - 1, errors.index(min(errors)) if errors else 0
        return done >= settings.epochs or done - last_gain >= settings.patience


def as_arrays(tensors: dict[str, Tensor]) -> dict[str, Array]:
    return {
        name: np.array(tensor.detach().cpu().numpy(), order="C") for name, tensor in tensors.items()
    }


def as_tensors(arrays: dict[str, Array]) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def pack(
    history: History, network: nn.Module, optimiser: torch.optim.Optimizer
) -> dict[str, Array]:
    groups = {"best": history.best_weights, "network": as_arrays(network.state_dict())}
    groups |= {
        f"adam {index}": as_arrays(state)
        for index, state in optimiser.state_dict()["state"].items()
    }
    facts = [history.best_epoch, [asdict(epoch) for epoch in history.epochs]]
    groups["history"] = {
        "facts": pack_json(facts),
        "scores": history.best_scores,
    }
    return {
        f"{group}/{name}": array
        for group, arrays in groups.items()
        for name, array in arrays.items()
    }


def _group(saved: dict[str, Array], group: str) -> dict[str, Array]:
    prefix = f"{group}/"
    return {
        path.removeprefix(prefix): array for path, array in saved.items() if path.startswith(prefix)
    }


def unpack_history(saved: dict[str, Array]) -> History:
    best_epoch, epochs = unpack_json(saved["history/facts"])
    return History(
        [Epoch(**epoch) for epoch in epochs],
        best_epoch,
        _group(saved, "best"),
        saved["history/scores"],
    )


def restore(saved: dict[str, Array], network: nn.Module, optimiser: torch.optim.Optimizer) -> None:
    network.load_state_dict(as_tensors(_group(saved, "network")))
    state = optimiser.state_dict()
    moments = {
        index: as_tensors(_group(saved, f"adam {index}"))
        for index in state["param_groups"][0]["params"]
    }
    optimiser.load_state_dict(
        state | {"state": {index: kept for index, kept in moments.items() if kept}}
    )
