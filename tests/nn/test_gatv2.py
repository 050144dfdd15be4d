from unittest.mock import patch

import pytest
import torch
import torch_geometric.nn
from torch.testing import assert_close
from torch_geometric import EdgeIndex
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.nn import HeteroConv, Sequential, to_hetero, to_hetero_with_bases
from torch_geometric.utils import coalesce, to_torch_csr_tensor

from musigain.kernels.gatv2.cpu import LONGEST_PIECE
from musigain.nn import GATv2Conv, gatv2_conv
from musigain.nn.gatv2 import GATv2

NODES = LONGEST_PIECE + 100


def edges_with_hubs(sources=NODES, targets=NODES):
    """Random edges with repeats and self-loops, a hub of each direction, and unlinked nodes."""
    torch.manual_seed(0)
    src, dst = (torch.randint(0, count - 9, (2000,)) for count in (sources, targets))
    into_hub = torch.stack([torch.arange(sources - 9), torch.full((sources - 9,), 1)])
    from_hub = torch.stack([torch.full((targets - 9,), 2), torch.arange(targets - 9)])
    return torch.cat([torch.stack([src, dst]), into_hub, from_hub], 1)


def twins(*args, **options):
    theirs, ours = torch_geometric.nn.GATv2Conv(*args, **options), GATv2Conv(*args, **options)
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    ours.load_state_dict(theirs.state_dict())
    return theirs, ours


def results(conv, call, leaves):
    out = call(conv)
    upstream = torch.randn(out.shape, generator=torch.Generator().manual_seed(1), dtype=out.dtype)
    names, parameters = zip(*sorted(conv.named_parameters()), strict=True)
    grads = torch.autograd.grad(out, [*parameters, *leaves], upstream)
    return {"out": out} | dict(zip([*names, *range(len(leaves))], grads, strict=True))


def assert_same(theirs, ours, call, *leaves):
    """In output and in every gradient, to five digits of the largest value."""
    expected, found = results(theirs, call, leaves), results(ours, call, leaves)
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        assert_close(found[name], value, rtol=0, atol=2e-5 * float(value.detach().abs().max()))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"concat": False, "residual": True},
        {"share_weights": True, "bias": False, "negative_slope": 0.05},
        {"add_self_loops": False},
        {"edge_dim": 3},
        {"edge_dim": 3, "fill_value": 0.5},
        {"edge_dim": 3, "fill_value": "max"},
        {"edge_dim": 3, "add_self_loops": False},
    ],
    ids=str,
)
def test_equals_pyg(options):
    edges = edges_with_hubs()
    x = torch.randn(NODES, 10, requires_grad=True)
    attr = [torch.randn(edges.shape[1], 3, requires_grad=True)] if "edge_dim" in options else []
    assert_same(*twins(10, 16, 4, **options), lambda conv: conv(x, edges, *attr), x, *attr)


@pytest.mark.parametrize(("heads", "channels"), [(1, 1), (3, 15), (8, 32)])
def test_equals_pyg_on_bipartite_blocks_of_any_width(heads, channels):
    edges = edges_with_hubs(NODES, 400)
    x = torch.randn(NODES, 10, requires_grad=True), torch.randn(400, 6, requires_grad=True)
    assert_same(*twins((10, 6), channels, heads), lambda conv: conv(x, edges), *x)


def test_takes_every_form_of_graph():
    edges = coalesce(edges_with_hubs())
    x, (theirs, ours) = torch.randn(NODES, 10), twins(10, 16, 4)
    transposed = to_torch_csr_tensor(edges.flip(0), size=(NODES, NODES))
    for form in (edges.int(), EdgeIndex(edges, sparse_size=(NODES, NODES)), transposed):
        assert_close(ours(x, form), theirs(x, edges), rtol=1e-4, atol=1e-4)


def test_attention_weights_equal_pygs_and_carry_gradients():
    edges, x = edges_with_hubs(), torch.randn(NODES, 10, requires_grad=True)
    theirs, ours = twins(10, 16, 4)
    listed = [conv(x, edges, return_attention_weights=True)[1][0] for conv in (theirs, ours)]
    assert torch.equal(*listed)

    def both(conv):
        out, (_, weights) = conv(x, edges, return_attention_weights=True)
        return torch.cat([out.flatten(), weights.flatten()])

    assert_same(theirs, ours, both, x)


def test_dropout_is_unbiased_and_only_in_training():
    torch.manual_seed(0)
    conv, x = GATv2Conv(4, 16, 4, dropout=0.5), torch.randn(6, 4)
    edges = torch.cartesian_prod(torch.arange(6), torch.arange(6)).T
    with torch.no_grad():
        draws = torch.stack([conv(x, edges) for _ in range(1000)])
        assert not torch.equal(draws[0], draws[1])
        assert_close(draws.mean(0), conv.eval()(x, edges), rtol=0, atol=0.06)


def test_lazy_widths_no_edges_and_overwriting_the_result():
    conv = GATv2Conv(-1, 16, 4, bias=False, add_self_loops=False)
    out = conv(torch.randn(5, 7), torch.empty(2, 0, dtype=torch.long))
    assert out.shape == (5, 64)
    assert not out.any()
    out.relu_().sum().backward()
    assert conv.lin_l.weight.grad.shape == (64, 7)


@pytest.mark.parametrize("edge", [(0, 5), (5, 0), (-1, 0), (0, -1), (5, 5)])
@pytest.mark.parametrize("add_self_loops", [False, True])
def test_an_index_out_of_range_is_an_error_not_a_crash(edge, add_self_loops):
    conv = GATv2Conv(4, 16, 4, add_self_loops=add_self_loops)
    with pytest.raises(IndexError):
        conv(torch.randn(5, 4), torch.tensor([edge]).T)


def test_compiles_without_a_graph_break():
    edges, x = edges_with_hubs(), torch.randn(NODES, 10, requires_grad=True)
    theirs, ours = twins(10, 16, 4)
    ours.compile(fullgraph=True, backend="aot_eager")
    assert_same(theirs, ours, lambda conv: conv(x, edges), x)


def test_runs_under_autocast():
    edges, x = edges_with_hubs(), torch.randn(NODES, 10, requires_grad=True)
    conv = GATv2Conv(10, 16, 4)
    with torch.autocast("cpu", torch.bfloat16):
        rough = conv(x, edges)
    assert_close(rough.float(), conv(x, edges), rtol=0, atol=0.05)
    assert torch.autograd.grad(rough.sum(), x)[0].isfinite().all()


def kernel_calls():
    return patch.object(gatv2_conv, "gatv2", wraps=gatv2_conv.gatv2)


def test_the_networks_own_layer_equals_pygs():
    edges, x = coalesce(edges_with_hubs(), sort_by_row=False), torch.randn(NODES, 10)
    theirs, ours = twins(10, 16, 4, add_self_loops=False)[0], GATv2(10, 16, 4)
    ours.load_state_dict(theirs.state_dict())
    indptr = torch.searchsorted(edges[1].contiguous(), torch.arange(NODES + 1))
    assert_close(ours.attend(x, x, indptr, edges[0])[0], theirs(x, edges), rtol=1e-4, atol=1e-4)


class TwoLayers(torch.nn.Module):
    def __init__(self, kind, inputs):
        super().__init__()
        self.first = kind(inputs, 16, 4, add_self_loops=False)
        self.second = kind(inputs, 16, 4, add_self_loops=False)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


SIZES = {"song": 30, "artist": 12}
LINKS = [("song", "by", "artist"), ("artist", "made", "song"), ("song", "like", "song")]
METADATA = list(SIZES), LINKS
HETEROGENEOUS = {
    "to_hetero": lambda kind: to_hetero(TwoLayers(kind, 64), METADATA),
    "lazy sizes": lambda kind: to_hetero(TwoLayers(kind, (-1, -1)), METADATA, "mean"),
    "HeteroConv": lambda kind: HeteroConv(
        {link: kind(-1, 16, 4, add_self_loops=False) for link in LINKS}
    ),
}
KINDS = torch_geometric.nn.GATv2Conv, GATv2Conv


def heterogeneous_graph():
    x = {name: torch.randn(size, 64, requires_grad=True) for name, size in SIZES.items()}
    return x, {
        link: torch.stack([torch.randint(SIZES[t], (50,)) for t in link[::2]]) for link in LINKS
    }


def assert_same_on_the_kernel(build, call, *leaves):
    models = []
    for kind in KINDS:
        torch.manual_seed(0)  # the same draws give the same weights, lazy ones included
        models.append(build(kind))
        call(models[-1])
    with kernel_calls() as kernel:
        assert_same(*models, call, *leaves)
    assert kernel.called


@pytest.mark.parametrize("how", HETEROGENEOUS)
def test_heterogeneous_models_equal_pygs(how):
    x, edges = heterogeneous_graph()

    def call(model):
        out = model(x, edges)
        assert out.keys() == SIZES.keys()
        return torch.cat([out[name] for name in SIZES])

    assert_same_on_the_kernel(HETEROGENEOUS[how], call, *x.values())


@pytest.mark.parametrize("kind", KINDS)
def test_to_hetero_with_bases_refuses_layers_with_heads_as_it_does_pygs(kind):
    model = to_hetero_with_bases(TwoLayers(kind, 64), METADATA, num_bases=2)
    with pytest.raises(ValueError, match="Number of messages"):
        model(*heterogeneous_graph())


def test_in_pygs_sequential():
    edges, x = torch.randint(20, (2, 60)), torch.randn(20, 10, requires_grad=True)

    def build(kind):
        return Sequential(
            "x, edge_index", [(kind(-1, 16, 4), "x, edge_index -> x"), torch.nn.ReLU()]
        )

    assert_same_on_the_kernel(build, lambda model: model(x, edges), x)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("add_self_loops", [False, True])
def test_a_trace_is_right_on_another_graph(add_self_loops):
    theirs, ours = twins(10, 16, 4, add_self_loops=add_self_loops)
    traced = torch.jit.trace(ours, (torch.randn(20, 10), torch.randint(20, (2, 60))))
    for nodes, edges in ((20, 60), (35, 90)):
        graph = torch.randn(nodes, 10), torch.randint(nodes, (2, edges))
        assert_close(traced(*graph), theirs(*graph), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("add_self_loops", [False, True])
@pytest.mark.parametrize(
    ("layout", "features"),
    [(torch.sparse_coo, ()), (torch.sparse_csr, ()), (torch.sparse_coo, (3,))],
    ids=str,
)
def test_equals_pyg_on_a_sparse_matrix_with_values(layout, features, add_self_loops):
    edges, x = coalesce(torch.randint(20, (2, 150))), torch.randn(20, 10)
    assert (edges[0] == edges[1]).any()
    values = torch.randn(edges.shape[1], *features)
    matrix = torch.sparse_coo_tensor(edges, values, (20, 20, *features)).coalesce()
    matrix = matrix.to_sparse(layout=layout)
    theirs, ours = twins(10, 16, 4, edge_dim=(features or (1,))[0], add_self_loops=add_self_loops)
    weights = None if features else True  # PyG fails to return them where the values are vectors
    with kernel_calls() as kernel:
        found, expected = (conv(x, matrix, None, weights) for conv in (ours, theirs))
    assert kernel.called
    assert_close(found, expected, rtol=1e-4, atol=1e-4)


def test_a_lazy_layer_that_was_loaded_is_reset_as_pygs():
    trained, states = twins(10, 16, 4)[0].state_dict(), []
    for kind in KINDS:
        conv = kind(-1, 16, 4)
        conv.load_state_dict(trained)
        torch.manual_seed(0)
        conv.reset_parameters()
        states.append(conv.state_dict())
    assert_close(*states, rtol=0, atol=0)
    assert not torch.equal(states[1]["lin_l.weight"], trained["lin_l.weight"])


@pytest.mark.parametrize("how", ["explainer", "hook", "subclass", "aggr", "flow"])
def test_what_needs_the_messages_equals_pyg(how):
    edges, x, mask = torch.randint(20, (2, 60)), torch.randn(20, 10), torch.randn(60)
    options = {"aggr": {"aggr": "max"}, "flow": {"flow": "target_to_source"}}.get(how, {})
    results = []
    for kind in KINDS:

        class Doubling(kind):
            def message(self, x_j, alpha):
                return 2 * super().message(x_j, alpha)

        torch.manual_seed(0)
        conv = (Doubling if how == "subclass" else kind)(10, 16, 4, **options)
        if how == "explainer":
            set_masks(conv, mask, edges)
        if how == "hook":
            conv.register_message_forward_hook(lambda _, inputs, message: 2 * message)
        results.append(conv(x, edges))
    assert_close(*results)
