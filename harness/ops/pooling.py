"""AVERAGE_POOL_2D and MAX_POOL_2D."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from harness.arithmetic.accumulators import finite_peak, float_sum_error, require_finite_sum
from harness.arithmetic.activations import activate_codes, activate_float, activation_range
from harness.arithmetic.fixed_point import require_range
from harness.arithmetic.folding import cell_counts, pooled
from harness.arithmetic.profiles import Profile
from harness.arithmetic.windows import Window, leading_padding, window_over
from harness.attributes import Activation, Attributes, Padding, Pair
from harness.case import Case
from harness.errors import InvalidCase
from harness.operators import USUAL_VERSIONS, Operator, Sketch, TfliteForm, register
from harness.ops.draw import TAIL_LENGTHS, Draw
from harness.ops.linear_cases import LEAST_ROOM, activation_scale
from harness.ops.window_cases import WIDE_FILTERS, draw_sweep, large_shape, row_shape, window_shapes
from harness.tensor import LIMITS, TYPE_BITS, Array, Quant, Shape, Tensor

_FLOAT_CORNERS = np.array([np.nan, -np.inf, -1, -0.0, -0.0, 0.0, 0.0], np.float32)
_ACTIVATIONS = ("none", "relu", "none", "relu6", "none", "relu_n1_to_1", "none")
#: plain: the whole type. low, high: one end of it. small: either side of zero, for ties.
_FLAVOURS = ("plain", "plain", "low", "plain", "small", "plain", "high", "plain")


class Pool(Attributes, frozen=True):
    filter: Pair = (2, 2)
    stride: Pair = (1, 1)
    padding: Padding = "same"
    activation: Activation = "none"


def _window(case: Case) -> Window:
    given = case.attributes
    return window_over(case.inputs[0].shape, given.filter, given.stride, (1, 1), given.padding)


class Pooling(Operator):
    types = ("int8", "uint8", "int16", "float32")
    attributes = Pool
    keeps_quantization = True
    tflite = TfliteForm(
        "Pool2DOptions",
        {
            "filter": ("FilterHeight", "FilterWidth"),
            "stride": ("StrideH", "StrideW"),
            "padding": "Padding",
            "activation": "FusedActivationFunction",
        },
        versions=USUAL_VERSIONS,
    )

    @abstractmethod
    def pool(self, image: Array, window: Window) -> Array:
        """The result before the activation."""

    def infer(self, case: Case) -> tuple[Shape, str]:
        (input,) = case.inputs
        if len(input.shape) != 4:
            raise InvalidCase(
                f"{self.name} takes [batches, height, width, channels], not {list(input.shape)}."
            )
        if case.dtype != "float32":
            zero_point, output = input.zero_point, case.output_quant()
            # TFLite Micro lets the scales differ by this much.
            if abs(float(input.scale - output.scale)) > 1e-6 or zero_point != output.zero_point:
                raise InvalidCase(f"{self.name} does not rescale. Leave `output` out.")
        rows, columns = _window(case)
        return (input.shape[0], rows.outputs, columns.outputs, input.shape[3]), case.dtype

    def compute(self, case: Case, profile: Profile) -> Array:
        values = self.pool(case.inputs[0].data, _window(case))
        activation = case.attributes.activation
        if case.dtype == "float32":
            return activate_float(values, activation)
        return activate_codes(values, activation, case.dtype, case.output)

    def parameters(self, case: Case, profile: Profile) -> dict[str, int | Array]:
        return leading_padding(_window(case))

    def work(self, case: Case) -> int:
        return prod(case.output_shape) * prod(min(a.filter, a.size) for a in _window(case))

    def plan(self, dtype: str) -> Sequence[Sketch]:
        sketches = [
            partial(
                self._draw_case, dtype, shape, channels, _FLAVOURS[n % 8], _ACTIVATIONS[n % 7], n
            )
            for n, (shape, channels) in enumerate(_outlines(thorough=dtype in ("int8", "int16")))
        ]
        for n, filter in enumerate(WIDE_FILTERS.values()):  # sums that outgrow 16 bits
            whole = {"filter": filter, "outputs": (1, 1), "stride": (1, 1), "padding": "valid"}
            flavour = ("low", "high", "plain")[n % 3]
            sketches.append(partial(self._draw_case, dtype, whole, (1, 3), flavour, "none", n))
        return sketches

    def _draw_case(
        self,
        dtype: str,
        shape: dict[str, Any] | None,
        channels: tuple[int, int],
        flavour: str,
        activation: str,
        n: int,
        draw: Draw,
    ) -> Case:
        while True:
            fixed: dict[str, Any] = {**(shape or large_shape(draw)), "dilation": (1, 1)}
            sweep = draw_sweep(draw, **fixed)
            count = draw.between(*channels)
            elements = prod(sweep.image(count)) + prod(sweep.result(count))
            if elements * TYPE_BITS[dtype] // 8 <= LEAST_ROOM:
                break
        if dtype == "float32":
            input = Tensor(self.draw_floats(draw, sweep.image(count), flavour, activation))
        else:
            input = _draw_codes(draw, sweep.image(count), dtype, flavour, activation, n % 5)
        window = {"filter": sweep.filter, "stride": sweep.stride, "padding": sweep.padding}
        return Case(self.name, input, output=None, activation=activation, **window)

    def draw_floats(self, draw: Draw, shape: Shape, flavour: str, activation: str) -> Array:
        values = draw.floats(shape, 1.5 if activation == "relu_n1_to_1" else 8)
        if flavour == "low" and activation == "none":
            return np.asarray(-np.abs(values))
        return np.asarray(np.abs(values)) if flavour == "high" else values


def _outlines(thorough: bool) -> Iterator[tuple[dict[str, Any] | None, tuple[int, int]]]:
    """Arguments for draw_sweep, or None for a large image, and the bounds of the channels."""
    yield from (({"most": 3}, (length, length)) for length in TAIL_LENGTHS)
    yield from ((row_shape(length), (1, 5)) for length in TAIL_LENGTHS[:: 1 if thorough else 4])
    yield from ((shape, (1, 9)) for shape in window_shapes(dilated=False))
    for filter in ((2, 2), (3, 3), (5, 4), (7, 7), (1, 9), (9, 1)):  # one window over the image
        yield {"filter": filter, "stride": filter, "outputs": (1, 1), "padding": "valid"}, (1, 9)
    yield {"most": 2, "stride": (1, 1)}, (257, 270)
    yield None, (1, 2)


def _draw_codes(
    draw: Draw, shape: Shape, dtype: str, flavour: str, activation: str, zero_rank: int
) -> Tensor:
    lowest, highest = LIMITS[dtype]
    zero_point = draw.ranked_zero_point(dtype, zero_rank % 3 if "relu" in activation else zero_rank)
    quant = Quant(activation_scale(draw, dtype, activation), zero_point)
    low, high = activation_range(activation, dtype, quant)
    if activation != "none":  # a little beyond its limits
        margin = (high - low) // 3
        low, high = max(lowest, low - 2 * margin), min(highest, high + margin // 2)
    elif flavour == "plain":
        return draw.tensor(shape, dtype, quant)
    elif flavour == "small":
        low, high = max(lowest, -3), 3
    else:
        low, high = (lowest, lowest + 3) if flavour == "low" else (highest - 3, highest)
    return Tensor(draw.integers(shape, low, high, dtype), quant)


class AveragePool(Pooling):
    name = "average_pool_2d"

    def pool(self, image: Array, window: Window) -> Array:
        counts = cell_counts(window)
        most = int(counts.max())
        if image.dtype == np.float32:
            require_finite_sum(finite_peak(image) * most)
            with np.errstate(invalid="ignore"):
                sums = pooled(image, window, np.add, 0, np.float64)
            sums /= counts.astype(np.float64)
            return sums
        may_overflow = most << 8 * image.itemsize >= 1 << 31
        sums = pooled(image, window, np.add, 0, np.int64 if may_overflow else np.int32)
        sums += np.sign(sums) * (counts >> 1)  # ties go away from zero
        if may_overflow:
            require_range(sums, "int32", "A window's sum")
        # In float64 no such quotient rounds up to a whole number, so the cast divides as C does.
        return np.asarray(sums / counts).astype(image.dtype)

    def tolerance(self, case: Case, expected: Array) -> Array | None:
        if case.dtype != "float32":
            return None
        window = _window(case)
        counts = cell_counts(window)
        with np.errstate(invalid="ignore"):
            magnitudes = pooled(np.abs(case.inputs[0].data), window, np.add, 0, np.float64)
        # The additions, a reciprocal and its product, and the golden value's own rounding.
        return float_sum_error(magnitudes / counts, int(counts.max()) + 2)


class MaxPool(Pooling):
    name = "max_pool_2d"

    def pool(self, image: Array, window: Window) -> Array:
        if image.dtype != np.float32:
            return pooled(image, window, np.maximum, np.iinfo(image.dtype).min, image.dtype)
        lowest = np.finfo(np.float32).min
        if not image.min() > lowest:
            # A NaN is never the larger, so it counts as the value that the search starts from.
            image = np.where(image > lowest, image, lowest)
        largest = pooled(image, window, np.maximum, float(lowest), np.float32)
        if np.count_nonzero(largest == 0) and (image.view(np.uint32) == 1 << 31).any():
            # Between 0 and -0 the first wins. A key ranks the zeros, and its last bit is the sign.
            keys = np.arange(2 * image.size, 0, -2, dtype=np.uint32).reshape(image.shape)
            keys += np.signbit(image)
            keys *= image == 0
            signs = pooled(keys, window, np.maximum, 0, np.uint32) << 31
            largest = np.where(largest == 0, signs.view(np.float32), largest)
        return largest

    def draw_floats(self, draw: Draw, shape: Shape, flavour: str, activation: str) -> Array:
        if flavour == "small":
            return draw.among(shape, _FLOAT_CORNERS)
        return super().draw_floats(draw, shape, flavour, activation)


register(AveragePool(), MaxPool())
