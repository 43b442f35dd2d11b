"""What the operators with one input share: checks, evaluation in blocks, and a plan."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from harness.arithmetic.multipliers import Multiplier, quantize_multiplier
from harness.case import Case
from harness.errors import InvalidCase
from harness.operators import Operator, Sketch
from harness.ops.draw import TAIL_LENGTHS, Draw
from harness.ops.unary_cases import SWEEP
from harness.tensor import QUANTIZED, Array, Shape

#: The relative error of one float32 operation.
ROUNDOFF = 2.0**-24
FLOAT = np.finfo(np.float32)

_BLOCK = 1 << 14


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
