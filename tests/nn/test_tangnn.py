"""Each variant against the paper's description, written out with dense matrices."""

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close

from musigain.config.presets import TANGNN_VARIANTS
from musigain.config.settings import NetworkSettings
from musigain.nn import tangnn
from musigain.nn.blocks import Block, NodeInputs
from musigain.nn.encoder import Sizes
from musigain.nn.network import Predictor

NODES = 20


def neighbour_branch(branch, x, linked):
    mean = linked @ x / linked.sum(1, keepdim=True).clamp(min=1)
    weight = torch.cat([branch.own.weight, branch.neighbours.weight], 1)
    return (torch.cat([x, mean], 1) @ weight.T + branch.own.bias).sigmoid()


def attention_branch(branch, x, is_similar):
    parts = branch.attention.query(x), *branch.attention.key_value(x).chunk(2, 1)
    by_head = (part.view(NODES, 2, -1).transpose(0, 1) for part in parts)
    read = scaled_dot_product_attention(*by_head, is_similar).transpose(0, 1).flatten(1)
    x = branch.after_attention(branch.skip(x) + branch.attention.out(read))
    return branch.after_feed_forward(x + branch.feed_forward(x))


def by_the_paper(variant, network, x, linked, is_similar):
    inputs, every_g = (x, x), []
    for layer in network.layers:
        h = neighbour_branch(layer.neighbour_branch, inputs[0], linked)
        h_prime = attention_branch(layer.attention_branch, inputs[1], is_similar)
        both = torch.cat([h, h_prime], 1)
        every_g.append(g := layer.merge and both + layer.merge(both))
        others = {"flc": (h, h_prime), "nai": (both, h_prime), "tai": (h, both)}
        inputs = others.get(variant[-3:], (g, g))
    if variant != "tangnn-lc":
        return g
    weight = torch.cat([jump.weight for jump in network.jumps], 1)
    return network.after_jumps(torch.cat(every_g, 1) @ weight.T)


@pytest.mark.parametrize("is_training", [True, False])
@pytest.mark.parametrize("variant", TANGNN_VARIANTS)
def test_a_variant_is_wired_as_in_the_paper(variant, is_training, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(tangnn, "ROWS_AT_ONCE", 7)
    changes = TANGNN_VARIANTS[variant] | {"layers": 3, "activation": "sigmoid"}
    network = Predictor(NetworkSettings().updated(changes), Sizes(5, 1, 2))
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    linked = (torch.rand(NODES, NODES) < 0.15).fill_diagonal_(False)
    linked[0] = False
    rows, sources = (linked | torch.eye(NODES, dtype=bool)).nonzero().T
    similar = torch.rand(NODES, NODES).argsort(1)[:, :4]
    indptr = torch.searchsorted(rows.contiguous(), torch.arange(NODES + 1))
    block = Block(indptr, sources, (rows != sources).long(), None, similar)

    with torch.set_grad_enabled(is_training):
        state = network.embed(NodeInputs(torch.randn(NODES, 5), *torch.zeros(5, NODES, 2)), NODES)
        is_similar = (similar[..., None] == torch.arange(NODES)).any(1)
        expected = by_the_paper(variant, network, state.h, linked.float(), is_similar)
        for layer in range(3):
            state = network.advance(layer, state, state.h, block)
    assert_close(network.score(state, network.slots), expected, rtol=1e-4, atol=1e-4)
