import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp
from torch.testing import assert_close

from musigain.kernels.digraf import plain
from musigain.kernels.digraf.op import digraf
from tests.kernels.compare import assert_agree

FIELDS = torch.tensor(
    [
        [0.3, -0.8, 0.5, 0.9, -0.2, 0.1, -0.6],
        [1, 1, 1, 1, 1, 1, 1],  # flat cells, and paths through three of them
        [-1, -1, -1, -1, -1, -1, -1],
        [1, -1, 1, -1, 1, -1, 1],  # the steepest slopes
        [0.08, 1, 0.08, 1, 0.08, 1, 0.08],  # the largest change of speed before a crossing
        [0, 0, 0, 0, 0, 0, 0],
        [1e-7, 0.5, 0.5 + 1e-7, 1e-9, -1e-9, -0.4, 0],
    ],
    dtype=torch.float64,
)


def integrate(x, theta):
    knots, speeds = np.linspace(-3, 3, 9), np.pad(theta.numpy(), 1)
    path = solve_ivp(lambda _, y: np.interp(y, knots, speeds), (0, 1), x, rtol=1e-11, atol=1e-12)
    return torch.tensor(path.y[:, -1])


@pytest.mark.parametrize("flow", [digraf, plain.flow])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 2e-7), (torch.float32, 2e-5)])
def test_equals_a_numerical_solution(flow, dtype, tolerance):
    x = torch.cat([torch.linspace(-3.7, 3.7, 119), torch.linspace(-3, 3, 9)]).double()
    expected = torch.stack([integrate(x, theta) for theta in FIELDS])
    found = flow(x.repeat(len(FIELDS), 1).to(dtype), FIELDS.to(dtype))
    assert_close(found.double(), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("flow", [digraf, plain.flow])
def test_passes_gradcheck(flow):
    x = torch.linspace(-3.3, 3.31, 64, dtype=torch.float64).repeat(len(FIELDS), 1)
    inputs = x.requires_grad_(), (FIELDS * 0.999).requires_grad_()
    assert torch.autograd.gradcheck(flow, inputs, atol=2e-5)


def test_what_is_not_finite_passes_through():
    x = torch.tensor([[torch.nan, torch.inf, -torch.inf, 1e30]]).repeat(1, 16)
    assert_close(digraf(x, FIELDS[:1].float()), x, equal_nan=True)


@pytest.mark.parametrize("width", [64, 45])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_each_back_end_equals_the_plain_version(device, width, dtype):
    x = torch.linspace(-3.4, 3.45, width).repeat(len(FIELDS), 1)
    assert_agree(digraf, plain.flow, (x, FIELDS), device, dtype)


def test_it_compiles_as_one_graph_with_the_same_gradients():
    x, theta = torch.randn(20, 8, requires_grad=True), torch.rand(20, 7, requires_grad=True)
    compiled = torch.compile(digraf, backend="aot_eager", fullgraph=True)
    gradients = (torch.autograd.grad(f(x, theta).sum(), (x, theta)) for f in (compiled, digraf))
    torch.testing.assert_close(*gradients)
