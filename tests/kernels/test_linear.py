from unittest.mock import patch

import pytest
import torch

from musigain.kernels.linear import linear
from tests.kernels.compare import assert_agree


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN here")
@pytest.mark.parametrize(("capability", "calls"), [("AVX512", 1), ("AVX2", 0)])
def test_a_large_product_goes_to_onednn_only_with_avx512_and_equals_torchs(capability, calls):
    x, weight, bias = torch.randn(1024, 16, 32), torch.randn(48, 32), torch.randn(48)
    with (
        patch("torch.backends.cpu.get_cpu_capability", return_value=capability),
        patch("torch.mkldnn_convolution", wraps=torch.mkldnn_convolution) as onednn,
    ):
        assert_agree(linear, torch.nn.functional.linear, (x, weight, bias), "cpu")
    assert onednn.call_count == calls
