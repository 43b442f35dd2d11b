"""Fused activations, as the range to which they clamp."""

import math

import numpy as np

from harness.arithmetic.fixed_point import clamp
from harness.errors import UndefinedCase
from harness.tensor import LIMITS, Array, Quant

#: The real range of each activation. None leaves that end at the limit of the type.
BOUNDS = {"none": (None, None), "relu": (0, None), "relu_n1_to_1": (-1, 1), "relu6": (0, 6)}
FLOAT_MAX = float(np.finfo(np.float32).max)


def activation_range(activation: str, type: str, quant: Quant | None) -> tuple[int, int]:
    """The lowest and highest code that an integer output may take."""
    lowest, highest = LIMITS[type]
    low, high = BOUNDS[activation]
    return (
        lowest if low is None else max(lowest, _code(low, quant)),
        highest if high is None else min(highest, _code(high, quant)),
    )


def _code(real: int, quant: Quant | None) -> int:
    if quant is None:
        return real
    if not real:
        return quant.zero_point
    if abs(real) >= float(quant.scale) * 2**30:
        raise UndefinedCase(
            f"At output scale {quant.scale} the activation's limit overflows int32. "
            "Use a larger scale."
        )
    # The division is in float32, and ties go away from zero.
    steps = float(np.float32(real) / quant.scale)
    return quant.zero_point + int(steps + math.copysign(0.5, steps))


def activate_codes(codes: Array, activation: str, type: str, quant: Quant | None) -> Array:
    """For codes that already have the output's type. With no activation, they are not copied."""
    if activation == "none":
        return codes
    return clamp(codes, *activation_range(activation, type, quant))


def activate_float(values: Array, activation: str) -> Array:
    """Clamps even with no activation, so infinity becomes FLT_MAX."""
    low, high = BOUNDS[activation]
    floor, ceiling = -FLOAT_MAX if low is None else low, FLOAT_MAX if high is None else high
    return clamp_floats(values.astype(np.float32, copy=False), floor, ceiling)


def clamp_floats(values: Array, low: float, high: float) -> Array:
    """NaN and -0 pass through."""
    if low != 0:
        return clamp(values, low, high)
    # numpy may take either zero for the larger, so the negatives are zeroed by their bits.
    rectified = (values.view(np.int32) * ~(values < 0)).view(np.float32)
    return clamp(rectified, -math.inf, high)


def to_codes(steps: Array, type: str, quant: Quant, activation: str = "none") -> Array:
    """The end of most quantized kernels: add the zero point, clamp and narrow."""
    low, high = activation_range(activation, type, quant)
    return clamp(steps + quant.zero_point, low, high).astype(type)
