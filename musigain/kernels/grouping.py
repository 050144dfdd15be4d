"""Group edges by a key: the step from an edge list to a CSR, and from a CSR to its transpose."""

import numpy as np
import torch
from torch import Tensor

from musigain_labels.execution.jit import Array, kernel


def groups_of(keys: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    """Where each group starts ([groups + 1]), and the positions of `keys` in stable sorted order.

    The keys are not checked.
    """
    if not keys.is_cpu:
        ordered, order = keys.sort(stable=True)
        return torch.searchsorted(ordered, torch.arange(groups + 1, device=keys.device)), order
    indptr, positions = np.zeros(groups + 2, np.int64), np.empty(keys.shape, np.int64)
    _counting_sort(keys.long().contiguous().numpy(), indptr, positions)
    return torch.from_numpy(indptr[:-1]), torch.from_numpy(positions)


def group_by(keys: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    """`groups_of`, for a user's keys, and as a custom op for `torch.compile`."""
    return (_op if torch.compiler.is_compiling() else _checked)(keys, groups)


def _checked(keys: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    low, high = extremes(keys)
    if low < 0 or high >= groups:
        raise IndexError(f"Found the indices {low} to {high}, for {groups} nodes.")
    return groups_of(keys, groups)


def extremes(indices: Tensor) -> tuple[int, int]:
    if indices.numel() == 0:
        return 0, -1
    low, high = _extremes(indices.numpy().ravel()) if indices.is_cpu else indices.aminmax()
    return int(low), int(high)


def largest_group(indptr: Tensor) -> int:
    return _largest_step(indptr.numpy()) if indptr.is_cpu else extremes(indptr.diff())[1]


_op = torch.library.custom_op("musigain::group_by", _checked, mutates_args=())


@_op.register_fake
def _(keys: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    return keys.new_empty(groups + 1, dtype=torch.int64), torch.empty_like(keys, dtype=torch.int64)


@kernel
def _counting_sort(keys: Array, indptr: Array, order: Array) -> None:
    # Counts start two places late, so that placing the keys moves each start to where it belongs.
    for key in keys:
        indptr[np.uint64(key + 2)] += 1
    for group in range(1, len(indptr)):
        indptr[group] += indptr[group - 1]
    for position in range(len(keys)):
        next_free = np.uint64(keys[position] + 1)
        order[np.uint64(indptr[next_free])] = position
        indptr[next_free] += 1


# On a sampled block, these two reductions are faster than torch's overhead for a call.
@kernel
def _extremes(values: Array) -> tuple[int, int]:
    low = high = values[0]
    for place in range(len(values)):
        low, high = min(low, values[place]), max(high, values[place])
    return low, high


@kernel
def _largest_step(values: Array) -> int:
    largest = 0
    for place in range(len(values) - 1):
        largest = max(largest, values[place + 1] - values[place])
    return largest
