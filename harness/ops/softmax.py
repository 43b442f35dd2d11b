"""SOFTMAX, along the last axis."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated

import msgspec
import numpy as np

from harness.arithmetic.fixed_point import (
    clamp,
    require_range,
    rounding_doubling_high_multiply,
    shift_right_ties_up,
)
from harness.arithmetic.multipliers import (
    Multiplier,
    quantize_multiplier,
    requantize,
)
from harness.arithmetic.profiles import Profile
from harness.arithmetic.tables import exp_table, reciprocal_table
from harness.arithmetic.transcendentals import ONE, exp_of_negative, input_radius, one_over_one_plus
from harness.attributes import Attributes
from harness.case import Case
from harness.errors import InvalidCase, UndefinedCase
from harness.operators import USUAL_VERSIONS, Operator, Sketch, TfliteForm, register
from harness.ops.draw import TAIL_LENGTHS, Draw
from harness.ops.unary import FLOAT, ROUNDOFF, in_blocks, require_output, require_symmetric_int16
from harness.ops.unary_cases import corner_floats, quant_in_turn
from harness.tensor import LIMITS, QUANTIZED, TYPE_BITS, Array, Quant, Shape, Tensor

Rows = Callable[[Array], Array]


class SoftmaxAttributes(Attributes, frozen=True):
    beta: Annotated[float, msgspec.Meta(ge=0)] = 1.0


def _output_range(dtype: str, output_type: str) -> tuple[int, int]:
    """The number of codes from 0 to 1, and the zero point."""
    return (32768, 0) if dtype == "int16" else (1 << TYPE_BITS[output_type], LIMITS[output_type][0])


def _across(function: np.ufunc, rows: Array) -> Array:
    """Reduces each row. numpy is slow along a short last axis, so that is made the first."""
    if rows.shape[1] < 64 < len(rows):
        return np.asarray(function.reduce(rows.T.copy())[:, None])
    return np.asarray(function.reduce(rows, axis=1, keepdims=True))


def _drops(rows: Array) -> Array:
    """How far each code is below the highest of its row."""
    # The difference wraps round, and is right when read as unsigned.
    return (_across(np.maximum, rows) - rows).view(f"u{rows.itemsize}").astype(np.int64)


def _tabulated(function: Rows, data: Array, dtype: str) -> Rows:
    """A function of drops, as a table if there are fewer possible drops than elements."""
    if data.size > 256 and data.size > (span := int(data.max()) - int(data.min())):
        return in_blocks(function, np.arange(span + 1), dtype).take
    return function


def _bit_lengths(sums: Array) -> Array:
    return np.asarray(np.frexp(sums)[1], np.int64)


def _multiplier(case: Case) -> Multiplier:
    """For int16, to positions in the table of exponentials. Otherwise to Q5.26."""
    scale = float(case.inputs[0].scale) * case.attributes.beta
    if case.dtype == "int16":
        return quantize_multiplier(scale / (10 / 65535))
    if scale <= 2**-26:
        raise UndefinedCase("8-bit softmax needs beta * scale above 2**-26. Use larger ones.")
    # Above the cap, even one step from a row's maximum gives an exponential that rounds to zero.
    return quantize_multiplier(min(scale * 2**26, 2**30 - 1))


def _exp(drops: Array, multiplier: Multiplier) -> Array:
    """In Q0.31. With no shift to the right, one rounding and two agree."""
    return exp_of_negative(requantize(-drops, multiplier, "single"), 5)


def _shares(case: Case) -> Callable[[Array], tuple[Array, Array]]:
    """From rows of 8-bit codes to their results before the last rounding, and its shifts."""
    (source,), multiplier = case.inputs, _multiplier(case)
    radius = input_radius(5, multiplier.shift)

    def exp_of(drops: Array) -> Array:
        return np.asarray(_exp(np.minimum(drops, radius), multiplier) * (drops <= radius))

    exp = _tabulated(exp_of, source.data, "int64")

    def shares(rows: Array) -> tuple[Array, Array]:
        exps = exp(_drops(rows))
        sums = require_range(_across(np.add, shift_right_ties_up(exps, 12)), "int32", "The sum")
        bits = _bit_lengths(sums)
        shifts = bits + 11 - TYPE_BITS[case.output_type]
        if shifts.max() > 31:
            raise UndefinedCase(
                "The exponentials of a row add up to 512 or more, where the runtimes abort. "
                "Use shorter rows, or values that are further apart."
            )
        inverses = one_over_one_plus((sums << 32 - bits) - (1 << 31))
        return rounding_doubling_high_multiply(exps, inverses), shifts

    return shares


def _in_fixed_point(case: Case, profile: Profile) -> Rows:
    shares, (low, high) = _shares(case), LIMITS[case.output_type]
    return lambda rows: clamp(shift_right_ties_up(*shares(rows)) + low, low, high)


def _interpolated(case: Case, profile: Profile) -> Rows:
    (source,), multiplier = case.inputs, _multiplier(case)

    def exp_of(drops: Array) -> Array:
        positions = 65535 + requantize(-drops, multiplier, profile.rounding)
        return np.asarray(exp_table(profile.softmax_tables).take(positions, mode="clip"))

    # A table would hold drops that no row has, and those might overflow.
    exp = exp_of if multiplier.shift > 15 else _tabulated(exp_of, source.data, "int32")

    def softmax(rows: Array) -> Array:
        exps = exp(_drops(rows))
        sums = require_range(_across(np.add, exps), "int32", "The sum")
        bits = _bit_lengths(sums)
        positions = shift_right_ties_up(sums << 31 - bits, 14) - 65536
        inverses = reciprocal_table(profile.softmax_tables).take(positions, mode="clip")
        # The tables' 32 bits are enough, and faster.
        return clamp(shift_right_ties_up(exps * inverses, bits.astype(np.int32) - 1), 0, 32767)

    return softmax


def _in_float(case: Case, profile: Profile) -> Rows:
    def softmax(rows: Array) -> Array:
        exps = np.exp((rows - _across(np.maximum, rows)) * case.attributes.beta)
        return np.asarray(exps / _across(np.add, exps))

    return softmax


class Softmax(Operator):
    name = "softmax"
    types = (*QUANTIZED, "float32")
    attributes = SoftmaxAttributes
    tflite = TfliteForm("SoftmaxOptions", {"beta": "Beta"}, versions=USUAL_VERSIONS)

    def infer(self, case: Case) -> tuple[Shape, str]:
        (source,) = case.inputs
        if not source.shape:
            raise InvalidCase("softmax works along the last axis. Give its input at least one.")
        widens = case.dtype == "int8" and case.output and case.output.zero_point == -32768
        output_type = "int16" if widens else case.dtype
        if case.dtype != "float32":
            source.required_quant()
            require_output(case, *_output_range(case.dtype, output_type))
            require_symmetric_int16(case)
        return source.shape, output_type

    def compute(self, case: Case, profile: Profile) -> Array:
        prepare = {"float32": _in_float, "int16": _interpolated}.get(case.dtype, _in_fixed_point)
        data = case.inputs[0].data
        return in_blocks(prepare(case, profile), data, case.output_type, data.shape[-1])

    def parameters(self, case: Case, profile: Profile) -> dict[str, int | Array]:
        if case.dtype == "float32":
            return {}
        multiplier = _multiplier(case)
        cutoff = {} if case.dtype == "int16" else {"diff_min": -input_radius(5, multiplier.shift)}
        return {"input_mult": multiplier.mantissa, "input_left_shift": multiplier.shift, **cutoff}

    def tolerance(self, case: Case, expected: Array) -> Array | None:
        """On each side, a term e**z is out by 3 ulp and by the two roundings of z.

        |z| is at most -ln(result), and its weighted mean over a row of n is at most ln(n).
        The sum, in any order, adds n - 1 roundings, and scaling by it adds two.
        """
        if case.dtype != "float32":
            return None
        depth = case.output_shape[-1]
        result = np.fmax(expected, FLOAT.tiny).astype(np.float64)
        roundings = (6 - 2 * np.log(result)) + (6 + 2 * math.log(depth)) + depth + 1
        return np.asarray(2 * result * np.expm1(roundings * ROUNDOFF) + FLOAT.tiny)

    def work(self, case: Case) -> int:
        return 32 * case.inputs[0].data.size + 8192

    def plan(self, dtype: str) -> Sequence[Sketch]:
        cases: list[tuple[Shape, str]] = [((1 + n % 3, n), "usual") for n in TAIL_LENGTHS]
        shapes = [(10,), (2, 3, 5), (1, 3, 2, 7), (2, 2, 3, 4), (3, 2, 1, 5), (17, 2), (2, 40)]
        cases += [(shape, style) for shape in shapes for style in ("usual", "steep", "ends")]
        cases += [((2, 3), "cliff"), ((3, 20), "corners"), ((513,), "ramp")]
        cases += [((depth,), "flat") for depth in (1, 2, 3, 16)]
        if dtype != "float32":
            cases += [((depth,), "flat") for depth in (255, 256, 257, 511)]
            cases += [((1000,), "ramp"), *[((16, 3), "usual")] * 8, *[((2, 128), "ramp")] * 4]
        sketches: list[Sketch] = [
            partial(self._sketch, dtype, *case, turn) for turn, case in enumerate(cases)
        ]
        if dtype == "int16":
            tables = [partial(self._along_table, n % 2 == 0) for n in range(8)]
            return [*sketches, *tables, *[self._near_ties] * 3]
        if dtype == "int8":
            sketches += [partial(self._cliff, 2.0**bits) for bits in range(6)]
            sketches += [self._power_of_two_sum] * 2
        return [*sketches, *[self._brinks] * (48 if dtype == "int8" else 0)]

    def _cliff(self, scale: float, draw: Draw) -> Case:
        """Steps so large that only an int16 result shows where the exponential is cut off."""
        codes = np.arange(12, -1, -1, dtype=np.int8)
        tensor = Tensor(codes, draw.quant("int8", scale * draw.uniform(1, 1.1)))
        return Case(self.name, tensor, output=Quant(1 / 65536, -32768))

    def _power_of_two_sum(self, draw: Draw) -> Case:
        """A row whose sum is 2, so that its reciprocal saturates, with a result on a brink."""
        while True:
            scales = 0.1 + draw.floats((1 << 14,), 0.02)  # 200 drops reach 0, and do not overflow
            exps = _exp(np.array(1), quantize_multiplier(scales * 2**26))
            if (found := scales[rounding_doubling_high_multiply(exps, ONE) % 2**16 == 2**15]).size:
                break
        multiplier = quantize_multiplier(float(found[0]) * 2**26)
        terms = shift_right_ties_up(_exp(np.arange(200), multiplier), 12)
        drops = [0, 1]
        while missing := 2 * terms[0] - terms[drops].sum():
            drops.append(int(np.argmax(terms <= missing)))
        tensor = Tensor((127 - np.array(drops)).astype(np.int8), draw.quant("int8", found[0]))
        return Case(self.name, tensor, output=Quant(1 / 65536, -32768))

    def _brinks(self, draw: Draw) -> Case:
        """The one row in thousands whose int16 result hangs on the last bit of a Q0.31 value."""
        while True:
            quant = draw.quant("int8", draw.log_uniform(4, 30) / 256)
            # The first is the highest. Small drops keep most of the exponential's low bits.
            drops = draw.codes((1 << 15, 4), "uint8") >> np.array([7, 3, 1, 0], np.uint8)
            rows = Tensor((127 - drops).view(np.int8), quant)
            case = Case(self.name, rows, output=Quant(1 / 65536, -32768))
            shares, shifts = _shares(case)(rows.data)
            on_brink = (shares + 1 - (1 << shifts - 1)) & (1 << shifts) - 1 <= 1
            if len(found := np.unique(np.flatnonzero(on_brink) // 4)):
                return case.replace([rows.with_data(rows.data[found[:64]])])

    def _along_table(self, of_reciprocals: bool, draw: Draw) -> Case:
        """Pairs that land in every segment of the table of exponentials, or of reciprocals."""
        places = (np.arange(512) + draw.uniform(0.05, 0.95)) / 512
        exponents = -np.log(places) if of_reciprocals else 10 * places
        scale = draw.uniform(10, 14) / 65535
        codes = np.stack([np.zeros(512), np.rint(exponents / scale)], axis=1)
        tensor = Tensor((32767 - codes).astype(np.int16), Quant(scale))
        return Case(self.name, tensor, output=Quant(1 / 32768))

    def _near_ties(self, draw: Draw) -> Case:
        """Every odd drop is so near a tie that scale * beta in float32 would be across it."""
        while True:
            tie = (draw.between(1, 12) + 0.5) * 10 / 65535
            beta = np.float32(draw.uniform(0.5, 2))
            scale = np.float32(tie / float(beta))
            if (float(scale) * float(beta) - tie) * (float(scale * beta) - tie) < 0:
                tensor = Tensor(draw.integers((12, 2), -300, 300, "int16"), Quant(scale))
                return Case(self.name, tensor, output=Quant(1 / 32768), beta=beta)

    def _sketch(self, dtype: str, shape: Shape, style: str, turn: int, draw: Draw) -> Case:
        beta = (1.0, draw.uniform(0.2, 1), 1.0, draw.uniform(1, 4))[turn % 4]
        # How far apart, in the exponent, the ends of the type are.
        spans = {"steep": (12, 200), "cliff": (1e3, 3e4), "ramp": (5, 40)}
        span = draw.log_uniform(*spans.get(style, (1.5, 12)))
        if dtype == "float32":
            return Case(self.name, Tensor(_draw_floats(draw, shape, style, span)), beta=beta)
        quant = quant_in_turn(draw, dtype, turn, span / beta / 2 ** TYPE_BITS[dtype])
        # The int16 output shows errors that 8 bits would hide.
        output_type = "int16" if dtype == "int8" and turn % 3 == 1 else dtype
        steps, zero_point = _output_range(dtype, output_type)
        tensor = Tensor(_draw_codes(draw, shape, style, dtype), quant)
        return Case(self.name, tensor, output=Quant(1 / steps, zero_point), beta=beta)


def _draw_codes(draw: Draw, shape: Shape, style: str, dtype: str) -> Array:
    low, high = LIMITS[dtype]
    if style == "flat":
        return np.full(shape, draw.choice((low, high, draw.between(low, high))), dtype)
    if style == "ramp":
        # Spread evenly, so that however long the row, its sum stays below 512.
        stride = 40503 if dtype == "int16" else 157
        return (np.arange(math.prod(shape)) * stride).astype(dtype).reshape(shape)
    if style in ("cliff", "corners"):
        start = draw.choice((low, high - 2))
        return draw.integers(shape, start, start + 2, dtype)
    codes = draw.codes(shape, dtype).copy()
    if style == "ends":
        codes[..., 0], codes[..., -1] = draw.sample((low, high), 2)
    return codes


def _draw_floats(draw: Draw, shape: Shape, style: str, span: float) -> Array:
    if style == "flat":
        return np.full(shape, draw.uniform(-200, 200), np.float32)
    # With "ends", exp overflows or vanishes unless the row's maximum is taken off first.
    values = draw.floats(shape, span / 2) + (draw.choice((-300, 300)) if style == "ends" else 0)
    if style == "corners":
        values[0, ::2] = -np.inf
        values[1] = np.nan_to_num(corner_floats(draw, shape[1:]), posinf=0)
    return values


register(Softmax())
