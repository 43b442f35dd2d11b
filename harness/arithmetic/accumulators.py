"""Sums of products: how to compute them exactly, rescale them, and bound their float error."""

from math import isfinite
from typing import Any

import numpy as np

from harness.arithmetic.activations import FLOAT_MAX
from harness.arithmetic.fixed_point import require_range, round_half_away, shift_right_ties_up
from harness.arithmetic.multipliers import (
    Multiplier,
    product_ratio,
    quantize_multiplier,
    requantize,
)
from harness.errors import UndefinedCase
from harness.tensor import LIMITS, Array, Tensor

_UNIT_ROUNDOFF = 2.0**-24
SMALLEST_NORMAL = float(np.finfo(np.float32).smallest_normal)


def reach(tensor: Tensor) -> int:
    """The furthest that any code of this type lies from the tensor's zero point."""
    (low, high), zero_point = LIMITS[tensor.type], tensor.zero_point
    return max(zero_point - low, high - zero_point)


def exact_type(bound: int) -> str:
    """The quickest type in which to sum integer products whose magnitudes total at most `bound`.

    Every partial sum is then an integer that the mantissa holds, so in whatever order a matrix
    routine adds them, fused or not, it never rounds.
    """
    return "float32" if bound <= 1 << 24 else "float64" if bound <= 1 << 53 else "int64"


def rescaler(first: Any, second: Any, output: Any, precision: str) -> Any:
    """What scales a sum of products to the output: a Multiplier or, for "real", a float64."""
    factor = product_ratio(first, second, output, precision)
    return factor if precision == "real" else quantize_multiplier(factor)


def rescale(sums: Array, by: Any, accumulator: str, rounding: str) -> Array:
    """Sums, held in an `accumulator` of int32 or int64, as steps of the output's scale."""
    if accumulator == "int32":
        require_range(sums, "int32", "The accumulator")
    elif sums.min() < -(1 << 47) or sums.max() >= 1 << 47:
        raise UndefinedCase("The accumulator overflows the 48 bits allowed. Use smaller values.")
    if not isinstance(by, Multiplier):
        steps = round_half_away(sums * by)
    elif accumulator == "int32":
        return requantize(sums, by, rounding)
    else:
        steps = _requantize_wide(sums, by)
    return require_range(steps, "int32", "A rescaled value").astype(np.int64, copy=False)


def _requantize_wide(sums: Array, by: Multiplier) -> Array:
    """To stay within 64 bits, the mantissa is cut to 15. There is one rounding in every build."""
    if np.count_nonzero(by.shift >= 8):
        raise UndefinedCase(
            "A 64-bit accumulator needs a rescaling factor below 128. Use a larger output scale."
        )
    short = np.minimum(shift_right_ties_up(by.mantissa, 16), 0x7FFF)
    return np.asarray(shift_right_ties_up(sums * short, 15 - by.shift))


def float_sum_error(magnitudes: Array, roundings: int) -> Array:
    """How far a float32 sum, in any order, may be from the exact one.

    `magnitudes` is the sum of the terms' absolute values, and no term is rounded more than
    `roundings` times. Each step may also flush a subnormal result to zero. A sum with an infinite
    or NaN term has one answer in every order.
    """
    growth = np.expm1(roundings * _UNIT_ROUNDOFF)  # at least (1 + u)**roundings - 1
    error = growth * magnitudes + 2 * roundings * SMALLEST_NORMAL * (1 + growth)
    return np.asarray(np.where(np.isfinite(error), error, 0))


def finite_peak(values: Array) -> float:
    """The largest magnitude, leaving out infinities and NaNs."""
    peak = float(max(values.max(), -values.min()))
    return peak if isfinite(peak) else float(np.abs(values[np.isfinite(values)]).max(initial=0))


def require_finite_sum(bound: float) -> None:
    if bound > FLOAT_MAX:
        raise UndefinedCase(
            "A partial sum may overflow float32, so the answer depends on the order of the "
            "additions. Use smaller values."
        )
