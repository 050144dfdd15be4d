"""Each back end against the plain version, which is checked here against PyG."""

import re
from itertools import pairwise

import numba
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.nn import GATv2Conv

from musigain.kernels.backends import BACK_ENDS
from musigain.kernels.gatv2 import cpu, pieces, plain
from musigain.kernels.gatv2.op import forward_op, gatv2
from musigain.kernels.gatv2.operands import Inputs
from musigain.kernels.simd.rows import Rows
from tests.kernels.compare import assert_agree, with_gradients

ROWS, SOURCES = 14, 19


@pytest.fixture
def csr(monkeypatch):
    """With empty rows, and with a row and a source that are hubs once pieces are made short."""
    cut = pieces.Pieces.of
    monkeypatch.setattr(pieces.Pieces, "of", lambda indptr, longest=None: cut(indptr, 6))
    torch.manual_seed(0)
    degree = torch.tensor([2, 0, 20, 6, 7, 1, 3, 0, 2, 4, 1, 1, 2, 0])
    indptr = torch.cat([torch.zeros(1).long(), degree.cumsum(0)])
    indices = torch.randint(0, SOURCES - 2, (int(degree.sum()),))
    indices[::3] = 5
    assert pieces.Pieces.of(indptr).hub_pieces.tolist() == [4, 2]
    assert (indices == 5).sum() > 2 * 6
    return indptr, indices


def operands(heads, channels, edge_rows=0):
    return [torch.randn(*rows, heads, channels) for rows in ([SOURCES], [ROWS], [], [edge_rows])]


def test_the_plain_version_equals_pyg(csr):
    conv, (indptr, indices) = GATv2Conv((5, 5), 3, 2, add_self_loops=False, bias=False), csr
    x = torch.randn(SOURCES, 5), torch.randn(ROWS, 5)
    edges = torch.stack([indices, torch.repeat_interleave(indptr.diff())])
    sides = conv.lin_l(x[0]).view(-1, 2, 3), conv.lin_r(x[1]).view(-1, 2, 3)
    out, _ = plain.attend(Inputs(*sides, conv.att[0], *csr, None, None, None, 0.2))
    assert_close(out.flatten(1), conv(x, edges))


@pytest.mark.parametrize(("heads", "channels"), [(4, 16), (3, 15)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_equals_the_plain_version(csr, device, heads, channels, dtype):
    assert_agree(
        lambda *x: gatv2(*x, *(t.to(device) for t in csr))[0],
        lambda *x: plain.attend(Inputs(*x, *csr, None, None, None, 0.2))[0],
        operands(heads, channels)[:3],
        device,
        dtype,
    )


@pytest.mark.parametrize("by_type", [True, False], ids=["edge types", "edge features"])
def test_with_edges_dropout_and_logits(csr, device, by_type):
    edges = len(csr[1])
    edge_row = torch.randint(0, 3, (edges,)) if by_type else torch.arange(edges)
    keep = torch.randint(0, 2, (edges, 4)) * 2.0

    def fused(x_src, x_dst, att, x_edge):
        graph, edge_type = (t.to(device) for t in csr), edge_row.to(device) if by_type else None
        options = {
            "edge_type": edge_type,
            "keep": keep.to(device),
            "slope": 0.1,
            "want_logits": True,
        }
        return torch.cat(
            [t.flatten() for t in gatv2(x_src, x_dst, att, *graph, x_edge=x_edge, **options)]
        )

    def reference(x_src, x_dst, att, x_edge):
        results = plain.attend(Inputs(x_src, x_dst, att, *csr, x_edge, edge_row, keep, 0.1))
        return torch.cat([t.flatten() for t in results])

    assert_agree(fused, reference, operands(4, 16, 3 if by_type else edges), device)


def test_huge_logits_do_not_overflow(csr, device):
    x = [30 * tensor for tensor in operands(4, 16)[:3]]
    out, _ = gatv2(*(t.to(device) for t in (*x, *csr)))
    assert_close(
        out.cpu(), plain.attend(Inputs(*x, *csr, None, None, None, 0.2))[0], rtol=0, atol=0.05
    )


def test_a_device_without_a_kernel_gets_the_plain_version(csr, monkeypatch):
    x = operands(4, 16)[:3]
    fused, _ = gatv2(*x, *csr)
    monkeypatch.delitem(BACK_ENDS, "cpu")
    assert_close(gatv2(*x, *csr)[0], fused)


def test_threads_change_no_bit():
    torch.manual_seed(0)
    indptr = torch.arange(3001) * 5
    indices = torch.randint(0, 40, (15000,))
    types = torch.arange(15000) % 3
    x = [torch.randn(*rows, 4, 16) for rows in ([40], [3000], [], [3])]
    threads = torch.get_num_threads()
    runs = []
    for count in (1, 2):
        torch.set_num_threads(count)
        runs.append(
            with_gradients(
                lambda *x: gatv2(*x[:3], indptr, indices, x_edge=x[3], edge_type=types)[0], x
            )
        )
    torch.set_num_threads(threads)
    assert all(map(torch.equal, *runs))


def test_a_hub_is_shared_out_evenly_among_chunks():
    degree = torch.tensor([3] * 50 + [100 * cpu.LONGEST_PIECE] + [3] * 50)
    cut = pieces.Pieces.of(torch.cat([degree[:1] * 0, degree.cumsum(0)]), cpu.LONGEST_PIECE)
    bounds = cpu._even_chunks(4, cut.start.numpy(), cut.stop.numpy())
    edges = [int((cut.stop - cut.start)[a:b].sum()) for a, b in pairwise(bounds)]
    assert sum(edges) == degree.sum()
    assert max(edges) < 1.1 * min(edges)


def test_the_op_is_registered_correctly(csr):
    x_src, x_dst, att, x_edge = (tensor.requires_grad_() for tensor in operands(4, 16, 3))
    torch.library.opcheck(
        forward_op, (x_src, x_dst, att, *csr, x_edge, csr[1] % 3, None, 0.2, True, True)
    )


def test_the_cpu_kernel_is_vector_code(csr):
    """Read from a fresh compilation, since cached code cannot be inspected."""
    kernel, index = numba.njit(cpu._forward.__wrapped__), csr[0].numpy()
    wide, narrow = Rows(torch.empty(64), 64), Rows(torch.empty(4), 4)
    kernel(
        0,
        index,
        index,
        index,
        wide,
        wide,
        wide,
        None,
        None,
        None,
        0.2,
        index,
        wide,
        narrow,
        narrow,
        None,
    )
    arithmetic = re.findall(
        r"= f(?:add|sub|mul|div)(?: [a-z]+)*? (<\d+ x float>|float|double)",
        *kernel.inspect_llvm().values(),
    )
    assert "<64 x float>" in arithmetic
    assert not {"float", "double"} & set(arithmetic)
