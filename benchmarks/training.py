"""Whole epochs against what a PyG user would write, each part's share of a step, and skipping."""

import copy
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from unittest.mock import patch

import numpy as np
import torch
import torch_geometric.nn
from torch import nn
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader

import musigain
from benchmarks.harness import Table, main, seconds, side_by_side
from benchmarks.kernels import DEVICE, HEADS, with_self_loops
from musigain.config.presets import preset_settings
from musigain.config.settings import NetworkSettings
from musigain.kernels import deformable, digraf
from musigain.nn.blocks import Block
from musigain.nn.gatv2 import GATv2
from musigain.ranking.fitting import prepare
from musigain.ranking.metrics import top_accuracy
from musigain.ranking.targets import make_targets
from musigain.readers.sheet import Sheet
from musigain.training.batches import Batches
from musigain.training.loop import new_network, new_optimiser, take_step
from musigain.training.sampling import Sampler
from musigain.training.team import Team
from musigain_labels import Runtime, Threads

TASKS = {"spotify-tracks": "artist", "lastfm-hetrec": "user", "pop": "relation"}
BATCH = 256


def prepared_for(graph, target, preset, encoder="musigain", **changes):
    settings = preset_settings(preset, encoder).updated(changes)
    labels = Sheet.of(musigain.label(graph, target, sources=settings.labels.sources), "labels")
    targets = make_targets(graph, labels, graph.of_types(target), settings)
    return prepare(graph, targets, settings, np.zeros(len(graph), np.int32), Runtime())


def plain_epoch(load, layers=4, fanout=3):
    """Plain GATv2, sampling included. It needs pyg-lib. PyG is timed as it is usually written, on
    the whole sampled subgraph, and with each layer trimmed to the hops that it needs.
    """
    table = Table("graph", "width", "ours (s)", "against PyG", "against trimmed")
    for (name, target), width in product(TASKS.items(), HEADS):
        graph = load(name)
        seeds, x = graph.of_types(target), torch.randn(len(graph), width)
        runs = (
            _our_epoch(graph, seeds, x, layers, fanout),
            *_pyg_epochs(graph, seeds, x, layers, fanout),
        )
        ours, *theirs = side_by_side(dict(enumerate(runs)), 5).values()
        table.add(name, width, ours, *(time / ours for time in theirs))
    table.geometric_means("against PyG", "against trimmed")


def _learner(kind, width, layers):
    convs = nn.ModuleList(kind(width, width // HEADS[width], HEADS[width]) for _ in range(layers))
    optimiser = torch.optim.Adam(convs.parameters(), fused=True)

    def learn(out):
        optimiser.zero_grad()
        (out - 1).square().mean().backward()
        optimiser.step()

    return convs, learn


def _our_epoch(graph, seeds, x, layers, fanout):
    convs, learn = _learner(GATv2, x.shape[1], layers)
    sampler = Sampler(with_self_loops(graph), fanout, NetworkSettings(layers=layers))
    random = np.random.default_rng(0)

    def draw(_, batch):
        nodes, blocks = sampler(batch, np.uint64(random.integers(2**63)), DEVICE)
        return torch.from_numpy(x.numpy()[nodes]), blocks

    def epoch():
        for h, blocks in Threads(1).map(
            draw, None, np.split(random.permutation(seeds), range(BATCH, len(seeds), BATCH))
        ):
            for conv, block in zip(convs, blocks, strict=True):
                h = conv.attend(h, h[: block.rows], block.indptr, block.indices)[0].relu_()
            learn(h)

    return epoch


def _pyg_epochs(graph, seeds, x, layers, fanout):
    convs, learn = _learner(torch_geometric.nn.GATv2Conv, x.shape[1], layers)
    edges = torch.tensor(np.stack([graph.adjacency.indices, graph.adjacency.rows])).long()
    loader = NeighborLoader(
        Data(x, edges), [fanout] * layers, torch.tensor(seeds), batch_size=BATCH, shuffle=True
    )

    def whole():
        for batch in loader:
            h = batch.x
            for conv in convs:
                h = conv(h, batch.edge_index).relu_()
            learn(h[: batch.batch_size])

    def trimmed():
        for batch in loader:
            h = batch.x
            for hops, conv in zip(range(layers, 0, -1), convs, strict=True):
                rows = sum(batch.num_sampled_nodes[:hops])
                used = sum(batch.num_sampled_edges[:hops])
                h = conv((h, h[:rows]), batch.edge_index[:, :used]).relu_()
            learn(h)

    return whole, trimmed


class PygLayer(nn.Module):
    """A layer of MUSIGAIN on PyG's GATv2 and the plain DiGRAF, with the same weights."""

    def __init__(self, layer):
        super().__init__()
        ours, self.activation = layer.conv.gatv2, layer.digraf
        self.conv = torch_geometric.nn.GATv2Conv(
            ours.in_channels, ours.out_channels, ours.heads, add_self_loops=False
        )
        self.conv.load_state_dict(ours.state_dict())
        self.compiled = torch.compile(self._forward, dynamic=True)

    def forward(self, sources, h, inputs, block):
        edges = torch.stack([block.indices, torch.repeat_interleave(block.indptr.diff())])
        return self.compiled(sources, h.clone(), inputs.node_type, inputs.local, edges)

    def _forward(self, sources, h, node_type, local, edges):
        return digraf.plain.flow(
            self.conv((sources, h), edges), self.activation.theta(h, node_type, local)
        )


def epoch_of(problem, network):
    batches = Batches(problem, Team(), DEVICE)
    optimiser = new_optimiser(network, problem.settings.training)
    steps = [range(batches.steps_per_epoch)]

    def epoch():
        losses = [
            take_step(network, network, optimiser, batch, Team(), problem)
            for batch in batches.ahead(steps[0])
        ]
        steps[0] = range(steps[0].stop, steps[0].stop + len(steps[0]))
        return float(sum(losses))

    return epoch


def paper_epoch(load):
    """The `paper` preset, against itself on PyG's layer and the plain DiGRAF under torch.compile.

    One peer is all plain torch. The other keeps our LST, with its fused deformable reads.
    """
    table = Table("graph", "ours (s)", "against plain torch", "against plain torch with our LST")
    for name, target in TASKS.items():
        problem = prepared_for(load(name), target, "paper").problem
        ours = new_network(problem)
        mixed = copy.deepcopy(ours)
        plain = copy.deepcopy(ours)
        for peer in (mixed, plain):
            peer.layers = nn.ModuleList(map(PygLayer, peer.layers))
        for block in (plain.lst.encoder, plain.lst.decoder):
            block.compile(dynamic=True)
        runs = [epoch_of(problem, network) for network in (ours, plain, mixed)]
        runs[1] = patch("musigain.nn.lst.deformable_read", deformable.plain.read)(runs[1])
        mine, *theirs = side_by_side(dict(enumerate(runs)), 3).values()
        table.add(name, mine, *(time / mine for time in theirs))
    table.geometric_means(*list(table.columns)[2:])


def shares(load, name="spotify-tracks"):
    """Each part's forward and backward pass, repeated alone on what it got in a real step."""
    table = Table("preset", "step (ms)", "LST", "GATv2", "DiGRAF", "the rest")
    for preset in ("paper", "default"):
        problem = prepared_for(load(name), TASKS[name], preset).problem
        network = new_network(problem)
        parts = {network.lst: "LST"} | {layer.conv.gatv2: "GATv2" for layer in network.layers}
        parts |= {layer.digraf: "DiGRAF" for layer in network.layers}
        batch = Batches(problem, Team(), DEVICE).at(0)
        optimiser = new_optimiser(network, problem.settings.training)

        def step(network=network, optimiser=optimiser, batch=batch, problem=problem):
            take_step(network, network, optimiser, batch, Team(), problem)

        with ExitStack() as stack:
            spies = {
                m: stack.enter_context(patch.object(m, _entry(m), wraps=getattr(m, _entry(m))))
                for m in parts
            }
            step()
        calls = {
            (m, n): _again(m, call)
            for m, spy in spies.items()
            for n, call in enumerate(spy.call_args_list)
        }
        times, totals = side_by_side(calls | {"step": step}, 15), Counter()
        for module, number in calls:
            totals[parts[module]] += times[module, number] / times["step"]
        table.add(
            preset,
            1000 * times["step"],
            *(f"{share:.0%}" for share in (*totals.values(), 1 - totals.total())),
        )


def _entry(module):
    return "attend" if isinstance(module, GATv2) else "forward"


def _again(module, call):
    args = [
        a.detach().requires_grad_(a.requires_grad) if torch.is_tensor(a) else a for a in call.args
    ]

    def run():
        out = getattr(module, _entry(module))(*args, **call.kwargs)
        out = out[0] if isinstance(out, tuple) else out
        out.backward(out.detach())

    return run


def skipping(load, tasks=(("spotify-tracks", "artist"), ("lastfm-hetrec", "user"))):
    """Scoring with a `deep` model, with skipping on and off. Δ³'s cost is charged to layers 5-6."""
    saved = "saved in layers 5-6", "÷ share skipped", "saved in all"
    table = Table("graph", "share skipped", *saved, "top-5% accuracy", "trained without skipping")
    for name, target in tasks:
        graph, accuracy = load(name), []
        for alpha in (0, 0.3):
            prepared = prepared_for(graph, target, "deep", network={"skip_alpha": alpha})
            model, targets = prepared.model(prepared.train(Runtime())), prepared.targets
            score = model.score(graph).sort_by("id")["score"].to_numpy()
            accuracy.append(top_accuracy(score, targets.label, graph.id_hash[targets.nodes]))
        off = copy.deepcopy(model.network)
        off.settings = replace(off.settings, skip_alpha=0)
        passes = [
            [_timed_pass(network, prepared.problem) for network in (model.network, off)]
            for _ in range(15)
        ]
        (_, _, share, from_4), (whole_off, late_off, _, from_4_off) = np.median(passes, axis=0)
        gain = from_4_off - from_4
        table.add(
            name,
            share,
            gain / late_off,
            gain / late_off / share,
            gain / whole_off,
            accuracy[1],
            accuracy[0],
        )


@torch.no_grad()
def _timed_pass(network, problem):
    """Seconds in all, in layers 5-6, the share of their updates skipped, and seconds in 4-6."""
    block = Block.of(problem.messages, DEVICE)
    inputs = problem.inputs.to(DEVICE)
    marks, skipped = [time.perf_counter()], []
    state = network.embed(inputs, block.rows)
    for layer in range(6):
        marks.append(time.perf_counter())
        state = network.advance(layer, state, state.h, block)
        skipped.append(0 if state.moving.rows is None else 1 - len(state.moving.rows) / block.rows)
    end = time.perf_counter()
    head = seconds(lambda: network.score(state, network.slots))
    return end - marks[0] + head, end - marks[5], np.mean(skipped[4:]), end - marks[4]


if __name__ == "__main__":
    main([plain_epoch, paper_epoch, shares, skipping], __doc__)
