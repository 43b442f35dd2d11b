"""RELU, RELU6 and LEAKY_RELU."""

from collections.abc import Sequence

import numpy as np

from harness.arithmetic.activations import BOUNDS, activate_codes, clamp_floats, to_codes
from harness.arithmetic.multipliers import (
    Multiplier,
    product_ratio,
    quantize_multiplier,
    requantize,
)
from harness.arithmetic.profiles import Profile
from harness.attributes import Attributes
from harness.case import Case
from harness.operators import USUAL_VERSIONS, TfliteForm, register
from harness.ops.draw import Draw
from harness.ops.unary import Unary, in_blocks, named, require_symmetric_int16, steps_of
from harness.ops.unary_cases import (
    RATIOS,
    SWEEP,
    corner_floats,
    quant_in_turn,
    rescaling,
    sweep,
    unsaturated,
)
from harness.tensor import Array, Quant, Shape, Tensor


class LeakyReluAttributes(Attributes, frozen=True):
    alpha: float = float(np.float32(0.2))


def _multiplier(case: Case, profile: Profile, slope: float = 1) -> Multiplier:
    scales = case.inputs[0].scale, np.float32(abs(slope)), case.output_quant().scale
    return quantize_multiplier(product_ratio(*scales, profile.rectifiers))


class Rectifier(Unary):
    def parameters(self, case: Case, profile: Profile) -> dict[str, int | Array]:
        return {} if case.dtype == "float32" else named("output", _multiplier(case, profile))

    def styles(self, dtype: str) -> Sequence[str]:
        return ("ordinary", "corners") if dtype == "float32" else RATIOS

    def sketch(self, dtype: str, style: str, shape: Shape, turn: int, draw: Draw) -> Case:
        attributes = self.draw_attributes(draw, turn)
        if dtype == "float32":
            values = corner_floats(draw, shape) if style == "corners" else draw.floats(shape)
            return Case(self.name, Tensor(values), output=None, **attributes)
        source, output = quants = self.draw_quants(draw, dtype, style, turn)
        if shape == SWEEP:
            tensor = sweep(draw, dtype, source)
        else:
            tensor = unsaturated(draw, shape, (dtype, dtype), quants)
        return Case(self.name, tensor, output=output, **attributes)

    def draw_quants(self, draw: Draw, dtype: str, style: str, turn: int) -> tuple[Quant, Quant]:
        return rescaling(draw, (dtype, dtype), style, turn)

    def draw_attributes(self, draw: Draw, turn: int) -> dict[str, float]:
        return {}


class Relu(Rectifier):
    name = "relu"
    tflite = TfliteForm(versions={**USUAL_VERSIONS, "uint8": 2})

    def infer(self, case: Case) -> tuple[Shape, str]:
        require_symmetric_int16(case)
        return super().infer(case)

    def compute(self, case: Case, profile: Profile) -> Array:
        data = case.inputs[0].data
        if case.dtype == "float32":  # unlike a fused RELU, this lets infinity through
            return clamp_floats(data, 0, BOUNDS[self.name][1] or np.inf)
        multiplier = _multiplier(case, profile)

        def codes(values: Array) -> Array:
            steps = requantize(steps_of(values, case), multiplier, profile.rounding)
            return to_codes(steps, case.dtype, case.output_quant(), self.name)

        return in_blocks(codes, data, case.dtype)


class Relu6(Relu):
    name = "relu6"
    tflite = TfliteForm(versions=USUAL_VERSIONS)

    def _only_clamps(self, case: Case, profile: Profile) -> bool:
        switch = profile.uint8_relu6 if case.dtype == "uint8" else profile.relu6
        return case.dtype != "float32" and switch == "clamp"

    def tabulates(self, case: Case, profile: Profile) -> bool:
        return not self._only_clamps(case, profile)

    def compute(self, case: Case, profile: Profile) -> Array:
        if not self._only_clamps(case, profile):
            return super().compute(case, profile)
        (source,) = case.inputs
        return activate_codes(source.data, self.name, case.dtype, source.quant)

    def styles(self, dtype: str) -> Sequence[str]:
        extra = () if dtype == "float32" else ("same", "six on a tie", "same")
        return (*super().styles(dtype), *extra)

    def draw_quants(self, draw: Draw, dtype: str, style: str, turn: int) -> tuple[Quant, Quant]:
        if style in RATIOS:
            return super().draw_quants(draw, dtype, style, turn)
        six = draw.between(7, 120) * (200 if dtype == "int16" else 1)
        quant = quant_in_turn(draw, dtype, turn, None if style == "same" else 6 / (six + 0.5))
        return quant, quant


class LeakyRelu(Rectifier):
    name = "leaky_relu"
    attributes = LeakyReluAttributes
    tflite = TfliteForm("LeakyReluOptions", {"alpha": "Alpha"}, versions={"int16": 2})

    def compute(self, case: Case, profile: Profile) -> Array:
        alpha = case.attributes.alpha

        def floats(values: Array) -> Array:
            # np.where is slow on a mask that cannot be predicted, so this selects with bits.
            below, above = np.array([alpha, 1], np.float32).view(np.uint32)
            return np.asarray(values * ((values > 0) * (below ^ above) ^ below).view(np.float32))

        def codes(values: Array) -> Array:
            steps = steps_of(values, case)
            above = requantize(np.maximum(steps, 0), _multiplier(case, profile), profile.rounding)
            below = requantize(
                np.minimum(steps, 0), _multiplier(case, profile, alpha), profile.rounding
            )
            total = above - below if alpha < 0 else above + below
            return to_codes(total, case.dtype, case.output_quant())

        function = floats if case.dtype == "float32" else codes
        return in_blocks(function, case.inputs[0].data, case.dtype)

    def parameters(self, case: Case, profile: Profile) -> dict[str, int | Array]:
        above = super().parameters(case, profile)
        return above and above | named("alpha", _multiplier(case, profile, case.attributes.alpha))

    def draw_attributes(self, draw: Draw, turn: int) -> dict[str, float]:
        usual, steep = draw.uniform(0.01, 0.9), draw.uniform(1, 3)
        return {"alpha": (usual, 0.5, -usual, 0.0, steep, -0.5, 0.2)[turn % 7]}


register(Relu(), Relu6(), LeakyRelu())
