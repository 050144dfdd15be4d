import pytest
import torch

from musigain.kernels.deformable import HEADS, POINTS, plain
from musigain.kernels.deformable.op import deformable_read
from tests.kernels.compare import assert_agree


@pytest.mark.parametrize(("side", "channels"), [(4, 32), (3, 12)])
@pytest.mark.parametrize("aims", [5, 1], ids=["own queries", "shared queries"])
def test_equals_the_plain_version(device, side, channels, aims):
    torch.manual_seed(0)
    tensors = 1.5 * torch.randn(aims, side**2, 3, HEADS, POINTS), torch.randn(5, side**2, channels)
    assert_agree(deformable_read, plain.read, tensors, device)
