"""Operators that only move values: RESHAPE, TRANSPOSE, PAD and CONCATENATION."""

from collections.abc import Sequence
from functools import partial
from itertools import permutations
from math import prod

import numpy as np

from harness.arithmetic.activations import to_codes
from harness.arithmetic.fixed_point import round_half_away
from harness.arithmetic.profiles import Profile
from harness.attributes import Attributes
from harness.case import Case
from harness.errors import InvalidCase, UndefinedCase
from harness.operators import USUAL_VERSIONS, Operator, Sketch, TfliteForm, register
from harness.ops.draw import TAIL_LENGTHS, Draw
from harness.ops.unary import checked_axis, require_symmetric_int16
from harness.ops.unary_cases import RATIOS, corner_floats, quant_in_turn, rescaling, uneven_shape
from harness.tensor import QUANTIZED, Array, Quant, Shape, Tensor

_NUMBERS = (*QUANTIZED, "int32", "int64", "float32")
#: An output this large and its inputs fit the smallest board, even as int64.
_MOST_ELEMENTS = 360


class ReshapeAttributes(Attributes, frozen=True):
    shape: tuple[int, ...] = (-1,)


class TransposeAttributes(Attributes, frozen=True):
    perm: tuple[int, ...] = (1, 0)


class PadAttributes(Attributes, frozen=True):
    paddings: tuple[tuple[int, int], ...]


class ConcatenationAttributes(Attributes, frozen=True):
    axis: int = 0


def _draw_tensor(draw: Draw, shape: Shape, dtype: str, turn: int) -> Tensor:
    if dtype == "float32" and turn % 4 == 3:
        return Tensor(corner_floats(draw, shape))
    quant = quant_in_turn(draw, dtype, turn) if dtype in QUANTIZED else None
    return Tensor(draw.values(shape, dtype), quant)


class Movement(Operator):
    types: tuple[str, ...] = (*_NUMBERS, "bool")
    keeps_quantization = True


class Reshape(Movement):
    name = "reshape"
    attributes = ReshapeAttributes
    tflite = TfliteForm(operands=("input", "shape"))

    def infer(self, case: Case) -> tuple[Shape, str]:
        wanted, size = case.attributes.shape, case.inputs[0].data.size
        known = prod(extent for extent in wanted if extent > 0)
        shape = tuple(size // known if extent == -1 else extent for extent in wanted)
        if wanted.count(-1) > 1 or min(shape, default=1) < 1 or prod(shape) != size:
            raise InvalidCase(
                f"reshape cannot give {size} elements the shape {list(wanted)}. "
                "Use positive extents with that product, of which one may be -1."
            )
        return shape, case.dtype

    def compute(self, case: Case, profile: Profile) -> Array:
        return case.inputs[0].data.reshape(case.output_shape).copy()

    def plan(self, dtype: str) -> Sequence[Sketch]:
        shapes: list[tuple[Shape, Shape]] = [((1, n), (-1,)) for n in TAIL_LENGTHS]
        shapes += [((), (1, 1)), ((1,), ()), ((30,), (2, -1, 5)), ((3, 4, 5), (5, 4, 3))]
        shapes += [((n, 2, 5, 7), (n, -1)) for n in (1, 2, 3)] + [((6, 20), (2, 3, 1, 4, 5))]
        return [partial(self._sketch, dtype, *pair, turn) for turn, pair in enumerate(shapes)]

    def _sketch(self, dtype: str, source: Shape, shape: Shape, turn: int, draw: Draw) -> Case:
        return Case(self.name, _draw_tensor(draw, source, dtype, turn), shape=shape)


class Transpose(Movement):
    name = "transpose"
    attributes = TransposeAttributes
    tflite = TfliteForm(
        operands=("input", "perm"), versions={"int8": 2, "bool": 3, "rank 5": 4, "int16": 5}
    )

    def infer(self, case: Case) -> tuple[Shape, str]:
        perm, shape = case.attributes.perm, case.inputs[0].shape
        if sorted(perm) != list(range(len(shape))):
            raise InvalidCase(
                f"transpose needs a perm with each of its input's {len(shape)} axes once, "
                f"counted from 0, not {list(perm)}."
            )
        return tuple(shape[axis] for axis in perm), case.dtype

    def compute(self, case: Case, profile: Profile) -> Array:
        return case.inputs[0].data.transpose(case.attributes.perm).copy()

    def plan(self, dtype: str) -> Sequence[Sketch]:
        perms = [perm for rank in range(1, 5) for perm in permutations(range(rank))]
        layouts: list[tuple[Shape, Shape | None]] = [(perm, None) for perm in perms]
        layouts += [((4, 2, 0, 3, 1), None), ((0, 1, 3, 2, 4), None), ((0, 3, 1, 2), (1, 4, 3, 9))]
        layouts += [((5, 3, 0, 4, 2, 1), (2, 3, 2, 2, 2, 3))]
        layouts += [((1, 0), (n, 2 + n % 4)) for n in TAIL_LENGTHS]
        layouts += [((1, 0), (2 + n % 4, n)) for n in TAIL_LENGTHS] + [((1, 0), (17, 19))]
        return [partial(self._sketch, dtype, *at, turn) for turn, at in enumerate(layouts)]

    def _sketch(self, dtype: str, perm: Shape, shape: Shape | None, turn: int, draw: Draw) -> Case:
        tensor = _draw_tensor(draw, shape or uneven_shape(draw, len(perm)), dtype, turn)
        return Case(self.name, tensor, perm=perm)


class Pad(Movement):
    name = "pad"
    types = _NUMBERS
    attributes = PadAttributes
    tflite = TfliteForm(operands=("input", "paddings"), versions={**USUAL_VERSIONS, "rank 5": 4})

    def infer(self, case: Case) -> tuple[Shape, str]:
        require_symmetric_int16(case)
        paddings, shape = case.attributes.paddings, case.inputs[0].shape
        if len(paddings) != len(shape) or any(min(pair) < 0 for pair in paddings):
            raise InvalidCase(
                f"pad needs paddings with a (before, after) for each of its input's {len(shape)} "
                f"axes, none of them negative, not {list(paddings)}."
            )
        return tuple(n + sum(pair) for n, pair in zip(shape, paddings, strict=True)), case.dtype

    def compute(self, case: Case, profile: Profile) -> Array:
        data, paddings = case.inputs[0].data, case.attributes.paddings
        padded = np.full(
            case.output_shape, case.output.zero_point if case.output else 0, data.dtype
        )
        inside = (slice(pair[0], pair[0] + n) for n, pair in zip(data.shape, paddings, strict=True))
        padded[tuple(inside)] = data
        return padded

    def plan(self, dtype: str) -> Sequence[Sketch]:
        # A shape, and which axes are padded: none, each alone, an image's, and all.
        layouts: list[tuple[Shape, Sequence[int]]] = [((1, 2, 1, n), (1, 2)) for n in TAIL_LENGTHS]
        layouts += [((2, n), (0, 1)) for n in TAIL_LENGTHS]
        for shape in ((5,), (3, 4), (2, 4, 3), (3, 2, 4, 2), (2, 3, 2, 1), (2, 1, 2, 3, 2)):
            axes = range(len(shape))
            layouts += [(shape, padded) for padded in ((), axes, *((axis,) for axis in axes))]
        return [partial(self._sketch, dtype, *at, turn) for turn, at in enumerate(layouts)]

    def _sketch(self, dtype: str, shape: Shape, axes: Sequence[int], turn: int, draw: Draw) -> Case:
        paddings, size = [[0, 0] for _ in shape], prod(shape)
        for axis in draw.sample(axes, len(axes)):
            spare = _MOST_ELEMENTS * shape[axis] // size - shape[axis]
            before = draw.between(0, min(spare, 3))
            after = draw.between(min(spare, before == 0), min(spare - before, 3))
            paddings[axis] = [before, after]
            size = size // shape[axis] * (shape[axis] + before + after)
        return Case(self.name, _draw_tensor(draw, shape, dtype, turn), paddings=paddings)


class Concatenation(Movement):
    name = "concatenation"
    inputs = tuple(f"input_{index}" for index in range(10))
    attributes = ConcatenationAttributes
    tflite = TfliteForm(
        "ConcatenationOptions",
        {"axis": "Axis"},
        fixed={"FusedActivationFunction": 0},
        versions=USUAL_VERSIONS,
    )

    def infer(self, case: Case) -> tuple[Shape, str]:
        require_symmetric_int16(case)
        axis, shape = checked_axis(case, case.attributes.axis), case.inputs[0].shape
        front, back = shape[:axis], shape[axis + 1 :]
        for tensor in case.inputs:
            kind = (tensor.type, tensor.data.ndim, tensor.shape[:axis], tensor.shape[axis + 1 :])
            if kind != (case.dtype, len(shape), front, back):
                raise InvalidCase(
                    f"concatenation cannot join {case.inputs[0]} and {tensor}. Give all inputs "
                    f"one type, and one shape apart from axis {axis}."
                )
            rescalable = case.dtype == "uint8" and tensor.quant and case.output
            if case.dtype in ("int8", "uint8") and tensor.quant != case.output and not rescalable:
                raise InvalidCase(
                    f"concatenation cannot rescale {tensor} to {case.output}. "
                    "Give the inputs and the output the same quantization."
                )
        return (*front, sum(tensor.shape[axis] for tensor in case.inputs), *back), case.dtype

    def compute(self, case: Case, profile: Profile) -> Array:
        parts = [
            _rescaled(tensor, case.output_quant())
            if case.dtype == "uint8" and tensor.quant != case.output
            else tensor.data
            for tensor in case.inputs
        ]
        return np.concatenate(parts, case.attributes.axis)

    def plan(self, dtype: str) -> Sequence[Sketch]:
        # The shape of the first input, the axis, and the number of inputs.
        layouts: list[tuple[Shape, int, int]] = [((1 + n % 3, n), 1, 2) for n in TAIL_LENGTHS]
        for shape in ((5,), (3, 4), (2, 4, 3), (3, 2, 4, 2), (2, 1, 2, 3, 2)):
            layouts += [(shape, axis, 2 + axis % 2) for axis in range(-len(shape), len(shape))]
        layouts += [((2, 1, 3), 1, count) for count in range(1, len(self.inputs) + 1)]
        return [partial(self._sketch, dtype, *at, turn) for turn, at in enumerate(layouts)]

    def _sketch(
        self, dtype: str, shape: Shape, axis: int, count: int, turn: int, draw: Draw
    ) -> Case:
        tensors, extents = [_draw_tensor(draw, shape, dtype, turn)], list(shape)
        output = quant = tensors[0].quant
        # Only uint8 is rescaled. The runtimes take int16 of any scale, and copy it.
        if dtype in ("uint8", "int16") and turn % 2:
            quant, output = rescaling(draw, (dtype, dtype), RATIOS[turn // 2 % len(RATIOS)], turn)
            tensors[0] = tensors[0].with_quant(quant)
        for index in range(1, count):
            extents[axis] = draw.between(1, 4)
            values = draw.values(tuple(extents), dtype)
            tensors.append(Tensor(values, output if index % 2 else quant))
        return Case(self.name, *tensors, output=output, axis=axis)


def _rescaled(tensor: Tensor, output: Quant) -> Array:
    """LiteRT joins uint8 tensors of unlike quantization, with this float32 arithmetic."""
    with np.errstate(all="ignore"):
        factor = tensor.scale * (1 / output.scale)
    if not factor < 2**22:
        raise UndefinedCase(
            "The scales overflow int32 in concatenation. Use a larger output scale."
        )
    steps = np.arange(256, dtype=np.float32) * factor - tensor.zero_point * factor
    return to_codes(round_half_away(steps), "uint8", output).take(tensor.data)


register(Reshape(), Transpose(), Pad(), Concatenation())
