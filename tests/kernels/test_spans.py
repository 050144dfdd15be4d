import pytest
import torch

from musigain.kernels.spans import plain_spans, spans


@pytest.mark.parametrize("gather", [spans, plain_spans])
def test_runs_are_put_end_to_end(gather):
    start, indptr = torch.tensor([7, 0, 2]), torch.tensor([0, 2, 2, 5])
    assert gather(torch.arange(10), start, indptr).tolist() == [7, 8, 2, 3, 4]
