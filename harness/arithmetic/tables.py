"""The tables of the int16 kernels, filled in with every value that they interpolate."""

from functools import cache

import numpy as np

from harness.arithmetic.fixed_point import round_half_away, shift_right_ties_up
from harness.tensor import Array

#: Softmax's tables have 512 segments, and are derived from the ends and middle of each.
_SAMPLES = np.linspace(0, 1, 2 * 512 + 1)


@cache
def exp_table(precision: str) -> Array:
    """e**x in Q0.15, at 65,536 steps of x from -10 to 0."""
    return _filled(_fit(np.exp(10 * _SAMPLES - 10).astype(precision)), 7, 7)


@cache
def reciprocal_table(precision: str) -> Array:
    """1 / (1 + x) in Q0.15, at 65,536 steps of x from 0 to 1."""
    return _filled(_fit((1 / (1 + _SAMPLES)).astype(precision)), 7, 7)


def _fit(samples: Array) -> Array:
    """Moves the start of each segment by half of the error that its middle would have."""
    ends, middles = samples[::2] * 32768, samples[1::2] * 32768
    table = round_half_away(ends)
    errors = round_half_away((table[:-1] + ends[1:]) / 2) - round_half_away(middles)
    table[:-1] -= round_half_away(errors / 2)
    return np.asarray(np.minimum(table, 32767), np.int32)


@cache
def sigmoid_table(fraction_bits: int, dropped_bits: int) -> Array:
    """The logistic function, from entries in Q0.16 at 256 steps of 1/24 from zero.

    Chords sag below the curve, by an eighth of its second difference. Each entry is raised by
    half of that, and the last is full scale.
    """
    curve = 65536 / (1 + np.exp(np.arange(-1, 256) / -24))
    raised = curve[1:-1] - np.diff(curve, 2) / 16
    table = np.append(round_half_away(raised), 65535).astype(np.int32)
    return _filled(table, fraction_bits, dropped_bits)


def _filled(table: Array, fraction_bits: int, dropped_bits: int) -> Array:
    """2**fraction_bits values along each segment, with as many more bits, less `dropped_bits`."""
    fractions = np.arange(1 << fraction_bits, dtype=np.int32)
    exact = (table[:-1, None] << fraction_bits) + np.diff(table)[:, None] * fractions
    return np.asarray(shift_right_ties_up(exact, dropped_bits)).ravel()
