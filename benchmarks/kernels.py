"""Our GATv2 against PyG's, forward plus backward, on whole graphs and sampled blocks."""

from functools import partial
from itertools import product

import numpy as np
import torch
import torch_geometric.nn

from benchmarks.harness import Table, main, peak_bytes, side_by_side
from musigain.config.settings import NetworkSettings
from musigain.kernels.deformable.op import deformable_read
from musigain.kernels.digraf.op import digraf
from musigain.kernels.gatv2.op import gatv2
from musigain.nn import GATv2Conv
from musigain.nn.blocks import Messages, default_device
from musigain.training.sampling import Sampler

GRAPHS = ["spotify-tracks", "lastfm-hetrec", "jazz"]
HEADS = {64: 4, 256: 8}
SEEDS, FANOUT, HOPS = 1024, 10, 2
DEVICE = default_device()


def with_self_loops(graph):
    indptr, indices = graph.adjacency
    nodes = np.arange(len(indptr))
    indices = np.insert(indices, indptr[:-1], nodes[:-1])
    return Messages(indptr + nodes, indices, np.zeros(len(indices), np.int8))


def cases(load, graphs):
    """Each graph whole, and the outer block of a two-hop sample: name, sources, indptr, indices."""
    for name in graphs:
        graph = with_self_loops(load(name))
        nodes = len(graph.indptr) - 1
        yield f"{name}, whole", nodes, *(torch.tensor(a, device=DEVICE).long() for a in graph[:2])
        seeds = np.random.default_rng(0).choice(nodes, SEEDS, replace=False)
        sample = Sampler(graph, FANOUT, NetworkSettings(layers=HOPS))(seeds, np.uint64(0), DEVICE)
        yield f"{name}, block", len(sample.nodes), *sample.blocks[0][:2]


def both_ways(forward, leaves, upstream):
    def run():
        torch.autograd.grad(forward(), leaves, upstream)
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()

    return run


def memory(function):
    if DEVICE.type == "cpu":
        return peak_bytes(function)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    function()
    return torch.cuda.max_memory_allocated() - before


def leaf(*shape):
    return torch.randn(shape, device=DEVICE, requires_grad=True)


def attention(load, graphs=GRAPHS):
    """Attention and aggregation alone, from projected features and a ready graph."""
    table = Table("graph", "edges", "width", "ours (ms)", "PyG (ms)", "speed-up")
    for (name, sources, indptr, indices), (width, heads) in product(
        cases(load, graphs), HEADS.items()
    ):
        conv = torch_geometric.nn.GATv2Conv(width, width // heads, heads).to(DEVICE)
        x = leaf(sources, *conv.att.shape[1:]), leaf(len(indptr) - 1, *conv.att.shape[1:])
        edges = torch.stack([indices, torch.repeat_interleave(indptr.diff())])

        def theirs(conv=conv, x=x, edges=edges):
            return conv.propagate(edges, x=x, alpha=conv.edge_updater(edges, x=x, edge_attr=None))

        def ours(conv=conv, x=x, indptr=indptr, indices=indices):
            return gatv2(*x, conv.att[0], indptr, indices)[0]

        torch.testing.assert_close(ours(), theirs(), rtol=1e-3, atol=1e-4)
        times = side_by_side(
            {f: both_ways(f, [*x, conv.att], torch.randn_like(x[1])) for f in (ours, theirs)}, 5
        )
        table.add(
            name,
            len(indices),
            width,
            1000 * times[ours],
            1000 * times[theirs],
            times[theirs] / times[ours],
        )
    table.geometric_means("speed-up")


def layer(load, graphs=GRAPHS):
    """All get the same `edge_index`, self-loops included, so ours builds its CSR on every call."""
    ratios = "against eager", "against compiled", "less memory than eager"
    table = Table("graph", "width", "ours (ms)", *ratios)
    for (name, sources, indptr, indices), (width, heads) in product(
        cases(load, graphs), HEADS.items()
    ):
        ours, eager = (
            kind(width, width // heads, heads, add_self_loops=False).to(DEVICE)
            for kind in (GATv2Conv, torch_geometric.nn.GATv2Conv)
        )
        torch.compiler.reset()
        x = leaf(sources, width), leaf(len(indptr) - 1, width)
        x = (x[0],) * 2 if sources == len(x[1]) else x
        edges = torch.stack([indices, torch.repeat_interleave(indptr.diff())])
        upstream = torch.randn_like(x[1])
        runs = {
            conv: both_ways(partial(conv, x, edges), [*x, *conv.parameters()], upstream)
            for conv in (ours, eager, torch.compile(eager, dynamic=False))
        }
        mine, *theirs = side_by_side(runs, 5).values()
        table.add(
            name,
            width,
            1000 * mine,
            *(time / mine for time in theirs),
            memory(runs[eager]) / memory(runs[ours]),
        )
    table.geometric_means(*ratios)


def bandwidth(load, graph="jazz", width=256):
    """Bytes that each kernel must move, with every gathered row counted, against a plain copy."""
    _, nodes, indptr, indices = next(cases(load, [graph]))
    x = leaf(nodes, width)
    other = leaf(nodes, width)
    theta = torch.rand(nodes, 7, device=DEVICE) * 2 - 1
    by_head = [tensor.view(nodes, 8, -1) for tensor in (x, other)]
    att, tokens, aim = leaf(8, width // 8), leaf(nodes // 2, 16, 32), leaf(nodes // 2, 16, 3, 4, 4)
    rows = 4 * width  # bytes
    kernels = {
        "GATv2": (
            lambda: gatv2(*by_head, att, indptr, indices)[0],
            [x, other],
            rows * (8 * nodes + 4 * len(indices)),
        ),
        "DiGRAF": (lambda: digraf(x, theta), [x], rows * 5 * nodes),
        "deformable read": (
            lambda: deformable_read(aim, tokens),
            [aim, tokens],
            5 * tokens.nbytes + 3 * aim.nbytes,
        ),
    }
    runs = {
        name: both_ways(f, leaves, torch.randn_like(f()))
        for name, (f, leaves, _) in kernels.items()
    }
    source, target = torch.ones(2, 1 << 26, device=DEVICE)
    times = side_by_side(runs | {"copy": lambda: target.copy_(source)[-1].item()})
    limit = 2 * source.nbytes / times["copy"]
    table = Table("kernel", "MB moved", "ms", "GB/s", f"share of a copy's {limit / 1e9:.0f} GB/s")
    for name, (_, _, moved) in kernels.items():
        table.add(
            name,
            moved / 1e6,
            1000 * times[name],
            moved / times[name] / 1e9,
            moved / times[name] / limit,
        )


if __name__ == "__main__":
    main([attention, layer, bandwidth], __doc__)
