"""What the network does inside, layer by layer: over-smoothing, skipping, and DiGRAF's shapes."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from musigain.kernels.digraf import BOUND, KNOTS
from musigain.kernels.digraf.op import digraf
from musigain.nn.digraf import DiGRAF
from musigain.nn.encoder import Encoder, State
from musigain.scoring.layers import LayerHook
from musigain_labels.execution.jit import Array

SHAPE_AT = np.linspace(-BOUND, BOUND, 25)
MOST_SHAPES = 1 << 14  # at most this many nodes of a part have their θ averaged


def layer_statistics(node_types: tuple[str, ...], layers: list[dict[str, Any]]) -> LayerHook:
    """Appends an entry to `layers` for the first embedding, and then for each layer."""
    names = ("other", *node_types)

    def collect(done: int, seen: list[dict[str, Array]]) -> None:
        sums = {name: sum(part[name] for part in seen) for name in seen[0]}
        if done == 0:
            layers.append({})
        layers[done]["cosine"] = _mean_cosine(np.asarray(sums["directions"]))
        if "by type" in sums:
            rows = zip(names, np.asarray(sums["by type"]), strict=False)
            by_type = {name: row for name, row in rows if row[0]}
            skipped = {name: float(1 - row[1] / row[0]) for name, row in by_type.items()}
            shapes = {name: _shape(row[3:] / row[2]) for name, row in by_type.items() if row[2]}
            layers.append({"skipped": skipped, "activation": shapes})

    return LayerHook(partial(_sums, len(names)), collect)


def _sums(node_types: int, network: Encoder, done: int, state: State) -> dict[str, Array]:
    """One part's totals, which add up over parts.

    "directions" is the sum of the targets' unit embeddings, then their count. "by type" has a row for
    each node type: its nodes, those not skipped, those whose θ is sampled, and the sum of those θ.
    """
    directions = normalize(state.scored, dim=1).sum(0).double().cpu().numpy()
    sums = {"directions": np.append(directions, len(state.scored))}
    if done == len(network.layers):
        return sums
    types, moving = state.inputs.node_type.long(), network.moving(done, state).rows
    by_type = torch.zeros(node_types, 3 + KNOTS, dtype=torch.float64)

    def add(columns: slice, rows: Tensor, values: Tensor | None = None) -> None:
        values = torch.ones(len(rows), 1) if values is None else values
        by_type[:, columns].index_add_(0, rows.cpu(), values.double().cpu())

    add(slice(0, 1), types)
    add(slice(1, 2), types if moving is None else types[moving])
    if isinstance(activation := network.layers[done].digraf, DiGRAF):
        some = slice(None, None, 1 + len(types) // MOST_SHAPES)
        add(slice(2, 3), types[some])
        theta = activation.theta(state.h[some], types[some], state.inputs.local[some])
        add(slice(3, None), types[some], theta)
    return sums | {"by type": by_type.numpy()}


def _mean_cosine(directions: Array) -> float:
    """The mean over all pairs of targets. A value near 1 shows over-smoothing."""
    total, count = directions[:-1], directions[-1]
    return float((total @ total - count) / max(1, count * (count - 1)))


def _shape(theta: Array) -> list[float]:
    points, field = (
        torch.tensor(values, dtype=torch.float32)[None] for values in (SHAPE_AT, theta)
    )
    return [round(value, 4) for value in digraf(points, field)[0].tolist()]
