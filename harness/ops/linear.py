"""What the convolutions and matrix products share: each output is a rescaled sum of products."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from harness.arithmetic.accumulators import (
    SMALLEST_NORMAL,
    exact_type,
    finite_peak,
    float_sum_error,
    reach,
    require_finite_sum,
    rescale,
    rescaler,
)
from harness.arithmetic.activations import activate_float, to_codes
from harness.arithmetic.fixed_point import clamp, require_range
from harness.arithmetic.multipliers import quantize_multiplier
from harness.arithmetic.profiles import Profile
from harness.case import Case
from harness.errors import InvalidCase
from harness.operators import Operator, Sketch
from harness.ops.draw import Draw
from harness.ops.linear_cases import Focus, Layout, Outline, draw_operands, fitting, focus_of
from harness.tensor import Array, Shape, Tensor

_BLOCK = 1 << 14  # this many 64-bit sums stay in cache while they are rescaled
#: Optimised int16 kernels sum up to 512 products in 32 bits, and more in 64.
_DEPTHS = (511, 513, 512, 576, 1024, 513, 1030, 512)
_SCHEMA_TYPES = {"float32": 0, "int32": 2, "int64": 4}


def accumulator_of(case: Case) -> str:
    if len(case.inputs) == 3:
        return case.inputs[2].type
    return {"float32": "float32", "int16": "int64"}.get(case.dtype, "int32")


def quantized_bias_type(case: Case) -> int:
    """The field by which a model chooses the accumulator."""
    return _SCHEMA_TYPES[accumulator_of(case)]


def _activation(case: Case) -> str | None:
    return getattr(case.attributes, "activation", None)


class Linear(Operator):
    types: tuple[str, ...] = ("int8", "uint8", "int16", "float32")
    inputs: tuple[str, ...] = ("input", "weights", "bias")
    required = 2
    constants: tuple[str, ...] = ("weights", "bias")
    channel_axis: int | None = 0
    #: The types that the bias of an int16 input can have, the usual one first.
    int16_biases: tuple[str, ...] = ("int64", "int32")
    takes_int4 = True

    @abstractmethod
    def output_shape(self, input: Shape, weights: Shape, attributes: Any) -> Shape:
        """Raises InvalidCase if the shapes do not fit."""

    @abstractmethod
    def depth(self, weights: Shape, attributes: Any) -> int:
        """The most products in one sum."""

    @abstractmethod
    def sums(self, input: Array, weights: Array, attributes: Any) -> Array:
        """The sums of products, in the type of `input`. `weights` may have a narrower one."""

    @abstractmethod
    def precision(self, case: Case, profile: Profile) -> str:
        """The setting of the profile's switch for this case's multipliers."""

    @abstractmethod
    def outlines(self, thorough: bool) -> Iterable[Outline]:
        """The shapes that a round must cover."""

    @abstractmethod
    def deep_outline(self, depth: int, draw: Draw) -> Layout:
        """A few sums of exactly this many products."""

    def weight_types(self, dtype: str) -> tuple[str, ...]:
        if dtype == "int8" and self.takes_int4:
            return ("int8", "int4")
        return ("int8",) if dtype == "int16" else (dtype,)

    def bias_types(self, dtype: str) -> tuple[str, ...]:
        return {"float32": ("float32",), "int16": self.int16_biases}.get(dtype, ("int32",))

    def takes_weight_zero_point(self, weights: Tensor) -> bool:
        return weights.type == "uint8"

    def infer(self, case: Case) -> tuple[Shape, str]:
        input, weights, *bias = case.inputs
        self._check_types(case)
        shape = self.output_shape(input.shape, weights.shape, case.attributes)
        if bias and bias[0].shape != shape[-1:]:
            raise InvalidCase(
                f"The bias of {self.name} has shape {list(bias[0].shape)}. "
                f"Give it one value per output channel: [{shape[-1]}]."
            )
        if case.dtype != "float32":
            self._check_quantization(case)
        elif case.output:
            raise InvalidCase(f"{self.name} on float32 is not quantized. Leave Quant out.")
        return shape, case.dtype

    def _check_types(self, case: Case) -> None:
        allowed = (self.weight_types(case.dtype), self.bias_types(case.dtype))
        for name, tensor, types in zip(self.inputs[1:], case.inputs[1:], allowed, strict=False):
            if tensor.type not in types:
                raise InvalidCase(
                    f"Input {name!r} of {self.name} on {case.dtype} is {tensor.type}. "
                    f"Use {' or '.join(types)}."
                )

    def _check_quantization(self, case: Case) -> None:
        input, weights = case.inputs[:2]
        zero_points = (input.zero_point, weights.zero_point, case.output_quant().zero_point)
        if case.dtype == "int16" and any(zero_points):
            raise InvalidCase(f"{self.name} on int16 is symmetric. Make every zero point 0.")
        if weights.zero_point and not self.takes_weight_zero_point(weights):
            raise InvalidCase(f"These weights of {self.name} are symmetric. Use zero point 0.")
        if weights.type == "uint8" and weights.required_quant().per_channel:
            raise InvalidCase("uint8 weights have one scale. Use int8 for one per channel.")

    def compute(self, case: Case, profile: Profile) -> Array:
        if case.dtype == "float32":
            return self._compute_floats(case)
        sums = self.exact_sums(case.inputs[0], case.inputs[1], case.attributes)
        sums = sums.reshape(-1, case.output_shape[-1])
        by, accumulator = self._rescaler(case, profile), accumulator_of(case)
        bias, quant, activation = _integer_bias(case), case.output_quant(), _activation(case)
        output = np.empty(sums.shape, case.dtype)
        rows = max(1, _BLOCK // sums.shape[1])
        for start in range(0, len(sums), rows):
            block = sums[start : start + rows].astype(np.int64)
            block += bias
            steps = rescale(block, by, accumulator, profile.rounding)
            if quant.zero_point:
                require_range(steps, "int32", "A rescaled value", plus=quant.zero_point)
            output[start : start + rows] = to_codes(steps, case.dtype, quant, activation or "none")
        return output.reshape(case.output_shape)

    def exact_sums(self, input: Tensor, weights: Tensor, attributes: Any) -> Array:
        """Whole numbers, though perhaps in a float type."""
        exact = exact_type(reach(input) * reach(weights) * self.depth(weights.shape, attributes))
        return self.sums(
            np.subtract(input.data, input.zero_point, dtype=exact),
            weights.data - np.int16(weights.zero_point) if weights.zero_point else weights.data,
            attributes,
        )

    def _rescaler(self, case: Case, profile: Profile) -> Any:
        input, weights = case.inputs[:2]
        precision = self.precision(case, profile)
        return rescaler(input.scale, weights.scale, case.output_quant().scale, precision)

    def _compute_floats(self, case: Case) -> Array:
        """In float64, so that next to nothing of the tolerance is spent on the host."""
        input, weights, *bias = (tensor.data for tensor in case.inputs)
        depth = self.depth(weights.shape, case.attributes)
        require_finite_sum(
            finite_peak(input) * finite_peak(weights) * depth + sum(map(finite_peak, bias))
        )
        with np.errstate(invalid="ignore"):
            sums = self.sums(input.astype(np.float64), weights, case.attributes)
            if bias:
                sums += bias[0].astype(np.float64)
            values = sums.astype(np.float32)
        activation = _activation(case)
        return activate_float(values, activation) if activation else values

    def tolerance(self, case: Case, expected: Array) -> Array | None:
        if case.dtype != "float32":
            return None
        # A subnormal operand may be flushed to zero. Counting it as this large covers its loss.
        floor = SMALLEST_NORMAL * 2**24
        input, weights, *bias = (
            np.maximum(np.abs(tensor.data), floor, dtype=np.float64) for tensor in case.inputs
        )
        with np.errstate(invalid="ignore"):
            magnitudes = self.sums(input, weights, case.attributes) + sum(bias)
        # One rounding for the product, one for each addition, the golden value's, and the flush.
        return float_sum_error(magnitudes, self.depth(weights.shape, case.attributes) + 3)

    def parameters(self, case: Case, profile: Profile) -> dict[str, int | Array]:
        if case.dtype == "float32":
            return {}
        by = self._rescaler(case, profile)
        mantissa, shift = by if isinstance(by, tuple) else quantize_multiplier(by)
        return {"output_mult": mantissa, "output_shift": shift}

    def work(self, case: Case) -> int:
        return prod(case.output_shape) * self.depth(case.inputs[1].shape, case.attributes)

    def plan(self, dtype: str) -> Sequence[Sketch]:
        usual, *narrow = self.weight_types(dtype)
        outlines = list(self.outlines(thorough=dtype in ("int8", "int16")))
        pairs = [(outline, usual) for outline in outlines]
        pairs += [(outline, type) for type in narrow for outline in outlines[::3]]
        sketches = [
            partial(self._draw_case, outline, self.focus(n, dtype, weights))
            for n, (outline, weights) in enumerate(pairs)
        ]
        for n, depth in enumerate(_DEPTHS if dtype != "float32" else _DEPTHS[:2]):
            focus = self.focus(n, dtype, usual)._replace(flavour="full scale")
            sketches.append(partial(self._draw_case, partial(self.deep_outline, depth), focus))
        return sketches

    def focus(self, n: int, dtype: str, weights: str) -> Focus:
        return focus_of(n, dtype, weights, self.bias_types(dtype))

    def _draw_case(self, outline: Outline, focus: Focus, draw: Draw) -> Case:
        layout = fitting(outline, draw, focus)
        attributes = self.attributes(**layout.attributes)
        inputs, output = draw_operands(
            draw,
            layout,
            focus,
            self.depth(layout.weights, attributes),
            partial(self.exact_sums, attributes=attributes),
        )
        activation = {"activation": focus.activation} if focus.activation else {}
        return Case(self.name, *inputs, output=output, **layout.attributes, **activation)


def _integer_bias(case: Case) -> Array | int:
    if len(case.inputs) < 3:
        return 0
    # Anything this large is refused later, and must not wrap round before that.
    return clamp(case.inputs[2].data.astype(np.int64), -(1 << 62), 1 << 62)
