import pytest
import torch

from musigain.kernels import settling


@pytest.mark.parametrize("difference", [settling.third_difference, settling.plain_third_difference])
def test_the_third_difference_of_a_cubic_is_six_times_its_leading_coefficient(difference):
    coefficients = torch.randn(4, 50, 6, dtype=torch.float64)
    steps = (sum(c * x**k for k, c in enumerate(coefficients)) for x in range(4))
    torch.testing.assert_close(difference(*steps), 6 * coefficients[3].norm(dim=1))


@pytest.mark.parametrize("spans", [settling.spans, settling.plain_spans])
def test_runs_are_put_end_to_end(spans):
    start, indptr = torch.tensor([7, 0, 2]), torch.tensor([0, 2, 2, 5])
    assert spans(torch.arange(10), start, indptr).tolist() == [7, 8, 2, 3, 4]
