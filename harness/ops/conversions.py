"""QUANTIZE and DEQUANTIZE."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from harness.arithmetic.activations import to_codes
from harness.arithmetic.fixed_point import require_range, round_half_away
from harness.arithmetic.multipliers import requantize
from harness.arithmetic.profiles import Profile
from harness.attributes import Attributes
from harness.case import Case
from harness.errors import InvalidCase, UndefinedCase
from harness.operators import USUAL_VERSIONS, TfliteForm, register
from harness.ops.draw import Draw
from harness.ops.unary import FLOAT, Unary, conversion_multiplier, in_blocks, named, steps_of
from harness.ops.unary_cases import RATIOS, SWEEP, quant_in_turn, rescaling, sweep, unsaturated
from harness.tensor import LIMITS, QUANTIZED, TYPE_BITS, Array, Quant, Shape, Tensor

#: For each input type, the output types that at least one of the runtimes has.
_OUTPUTS = {
    "int8": ("int8", "uint8", "int16", "int32"),
    "uint8": ("int8", "uint8"),
    "int16": ("int8", "int16", "int32"),
    "int32": ("int8", "int16"),
    "float32": ("int8", "uint8", "int16"),
}
#: Factors on either side of 2**-32, below which a multiplier becomes zero.
_FAINT = {"least": 1.9 * 2**-32, "vanishing": 0.9 * 2**-32}


class QuantizeAttributes(Attributes, frozen=True):
    dtype: Literal["int8", "uint8", "int16", "int32"] = "int8"


class Quantize(Unary):
    name = "quantize"
    types = tuple(_OUTPUTS)
    attributes = QuantizeAttributes
    tflite = TfliteForm(versions={lambda case: case.output_type == "int16": 2})

    def infer(self, case: Case) -> tuple[Shape, str]:
        target = case.attributes.dtype
        if target not in _OUTPUTS[case.dtype]:
            raise InvalidCase(
                f"quantize does not turn {case.dtype} into {target}. "
                f"Choose dtype from: {', '.join(_OUTPUTS[case.dtype])}."
            )
        if case.dtype != "float32":
            case.inputs[0].required_quant()
        case.output_quant()
        return case.inputs[0].shape, target

    def compute(self, case: Case, profile: Profile) -> Array:
        (source,), output = case.inputs, case.output_quant()

        def from_floats(values: Array) -> Array:
            steps = values / output.scale
            if not float(abs(steps).max()) + abs(output.zero_point) < 2**31:
                raise UndefinedCase(
                    "quantize has no defined answer for NaN, infinity, or a value of 2**31 steps "
                    "or more. Use smaller, finite values."
                )
            return to_codes(round_half_away(steps).astype(np.int32), case.output_type, output)

        def from_codes(codes: Array) -> Array:
            steps = requantize(steps_of(codes, case), conversion_multiplier(case), profile.rounding)
            require_range(steps, "int32", "A rescaled value", plus=output.zero_point)
            return to_codes(steps, case.output_type, output)

        function = from_floats if case.dtype == "float32" else from_codes
        return in_blocks(function, source.data, case.output_type)

    def parameters(self, case: Case, profile: Profile) -> dict[str, int | Array]:
        return {} if case.dtype == "float32" else named("output", conversion_multiplier(case))

    def styles(self, dtype: str) -> Sequence[str]:
        kinds: Sequence[str] = (*RATIOS, "far above")
        if dtype == "float32":
            kinds = ("ordinary", "tie", "near tie", "corners")
        styles = [f"{target}:{kind}" for target in _OUTPUTS[dtype] for kind in kinds]
        if "int32" in _OUTPUTS[dtype]:  # results so wide that they show a multiplier's last bit
            styles += ["int32:vast"] * 3
        if dtype == "int32":
            styles += [f"int8:{kind}" for kind in _FAINT]
        # Runtimes only flip the top bit when that is all that the conversion does.
        return styles + {"int8": ["uint8:flip"], "uint8": ["int8:flip"]}.get(dtype, [])

    def sketch(self, dtype: str, style: str, shape: Shape, turn: int, draw: Draw) -> Case:
        target, kind = style.split(":")
        if dtype == "float32":
            output = quant_in_turn(
                draw, target, turn, 2.0 ** -(turn % 9) if kind == "tie" else None
            )
            tensor = Tensor(_draw_reals(draw, shape, kind, target, output))
            return Case(self.name, tensor, output=output, dtype=target)
        source, output = rescaling(draw, (dtype, target), kind, turn)
        if kind == "flip":
            output = Quant(source.scale, source.zero_point - LIMITS[dtype][0] + LIMITS[target][0])
        if kind == "vast":
            factor = draw.uniform(0.5, 0.99) * 2 ** (31 - TYPE_BITS[dtype])
            source = Quant(float(output.scale) * factor, source.zero_point)
        if kind in _FAINT:
            source = Quant(float(output.scale) * _FAINT[kind])
        if shape != SWEEP or kind in _FAINT:
            tensor = unsaturated(draw, shape, (dtype, target), (source, output))
        elif dtype == "int32":
            codes = draw.codes(shape, dtype) >> draw.integers(shape, 10, 28, dtype)
            tensor = Tensor(codes, source)
        else:
            tensor = sweep(draw, dtype, source)
        return Case(self.name, tensor, output=output, dtype=target)


def _draw_reals(draw: Draw, shape: Shape, kind: str, target: str, output: Quant) -> Array:
    if kind == "corners":
        # The float32 just below a half rounds up if a half is added to it.
        steps = np.array([0, 0.49999997, 0.5, 1, 300, 7e4, 2e9], np.float32)
        reals = np.append(steps * output.scale, [FLOAT.smallest_subnormal, FLOAT.tiny])
        return np.resize(np.append(reals, -reals), shape)
    low, high = (end - output.zero_point for end in LIMITS[target])
    whole = draw.integers(shape, low - 3, high + 2)
    fraction = abs(draw.floats(shape, 1)) if kind == "ordinary" else 0.5
    return np.asarray((whole + fraction) * float(output.scale), np.float32)


class Dequantize(Unary):
    name = "dequantize"
    tflite = TfliteForm(versions=USUAL_VERSIONS)
    types = QUANTIZED

    def tabulates(self, case: Case, profile: Profile) -> bool:
        return False  # `compute` is quicker at any size

    def infer(self, case: Case) -> tuple[Shape, str]:
        case.inputs[0].required_quant()
        return case.inputs[0].shape, "float32"

    def compute(self, case: Case, profile: Profile) -> Array:
        """The runtimes' float64 product is exact, so rounding it is a float32 product."""
        (source,) = case.inputs
        reals = source.data.astype(np.float32)
        reals -= source.zero_point
        with np.errstate(over="ignore"):
            reals *= source.scale
        return reals

    def styles(self, dtype: str) -> Sequence[str]:
        return ("usual", "any zero point", "subnormal", "huge")

    def sketch(self, dtype: str, style: str, shape: Shape, turn: int, draw: Draw) -> Case:
        span = {"subnormal": (1e-44, 1e-39), "huge": (1e20, 1e33)}.get(style, (1e-5, 2))
        quant = quant_in_turn(draw, dtype, turn, draw.log_uniform(*span))
        if style == "any zero point":
            quant = Quant(quant.scale, draw.between(*LIMITS[dtype]))
        tensor = sweep(draw, dtype, quant) if shape == SWEEP else draw.tensor(shape, dtype, quant)
        return Case(self.name, tensor)


register(Quantize(), Dequantize())
