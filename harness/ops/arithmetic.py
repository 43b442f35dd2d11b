"""ADD, SUB and MUL."""

import math
import operator
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from harness.arithmetic.activations import activate_codes, activate_float, to_codes
from harness.arithmetic.fixed_point import require_range, rounding_shift_right
from harness.arithmetic.multipliers import (
    Multiplier,
    product_ratio,
    quantize_multiplier,
    requantize,
)
from harness.arithmetic.profiles import Profile
from harness.attributes import Activation, Attributes
from harness.case import Case
from harness.errors import InvalidCase, UndefinedCase
from harness.operators import Sketch, TfliteForm, register
from harness.ops.arithmetic_cases import (
    EDGES_OF_ONE,
    draw_plain_operands,
    draw_quantized_operands,
    power_of_two_scales,
)
from harness.ops.binary import Binary, Focus
from harness.ops.draw import Draw
from harness.tensor import LIMITS, QUANTIZED, Array, Quant, Shape, Tensor

#: LiteRT takes a scale for a power of two if its logarithm is within 0.001 of a whole number.
_NEARLY_ONE = np.float32(1.0006934)


class Mul(Attributes, frozen=True):
    activation: Activation = "none"


class Sum(Attributes, frozen=True):
    activation: Activation = "none"
    #: Lets a runtime shift instead of rescale, if the int16 scales are powers of two.
    pot_scale_int16: bool = True


def steps_of(tensor: Tensor) -> Array:
    """The distance of each code from the zero point."""
    steps: Array = np.subtract(tensor.data, tensor.zero_point, dtype=np.int64)
    return steps


class Arithmetic(Binary):
    def __init__(self, name: str, combine: Callable[[Any, Any], Any], form: TfliteForm) -> None:
        self.name, self.combine, self.tflite = name, combine, form
        self.highest_rank = 5 if name == "sub" else 6  # as far as TFLite has long broadcast them

    def infer(self, case: Case) -> tuple[Shape, str]:
        shape = self.broadcast_shape(case)
        if case.dtype in QUANTIZED:
            for tensor in case.inputs:
                tensor.required_quant()
            case.output_quant()
        elif case.output or case.inputs[0].quant or case.inputs[1].quant:
            raise InvalidCase(f"{self.name} on {case.dtype} is not quantized. Leave Quant out.")
        return shape, case.dtype

    def compute(self, case: Case, profile: Profile) -> Array:
        activation = case.attributes.activation
        if case.dtype in QUANTIZED:
            steps = self.output_steps(case, profile)
            return to_codes(steps, case.dtype, case.output_quant(), activation)
        a, b = case.inputs[0].data, case.inputs[1].data
        if case.dtype == "float32":
            with np.errstate(all="ignore"):
                return activate_float(self.combine(a, b), activation)
        self._refuse_overflow(a, b, case.dtype)
        return activate_codes(self.combine(a, b), activation, case.dtype, None)

    def _refuse_overflow(self, a: Array, b: Array, dtype: str) -> None:
        ends = product((int(a.min()), int(a.max())), (int(b.min()), int(b.max())))
        low, high = LIMITS[dtype]
        if all(low <= self.combine(*pair) <= high for pair in ends):
            return
        wide = np.int64 if dtype == "int32" else object  # those extremes may never meet
        exact = self.combine(a.astype(wide), b.astype(wide))
        require_range(np.asarray(exact), dtype, f"A result of {self.name}")

    @abstractmethod
    def output_steps(self, case: Case, profile: Profile) -> Array:
        """The result in steps of the output's scale, before the zero point and the clamp."""

    def draw_case(self, draw: Draw, shapes: tuple[Shape, Shape], focus: Focus) -> Case:
        if focus.dtype in QUANTIZED:
            a, b, output, activation = draw_quantized_operands(draw, shapes, focus, self.combine)
            return Case(self.name, a, b, output=output, activation=activation)
        a, b = draw_plain_operands(draw, shapes, focus, self.combine)
        return Case(self.name, a, b, activation=focus.activation)


class Multiply(Arithmetic):
    attributes = Mul

    def multiplier(self, case: Case, profile: Profile) -> Multiplier:
        a, b = case.inputs
        output = case.output_quant()
        return quantize_multiplier(product_ratio(a.scale, b.scale, output.scale, profile.mul))

    def output_steps(self, case: Case, profile: Profile) -> Array:
        a, b = case.inputs
        products = steps_of(a) * steps_of(b)
        if case.dtype == "int16" and (a.zero_point or b.zero_point):
            require_range(products, "int32", "A product")
        return requantize(products, self.multiplier(case, profile), profile.rounding)

    def parameters(self, case: Case, profile: Profile) -> dict[str, int | Array]:
        if case.dtype not in QUANTIZED:
            return {}
        mantissa, shift = self.multiplier(case, profile)
        return {"output_mult": mantissa, "output_shift": shift}


class AddOrSubtract(Arithmetic):
    """Brings both operands to a common, much finer scale, and the result to the output's."""

    attributes = Sum

    def multipliers(self, case: Case, profile: Profile) -> tuple[int, list[Multiplier]]:
        """The left shift, and the multipliers of the two inputs and the output."""
        left_shift = 15 if case.dtype == "int16" else 20
        a, b = (float(tensor.scale) for tensor in case.inputs)
        common = 2 * max(a, b)
        ratios = [
            a / common,
            b / common,
            common / (float(case.output_quant().scale) * 2**left_shift),
        ]
        if self.name == "sub" and profile.sub == "float32" and ratios[2] < 1:
            # Rounding a float64 quotient of float32 operands gives their float32 quotient.
            ratios = np.array(ratios, np.float32).tolist()
        if ratios[2] >= 1:
            raise UndefinedCase(
                f"TFLite aborts on {self.name} unless the output scale is above "
                f"{common / 2**left_shift:g}. Use a larger one."
            )
        return left_shift, [quantize_multiplier(ratio) for ratio in ratios]

    def output_steps(self, case: Case, profile: Profile) -> Array:
        a, b = map(steps_of, case.inputs)
        if profile.int16_power_of_two == "shift" and (shifts := _power_of_two_shifts(case)):
            return np.asarray(self.combine(*map(rounding_shift_right, (a, b), shifts, strict=True)))
        left_shift, (for_a, for_b, for_output) = self.multipliers(case, profile)
        result = self.combine(
            requantize(a << left_shift, for_a, profile.rounding),
            requantize(b << left_shift, for_b, profile.rounding),
        )
        return requantize(result, for_output, profile.rounding)

    def parameters(self, case: Case, profile: Profile) -> dict[str, int | Array]:
        if case.dtype not in QUANTIZED:
            return {}
        left_shift, multipliers = self.multipliers(case, profile)
        parameters: dict[str, int | Array] = {"left_shift": left_shift}
        for name, (mantissa, shift) in zip(
            ("input1", "input2", "output"), multipliers, strict=True
        ):
            parameters |= {f"{name}_mult": mantissa, f"{name}_shift": shift}
        return parameters

    def plan(self, dtype: str) -> Sequence[Sketch]:
        sketches = list(super().plan(dtype))
        if dtype == "int16":
            # The scales lie below, around and above 1, and the last does not allow the shift.
            settings = ((2.0**-12, True), (1.0, True), (8.0, True), (2.0**-12, False))
            for scales, (unit, allowed) in product(power_of_two_scales(), settings):
                sketches.append(partial(self._shifted, [unit * s for s in scales], allowed))
            sketches += [partial(self._shifted, (edge, 1.0, 1.0), True) for edge in EDGES_OF_ONE]
        return sketches

    def _shifted(self, scales: Sequence[float], allowed: bool, draw: Draw) -> Case:
        a, b = (Tensor(draw.codes((24,), "int16") >> 1, Quant(scale)) for scale in scales[:2])
        return Case(self.name, a, b, output=Quant(scales[2]), pot_scale_int16=allowed)


def _power_of_two_shifts(case: Case) -> tuple[int, int] | None:
    """How far to shift each operand right, if one shift is all the rescaling that is needed."""
    if case.dtype != "int16" or not case.attributes.pot_scale_int16:
        return None
    exponents = []
    for quant in (*(tensor.required_quant() for tensor in case.inputs), case.output_quant()):
        exponent = math.frexp(quant.scale * _NEARLY_ONE)[1] - 1
        if quant.zero_point or quant.scale >= np.ldexp(_NEARLY_ONE, exponent):
            return None
        exponents.append(exponent)
    shifts = (exponents[2] - exponents[0], exponents[2] - exponents[1])
    return shifts if min(shifts) == 0 and max(shifts) < 32 else None


_ACTIVATION = {"activation": "FusedActivationFunction"}
_SUM = _ACTIVATION | {"pot_scale_int16": "PotScaleInt16"}
_ADD = TfliteForm("AddOptions", _SUM, versions={"int8": 2, "pot_scale_int16": 3, "int64": 4})
_SUB = TfliteForm(
    "SubOptions", _SUM, versions={"int8": 2, "rank 5": 3, "int64": 4, "pot_scale_int16": 5}
)
_MUL = TfliteForm("MulOptions", _ACTIVATION, versions={"int8": 2, "int16": 4, "int64": 5})
register(
    AddOrSubtract("add", operator.add, _ADD),
    AddOrSubtract("sub", operator.sub, _SUB),
    Multiply("mul", operator.mul, _MUL),
)
