"""The workers that train one model together. A team of one needs no process group."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from musigain_labels.compiled import Array


class _Sum(torch.autograd.Function):
    """A sum over workers. It is the one collective that every back end has on every device."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        total = tensor.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        # Every worker computes the whole loss, so this counts it `size` times; DDP then averages.
        return _Sum.forward(ctx, grad)


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> "Team":
        return cls(dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else cls()

    def span(self, count: int) -> slice:
        """This worker's even share of `count` items."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def share(self, items: Array) -> Array:
        return items[self.span(len(items))]

    def place(self, mine: Tensor, where: Any, count: int) -> Tensor:
        """[count, ...] with every worker's rows where it says, differentiably."""
        whole = mine.new_zeros(count, *mine.shape[1:])
        whole[where] = mine
        return whole if self.size == 1 else _Sum.apply(whole)

    def join(self, mine: Tensor, count: int) -> Tensor:
        """Undo `share`."""
        return mine if self.size == 1 else self.place(mine, self.span(count), count)

    def stack(self, mine: Tensor) -> Tensor:
        return self.join(mine[None], self.size)

    def wrap(self, network: nn.Module) -> nn.Module:
        return network if self.size == 1 else DistributedDataParallel(network)
