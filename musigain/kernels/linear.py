"""A linear layer that takes the faster of torch's two CPU matrix libraries."""

from itertools import pairwise

import torch
from torch import Tensor, nn

# oneDNN plans anew for every shape, so a product must be large, or of a shape that will recur.
ROUND_ROWS = 128
FEWEST_MULTIPLY_ADDS, FEWEST_IF_ROUND = 1 << 28, 1 << 24


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `F.linear`, which calls MKL. On an AMD processor with AVX-512, oneDNN is twice as fast.

    Without AVX-512, MKL is the faster of the two.
    """
    is_traced = torch.compiler.is_compiling() or torch.jit.is_tracing()  # type: ignore[attr-defined]
    if is_traced or not _suits_onednn(x, weight):
        return nn.functional.linear(x, weight, bias)
    # A 1 × 1 convolution of a channels-last image is the same product, on the same memory.
    image = x.reshape(1, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    out = torch.mkldnn_convolution(image, weight[:, :, None, None], bias, (0, 0), (1, 1), (1, 1), 1)
    return out.permute(0, 2, 3, 1).reshape(*x.shape[:-1], len(weight))


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return (
        x.is_cpu
        and x.dtype == weight.dtype == torch.float32
        and x.numel() * len(weight)
        >= (FEWEST_MULTIPLY_ADDS if len(x) % ROUND_ROWS else FEWEST_IF_ROUND)
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and torch.backends.mkldnn.is_available()
        and not torch.is_autocast_enabled("cpu")
    )


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers with a ReLU between each two."""
    return nn.Sequential(*[m for pair in pairwise(widths) for m in (Linear(*pair), nn.ReLU())][:-1])
