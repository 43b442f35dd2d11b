"""Real rescaling factors as fixed-point multipliers, and their use."""

import math
from typing import Any, NamedTuple

import numpy as np

from harness.arithmetic.fixed_point import (
    require_range,
    rounding_doubling_high_multiply,
    rounding_shift_right,
    shift_right_ties_up,
)
from harness.errors import UndefinedCase
from harness.tensor import Array

MAX_SHIFT = 30


class Multiplier(NamedTuple):
    """mantissa * 2**(shift - 31). Both are ints, or int64 arrays with one entry per channel."""

    mantissa: Any
    shift: Any


def quantize_multiplier(real: Any) -> Multiplier:
    """The nearest multiplier with a 31-bit mantissa. Factors below 2**-32 become zero."""
    per_channel = isinstance(real, np.ndarray)
    if not (real.max() if per_channel else real) < 2**MAX_SHIFT:
        raise UndefinedCase(
            f"The scales give a rescaling factor of {np.max(real):g}, which overflows int32 "
            "for any operand. Use a larger output scale."
        )
    if per_channel:
        fraction, exponent = np.frexp(real.astype(np.float64))
        mantissa, shift = (fraction * 2**31 + 0.5).astype(np.int64), exponent.astype(np.int64)
    else:
        fraction, shift = math.frexp(real)
        mantissa = int(fraction * 2**31 + 0.5)
    carry = mantissa >> 31  # rounding may have reached 2**31
    shift += carry
    kept = shift >= -31
    return Multiplier((mantissa >> carry) * kept, shift * kept)


def product_ratio(first: Any, second: Any, output: Any, precision: str) -> Any:
    """first * second / output, of float32 scales, in the precision that a profile names."""
    if precision in ("float32", "product"):
        with np.errstate(over="ignore", under="ignore"):
            product = first * second
            if precision == "float32":
                return np.float64(product / output)
        return np.float64(product) / np.float64(output)
    return float(first) * np.float64(second) / float(output)


def requantize(values: Array, multiplier: Multiplier, rounding: str) -> Array:
    """Scales int32 values, as TFLite's MultiplyByQuantizedMultiplier does.

    Double rounding rounds the 31-bit product and then the shift. Single rounding rounds once.
    """
    mantissa, shift = multiplier
    left = shift * (shift > 0)
    grows = left if isinstance(left, int) else np.count_nonzero(left)
    shifted = require_range(values << left, "int32", "A rescaled value") if grows else values
    scaled: Array = (
        shift_right_ties_up(values * mantissa, 31 - shift)
        if rounding == "single"
        else rounding_shift_right(rounding_doubling_high_multiply(shifted, mantissa), left - shift)
    )
    return scaled
