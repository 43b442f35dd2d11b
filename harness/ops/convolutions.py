"""CONV_2D, DEPTHWISE_CONV_2D and TRANSPOSE_CONV."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np

from harness.arithmetic.convolving import convolve, convolve_depthwise, scatter
from harness.arithmetic.profiles import Profile
from harness.arithmetic.windows import Window, leading_padding, window_over
from harness.attributes import Activation, Attributes, Padding, Pair, Positive
from harness.case import Case
from harness.errors import InvalidCase, UndefinedCase
from harness.operators import TfliteForm, register
from harness.ops.draw import TAIL_LENGTHS, Draw
from harness.ops.linear import Linear, quantized_bias_type
from harness.ops.linear_cases import Focus, Layout, Outline
from harness.ops.window_cases import (
    WIDE_FILTERS,
    Sweep,
    draw_sweep,
    large_shape,
    row_shape,
    window_shapes,
)
from harness.tensor import Array, Shape

_ONES = (1, 1)
#: At each stride, in one batch and in two: a fast path for rows may forget about dilation.
_DILATED_ROWS: list[dict[str, Any]] = [
    row_shape(length) | {"dilation": (1, 2), "batches": batches}
    for length, batches in ((5, 1), (6, 1), (7, 1), (12, 1), (9, 2))
]
_UNIT_STEPS = {"stride": _ONES, "dilation": _ONES}
_FIELDS: dict[str, str | tuple[str, str]] = {
    "stride": ("StrideH", "StrideW"),
    "padding": "Padding",
    "activation": "FusedActivationFunction",
}
_DILATED_FIELDS = _FIELDS | {"dilation": ("DilationHFactor", "DilationWFactor")}

#: A number of channels, or the bounds from which to draw it.
Channels = int | tuple[int, int]


class Convolution(Attributes, frozen=True):
    stride: Pair = _ONES
    dilation: Pair = _ONES
    padding: Padding = "same"
    activation: Activation = "none"


class TransposeConv(Attributes, frozen=True):
    stride: Pair = _ONES
    padding: Padding = "same"
    activation: Activation = "none"
    #: If left out: the input times the stride, and for "valid" the smallest that holds every tap.
    output_shape: tuple[Positive, ...] = ()


def _count(draw: Draw, channels: Channels) -> int:
    return channels if isinstance(channels, int) else draw.between(*channels)


class Convolving(Linear):
    attributes: type[Attributes] = Convolution
    weights_layout = "[output channels, height, width, input channels]"

    @abstractmethod
    def layout(self, sweep: Sweep, inputs: int, outputs: int, groups: int) -> Layout:
        """`inputs` and `outputs` count the channels of one group."""

    def check_ranks(self, input: Shape, weights: Shape) -> None:
        if len(input) != 4 or len(weights) != 4:
            raise InvalidCase(
                f"{self.name} takes an input of [batches, height, width, channels] and weights of "
                f"{self.weights_layout}, not {list(input)} and {list(weights)}."
            )

    def window(self, image: Shape, weights: Shape, attributes: Any) -> Window:
        dilation = getattr(attributes, "dilation", _ONES)
        return window_over(image, weights[1:3], attributes.stride, dilation, attributes.padding)

    def slid_shape(self, input: Shape, weights: Shape, attributes: Any, channels: int) -> Shape:
        rows, columns = self.window(input, weights, attributes)
        return input[0], rows.outputs, columns.outputs, channels

    def depth(self, weights: Shape, attributes: Any) -> int:
        return prod(weights[1:])

    def precision(self, case: Case, profile: Profile) -> str:
        return profile.uint8_convolution if case.dtype == "uint8" else profile.convolution

    def padded_image(self, case: Case) -> Shape:
        return case.inputs[0].shape

    def parameters(self, case: Case, profile: Profile) -> dict[str, int | Array]:
        """Convolution kernels take a multiplier per channel, even if the weights have one scale."""
        multipliers = super().parameters(case, profile).items()
        window = self.window(self.padded_image(case), case.inputs[1].shape, case.attributes)
        channels = case.output_shape[3]
        return leading_padding(window) | {k: np.broadcast_to(v, channels) for k, v in multipliers}

    def compute(self, case: Case, profile: Profile) -> Array:
        if case.dtype == "float32" and not np.isfinite(case.inputs[1].data).all():
            raise UndefinedCase(
                "With an infinite or NaN weight, the answer depends on whether a kernel skips "
                "the padding or multiplies by it. Use finite weights."
            )
        return super().compute(case, profile)

    def outline(
        self,
        reads: Channels = (1, 5),
        writes: Channels = (1, 5),
        groups: Channels = 1,
        **sweep: Any,
    ) -> Outline:
        """Each group reads and writes so many channels. `sweep` goes to draw_sweep."""

        def drawn(draw: Draw) -> Layout:
            counts = (_count(draw, channels) for channels in (reads, writes, groups))
            return self.layout(draw_sweep(draw, **sweep), *counts)

        return drawn

    def large_outline(self, draw: Draw) -> Layout:
        return self.outline((1, 2), (1, 2), **large_shape(draw))(draw)._replace(large=True)

    def deep_outline(self, depth: int, draw: Draw) -> Layout:
        filter = draw.choice([f for f in (_ONES, (3, 3), (2, 2), (1, 7)) if depth % prod(f) == 0])
        inputs = depth // prod(filter)
        return self.outline(inputs, (1, 3), **_unpadded(draw, filter))(draw)


def _unpadded(draw: Draw, filter: Shape) -> dict[str, Any]:
    outputs = (1, draw.between(1, 3))
    return {"filter": filter, "outputs": outputs, "padding": "valid", "batches": 1} | _UNIT_STEPS


def _attributes(sweep: Sweep) -> dict[str, Any]:
    return {"stride": sweep.stride, "dilation": sweep.dilation, "padding": sweep.padding}


def _is_grouped(case: Case) -> bool:
    return case.inputs[0].shape[3] != case.inputs[1].shape[3]


class Conv2D(Convolving):
    name = "conv_2d"
    tflite = TfliteForm(
        "Conv2DOptions",
        _DILATED_FIELDS,
        derived={"QuantizedBiasType": quantized_bias_type},
        versions={"int8": 3, _is_grouped: 6, "int4 weights": 7, "int16": 8},
    )

    def output_shape(self, input: Shape, weights: Shape, attributes: Any) -> Shape:
        self.check_ranks(input, weights)
        groups, left_over = divmod(input[3], weights[3])
        if left_over or weights[0] % groups:
            raise InvalidCase(
                f"Weights {list(weights)} do not fit an input of {input[3]} channels. Their last "
                "extent must divide it into groups, and the groups must divide their first."
            )
        return self.slid_shape(input, weights, attributes, weights[0])

    def sums(self, input: Array, weights: Array, attributes: Any) -> Array:
        window = self.window(input.shape, weights.shape, attributes)
        return convolve(input, weights, window)

    def layout(self, sweep: Sweep, inputs: int, outputs: int, groups: int) -> Layout:
        weights = (groups * outputs, *sweep.filter, inputs)
        return Layout(
            sweep.image(groups * inputs), weights, sweep.result(weights[0]), _attributes(sweep)
        )

    def outlines(self, thorough: bool) -> Iterator[Outline]:
        pointwise: dict[str, Any] = {"filter": _ONES, "most": 3} | _UNIT_STEPS
        for length in TAIL_LENGTHS:
            yield self.outline(length, TAIL_LENGTHS[length * 7 % 33], **pointwise)
        for length in TAIL_LENGTHS if thorough else ():
            yield self.outline(length, (1, 3), most=3)
        for length in TAIL_LENGTHS if thorough else ():
            yield self.outline((1, 2), length, most=3)
        for length in TAIL_LENGTHS[:: 1 if thorough else 4]:
            # A fast path for rows may need the channels to come in fours.
            yield self.outline(4 if length % 2 else (1, 5), (1, 3), **row_shape(length))
        yield from (self.outline(**shape) for shape in window_shapes(dilated=True))
        for groups, inputs in product((2, 3), (1, 2, 5)):
            yield self.outline(inputs, (2, 3), groups, most=3)
        yield from (self.outline(inputs, 2, 2, **pointwise) for inputs in (1, 4))
        yield self.outline(4, 2, 2, **row_shape(5))
        yield from (self.outline(4, (1, 3), **shape) for shape in _DILATED_ROWS)
        yield self.outline((1, 2), (257, 270), **pointwise)
        yield self.large_outline


def _depth_multiplier(case: Case) -> int:
    return case.output_shape[3] // case.inputs[0].shape[3]


class DepthwiseConv2D(Convolving):
    name = "depthwise_conv_2d"
    channel_axis = 3
    int16_biases = ("int64",)
    weights_layout = "[1, height, width, output channels]"
    tflite = TfliteForm(
        "DepthwiseConv2DOptions",
        _DILATED_FIELDS,
        derived={"DepthMultiplier": _depth_multiplier},
        versions={"dilation": 2, "int8": 3, "int16": 5, "int4 weights": 7},
    )

    def output_shape(self, input: Shape, weights: Shape, attributes: Any) -> Shape:
        self.check_ranks(input, weights)
        if weights[0] != 1 or weights[3] % input[3]:
            raise InvalidCase(
                f"Weights {list(weights)} do not fit an input of {input[3]} channels. "
                f"Use [1, height, width, a multiple of {input[3]}]."
            )
        return self.slid_shape(input, weights, attributes, weights[3])

    def depth(self, weights: Shape, attributes: Any) -> int:
        return weights[1] * weights[2]

    def sums(self, input: Array, weights: Array, attributes: Any) -> Array:
        window = self.window(input.shape, weights.shape, attributes)
        return convolve_depthwise(input, weights, window)

    def layout(self, sweep: Sweep, inputs: int, outputs: int, groups: int) -> Layout:
        """`outputs` is the depth multiplier."""
        weights = (1, *sweep.filter, inputs * outputs)
        return Layout(sweep.image(inputs), weights, sweep.result(weights[3]), _attributes(sweep))

    def outlines(self, thorough: bool) -> Iterator[Outline]:
        # Fast paths want one batch, no dilation and a multiplier of one.
        fast: dict[str, Any] = {"batches": 1, "dilation": _ONES, "most": 3}
        yield from (self.outline(length, 1, **fast) for length in TAIL_LENGTHS)
        for length in TAIL_LENGTHS if thorough else ():
            yield self.outline(length, 1, **fast, filter=(3, 3))
        for length in TAIL_LENGTHS if thorough else (2, 3, 4, 8):
            yield self.outline((1, max(1, 12 // length)), length, most=3)
        for length in TAIL_LENGTHS[:: 2 if thorough else 4]:
            yield self.outline((1, 5), 1, **row_shape(length))
        yield from (self.outline(4, 1, **shape) for shape in _DILATED_ROWS)
        yield from (self.outline((2, 9), 1, **shape) for shape in window_shapes(dilated=True))
        for inputs, multiplier in product((1, 2, 3), (2, 4, 8)):
            yield self.outline(inputs, multiplier, **fast)
        for channels in (123, 124, 125, 130):  # about one block of a vector kernel
            yield self.outline(channels, 1, **fast | {"most": 2})
        for channels in (126, 127, 128, 129):  # a second block, for four pixels; one has no bias
            yield self.outline(channels, 1, **fast | {"most": 2}, outputs=(2, 2))
        yield self.large_outline

    def deep_outline(self, depth: int, draw: Draw) -> Layout:
        return self.outline((1, 3), 1, **_unpadded(draw, WIDE_FILTERS[depth]))(draw)


class Transposed(Convolving):
    """Runs a convolution backwards: its window slides over the output, and scatters there."""

    name = "transpose_conv"
    attributes = TransposeConv
    takes_int4 = False
    tflite = TfliteForm(
        "TransposeConvOptions",
        _FIELDS,
        operands=("output_shape", "weights", "input", "bias"),
        derived={
            "QuantizedBiasType": quantized_bias_type,
            "output_shape": lambda case: case.output_shape,
        },
        versions={"int8": 2, "bias": 3, "activation": 4, "int16": 5},
    )

    def output_shape(self, input: Shape, weights: Shape, attributes: Any) -> Shape:
        self.check_ranks(input, weights)
        if weights[3] != input[3]:
            raise InvalidCase(
                f"Weights {list(weights)} do not fit an input of {input[3]} channels. "
                f"Make their last extent {input[3]}."
            )
        extents = (
            (size - 1) * stride + (stride if attributes.padding == "same" else filter)
            for size, stride, filter in zip(
                input[1:3], attributes.stride, weights[1:3], strict=True
            )
        )
        usual = (input[0], *extents, weights[0])
        shape: Shape = attributes.output_shape or usual
        fits = len(shape) == 4 and (shape[0], shape[3]) == (input[0], weights[0])
        if not fits or self.slid_shape(shape, weights, attributes, input[3]) != input:
            raise InvalidCase(
                f"A convolution of output_shape {list(shape)} would not give the input's shape, "
                f"{list(input)}. Leave it out to get {list(usual)}."
            )
        return shape

    def sums(self, input: Array, weights: Array, attributes: Any) -> Array:
        shape = self.output_shape(input.shape, weights.shape, attributes)
        return scatter(input, weights, self.window(shape, weights.shape, attributes), shape)

    def padded_image(self, case: Case) -> Shape:
        return case.output_shape

    def work(self, case: Case) -> int:
        scattered = prod(case.inputs[0].shape[:3]) * case.inputs[1].data.size
        return scattered + prod(case.output_shape)

    def focus(self, n: int, dtype: str, weights: str) -> Focus:
        focus = super().focus(n, dtype, weights)
        # Only LiteRT takes an int32 bias with int16. TFLite Micro reads it as int64.
        return focus._replace(bias="int64") if dtype == "int16" and focus.bias else focus

    def layout(self, sweep: Sweep, inputs: int, outputs: int, groups: int) -> Layout:
        shape = sweep.image(outputs)
        attributes = {"stride": sweep.stride, "padding": sweep.padding, "output_shape": shape}
        return Layout(sweep.result(inputs), (outputs, *sweep.filter, inputs), shape, attributes)

    def outlines(self, thorough: bool) -> Iterator[Outline]:
        undilated = partial(self.outline, dilation=_ONES)
        yield from (undilated(length, (1, 3), most=3) for length in TAIL_LENGTHS)
        for length in TAIL_LENGTHS if thorough else ():
            yield undilated((1, 3), length, most=2)
        for length in TAIL_LENGTHS[:: 2 if thorough else 8]:
            yield self.outline((1, 4), (1, 3), **row_shape(length))
        yield from (self.outline(**shape) for shape in window_shapes(dilated=False))
        # With many channels and a short stride, a kernel may flip the filter and convolve.
        for stride, padding in product(product((1, 2), repeat=2), ("same", "valid")):
            yield undilated((17, 24), (1, 3), stride=stride, padding=padding, most=3)
        yield self.large_outline

    def deep_outline(self, depth: int, draw: Draw) -> Layout:
        return self.outline(depth, (1, 3), **_unpadded(draw, _ONES))(draw)


register(Conv2D(), DepthwiseConv2D(), Transposed())
