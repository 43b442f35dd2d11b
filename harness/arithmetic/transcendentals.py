"""The exponential and the reciprocal in 32-bit fixed point, as the 8-bit kernels compute them.

Qm.n has m integer bits and n fraction bits, besides the sign.
"""

import math

import numpy as np

from harness.arithmetic.fixed_point import rounding_doubling_high_multiply as multiply
from harness.arithmetic.fixed_point import rounding_shift_right
from harness.tensor import Array

#: As near to 1 as Q0.31 comes.
ONE = (1 << 31) - 1


def _fixed(real: float, fraction_bits: int = 31) -> Array:
    return np.array(round(math.ldexp(real, fraction_bits)), np.int64)


_EIGHTH, _THIRD, _HALF, _CENTRE = map(_fixed, (1 / 8, 1 / 3, 1 / 2, math.exp(-1 / 8)))
_INTERCEPT, _SLOPE, _UNIT = (_fixed(real, 29) for real in (48 / 17, -32 / 17, 1))
#: [bit, quarters]: e**(-2**bit / 4) if the number of quarters has that bit, and otherwise 1.
_FACTORS = np.array(
    [
        np.where(np.arange(128) & 1 << bit, _fixed(math.exp(-(2**bit) / 4)), _fixed(1))
        for bit in range(7)
    ]
)


def input_radius(integer_bits: int, shift: int) -> int:
    """How many steps from zero an input may be and, shifted left, still fit its integer bits."""
    return ((1 << integer_bits) - 1) << (31 - integer_bits) >> shift


def exp_of_negative(values: Array, integer_bits: int) -> Array:
    """e**x in Q0.31, for x <= 0 with at most 5 integer bits.

    x is split into whole quarters and a rest in [-1/4, 0). The rest goes through a Taylor series
    of degree 4 about -1/8, and each bit of the quarters then multiplies by a constant.
    """
    quarter_bits = 29 - integer_bits
    quarters = ~values >> quarter_bits  # -1 for 0, whose result is replaced at the end
    x = ((values & (1 << quarter_bits) - 1) << integer_bits) - _EIGHTH
    x2 = multiply(x, x)
    upper_terms = rounding_shift_right(multiply(x2, x2), 2) + multiply(x2, x)
    series = x + rounding_shift_right(multiply(upper_terms, _THIRD) + x2, 1)
    result = _CENTRE + multiply(_CENTRE, series)
    for factors in _FACTORS[: int(quarters.max()).bit_length()]:
        result = multiply(result, factors.take(quarters))
    return np.asarray(np.where(values, result, ONE))


def one_over_one_plus(values: Array) -> Array:
    """1 / (1 + x) in Q0.31, for x in [0, 1): three Newton steps, in Q2.29, on half of 1 + x."""
    half = (values >> 1) + _HALF
    inverse = _INTERCEPT + multiply(half, _SLOPE)
    for _ in range(3):
        inverse = inverse + 4 * multiply(inverse, _UNIT - multiply(half, inverse))
    return np.asarray(np.minimum(2 * inverse, ONE))
