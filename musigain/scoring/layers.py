"""Run the network over shards, which exchange their border nodes' embeddings after every layer."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from musigain.config.spinning import short_spins
from musigain.nn.blocks import Block, NodeInputs, as_tensor, default_device
from musigain.nn.encoder import Encoder, State
from musigain.nn.skipping import Moving
from musigain.nn.top_m import check_search, top_m
from musigain.partition.shards import PartitionedGraph, Shard, build_shard
from musigain_labels.execution.jit import Array
from musigain_labels.execution.runtime import Progress, Workers

Observer = Callable[[Encoder, int, State], Any]

# Where a part's state rests between tasks, since the next task may run on another GPU.
CPU = torch.device("cpu")


class LayerHook(NamedTuple):
    """Sees the embeddings after 0, 1, ... layers. After the last, only the targets have one."""

    observe: Observer = lambda network, done, state: None  # runs in each part's task
    collect: Callable[[int, list[Any]], None] = lambda done, seen: None  # gets what all parts saw


@short_spins()
def score_nodes(
    network: Encoder,
    partitioned: PartitionedGraph,
    batch_size: int | None,
    hook: LayerHook,
    workers: Workers,
    progress: Progress,
) -> Array:
    """The network's output for every target, in node order."""
    parts, layers = range(partitioned.parts), len(network.layers)
    has_top_m = network.settings.top_m > 0
    check_search(partitioned.inputs, network.settings)
    if has_top_m:
        # Single precision's rounding depends on the batch, and would reorder some node's Top-m.
        network = copy.deepcopy(network).double()
    shared, tools = workers.put(partitioned), (workers.put(network.cpu()), hook.observe)
    built = [workers.submit(build_shard, shared, p, has_top_m, results=2) for p in parts]
    shards = [shard for shard, _ in built]
    # For each part: its state (at the end, its scores), what it saw, and what it sends to each part.
    results = 2 + len(parts)
    stage = [workers.submit(_embed, *tools, *built[p], batch_size, results=results) for p in parts]
    del built
    for done in range(layers + 1):
        # Waiting here keeps no more than two layers' embeddings alive.
        seen = []
        for part in parts:
            seen.append(workers.get(stage[part][1]))
            progress("Scoring", done * len(parts) + part + 1, (layers + 1) * len(parts))
        hook.collect(done, [looked for looked, _ in seen])
        if done == layers:
            break
        similar = None
        if has_top_m:
            keys = in_order([keys for _, keys in seen], partitioned.order)
            similar = workers.put(top_m(keys, partitioned.inputs, network.settings))
        given = [(shards[p], similar, stage[p][0], *(sent[2 + p] for sent in stage)) for p in parts]
        count = results if done + 1 < layers else 2
        stage = [workers.submit(_advance, *tools, done, *args, results=count) for args in given]
        del given
    by_part = [workers.get(handles[0]) for handles in stage]
    return in_order(by_part, np.argsort(partitioned.part[partitioned.is_target], kind="stable"))


def in_order(parts: list[Array], places: Array) -> Array:
    values = np.empty((len(places), *parts[0].shape[1:]), parts[0].dtype)
    values[places] = np.concatenate(parts)
    return values


@torch.no_grad()
def _embed(
    network: Encoder, observe: Observer, shard: Shard, inputs: NodeInputs, batch_size: int | None
) -> tuple[Any, ...]:
    device = default_device()
    state = network.to(device).embed(inputs.to(device), shard.targets, batch_size)
    return _moved(state, CPU), _seen(network, observe, 0, state), *_borders(shard, state)


@torch.no_grad()
def _advance(
    network: Encoder,
    observe: Observer,
    layer: int,
    shard: Shard,
    similar: Array | None,
    state: State,
    *halo: Array,
) -> tuple[Any, ...]:
    device, is_last = default_device(), layer + 1 == len(network.layers)
    state = _moved(state, device)
    received = [as_tensor(rows, device) for rows in halo if len(rows)]
    sources = torch.cat([state.h, *received]) if received else state.h
    block = Block.of(shard.messages, device, None if similar is None else shard.own(similar))
    block = block.span(0, shard.targets) if is_last else block
    state = network.to(device).advance(layer, state, sources, block)
    seen = _seen(network, observe, layer + 1, state)
    if is_last:
        return network.score(state, network.slots).cpu().numpy(), seen
    return _moved(state, CPU), seen, *_borders(shard, state)


def _moved(value: Any, device: torch.device) -> Any:
    """A state, or a member of one, with all its tensors on `device`."""
    if isinstance(value, torch.Tensor):
        return value.to(device)
    if isinstance(value, tuple):
        members = [_moved(member, device) for member in value]
        return NodeInputs(*members) if isinstance(value, NodeInputs) else tuple(members)
    if isinstance(value, State | Moving):
        return replace(value, **{name: _moved(v, device) for name, v in vars(value).items()})
    return value


def _seen(network: Encoder, observe: Observer, done: int, state: State) -> tuple[Any, Array | None]:
    """What the hook observes, and the keys for the next layer's Top-m search."""
    similar = network.similar(done)
    keys = None if similar is None else similar.keys(state.h).cpu().numpy()
    return observe(network, done, state), keys


def _borders(shard: Shard, state: State) -> list[Array]:
    return [state.h[as_tensor(rows, state.h.device)].cpu().numpy() for rows in shard.exports]
