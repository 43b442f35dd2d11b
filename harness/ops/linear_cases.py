"""Operands for a sum of products, whose results are defined and mostly not saturated."""

import math
from collections.abc import Callable
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np

from harness.arithmetic.activations import activation_range
from harness.ops.draw import Draw
from harness.tensor import LIMITS, TYPE_BITS, Array, Quant, Shape, Tensor

#: Every board has this much room, so all but the large cases are the same on all of them.
LEAST_ROOM = 6 * 1024


class Layout(NamedTuple):
    input: Shape
    weights: Shape
    output: Shape
    attributes: dict[str, Any]
    #: Whether it may fill the board's room.
    large: bool = False


#: Fixes what the shapes must have, and draws the rest.
Outline = Callable[[Draw], Layout]

#: plain: values from the whole type. full scale: the largest products, of one sign in each sum.
#: ties, unit, above: a rescaling factor of 2**-n, of 1, and of more, with values to suit.
#: nearly, carry: a factor so close below 2**-n that 15, or 31, bits of it round up.
#: brink: a result that depends on the factor's last bits, with two roundings or with one.
#: biased: biases that fill their type. saturated: results far beyond the output's type.
Flavour = Literal[
    "plain",
    "full scale",
    "ties",
    "unit",
    "above",
    "nearly",
    "carry",
    "brink",
    "single brink",
    "biased",
    "saturated",
]
_FLAVOURS: tuple[Flavour, ...] = (
    *("plain", "ties", "brink", "plain", "above", "nearly", "plain", "full scale", "ties"),
    *("plain", "unit", "single brink", "plain", "biased", "carry", "plain", "saturated"),
)
_POWERS_OF_TWO = ("ties", "unit", "nearly", "carry")
_ACTIVATIONS = ("none", "relu", "none", "relu6", "none", "relu_n1_to_1", "none")
#: With room for a channel's to be twice as large, below the 128 that int64 sums allow.
_LARGEST_FACTOR = 50.0
#: For dead channels. Below 2**-32 a multiplier becomes zero.
_FAINT_FACTORS = (0.9 * 2**-32, 1.9 * 2**-32, 2.0**-40)


class Focus(NamedTuple):
    """What a case must have, besides its shapes."""

    dtype: str
    weights: str
    bias: str | None
    flavour: Flavour
    activation: str | None
    per_channel: bool
    #: Whether the weights keep to TFLite's rule: zero point 0, and no code of -128.
    symmetric: bool
    #: Of the input, weights and output, 0 to 4: lowest, low, middle, high or highest.
    zero_ranks: tuple[int, int, int]


def focus_of(n: int, dtype: str, weights: str, biases: tuple[str, ...]) -> Focus:
    """The cycles' lengths share no factor, so the combinations come round as `n` rises."""
    return Focus(
        dtype,
        weights,
        (biases[0], biases[-1], biases[0], None)[n % 4],
        _FLAVOURS[n % len(_FLAVOURS)],
        _ACTIVATIONS[n % len(_ACTIVATIONS)],
        per_channel=n % 3 > 0 and weights in ("int8", "int4"),
        symmetric=weights != "uint8",
        zero_ranks=(n % 5, (n + n // 5) % 5, n // 5 % 5),
    )


def fitting(outline: Outline, draw: Draw, focus: Focus) -> Layout:
    """Draws until the tensors fit, counting a bias and a scale for each channel."""
    width, weight_width = (-(-TYPE_BITS[type] // 8) for type in (focus.dtype, focus.weights))
    per_channel = (TYPE_BITS[focus.bias] // 8 if focus.bias else 0) + 4 * focus.per_channel
    while True:
        layout = outline(draw)
        size = (prod(layout.input) + prod(layout.output)) * width
        size += prod(layout.weights) * weight_width + layout.output[-1] * per_channel
        if size <= max(LEAST_ROOM, draw.room * layout.large):
            return layout


def draw_operands(
    draw: Draw,
    layout: Layout,
    focus: Focus,
    depth: int,
    sums_of: Callable[[Tensor, Tensor], Array],
) -> tuple[list[Tensor], Quant | None]:
    """The inputs, and the output's quantization. Bias and scales are fitted to the real sums."""
    if focus.dtype == "float32":
        return _float_operands(draw, layout, focus, depth), None
    output = _output_quant(draw, focus)
    low, high = (
        code - output.zero_point
        for code in activation_range(focus.activation or "none", focus.dtype, output)
    )
    factor = _chosen_factor(draw, focus)
    typical_step = (high - low) / 4
    largest_product = 3 * typical_step / factor / math.sqrt(depth) if factor else math.inf
    input, weights = _codes(draw, layout, focus, depth, largest_product)

    totals = sums_of(input, weights).reshape(-1, layout.output[-1]).astype(np.float64)
    spread = max(1.0, math.sqrt(np.vdot(totals, totals) / totals.size))
    if focus.flavour == "biased" and focus.bias:
        spread = max(spread, 2.0 ** (36 if focus.bias == "int64" else 27))
    factor = factor or min(typical_step / spread, _LARGEST_FACTOR)
    factors = factor * _channel_ratios(draw, focus, totals.shape[1])

    bias = []
    if focus.bias:
        wanted = (low + high) / 2 / factors + draw.floats(totals.shape[1:], spread)
        bias = [Tensor(_bias(wanted, totals, factors, focus).astype(focus.bias))]
        totals += bias[0].data
    if focus.flavour == "saturated":
        factors = np.minimum(factors * draw.log_uniform(3, 300 / TYPE_BITS[focus.dtype]), 100)
    if focus.flavour == "biased" and len(factors) > 2:
        factors[1:4] = _FAINT_FACTORS[: len(factors) - 1]

    input_scale = _input_scale(draw, focus)
    if focus.flavour in ("brink", "single brink"):
        input_scale = _to_brink(totals, factors, (low, high), input_scale, output, focus)
    weight_scales = factors * (float(output.scale) / input_scale)
    input.quant = Quant(input_scale, input.zero_point)
    weights.quant = Quant(weight_scales, weights.zero_point)
    if focus.flavour == "biased" and bias:
        exact = input_scale * np.asarray(weights.scale, np.float64) / float(output.scale)
        bias = [Tensor((bias[0].data + _to_ties(totals[0], exact)).astype(bias[0].type))]
    return [input, weights, *bias], output


def _float_operands(draw: Draw, layout: Layout, focus: Focus, depth: int) -> list[Tensor]:
    typical = 1.0 if focus.activation == "relu_n1_to_1" else 4.0
    reach = draw.log_uniform(0.01, 100)
    input = draw.floats(layout.input, reach)
    if focus.flavour == "saturated":
        input.flat[input.size // 2] = math.inf
    weights = draw.floats(layout.weights, 3 * typical / reach / math.sqrt(depth))
    bias = [draw.floats(layout.output[-1:], typical)] if focus.bias else []
    return [Tensor(data) for data in (input, weights, *bias)]


def activation_scale(draw: Draw, dtype: str, activation: str | None) -> float:
    """A scale at which the activation's limits lie well inside the type."""
    real_range = {"relu6": 6.0, "relu_n1_to_1": 2.0}.get(activation or "none")
    codes = draw.uniform(0.2, 0.45) * (1 << TYPE_BITS[dtype])
    return (real_range or draw.log_uniform(0.1, 50)) / codes


def _output_quant(draw: Draw, focus: Focus) -> Quant:
    rank = focus.zero_ranks[2]
    if focus.activation in ("relu", "relu6"):
        rank %= 3  # a high zero point would leave few codes
    scale = activation_scale(draw, focus.dtype, focus.activation)
    if focus.flavour in ("nearly", "carry"):
        scale = 2.0 ** round(math.log2(scale))
    return Quant(scale, draw.ranked_zero_point(focus.dtype, 2 if focus.flavour == "ties" else rank))


def _excess(focus: Focus) -> float:
    """A scale of 1 + e and another of 1 - e give a factor of 1 - e * e."""
    return {"nearly": 2.0**-9, "carry": 2.0**-23}.get(focus.flavour, 0.0)


def _chosen_factor(draw: Draw, focus: Focus) -> float | None:
    """The rescaling factor, if the flavour fixes it. If not, it is fitted to the sums."""
    if focus.flavour == "above":
        return draw.log_uniform(1.01, _LARGEST_FACTOR if focus.dtype == "int16" else 4)
    if focus.flavour not in _POWERS_OF_TWO:
        return None
    return 1.0 if focus.flavour == "unit" else (1 - _excess(focus) ** 2) / 2 ** draw.between(2, 4)


def _input_scale(draw: Draw, focus: Focus) -> float:
    if focus.flavour in _POWERS_OF_TWO:
        return (1 + _excess(focus)) / 2.0 ** draw.between(2, 12)
    return float(np.float32(draw.log_uniform(0.0002, 0.25)))


def _channel_ratios(draw: Draw, focus: Focus, channels: int) -> Array:
    """From a half to two, and never the same for two neighbours."""
    if not focus.per_channel:
        return np.ones(1)
    if focus.flavour in _POWERS_OF_TWO:
        return np.array((1.0, 0.5, 2.0))[np.arange(channels) % 3]
    return np.asarray(np.exp2(draw.floats((channels,), 1).astype(np.float64)))


def _codes(
    draw: Draw, layout: Layout, focus: Focus, depth: int, largest_product: float
) -> tuple[Tensor, Tensor]:
    """The input and the weights, with zero points but no scales as yet."""
    input_zero = draw.ranked_zero_point(focus.dtype, focus.zero_ranks[0])
    weight_zero = (
        0 if focus.symmetric else draw.ranked_zero_point(focus.weights, focus.zero_ranks[1])
    )
    weight_reach = 127 if focus.symmetric else 1 << 15
    if (focus.dtype, focus.bias) == ("int16", "int32"):
        weight_reach = min(weight_reach, (2**31 - 1) // (depth << 15))
    weight_reach = math.ceil(min(weight_reach, math.sqrt(largest_product)))
    weight_range = _around(weight_zero, weight_reach, focus.weights)
    input_reach = largest_product / min(weight_reach, 1 << TYPE_BITS[focus.weights] - 1)
    input_range = _around(input_zero, math.ceil(min(input_reach, 1 << 15)), focus.dtype)

    if focus.flavour == "full scale":
        input = _far_end(draw, layout.input, input_range, input_zero, focus.dtype)
        weights = _far_end(draw, layout.weights, weight_range, weight_zero, focus.weights)
    else:
        input = _spread(draw, layout.input, input_range, input_zero, focus.dtype)
        weights = _spread(draw, layout.weights, weight_range, weight_zero, focus.weights)
    return input, weights


def _around(zero_point: int, reach: int, type: str) -> tuple[int, int]:
    lowest, highest = LIMITS[type]
    return max(lowest, zero_point - reach), min(highest, zero_point + reach)


def _spread(draw: Draw, shape: Shape, ends: tuple[int, int], zero_point: int, type: str) -> Tensor:
    quant = Quant(1.0, zero_point)
    if type != "int4" and ends == LIMITS[type]:
        return draw.tensor(shape, type, quant)
    codes = draw.integers(shape, *ends, type.replace("int4", "int8"))
    return Tensor(codes, quant, bits=TYPE_BITS[type])


def _far_end(draw: Draw, shape: Shape, ends: tuple[int, int], zero_point: int, type: str) -> Tensor:
    """The last two codes on the side with more room, or on either if they are alike."""
    low, high = ends
    lean = low + high - 2 * zero_point
    upward = lean > 0 if abs(lean) > 1 else draw.chance(0.5)
    last = (max(low, high - 1), high) if upward else (low, min(high, low + 1))
    return _spread(draw, shape, last, zero_point, type)


def _bias(wanted: Array, totals: Array, factors: Array, focus: Focus) -> Array:
    bias = np.rint(wanted)
    if focus.flavour == "ties":
        # Solved so that each channel's first sum falls half way, on alternate sides of zero.
        period = 1 / factors
        side = 1 - np.arange(len(bias)) % 2 * 2
        return np.asarray(side * (np.abs(bias) // period + 0.5) * period - totals[0])
    headroom = (2**39 if focus.bias == "int64" else 2**31) - 1 - np.abs(totals).max()
    return np.asarray(np.minimum(np.maximum(bias, -headroom), headroom))


def _to_ties(totals: Array, factors: Array) -> Array:
    """What moves each total inwards to the nearest it can be to a tie, so its last bits count."""
    steps = np.abs(totals) * factors
    moved = np.copysign(np.rint((np.floor(steps) - 0.5) / factors), totals)
    return np.asarray((moved - totals) * (steps > 1))


def _to_brink(
    totals: Array, factors: Array, ends: tuple[int, int], scale: float, output: Quant, focus: Focus
) -> float:
    """Moves one factor, and returns an input scale near `scale`, so that one result is rounded
    differently if the product of the scales is taken in float32."""
    steps = totals * factors
    unclamped = np.abs(steps) * ((steps > ends[0] + 1) & (steps < ends[1] - 1))
    at = int(unclamped.argmax())
    if unclamped.flat[at] < 2:
        return scale
    channel = at % len(factors)
    brink = math.floor(unclamped.flat[at]) + 0.5
    shift = math.frexp(factors[channel])[1]
    if focus.flavour == "brink" and shift < 0:
        brink -= 2.0 ** (shift - 1)  # the first rounding lifts it the rest of the way
    factors[channel] = brink / abs(totals.flat[at])
    product = factors[channel] * float(output.scale)
    inputs = (scale * (1 + np.arange(64) / 97)).astype(np.float32).astype(np.float64)
    exact = inputs * (product / inputs).astype(np.float32)
    return float(inputs[((exact - product) * (exact.astype(np.float32) - product)).argmin()])
