import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close

from musigain.kernels.dot_attention import plain
from musigain.kernels.dot_attention.op import dot_attention


def operands(rows=40, sources=25, m=6):
    torch.manual_seed(0)
    similar = torch.rand(rows, sources).argsort(1)[:, :m]
    similar[torch.arange(m) >= torch.randint(1, m + 1, (rows, 1))] = -1
    query, key_value = 3 * torch.randn(rows, 2, 8), torch.randn(sources, 2, 2, 8)
    return query.requires_grad_(), key_value.requires_grad_(), similar


def dense(query, key_value, similar):
    mask = (similar[..., None] == torch.arange(len(key_value))).any(1)
    by_head = (t.transpose(0, 1) for t in (query, *key_value.unbind(1)))
    return scaled_dot_product_attention(*by_head, mask, scale=1).transpose(0, 1)


@pytest.mark.parametrize("attend", [dot_attention, plain.attend])
def test_it_equals_torchs_masked_attention_forward_and_backward(attend, monkeypatch):
    monkeypatch.setattr(plain, "GATHERED_VALUES", 2000)
    *leaves, similar = operands()
    ours = attend(*leaves, similar)
    theirs = dense(*leaves, similar)
    upstream = torch.randn(40, 2, 8)
    assert_close(ours, theirs)
    gradients = (torch.autograd.grad(out, leaves, upstream) for out in (ours, theirs))
    assert_close(*gradients, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("attend", [dot_attention, plain.attend])
def test_an_empty_list_gives_zeros(attend):
    query, key_value, similar = operands()
    out = attend(query, key_value, torch.full_like(similar, -1))
    assert not out.any()
    assert not torch.autograd.grad(out.sum(), key_value)[0].any()


def test_a_source_that_does_not_exist_is_refused():
    query, key_value, similar = operands()
    with pytest.raises(IndexError, match="10 sources"):
        dot_attention(query, key_value[:10], similar)
