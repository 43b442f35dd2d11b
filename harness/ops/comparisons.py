"""EQUAL, NOT_EQUAL, GREATER, GREATER_EQUAL, LESS and LESS_EQUAL."""

from functools import partial

import numpy as np

from harness.arithmetic.fixed_point import clamp
from harness.arithmetic.multipliers import quantize_multiplier, requantize
from harness.arithmetic.profiles import Profile
from harness.case import Case
from harness.errors import UndefinedCase
from harness.operators import TfliteForm, register
from harness.ops.arithmetic import steps_of
from harness.ops.binary import NUMBERS, Binary, Focus, corner_values
from harness.ops.draw import Draw
from harness.ops.lookup import translated
from harness.ops.unary import named
from harness.tensor import LIMITS, QUANTIZED, TYPE_BITS, Array, Quant, Shape, Tensor

#: 8-bit operands are compared after rounding to real steps of 2**-8.
_LEFT_SHIFT = 8
#: Elements, in both inputs together.
_THRESHOLDS_PAY_FROM = 1 << 13


class Comparison(Binary):
    def __init__(self, holds: np.ufunc, types: tuple[str, ...] = NUMBERS) -> None:
        self.name, self.holds, self.types = holds.__name__, holds, types
        self.tflite = TfliteForm(
            f"{self.name.title().replace('_', '')}Options", versions={"int8": 2}
        )

    def infer(self, case: Case) -> tuple[Shape, str]:
        shape = self.broadcast_shape(case)
        if case.dtype in QUANTIZED:
            scale = max(tensor.scale for tensor in case.inputs)
            if scale >= 1 and case.dtype != "int16":
                raise UndefinedCase(
                    f"TFLite aborts or answers wrongly on 8-bit comparisons at scale {scale}. "
                    "Use scales below 1."
                )
        return shape, "bool"

    def tabulates(self, case: Case, profile: Profile) -> bool:
        return False  # `compute` is quicker at any size

    def compute(self, case: Case, profile: Profile) -> Array:
        a, b = case.inputs
        if a.type in ("int8", "uint8") and a.data.size + b.data.size >= _THRESHOLDS_PAY_FROM:
            return self._by_thresholds(a, b, profile)
        return np.asarray(self.holds(_comparable(a, profile), _comparable(b, profile)))

    def _by_thresholds(self, a: Tensor, b: Tensor, profile: Profile) -> Array:
        """As `b` rises, the answer can flip only where it reaches `a`, and where it passes it."""
        codes = np.arange(256, dtype=np.uint8).view(a.type)
        of_a = _comparable(a.with_data(codes), profile)
        of_b = _comparable(b.with_data(np.sort(codes)), profile)
        reaches, passes = (
            partial(_beyond, of_b.searchsorted(of_a, side), a, b) for side in ("left", "right")
        )
        if_lower, if_level, if_higher = self.holds(0, (-1, 0, 1))
        if if_lower == if_higher:
            flipped = reaches() ^ passes()
        else:
            flipped = passes() if if_lower == if_level else reaches()
        return ~flipped if if_lower else flipped

    def parameters(self, case: Case, profile: Profile) -> dict[str, int | Array]:
        if case.dtype not in ("int8", "uint8"):
            return {}
        a, b = (quantize_multiplier(float(tensor.scale)) for tensor in case.inputs)
        return {"left_shift": _LEFT_SHIFT} | named("input1", a) | named("input2", b)

    def draw_case(self, draw: Draw, shapes: tuple[Shape, Shape], focus: Focus) -> Case:
        dtype = focus.dtype
        if dtype == "bool":
            return Case(self.name, *(draw.tensor(shape, dtype, None) for shape in shapes))
        first, second = _draw_quants(draw, focus) if dtype in QUANTIZED else (None, None)
        if focus.flavour == "corners":
            a, b = (corner_values(draw, shape, dtype) for shape in shapes)
        elif shapes[0] == shapes[1]:
            a, b = _level_pairs(draw, shapes[0], dtype, first, second)
            b = _nudged(draw, b)
        else:
            # With so few values, every comparison comes out both ways often.
            pools = _level_pairs(draw, (3,), dtype, first, second)
            a, b = map(draw.among, shapes, pools, strict=True)
        return Case(self.name, Tensor(a, first), Tensor(b, second))


def _comparable(tensor: Tensor, profile: Profile) -> Array:
    if tensor.type not in QUANTIZED:
        return tensor.data
    scale = float(tensor.scale)
    if tensor.type == "int16":
        return steps_of(tensor) * scale  # exact: 17 bits times 24
    return requantize(steps_of(tensor) << _LEFT_SHIFT, quantize_multiplier(scale), profile.rounding)


def _beyond(counts: Array, a: Tensor, b: Tensor) -> Array:
    """Whether `b` is above as many of its lowest codes as `counts` gives for the code of `a`."""
    lowest = LIMITS[a.type][0]
    beyond: Array = b.data >= translated((lowest + counts).astype(a.type), a.data)
    # A count of 256 does not fit a byte. It belongs to the top codes of `a`, where `b` never is.
    beyond &= a.data <= lowest + int(np.count_nonzero(counts < 256)) - 1
    return beyond


def _draw_quants(draw: Draw, focus: Focus) -> tuple[Quant, Quant]:
    scale, ratio = draw.log_uniform(2**-8, 0.49), draw.choice((1.0, 1.0, 2.0))
    if focus.flavour == "ties":
        scale = draw.between(1, 127) * 2.0 ** -draw.between(9, 11)
    elif focus.flavour == "narrow":
        scale, ratio = draw.log_uniform(2**-12, 2**-7), draw.uniform(0.5, 2)
    elif focus.flavour in ("lopsided", "unit"):
        ratio = draw.log_uniform(0.02, 2)
    scales = draw.sample((scale, scale * ratio), 2)
    zero_points = focus.zero_points(draw)
    if focus.dtype == "int16" and focus.flavour == "corners":  # comparisons need no symmetry
        zero_points = [draw.between(-20000, 20000) for _ in scales]
    first, second = map(Quant, scales, zero_points, strict=True)
    return first, second


def _level_pairs(
    draw: Draw, shape: Shape, dtype: str, first: Quant | None, second: Quant | None
) -> tuple[Array, Array]:
    """Two arrays whose elements stand for the same real values, as nearly as they can."""
    if first is None or second is None:
        values = draw.values(shape, dtype)
        return values, values
    low, high = LIMITS[dtype]
    ratio = float(first.scale) / float(second.scale)
    least = max(low - first.zero_point, int((low - second.zero_point) / ratio))
    most = min(high - first.zero_point, int((high - second.zero_point) / ratio))
    steps = draw.integers(shape, least, most)
    level = clamp(np.rint(steps * ratio) + second.zero_point, low, high)
    return np.asarray(steps + first.zero_point).astype(dtype), level.astype(dtype)


def _nudged(draw: Draw, values: Array) -> Array:
    """Changes most elements: by one step, or in a single bit that a narrow compare would miss."""
    bits = TYPE_BITS[values.dtype.name]
    steps = np.array([0, 0, 0, 1, -1, 1 << bits // 2, -1 << bits - 1], f"int{bits}")
    nudged = np.add(values.view(steps.dtype), draw.among(values.shape, steps))
    return np.asarray(nudged).view(values.dtype)


register(
    *(Comparison(holds, (*NUMBERS, "bool")) for holds in (np.equal, np.not_equal)),
    *map(Comparison, (np.greater, np.greater_equal, np.less, np.less_equal)),
)
