import pytest
import torch

from musigain.kernels.third_difference import plain_third_difference, third_difference


@pytest.mark.parametrize("difference", [third_difference, plain_third_difference])
def test_the_third_difference_of_a_cubic_is_six_times_its_leading_coefficient(difference):
    coefficients = torch.randn(4, 50, 6, dtype=torch.float64)
    steps = (sum(c * x**k for k, c in enumerate(coefficients)) for x in range(4))
    torch.testing.assert_close(difference(*steps), 6 * coefficients[3].norm(dim=1))
