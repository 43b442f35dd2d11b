"""Operands for ADD, SUB and MUL whose results are defined, and mostly not saturated."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from harness.ops.binary import Focus, corner_values
from harness.ops.draw import Draw
from harness.tensor import LIMITS, TYPE_BITS, Quant, Shape, Tensor

Combine = Callable[[Any, Any], Any]

#: How large an operand should be for results to fall on both sides of an activation's limit.
_REAL_REACH = {"relu6": (2.0, 5.0), "relu_n1_to_1": (0.6, 1.3)}
#: The least and greatest scales that LiteRT takes for 1, and the next one up.
EDGES_OF_ONE = tuple(map(float.fromhex, ("0x1.ffa52ep-1", "0x1.002d70p0", "0x1.002d72p0")))


def draw_quantized_operands(
    draw: Draw, shapes: tuple[Shape, Shape], focus: Focus, combine: Combine
) -> tuple[Tensor, Tensor, Quant, str]:
    """Two inputs, an output quantization that fits their results, and the activation."""
    dtype, flavour, activation = focus.dtype, focus.flavour, focus.activation
    lowest, highest = LIMITS[dtype]
    reach = _code_reach(draw, focus, combine)
    size = draw.log_uniform(0.05, 50)
    sizes = [draw.log_uniform(*_REAL_REACH.get(activation, (size, 3 * size))) for _ in shapes]
    if flavour == "lopsided" and combine is not operator.mul:
        sizes[draw.between(0, 1)] /= draw.log_uniform(8, 2.0 ** draw.choice((12, 36)))

    inputs, scales, ends = [], [], []
    for shape, zero_point, real in zip(shapes, focus.zero_points(draw), sizes, strict=True):
        low, high = max(lowest - zero_point, -reach), min(highest - zero_point, reach)
        scale = real / max(-low, high)
        if flavour in ("ties", "unit"):
            scale = _power_of_two(scale)
        quant = Quant(scale, zero_point)
        if flavour == "corners":
            inputs.append(Tensor(corner_values(draw, shape, dtype), quant))
        elif high - low == highest - lowest:
            inputs.append(draw.tensor(shape, dtype, quant))
        else:
            codes = draw.integers(shape, low + zero_point, high + zero_point, dtype)
            inputs.append(Tensor(codes, quant))
        scales.append(scale)
        ends.append((low * scale, high * scale))

    results = [combine(a, b) for a in ends[0] for b in ends[1]]
    least, most = min(results), max(results)
    if activation in ("relu", "relu6") and most < -0.8 * least:
        activation = "none"  # it would leave little but zeros
    finest = scales[0] * scales[1] if combine is operator.mul else min(scales)
    return inputs[0], inputs[1], _fitted_output(draw, focus, least, most, finest), activation


def _code_reach(draw: Draw, focus: Focus, combine: Combine) -> int:
    """How far the codes may be from their zero points."""
    half = 1 << TYPE_BITS[focus.dtype] - 1
    # The reach at which the results just fit the output with no rescaling.
    fitting = math.isqrt(half) if combine is operator.mul else half // 3
    if focus.flavour == "unit":
        return fitting
    if focus.flavour == "narrow":
        return int(draw.log_uniform(3, fitting))
    if focus.flavour == "ties" and combine is operator.mul:
        return fitting << draw.between(1, 3)
    return 2 * half


def _fitted_output(draw: Draw, focus: Focus, least: float, most: float, finest: float) -> Quant:
    """As a converter would choose, but often a little too tight, so that some results clamp."""
    lowest, highest = LIMITS[focus.dtype]
    if focus.dtype == "int16" or (0.5 * most < -least < 2 * most and draw.chance(0.3)):
        most = max(most, -least)
        least = -most
    scale = (most - least) / (highest - lowest) * draw.uniform(0.7, 1.1)
    if focus.flavour == "ties":
        scale = max(_power_of_two(scale), 2 * finest)
    elif focus.flavour == "unit":
        scale = finest
    zero_point = lowest + round((highest - lowest) * least / (least - most))
    return Quant(scale, 0 if focus.dtype == "int16" else zero_point)


def _power_of_two(scale: float) -> float:
    return 2.0 ** round(math.log2(scale))


def power_of_two_scales() -> list[tuple[float, ...]]:
    """For int16 inputs and their sum: scales at which one shift would do, and near misses."""
    shifts = [(2.0**-gap, 1.0, 1.0) for gap in (0, 1, 2, 5, 15)]
    shifts += [(0.25, 0.5, 1.0), (0.5, 2.0, 1.0), (2.0, 2.0, 1.0)]
    # A scale within 0.069% of a power of two is taken for one, which shows even at a wide gap.
    shifts += [(2.0**-gap, 1.0006, 1.0) for gap in (31, 32)]
    for off in (1.00067, 1 / 1.00067, 1.00072, 1 / 1.00072, 1.3):
        shifts += [(off / 2, 1.0, 1.0), (0.5, 1.0, off)]
    return [scales for a, b, output in shifts for scales in ((a, b, output), (b, a, output))]


def draw_plain_operands(
    draw: Draw, shapes: tuple[Shape, Shape], focus: Focus, combine: Combine
) -> list[Tensor]:
    dtype = focus.dtype
    near_limits = _REAL_REACH.get(focus.activation)
    if dtype == "float32":
        if focus.flavour == "corners":
            return [Tensor(corner_values(draw, shape, dtype)) for shape in shapes]
        if focus.flavour == "lopsided":
            return [Tensor(draw.codes(shape, "int32").view(np.float32)) for shape in shapes]
        reach = near_limits[1] if near_limits else draw.log_uniform(0.01, 1e4)
        return [Tensor(draw.floats(shape, reach)) for shape in shapes]
    value_bits = TYPE_BITS[dtype] - 1
    if near_limits and focus.flavour not in ("corners", "lopsided"):
        reaches = [int(near_limits[1])] * 2
    elif combine is operator.mul:
        bits = draw.between(2, value_bits - 2)
        reaches = [(1 << bits) - 1, 1 << value_bits - bits]
    else:
        reaches = [(1 << value_bits - 1) - 1, 1 << value_bits - 1]
    # Sums and differences reach both ends of the type.
    lows = [-reach if combine is operator.mul else -max(reaches) for reach in reaches]
    return [
        Tensor(
            draw.among(shape, np.array([low, -1, 0, 1, reach], dtype))
            if focus.flavour == "corners"
            else draw.integers(shape, low, reach, dtype)
        )
        for shape, low, reach in zip(shapes, lows, reaches, strict=True)
    ]
