import gc

import torch

from musigain.kernels.allocation import CACHE_LINE, SMALLEST, empty, spare_blocks


def test_a_block_is_reused_only_once_every_view_of_it_is_gone():
    gc.collect()  # so that no earlier test's block comes back in the middle
    spare_blocks.clear()
    first = empty(torch.empty(0), SMALLEST, 2).fill_(3).resize_(SMALLEST - 1, 2)
    address, view = first.data_ptr(), first[5:]
    assert address % CACHE_LINE == 0
    del first
    second = empty(view, SMALLEST, 2).fill_(4)
    assert (view == 3).all()
    del view
    assert empty(second, SMALLEST, 2).data_ptr() == address
