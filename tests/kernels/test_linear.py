import torch

from musigain.kernels.linear import FEWEST_IF_ROUND, linear
from tests.kernels.compare import assert_agree


def test_a_product_large_enough_for_onednn_equals_torchs():
    x, weight, bias = torch.randn(1024, 16, 32), torch.randn(48, 32), torch.randn(48)
    assert x.numel() * len(weight) >= FEWEST_IF_ROUND
    assert_agree(linear, torch.nn.functional.linear, (x, weight, bias), "cpu")
