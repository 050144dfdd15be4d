"""Memory for a kernel's results.

The C allocator hands large blocks back to the system, and touching fresh pages takes longer than a
kernel's work on them. So the last few blocks are kept for reuse, as torch does on a GPU.
"""

import math
import weakref
from collections import deque
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from musigain_labels.execution.jit import Array

SMALLEST, LARGEST_KEPT = 1 << 18, 1 << 27  # bytes
CACHE_LINE = 64
DTYPES = {torch.float32: np.float32, torch.float64: np.float64, torch.int64: np.int64}

spare_blocks: deque[Array] = deque(maxlen=6)


def empty(like: Tensor, *shape: int) -> Tensor:
    """As `like.new_empty`."""
    size = math.prod(shape) * like.element_size()
    if not like.is_cpu or size < SMALLEST or like.dtype not in DTYPES:
        return like.new_empty(shape)
    block = _block(size)
    array = np.ndarray(shape, DTYPES[like.dtype], block)
    if size <= LARGEST_KEPT:
        weakref.finalize(array, spare_blocks.append, block)
    return torch.from_numpy(array)


def _block(size: int) -> Array:
    with suppress(IndexError):  # another thread may take the last one
        for _ in range(len(spare_blocks)):
            block = spare_blocks.popleft()
            if size <= len(block) <= 2 * size:
                return block
            spare_blocks.append(block)
    block = np.empty(size + CACHE_LINE, np.uint8)  # NumPy asks for huge pages, which torch does not
    return block[-block.ctypes.data % CACHE_LINE :][:size]
