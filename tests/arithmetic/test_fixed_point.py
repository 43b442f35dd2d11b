"""The primitives against exact rational arithmetic."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest

from harness.arithmetic.fixed_point import (
    round_half_away,
    rounding_doubling_high_multiply,
    rounding_shift_right,
)
from harness.arithmetic.multipliers import Multiplier, quantize_multiplier, requantize

HALF = Fraction(1, 2)
draw = random.Random(1)
EDGES = [s * (2**p + d) for s in (1, -1) for p in range(31) for d in (-1, 0, 1)]
VALUES = [-(2**31), 2**31 - 1, *EDGES, *(draw.randrange(-(2**31), 2**31) for _ in range(100))]


def ties_up(value):
    return math.floor(value + HALF)


def ties_away(value):
    return ties_up(value) if value >= 0 else -ties_up(-value)


@pytest.mark.parametrize("mantissa", [2**30, 2**30 + 1, 1518500250, 2**31 - 1])
def test_high_multiply(mantissa):
    exact = [ties_up(Fraction(value * mantissa, 2**31)) for value in VALUES]
    assert rounding_doubling_high_multiply(np.array(VALUES), mantissa).tolist() == exact


def test_shift_right_by_one_amount_or_by_many():
    for bits in range(32):
        exact = [ties_away(Fraction(value, 2**bits)) for value in VALUES]
        assert rounding_shift_right(np.array(VALUES), bits).tolist() == exact
        assert rounding_shift_right(np.array(VALUES), np.full(len(VALUES), bits)).tolist() == exact


def test_requantize_rounds_once_or_twice():
    for shift in range(-31, 8):
        mantissa = draw.randrange(2**30, 2**31)
        values = [value >> max(shift, 0) for value in VALUES]
        products = [Fraction(value * mantissa << max(shift, 0), 2**31) for value in values]
        divisor = 2 ** max(-shift, 0)
        by = Multiplier(mantissa, shift)
        once = [ties_up(product / divisor) for product in products]
        twice = [ties_away(Fraction(ties_up(product), divisor)) for product in products]
        assert requantize(np.array(values), by, "single").tolist() == once
        assert requantize(np.array(values), by, "double").tolist() == twice


@pytest.mark.parametrize(
    ("real", "multiplier"),
    [
        (0.25, (2**30, -1)),
        ((1 + 2**-15) * (1 + 2**-16), (1073790977, 1)),  # a tie, which goes up
        ((1 + 2**-23) * (1 - 2**-23), (2**30, 1)),  # a carry
        (2.0**-32, (2**30, -31)),
        (2.0**-33, (0, 0)),
    ],
)
def test_quantize_multiplier(real, multiplier):
    assert quantize_multiplier(real) == multiplier
    assert np.array(quantize_multiplier(np.array([real, real]))).T.tolist() == [[*multiplier]] * 2


def test_round_half_away():
    values = np.array([0.5, -0.5, 1.5, -2.5, 0.49999999999999994, 2.0**52 + 1])
    assert round_half_away(values).tolist() == [1, -1, 2, -3, 0, 2**52 + 1]
