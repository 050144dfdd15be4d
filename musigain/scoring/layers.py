"""Run the network over shards, which swap the embeddings of their borders after every layer."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from musigain.blocks import Block, NodeInputs, as_tensor, default_device
from musigain.nn.network import Network, State
from musigain.scoring.shards import Shard, Whole, build_shard
from musigain_labels.compiled import Array
from musigain_labels.runtime import Progress, Workers

Look = Callable[[Network, int, State], Any]


class Watch(NamedTuple):
    """Sees every node after 0, 1, ... layers, but after the last layer only the targets."""

    look: Look = lambda network, done, state: None  # runs in each part's task
    note: Callable[[int, list[Any]], None] = lambda done, seen: None  # gets what all parts saw


def score_nodes(
    network: Network,
    whole: Whole,
    batch_size: int | None,
    watch: Watch,
    workers: Workers,
    progress: Progress,
) -> Array:
    """The logit of every target, in node order."""
    parts, layers = range(whole.parts), len(network.layers)
    shared, tools = workers.put(whole), (workers.put(network), watch.look)
    shards, inputs = zip(
        *(workers.submit(build_shard, shared, part, results=2) for part in parts), strict=True
    )
    # For each part: its state (at the end, its logits), what it saw, and what it sends to each part.
    results = 2 + len(parts)
    stage = [
        workers.submit(_embed, *tools, shards[p], inputs[p], batch_size, results=results)
        for p in parts
    ]
    del inputs
    for done in range(layers + 1):
        # Waiting here keeps no more than two layers' embeddings alive.
        seen = []
        for part in parts:
            seen.append(workers.get(stage[part][1]))
            progress("Scoring", done * len(parts) + part + 1, (layers + 1) * len(parts))
        watch.note(done, seen)
        if done == layers:
            break
        task, count = (_advance, results) if done + 1 < layers else (_finish, 2)
        halos = [[sent[2 + p] for sent in stage] for p in parts]
        stage = [
            workers.submit(task, *tools, done, shards[p], stage[p][0], *halos[p], results=count)
            for p in parts
        ]
    by_part = np.concatenate([workers.get(handles[0]) for handles in stage])
    logits = np.empty_like(by_part)
    logits[np.argsort(whole.part[whole.is_target], kind="stable")] = by_part
    return logits


@torch.no_grad()
def _embed(
    network: Network, look: Look, shard: Shard, inputs: NodeInputs, batch_size: int | None
) -> tuple[Any, ...]:
    device = default_device()
    state = network.to(device).embed(inputs.to(device), shard.targets, batch_size)
    return state, look(network, 0, state), *_borders(shard, state)


@torch.no_grad()
def _advance(
    network: Network, look: Look, layer: int, shard: Shard, state: State, *halo: Array
) -> tuple[Any, ...]:
    state = _step(network, layer, shard, len(state.h), state, halo)
    return state, look(network, layer + 1, state), *_borders(shard, state)


@torch.no_grad()
def _finish(
    network: Network, look: Look, layer: int, shard: Shard, state: State, *halo: Array
) -> tuple[Array, Any]:
    state = _step(network, layer, shard, shard.targets, state, halo)
    return network.score(state, network.slots).cpu().numpy(), look(network, layer + 1, state)


def _step(
    network: Network, layer: int, shard: Shard, rows: int, state: State, halo: tuple[Array, ...]
) -> State:
    device = state.h.device
    received = [as_tensor(rows, device) for rows in halo if len(rows)]
    sources = torch.cat([state.h, *received]) if received else state.h
    block = Block.of(shard.messages, device).first(rows)
    return network.to(device).advance(layer, state, sources, block)


def _borders(shard: Shard, state: State) -> list[Array]:
    return [state.h[as_tensor(rows, state.h.device)].cpu().numpy() for rows in shard.exports]
