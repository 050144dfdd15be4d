"""Run the network over shards, which swap the embeddings of their borders after every layer."""

from typing import Any

import numpy as np
import torch

from musigain.blocks import Block, NodeInputs, as_tensor, default_device
from musigain.nn.network import Network, State
from musigain.scoring.shards import Shard, Whole, build_shard
from musigain_labels.compiled import Array
from musigain_labels.runtime import Progress, Workers


def score_nodes(
    network: Network, whole: Whole, batch_size: int | None, workers: Workers, progress: Progress
) -> Array:
    """The logit of every target, in node order."""
    parts, layers = range(whole.parts), len(network.layers)
    shared, weights = workers.put(whole), workers.put(network)
    shards, inputs = zip(
        *(workers.submit(build_shard, shared, part, results=2) for part in parts), strict=True
    )
    # For each part: its state, whether it is ready, and what it sends to each part.
    results = 2 + len(parts)
    stage = [
        workers.submit(_embed, weights, shards[p], inputs[p], batch_size, results=results)
        for p in parts
    ]
    for layer in range(layers):
        # Waiting here keeps no more than two layers' embeddings alive.
        for part in parts:
            workers.get(stage[part][1])
            progress("Scoring", layer * len(parts) + part + 1, (layers + 1) * len(parts))
        task, count = (_advance, results) if layer + 1 < layers else (_finish, 1)
        stage = [
            workers.submit(
                task,
                weights,
                layer,
                shards[p],
                stage[p][0],
                *(sent[2 + p] for sent in stage),
                results=count,
            )
            for p in parts
        ]
    by_part = np.concatenate([workers.get(handle) for (handle,) in stage])
    progress("Scoring", (layers + 1) * len(parts), (layers + 1) * len(parts))
    logits = np.empty_like(by_part)
    logits[np.argsort(whole.part[whole.is_target], kind="stable")] = by_part
    return logits


@torch.no_grad()
def _embed(
    network: Network, shard: Shard, inputs: NodeInputs, batch_size: int | None
) -> tuple[Any, ...]:
    device = default_device()
    return _send(shard, network.to(device).embed(inputs.to(device), shard.targets, batch_size))


@torch.no_grad()
def _advance(
    network: Network, layer: int, shard: Shard, state: State, *halo: Array
) -> tuple[Any, ...]:
    return _send(shard, _step(network, layer, shard, len(state.h), state, halo))


@torch.no_grad()
def _finish(network: Network, layer: int, shard: Shard, state: State, *halo: Array) -> Array:
    state = _step(network, layer, shard, shard.targets, state, halo)
    return network.score(state, network.slots).cpu().numpy()


def _step(
    network: Network, layer: int, shard: Shard, rows: int, state: State, halo: tuple[Array, ...]
) -> State:
    device = state.h.device
    received = [as_tensor(rows, device) for rows in halo if len(rows)]
    sources = torch.cat([state.h, *received]) if received else state.h
    block = Block(*(as_tensor(array, device) for array in shard.messages)).first(rows)
    return network.to(device).advance(layer, state, sources, block)


def _send(shard: Shard, state: State) -> tuple[Any, ...]:
    borders = (state.h[as_tensor(rows, state.h.device)].cpu().numpy() for rows in shard.exports)
    return state, True, *borders
