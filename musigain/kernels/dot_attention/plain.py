"""The same in plain torch, for other devices. It gathers for a few thousand rows at a time."""

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

GATHERED_VALUES = 1 << 25


def attend(query: Tensor, key_value: Tensor, similar: Tensor) -> Tensor:
    rows = max(1, GATHERED_VALUES // (similar.shape[1] * key_value.shape[1:].numel()))
    parts = zip(query.split(rows), similar.split(rows), strict=True)
    return torch.cat([checkpoint(_attend, q, key_value, s, use_reentrant=False) for q, s in parts])


def _attend(query: Tensor, key_value: Tensor, similar: Tensor) -> Tensor:
    key, value = key_value[similar].unbind(2)  # [rows, m, H, C]
    is_listed = (similar >= 0)[..., None]
    logit = (query[:, None] * key).sum(-1)
    weight = logit.masked_fill(~is_listed, torch.finfo(logit.dtype).min).softmax(1) * is_listed
    return (weight[..., None] * value).sum(1).to(query.dtype)
