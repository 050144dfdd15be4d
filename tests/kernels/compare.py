import torch
from torch.testing import assert_close


def with_gradients(function, tensors, device="cpu", dtype=torch.float32):
    """The function's result and its gradients, as doubles on the CPU."""
    leaves = [tensor.to(device, dtype).requires_grad_() for tensor in map(torch.clone, tensors)]
    out = function(*leaves)
    upstream = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out)
    return [t.detach().cpu().double() for t in (out, *torch.autograd.grad(out, leaves, upstream))]


def assert_agree(kernel, reference, tensors, device, dtype=torch.float32):
    """Each within a share of its largest value, against the reference in double precision."""
    share = 2e-5 if dtype == torch.float32 else 5e-2
    tensors = [tensor.to(dtype) for tensor in tensors]
    found = with_gradients(kernel, tensors, device, dtype)
    for one, other in zip(
        found, with_gradients(reference, tensors, dtype=torch.float64), strict=True
    ):
        assert_close(one, other, rtol=0, atol=share * float(other.abs().max()))
