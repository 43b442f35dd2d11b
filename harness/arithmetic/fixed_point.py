"""Rounding integer primitives. Values are int32 on the target, and held in int64 arrays here."""

from typing import Any

import numpy as np

from harness.errors import UndefinedCase
from harness.tensor import LIMITS, Array

# On a small array, converting a Python int takes numpy as long as the operation itself.
_BITS = [np.array(bits, np.int64) for bits in range(64)]
_HALVES = [np.array(1 << bits >> 1, np.int64) for bits in range(64)]


def require_range(values: Array, type: str, what: str, plus: int = 0) -> Array:
    """Signed overflow is undefined in C, so a case that causes it has no answer to check.

    `plus` is what the kernel goes on to add to each value.
    """
    low, high = LIMITS[type]
    if values.min() < low - plus or values.max() > high - plus:
        raise UndefinedCase(
            f"{what} overflows {type}, so the case has no defined answer. Use smaller values."
        )
    return values


def rounding_doubling_high_multiply(a: Any, b: Any) -> Any:
    """a * b / 2**31, with ties rounded up: Arm's VQRDMULH.

    The instruction saturates only when both operands are -2**31, which callers never pass.
    """
    return (a * b + _HALVES[31]) >> _BITS[31]


def rounding_shift_right(values: Any, bits: Any) -> Any:
    """values / 2**bits, with ties rounded away from zero."""
    if isinstance(bits, int):
        return (values + (values >> _BITS[63]) + _HALVES[bits]) >> _BITS[bits] if bits else values
    # Doubling first lets a shift of zero take the same path as the others.
    return (values + values + (values >> _BITS[63]) + (1 << bits)) >> (bits + 1)


def shift_right_ties_up(values: Any, bits: Any) -> Any:
    """values / 2**bits, with ties rounded up. `bits` is at least 1."""
    return (values + (1 << bits - 1)) >> bits


def round_half_away(values: Any) -> Any:
    """C's round(). numpy's own sends ties to the even neighbour."""
    whole = np.trunc(values)
    return whole + np.trunc((values - whole) * 2)


def clamp(values: Array, low: float, high: float) -> Array:
    """The limits must fit the values' type. Given as Python ints, they would slow `clip` down."""
    return np.asarray(values.clip(np.array(low, values.dtype), np.array(high, values.dtype)))
