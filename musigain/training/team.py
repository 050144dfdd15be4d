"""The workers that train one model together. A team of one needs no process group."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.futures import Future
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils import parameters_to_vector

from musigain_labels.execution.jit import Array

ONE_BUCKET_MB = 1024  # more than any network's gradients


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


def _average(parameters: list[Tensor], bucket: dist.GradBucket) -> Future[Tensor]:  # type: ignore[name-defined]
    """Average the gradients, laid out in the order of their parameters.

    DDP rearranges them after its first step, and from three workers on a sum's rounding depends on
    its place. The first step of a resumed run would then differ from an undisturbed one's.
    """
    gradient_of = dict(zip(bucket.parameters(), bucket.gradients(), strict=True))
    gradients = [gradient_of[parameter] for parameter in parameters if parameter in gradient_of]
    mean = parameters_to_vector(gradients).div_(dist.get_world_size())
    dist.all_reduce(mean)
    torch.split_with_sizes_copy(
        mean, [g.numel() for g in gradients], out=[g.view(-1) for g in gradients]
    )
    done = Future[Tensor]()
    done.set_result(bucket.buffer())
    return done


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
        """Gather all workers' rows into [count, ...], this one's at `where`. It is differentiable."""
        whole = mine.new_zeros(count, *mine.shape[1:])
        whole[where] = mine
        return whole if self.size == 1 else _Sum.apply(whole)

    def join(self, mine: Tensor, count: int) -> Tensor:
        """Concatenate all workers' shares of `count` items."""
        return mine if self.size == 1 else self.place(mine, self.span(count), count)

    def stack(self, mine: Tensor) -> Tensor:
        return self.join(mine[None], self.size)

    def wrap(self, network: nn.Module) -> nn.Module:
        if self.size == 1:
            return network
        parallel = DistributedDataParallel(network, bucket_cap_mb=ONE_BUCKET_MB)
        parallel.register_comm_hook(list(network.parameters()), _average)
        return parallel
