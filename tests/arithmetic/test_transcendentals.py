import numpy as np
import pytest

from harness.arithmetic.transcendentals import exp_of_negative, input_radius, one_over_one_plus

POWERS = 1 << np.arange(31)
VALUES = np.concatenate(
    [POWERS - 1, POWERS, POWERS + 1, [2**31 - 1], np.random.default_rng(0).integers(0, 2**31, 5000)]
)


@pytest.mark.parametrize("integer_bits", [4, 5])
def test_exp_is_within_the_error_of_its_series(integer_bits):
    real = np.exp(-VALUES / 2 ** (31 - integer_bits))
    assert abs(exp_of_negative(-VALUES, integer_bits) / 2**31 - real).max() < (1 / 8) ** 5 / 120


def test_the_reciprocal_is_right_to_its_last_few_bits():
    assert abs(one_over_one_plus(VALUES) - 2**62 / (2**31 + VALUES)).max() < 16


def test_the_input_radius_rounds_down():
    assert [input_radius(4, shift) for shift in (23, 27, 28, 30, 31)] == [240, 15, 7, 1, 0]
    assert input_radius(5, 23) == 248
