"""Quantizations, values and shapes for the operators that have no weights."""

from math import ceil, floor, prod

import numpy as np

from harness.ops.draw import FLOAT_CORNERS, Draw
from harness.ops.recipes import ramp
from harness.tensor import LIMITS, Array, Quant, Shape, Tensor

#: Room for every code of an 8-bit type.
SWEEP = (256,)
#: Factors from input to output scale. The halves and quarters put many results on a tie.
RATIOS = ("below", "one", "above", "tie", "near tie", "far below")


def quant_in_turn(draw: Draw, dtype: str, turn: int, scale: float | None = None) -> Quant:
    if scale is None:
        scale = draw.log_uniform(0.01, 0.2) / (256 if dtype == "int16" else 1)
    return Quant(scale, draw.ranked_zero_point(dtype, turn))


def rescaling(draw: Draw, types: tuple[str, str], ratio: str, turn: int) -> tuple[Quant, Quant]:
    """An input's and an output's quantization, whose scales are in one of the `RATIOS`."""
    scale = float(quant_in_turn(draw, types[1], turn).scale)
    if ratio == "tie":
        scale = 2.0 ** round(np.log2(scale))
    tying = draw.choice((0.125, 0.25, 0.5, 0.75, 1.5, 2.5))
    factor = {
        "below": draw.uniform(0.2, 1),
        "one": 1,
        "above": draw.log_uniform(1, 6),
        "far below": draw.log_uniform(1 / 400, 1 / 100) * (1 if types[0] == "int16" else 8),
        "far above": draw.log_uniform(100, 400),
    }.get(ratio, tying)
    return (
        quant_in_turn(draw, types[0], turn, scale * factor),
        quant_in_turn(draw, types[1], turn // 5, scale),
    )


def unsaturated(
    draw: Draw, shape: Shape, types: tuple[str, str], quants: tuple[Quant, Quant]
) -> Tensor:
    """Input codes whose real values the output can hold."""
    source, output = quants
    factor = float(output.scale) / float(source.scale)
    low, high = (source.zero_point + (end - output.zero_point) * factor for end in LIMITS[types[1]])
    lowest, highest = LIMITS[types[0]]
    low, high = max(lowest, floor(low) - 2), min(highest, ceil(high) + 2)
    return Tensor(draw.integers(shape, low, high, types[0]), source)


def sweep(draw: Draw, dtype: str, quant: Quant) -> Tensor:
    """Every 8-bit code. For int16, both ends, those around zero, and some of every magnitude."""
    if dtype != "int16":
        return ramp(SWEEP, dtype, quant)
    codes = draw.codes(SWEEP, dtype) >> draw.among(
        SWEEP, np.array([0, 0, 0, 1, 2, 4, 7, 11], dtype)
    )
    codes[:5] = (-32768, -1, 0, 1, 32767)
    return Tensor(codes, quant)


def corner_floats(draw: Draw, shape: Shape) -> Array:
    """Zeros, subnormals, limits, infinities and NaN, in turn."""
    places = np.arange(prod(shape)) + draw.between(0, len(FLOAT_CORNERS))
    return FLOAT_CORNERS.take(places, mode="wrap").reshape(shape)


def uneven_shape(draw: Draw, rank: int) -> Shape:
    """At most 120 elements. No two extents are equal, so that no two axes can be confused."""
    return tuple(draw.sample(range(1 if rank == 5 else 2, 6), rank))
