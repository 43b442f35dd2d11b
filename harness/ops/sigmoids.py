"""LOGISTIC and TANH. They share their arithmetic, since tanh(x) = 2 * logistic(2x) - 1."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial

import numpy as np

from harness.arithmetic.activations import to_codes
from harness.arithmetic.fixed_point import clamp, round_half_away, rounding_shift_right
from harness.arithmetic.multipliers import Multiplier, quantize_multiplier, requantize
from harness.arithmetic.profiles import Profile
from harness.arithmetic.tables import sigmoid_table
from harness.arithmetic.transcendentals import (
    ONE,
    exp_of_negative,
    input_radius,
    one_over_one_plus,
)
from harness.case import Case
from harness.errors import UndefinedCase
from harness.operators import USUAL_VERSIONS, TfliteForm, register
from harness.ops.draw import Draw
from harness.ops.unary import (
    FLOAT,
    ROUNDOFF,
    Unary,
    in_blocks,
    named,
    require_output,
    require_symmetric_int16,
    steps_of,
)
from harness.ops.unary_cases import SWEEP, corner_floats, quant_in_turn, sweep
from harness.tensor import LIMITS, Array, Quant, Shape, Tensor

#: int16 scales that the runtimes take for a power of two: their float32 log2 is within 0.001.
_SNAPPED = {
    2**-12: (float.fromhex("0x1.ffa538p-13"), float.fromhex("0x1.002d6ap-12")),
    2**-11: (float.fromhex("0x1.ffa530p-12"), float.fromhex("0x1.002d6ep-11")),
}
_INT16_EDGES = {
    f"scale {scale}": float(scale)
    for low, high in _SNAPPED.values()
    for scale in (low, high, np.nextafter(np.float32(low), 0), np.nextafter(np.float32(high), 1))
} | {
    # The least that is not doubled again, and two that are whole numbers only in float32.
    f"factor {factor}": factor / (24 * 512) / 2**13
    for factor in (16383.75, 20000, 20002)
}
#: The 23 bits that an int8 result drops: exactly a half, and the most that rounds down.
_BRINKS = {"on a tie": 1 << 22, "short of a tie": (1 << 22) - 2}
_INT8_EDGES = ("radius 1", "radius 3", "near tie", "near tie")
#: Powers of two for float inputs. Huge ones are past the range of exp, and then of an int32.
_EXPONENTS = {"fine": (-24, -3), "huge": (4, 36)}


class Sigmoid(Unary):
    #: 1 if the input is doubled on its way into the logistic function, and otherwise 0.
    doublings: int
    tflite = TfliteForm(versions=USUAL_VERSIONS)

    @abstractmethod
    def output_range(self, dtype: str) -> tuple[int, int]:
        """The number of codes from 0 to 1, and the zero point."""

    @abstractmethod
    def real(self, values: Array, precision: str = "float32") -> Array:
        """The function on float32 values, with its library call made in `precision`."""

    @abstractmethod
    def to_steps(self, logistic: Array, negative: Array) -> Array:
        """The 8-bit output less its zero point, from the Q0.31 logistic of the magnitude."""

    def infer(self, case: Case) -> tuple[Shape, str]:
        if case.dtype != "float32":
            require_output(case, *self.output_range(case.dtype))
            require_symmetric_int16(case)
        return super().infer(case)

    def compute(self, case: Case, profile: Profile) -> Array:
        data = case.inputs[0].data
        if case.dtype == "float32":
            return in_blocks(self.real, data, case.dtype)
        if case.dtype == "int16":
            interpolated = partial(self._interpolated, *self._int16_multiplier(case))
            return in_blocks(interpolated, data, case.dtype)
        in_float = case.dtype == "uint8" or profile.sigmoids == "float32"
        function = self._in_float if in_float else self._in_fixed_point

        def codes(values: Array) -> Array:
            steps = function(case, steps_of(values, case))
            return to_codes(steps, case.dtype, case.output_quant())

        return in_blocks(codes, data, case.dtype)

    def _in_float(self, case: Case, steps: Array) -> Array:
        real = self.real(steps.astype(np.float32) * case.inputs[0].scale, "float64")
        return np.asarray(round_half_away(real * (1 / case.output_quant().scale)))

    def _in_fixed_point(self, case: Case, steps: Array) -> Array:
        multiplier = _int8_multiplier(case)
        radius = input_radius(4, multiplier.shift)
        logistic = self._logistic(clamp(steps, -radius, radius), multiplier)
        return self.to_steps(np.where(abs(steps) < radius, logistic, ONE), steps < 0)

    def _logistic(self, steps: Array, multiplier: Multiplier) -> Array:
        """Of the magnitude, in Q0.31. With no shift to the right, one rounding and two agree."""
        scaled = requantize(steps, multiplier, "single")
        return one_over_one_plus(exp_of_negative(-abs(scaled), 4 + self.doublings))

    def _int16_multiplier(self, case: Case) -> tuple[int, int]:
        scale = _scale_within(case, 2**-30, 8 / 3)
        for power, (low, high) in list(_SNAPPED.items())[: 1 + self.doublings]:
            scale = power if low <= scale <= high else scale
        # A 15-bit multiplier to units of 1/512 of a table step, rounded down.
        factor = scale * 24 * 512
        shift = next(n for n in range(32) if factor * (1 << n) > 32767 / 2)
        return int(factor * (1 << shift)), shift

    def _interpolated(self, mantissa: int, shift: int, codes: Array) -> Array:
        scaled = (codes.astype(np.int32) * mantissa + (1 << shift >> 1)) >> shift
        table = sigmoid_table(9 - self.doublings, 10 - 2 * self.doublings)
        logistic = table.take(abs(scaled), mode="clip")
        middle = 16384 << self.doublings
        return np.asarray(np.sign(scaled) * (logistic - middle) + (0 if self.doublings else middle))

    def parameters(self, case: Case, profile: Profile) -> dict[str, int | Array]:
        if case.dtype == "int16":
            mantissa, shift = self._int16_multiplier(case)
            return {"input_mult": mantissa, "input_right_shift": shift}
        if case.dtype != "int8" or profile.sigmoids == "float32":
            return {}
        multiplier = _int8_multiplier(case)
        return named("input", multiplier) | {"input_radius": input_radius(4, multiplier.shift)}

    def work(self, case: Case) -> int:
        return 32 * case.inputs[0].data.size + 512

    def styles(self, dtype: str) -> Sequence[str]:
        if dtype == "float32":
            return ("usual", "wide", "fine", "huge", "corners")
        if dtype == "uint8":
            return ("usual", "wide", "near tie", "near tie")
        special = _INT16_EDGES if dtype == "int16" else _INT8_EDGES
        return ("usual", "wide", "usual", "fine", "usual", *special)

    def sketch(self, dtype: str, style: str, shape: Shape, turn: int, draw: Draw) -> Case:
        if dtype == "float32":
            return Case(self.name, Tensor(_draw_floats(draw, shape, style)))
        # A short case that is saturated throughout would check little.
        quant = self._draw_quant(draw, dtype, style if shape == SWEEP else "usual", turn)
        tensor = sweep(draw, dtype, quant) if shape == SWEEP else draw.tensor(shape, dtype, quant)
        steps, zero_point = self.output_range(dtype)
        return Case(self.name, tensor, output=Quant(1 / steps, zero_point))

    def _draw_quant(self, draw: Draw, dtype: str, style: str, turn: int) -> Quant:
        if style in _BRINKS:
            return Quant(self._brink_scale(draw, _BRINKS[style]), 127)
        scale = self._draw_scale(draw, dtype, style, turn)
        if style.startswith("radius"):
            return Quant(scale, LIMITS[dtype][0] + draw.between(4, 251))
        return quant_in_turn(draw, dtype, 2 if style == "near tie" else turn, scale)

    def _brink_scale(self, draw: Draw, dropped: int) -> float:
        """A scale at which the Q0.31 logistic of one negative step ends in these bits.

        The real result stays clear of the tie, so that in float32 any maths library would do.
        """
        codes = self.output_range("int8")[0]
        while True:
            steps = draw.integers((64, 1), 20, 127)
            logistics = (draw.integers((64, 1), 128, 255) + 0.5) / 256
            solved = np.log(logistics / (1 - logistics)) / (1 + self.doublings) / steps
            scales = (solved * (1 + np.arange(-32, 32) * 2 * ROUNDOFF)).astype(np.float32)
            exact = self._logistic(steps, quantize_multiplier(scales * 2**27)) % 2**23 == dropped
            results = abs(self.real(-steps.astype(np.float32) * scales, "float64")) * codes
            clear = abs(results % 1 - 0.5) > 6 * ROUNDOFF * results
            if (found := scales[exact & clear]).size:
                return float(found[0])

    def _draw_scale(self, draw: Draw, dtype: str, style: str, turn: int) -> float:
        unit = (2**-15 if dtype == "int16" else 2**-8) / (1 + self.doublings)
        if style in _INT16_EDGES:
            return _INT16_EDGES[style]
        if style == "near tie":
            # One code lands a few float32 steps from a tie, which only the full precision rounds
            # rightly. Any nearer, and the answer in float32 would depend on the maths library.
            logistic = (draw.between(140, 250) + 0.5) / 256 * (1 + (-6, 6)[turn % 2] * ROUNDOFF)
            real = math.log(logistic / (1 - logistic)) / (1 + self.doublings)
            return real / draw.between(20, 127)
        low, high = {
            "usual": (2 * unit, 9 * unit),
            "wide": (12 * unit, 0.2 if turn % 2 else 2.6),
            "fine": (unit / 64, unit),
            "radius 1": (4, 6),
            "radius 3": (2, 2.07),
        }[style]
        return draw.log_uniform(low, high)


def _int8_multiplier(case: Case) -> Multiplier:
    return quantize_multiplier(_scale_within(case, 2**-28, 8) * 2**27)


def _scale_within(case: Case, low: float, high: float) -> float:
    scale = float(case.inputs[0].scale)
    if not low <= scale < high:
        raise UndefinedCase(
            f"The fixed-point {case.op} cannot hold an {case.dtype} input scale of {scale:g}. "
            f"Use one from {low:.2g} to below {high:.3g}."
        )
    return scale


def _draw_floats(draw: Draw, shape: Shape, style: str) -> Array:
    if style == "corners":
        return corner_floats(draw, shape)
    if style in _EXPONENTS:
        exponents = draw.integers(shape, *_EXPONENTS[style], "int32")
        return np.asarray(np.ldexp(draw.floats(shape), exponents))
    return draw.floats(shape, 110 if style == "wide" else 8)


class Logistic(Sigmoid):
    name = "logistic"
    doublings = 0

    def output_range(self, dtype: str) -> tuple[int, int]:
        return (32768, 0) if dtype == "int16" else (256, LIMITS[dtype][0])

    def real(self, values: Array, precision: str = "float32") -> Array:
        return np.asarray(1 / (1 + np.exp(-values, dtype=precision).astype(np.float32)))

    def to_steps(self, logistic: Array, negative: Array) -> Array:
        return np.asarray(rounding_shift_right(np.where(negative, ONE - logistic, logistic), 23))

    def tolerance(self, case: Case, expected: Array) -> Array | None:
        """On each side, 3 ulp for exp, and a rounding each for the sum and the quotient.

        Below -9 the runtimes return exp(x), which is too large by the square of the result.
        """
        if case.dtype != "float32":
            return None
        result = np.nan_to_num(expected).astype(np.float64)
        shortcut = (case.inputs[0].data < -9) * result * 1.001
        return np.asarray(result * (2 * 8 * ROUNDOFF + shortcut) + FLOAT.tiny)


class Tanh(Sigmoid):
    name = "tanh"
    doublings = 1

    def output_range(self, dtype: str) -> tuple[int, int]:
        return (32768, 0) if dtype == "int16" else (128, LIMITS[dtype][0] + 128)

    def real(self, values: Array, precision: str = "float32") -> Array:
        return np.asarray(np.tanh(values, dtype=precision), np.float32)

    def styles(self, dtype: str) -> Sequence[str]:
        """LOGISTIC has no brinks: in float32, its answer there would hang on the maths library."""
        return (*super().styles(dtype), *(_BRINKS if dtype == "int8" else ()))

    def to_steps(self, logistic: Array, negative: Array) -> Array:
        swing = rounding_shift_right(logistic - (1 << 30), 23)
        return np.asarray(np.where(negative, -swing, swing))

    def tolerance(self, case: Case, expected: Array) -> Array | None:
        """4 ulp on each side."""
        if case.dtype != "float32":
            return None
        return np.asarray(
            np.abs(np.nan_to_num(expected)) * (2 * 8 * ROUNDOFF) + FLOAT.tiny, np.float64
        )


register(Logistic(), Tanh())
