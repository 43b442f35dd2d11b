"""What the operators with one input share: checks, and the making of their cases."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from math import ceil, floor, prod

import numpy as np

from harness.arithmetic.multipliers import Multiplier, quantize_multiplier
from harness.case import Case
from harness.errors import InvalidCase
from harness.operators import Operator, Sketch
from harness.ops.draw import TAIL_LENGTHS, Draw
from harness.ops.recipes import ramp
from harness.tensor import LIMITS, QUANTIZED, Array, Quant, Shape, Tensor

#: The relative error of one float32 operation.
ROUNDOFF = 2.0**-24
FLOAT = np.finfo(np.float32)
#: Room for every code of an 8-bit type.
SWEEP = (256,)
#: Factors from input to output scale. The halves and quarters put many results on a tie.
RATIOS = ("below", "one", "above", "tie", "near tie", "far below")

_BLOCK = 1 << 14
_EDGES = np.array([0, 1e-45, FLOAT.tiny / 2, FLOAT.tiny, 1, 6, FLOAT.max, np.inf, np.nan])
_CORNERS = np.array([*_EDGES, *-_EDGES, 5.9999995, 6.0000005], np.float32)


def in_blocks(function: Callable[[Array], Array], data: Array, dtype: str, row: int = 1) -> Array:
    """Applies a function to rows of `row` elements, few enough at a time to stay in cache."""
    rows = data.reshape(-1, row)
    output = np.empty(rows.shape, dtype)
    step = max(1, _BLOCK // row)
    with np.errstate(all="ignore"):
        for start in range(0, len(rows), step):
            output[start : start + step] = function(rows[start : start + step])
    return output.reshape(data.shape)


def steps_of(codes: Array, case: Case) -> Array:
    """How far input codes are above their zero point."""
    return codes.astype(np.int64) - case.inputs[0].zero_point


def conversion_multiplier(case: Case) -> Multiplier:
    return quantize_multiplier(float(case.inputs[0].scale) / float(case.output_quant().scale))


def named(name: str, multiplier: Multiplier) -> dict[str, int | Array]:
    return {f"{name}_mult": multiplier.mantissa, f"{name}_shift": multiplier.shift}


def require_quantization(case: Case) -> None:
    if case.dtype in QUANTIZED:
        case.inputs[0].required_quant()
        case.output_quant()


def require_symmetric_int16(case: Case) -> None:
    quants = (*(tensor.quant for tensor in case.inputs), case.output)
    if case.dtype == "int16" and any(quant and quant.zero_point for quant in quants):
        raise InvalidCase(f"{case.op} on int16 is symmetric. Use zero points of 0.")


def require_output(case: Case, steps: int, zero_point: int) -> None:
    """For operators whose output has one quantization. The runtimes allow 0.1% on its scale."""
    given = case.output
    if not given or given.zero_point != zero_point or abs(float(given.scale) * steps - 1) > 1e-3:
        raise InvalidCase(
            f"{case.op} on {case.dtype} has a fixed output range. "
            f"Use output=Quant(1 / {steps}, {zero_point})."
        )


def checked_axis(case: Case, axis: int) -> int:
    """The axis, counted from the front."""
    rank = case.inputs[0].data.ndim
    if not -rank <= axis < rank:
        raise InvalidCase(f"{case.op} names axis {axis}, but its input has {rank} dimension(s).")
    return axis % rank


def zero_point_in_turn(draw: Draw, dtype: str, turn: int) -> int:
    """Five turns give the lowest code, a low one, the middle, a high one and the highest."""
    if dtype not in ("int8", "uint8"):
        return 0
    step = (0, draw.between(1, 127), 128, draw.between(129, 254), 255)[turn % 5]
    return LIMITS[dtype][0] + step


def quant_in_turn(draw: Draw, dtype: str, turn: int, scale: float | None = None) -> Quant:
    if scale is None:
        scale = draw.log_uniform(0.01, 0.2) / (256 if dtype == "int16" else 1)
    return Quant(scale, zero_point_in_turn(draw, dtype, turn))


def rescaling(draw: Draw, types: tuple[str, str], ratio: str, turn: int) -> tuple[Quant, Quant]:
    """An input's and an output's quantization, whose scales are in one of the `RATIOS`."""
    scale = float(quant_in_turn(draw, types[1], turn).scale)
    if ratio == "tie":
        scale = 2.0 ** round(np.log2(scale))
    tying = draw.choice((0.125, 0.25, 0.5, 0.75, 1.5, 2.5))
    factor = {
        "below": draw.uniform(0.2, 1),
        "one": 1,
        "above": draw.log_uniform(1, 6),
        "far below": draw.log_uniform(1 / 400, 1 / 100) * (1 if types[0] == "int16" else 8),
        "far above": draw.log_uniform(100, 400),
    }.get(ratio, tying)
    return (
        quant_in_turn(draw, types[0], turn, scale * factor),
        quant_in_turn(draw, types[1], turn // 5, scale),
    )


def unsaturated(
    draw: Draw, shape: Shape, types: tuple[str, str], quants: tuple[Quant, Quant]
) -> Tensor:
    """Input codes whose real values the output can hold."""
    source, output = quants
    factor = float(output.scale) / float(source.scale)
    low, high = (source.zero_point + (end - output.zero_point) * factor for end in LIMITS[types[1]])
    lowest, highest = LIMITS[types[0]]
    low, high = max(lowest, floor(low) - 2), min(highest, ceil(high) + 2)
    return Tensor(draw.integers(shape, low, high, types[0]), source)


def sweep(draw: Draw, dtype: str, quant: Quant) -> Tensor:
    """Every 8-bit code. For int16, both ends, those around zero, and some of every magnitude."""
    if dtype != "int16":
        return ramp(SWEEP, dtype, quant)
    codes = draw.codes(SWEEP, dtype) >> draw.among(
        SWEEP, np.array([0, 0, 0, 1, 2, 4, 7, 11], dtype)
    )
    codes[:5] = (-32768, -1, 0, 1, 32767)
    return Tensor(codes, quant)


def corner_floats(draw: Draw, shape: Shape) -> Array:
    """Zeros, subnormals, limits, infinities and NaN, in turn."""
    places = np.arange(prod(shape)) + draw.between(0, len(_CORNERS))
    return _CORNERS.take(places, mode="wrap").reshape(shape)


def uneven_shape(draw: Draw, rank: int) -> Shape:
    """At most 120 elements. No two extents are equal, so that no two axes can be confused."""
    return tuple(draw.sample(range(1 if rank == 5 else 2, 6), rank))


class Unary(Operator):
    """Each output element is a function of one input element."""

    types: tuple[str, ...] = (*QUANTIZED, "float32")
    pointwise = True

    def infer(self, case: Case) -> tuple[Shape, str]:
        require_quantization(case)
        return case.inputs[0].shape, case.dtype

    @abstractmethod
    def styles(self, dtype: str) -> Sequence[str]:
        """The kinds of quantization or of values that a round must hold."""

    @abstractmethod
    def sketch(self, dtype: str, style: str, shape: Shape, turn: int, draw: Draw) -> Case:
        """A case of that style. With the shape `SWEEP` it spans the whole input type."""

    def plan(self, dtype: str) -> Sequence[Sketch]:
        styles = self.styles(dtype)
        shapes: list[Shape] = [(length,) for length in TAIL_LENGTHS]
        shapes += [(), (3, 7), (2, 3, 5), (1, 5, 3, 2), (2, 1, 3, 7), (3, 4, 2, 3), (2, 1, 3, 1, 5)]
        shapes += [SWEEP] * len(styles) * (1 if dtype == "float32" else 2)
        return [
            partial(self.sketch, dtype, styles[turn % len(styles)], shape, turn)
            for turn, shape in enumerate(shapes)
        ]
