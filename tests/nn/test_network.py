import torch
from torch.nn.functional import grid_sample
from torch.testing import assert_close

from musigain.config.settings import NetworkSettings
from musigain.nn import Network
from musigain.nn.blocks import Block, NodeInputs
from musigain.nn.encoder import Sizes
from musigain.nn.lst import HEADS, POINTS, DeformableAttention, TypedLinear
from musigain.nn.memory import Memory


def test_deformable_attention_reads_as_grid_sample_does():
    torch.manual_seed(0)
    attention, tokens = DeformableAttention(32), torch.randn(5, 16, 32, requires_grad=True)
    torch.nn.init.normal_(attention.aim.weight, std=0.3)
    for queries in (tokens, torch.randn(1, 16, 32)):
        aim = attention.aim(queries).expand(5, -1, -1).view(5, 16, 3, HEADS, POINTS)
        down, across, logit = aim.permute(2, 0, 3, 1, 4)
        cell = torch.arange(16)[:, None]
        points = torch.stack([cell % 4 + across, cell // 4 + down], -1) / 1.5 - 1
        image = attention.value(tokens).transpose(1, 2).reshape(5 * HEADS, 8, 4, 4)
        read = grid_sample(image, points.flatten(0, 1), align_corners=True)
        read = (read * logit.softmax(-1).flatten(0, 1)[:, None]).sum(-1)
        expected = attention.out(read.reshape(5, 32, 16).transpose(1, 2))
        found, leaves = attention(queries, tokens), [tokens, *attention.parameters()]
        assert_close(found, expected)
        upstream = torch.randn_like(found)
        grads = [torch.autograd.grad(out, leaves, upstream) for out in (found, expected)]
        assert_close(*grads, rtol=1e-4, atol=1e-4)


def test_each_type_has_its_own_projection():
    layer, x, types = TypedLinear(3, 2, 4), torch.randn(6, 3), torch.tensor([2, 0, 1, 2, 0, 1])
    torch.nn.init.normal_(layer.weight)
    own = torch.einsum("noi,ni->no", layer.weight[types], x)
    assert_close(layer(x, types), layer.shared(x) + own)


def test_pools_of_parts_write_the_memory_of_the_whole():
    memory, h = Memory(8, 3), torch.randn(10, 8)
    weights = memory.scorer(h).softmax(0)
    assert_close(memory.pool(h)[1:], (weights * h).sum(0))
    parts = torch.stack([memory.pool(part) for part in (h[:3], h[3:], h[:0])])
    assert_close(memory.write(parts[:, None]), memory.write(memory.pool(h)[None, None]))


def test_settled_nodes_keep_their_embedding_and_cost_nothing():
    torch.manual_seed(0)
    network, nodes = Network(NetworkSettings(layers=6), Sizes(5, 2, 3)), torch.arange(60)
    ring = Block(
        torch.arange(61) * 2,
        torch.stack([nodes, nodes.roll(1)], 1).flatten(),
        torch.zeros(120).long(),
    )
    inputs = NodeInputs(torch.randn(60, 5), nodes % 2, torch.rand(60, 2), *torch.zeros(3, 60))
    states = [network.embed(inputs, 60)]
    for layer in range(4):
        states.append(network.advance(layer, states[-1], states[-1].h, ring))
    _, h1, h2, h3, h4 = (state.h for state in states)
    assert_close(states[4].moving.change, (h4 - 3 * h3 + 3 * h2 - h1).norm(dim=1))

    network.tau[4] = states[4].moving.change.median()
    settled, rows_computed = states[4].moving.change <= network.tau[4], []
    for layer in network.layers[4:]:
        layer.register_forward_hook(lambda _, args, out: rows_computed.append(len(out)))
    fifth = network.advance(4, states[4], h4, ring)
    sixth = network.advance(5, fifth, fifth.h, ring)
    assert rows_computed == [30, 30]
    assert torch.equal(sixth.h[settled], h4[settled])
    # The others still hear from their settled neighbours.
    full_pace = fifth.moving.rows[fifth.moving.pace == 1]
    assert len(full_pace) > 10
    assert_close(fifth.h[full_pace], network.layers[4](h4, h4, inputs, ring)[full_pace])
