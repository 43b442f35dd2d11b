"""FULLY_CONNECTED and BATCH_MATMUL."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np

from harness.arithmetic.profiles import Profile
from harness.attributes import Activation, Attributes
from harness.case import Case
from harness.errors import InvalidCase
from harness.operators import USUAL_VERSIONS, Sketch, TfliteForm, register
from harness.ops.draw import TAIL_LENGTHS, Draw
from harness.ops.linear import Linear, quantized_bias_type
from harness.ops.linear_cases import Focus, Layout, Outline
from harness.tensor import Array, Shape, Tensor

_WEIGHT_BLOCK = 1 << 16  # weights to widen at a time, so that they stay in cache


class FullyConnected(Attributes, frozen=True):
    activation: Activation = "none"
    #: Keeps the input's leading axes, instead of flattening them into one.
    keep_num_dims: bool = False


class BatchMatmul(Attributes, frozen=True):
    #: Whether the matrices of the first input, and of the second, are stored transposed.
    adj_x: bool = False
    adj_y: bool = False


class Dense(Linear):
    name = "fully_connected"
    attributes = FullyConnected
    tflite = TfliteForm(
        "FullyConnectedOptions",
        {"activation": "FusedActivationFunction", "keep_num_dims": "KeepNumDims"},
        fixed={"WeightsFormat": 0},
        derived={"QuantizedBiasType": quantized_bias_type},
        versions={"int8": 4, "keep_num_dims": 5, "no bias": 6, "int4 weights": 10, "int16": 11},
    )

    def takes_weight_zero_point(self, weights: Tensor) -> bool:
        return weights.type != "int4" and not weights.required_quant().per_channel

    def output_shape(self, input: Shape, weights: Shape, attributes: Any) -> Shape:
        if len(weights) != 2:
            raise InvalidCase(f"{self.name} takes weights of [units, depth], not {list(weights)}.")
        units, depth = weights
        rows, left_over = divmod(prod(input), depth)
        if left_over or not input or (attributes.keep_num_dims and input[-1] != depth):
            raise InvalidCase(
                f"An input of shape {list(input)} does not make rows of {depth}, the last extent "
                f"of the weights. Give it shape [batches, {depth}]."
            )
        return (*input[:-1], units) if attributes.keep_num_dims else (rows, units)

    def depth(self, weights: Shape, attributes: Any) -> int:
        return weights[1]

    def sums(self, input: Array, weights: Array, attributes: Any) -> Array:
        units, depth = weights.shape
        rows = input.reshape(-1, depth)
        sums = np.empty((len(rows), units), input.dtype)
        step = max(len(rows), _WEIGHT_BLOCK // depth)
        for first in range(0, units, step):
            block = slice(first, first + step)
            np.matmul(rows, weights[block].astype(input.dtype).T, out=sums[:, block])
        return sums.reshape(self.output_shape(input.shape, weights.shape, attributes))

    def precision(self, case: Case, profile: Profile) -> str:
        per_channel = case.inputs[1].required_quant().per_channel
        return profile.per_channel_fully_connected if per_channel else profile.fully_connected

    def focus(self, n: int, dtype: str, weights: str) -> Focus:
        focus = super().focus(n, dtype, weights)
        # Only LiteRT gives int4 weights a scale per channel here.
        return focus._replace(per_channel=False) if weights == "int4" else focus

    def outlines(self, thorough: bool) -> Iterator[Outline]:
        for length in TAIL_LENGTHS:
            yield partial(_dense, length, TAIL_LENGTHS[length * 7 % 33], 1 + length % 3)
        for length in TAIL_LENGTHS if thorough else ():
            yield partial(_dense, length, None, None)
            yield partial(_dense, None, length, None)
        for length in TAIL_LENGTHS[3 :: 1 if thorough else 6]:
            yield partial(_dense, None, None, length)
        for rank, keep, _ in product(range(1, 6), (False, True), range(2 if thorough else 1)):
            yield partial(_dense_of_rank, rank, keep)
        yield partial(_dense, 2, 260, 1)
        yield partial(_dense, 2, 2, 260)
        yield partial(_dense, 260, 3, 2)

    def plan(self, dtype: str) -> Sequence[Sketch]:
        sketches = list(super().plan(dtype))
        if dtype == "int8":
            # Runtimes choose their arithmetic by the number of scales, so try the fewest of each.
            for units, n in product((1, 2), range(2)):
                focus = self.focus(n, dtype, dtype)._replace(flavour="brink", per_channel=True)
                sketches.append(partial(self._draw_case, partial(_dense, None, units, 8), focus))
        return sketches

    def deep_outline(self, depth: int, draw: Draw) -> Layout:
        return _dense(depth, draw.between(1, 5), draw.between(1, 2), draw)


def _dense(depth: int | None, units: int | None, rows: int | None, draw: Draw) -> Layout:
    depth, units = depth or draw.between(2, 12), units or draw.between(2, 9)
    rows = rows or draw.between(1, 3)
    return Layout((rows, depth), (units, depth), (rows, units), {})


def _dense_of_rank(rank: int, keep: bool, draw: Draw) -> Layout:
    input = (*draw.sample((1, 2, 2, 3), rank - 1), draw.between(2, 7))
    # Without keep_num_dims, a row may take in several axes, as after a convolution.
    depth = input[-1] if keep else prod(input[-draw.between(1, rank) :])
    units = draw.between(2, 9)
    output = (*input[:-1], units) if keep else (prod(input) // depth, units)
    return Layout(input, (units, depth), output, {"keep_num_dims": keep})


class Matmul(Linear):
    name = "batch_matmul"
    types = ("int8", "int16", "float32")
    inputs = ("a", "b")
    constants = ()
    channel_axis = None
    attributes = BatchMatmul
    tflite = TfliteForm(
        "BatchMatMulOptions", {"adj_x": "AdjX", "adj_y": "AdjY"}, versions=USUAL_VERSIONS
    )

    def weight_types(self, dtype: str) -> tuple[str, ...]:
        return (dtype,)

    def takes_weight_zero_point(self, weights: Tensor) -> bool:
        return True

    def output_shape(self, input: Shape, weights: Shape, attributes: Any) -> Shape:
        shapes = f"{list(input)} and {list(weights)}"
        if not (2 <= len(input) <= 5 and 2 <= len(weights) <= 5):
            raise InvalidCase(f"{self.name} takes inputs of 2 to 5 dimensions, not {shapes}.")
        rows, across = _stored(input[-2:], attributes.adj_x)
        down, columns = _stored(weights[-2:], attributes.adj_y)
        if across != down:
            raise InvalidCase(
                f"Shapes {shapes} give rows of {across} and columns of {down}. "
                "Make them equal, or set adj_x or adj_y."
            )
        try:
            return (*np.broadcast_shapes(input[:-2], weights[:-2]), rows, columns)
        except ValueError:
            raise InvalidCase(
                f"The batches of {shapes} do not broadcast. "
                "Ahead of the matrices, each pair of extents must be equal or include a 1."
            ) from None

    def depth(self, weights: Shape, attributes: Any) -> int:
        return weights[-1 if attributes.adj_y else -2]

    def sums(self, input: Array, weights: Array, attributes: Any) -> Array:
        a, b = input, weights.astype(input.dtype)
        return np.asarray((a.mT if attributes.adj_x else a) @ (b.mT if attributes.adj_y else b))

    def precision(self, case: Case, profile: Profile) -> str:
        return profile.batch_matmul

    def focus(self, n: int, dtype: str, weights: str) -> Focus:
        focus = super().focus(n, dtype, weights)
        return focus._replace(bias=None, activation=None, per_channel=False, symmetric=False)

    def outlines(self, thorough: bool) -> Iterator[Outline]:
        adjoints = list(product((False, True), repeat=2))
        for axis, length in product(range(3) if thorough else (1,), TAIL_LENGTHS):
            batches = (1 + length % 3,)
            yield partial(
                _matrices, batches, batches, adjoints[(length + axis) % 4], {axis: length}
            )
        spans = list(product((False, True), repeat=3))
        for n, pair in enumerate(product(spans, repeat=2)):
            a, b = (
                tuple(e if s else 1 for e, s in zip((3, 2, 4), own, strict=True)) for own in pair
            )
            yield partial(_matrices, a, b, adjoints[(n + n // 8) % 4], {0: 2, 2: 3})
        for n, (a_rank, b_rank) in enumerate(product(range(4), repeat=2)):
            a, b = (2, 2, 3)[3 - a_rank :], (2, 2, 3)[3 - b_rank :]
            yield partial(_matrices, a, b, adjoints[(n + n // 4) % 4], {})
        yield partial(_matrices, (), (), adjoints[0], {0: 260, 1: 2, 2: 2})
        yield partial(_matrices, (), (), adjoints[1], {0: 2, 1: 2, 2: 260})

    def deep_outline(self, depth: int, draw: Draw) -> Layout:
        extents = {0: draw.between(1, 2), 1: depth, 2: draw.between(1, 3)}
        return _matrices((), (), (draw.chance(0.5), draw.chance(0.5)), extents, draw)


def _stored(matrix: Shape, transposed: bool) -> Shape:
    return matrix[::-1] if transposed else matrix


def _matrices(
    a: Shape, b: Shape, adjoints: tuple[bool, ...], fixed: dict[int, int], draw: Draw
) -> Layout:
    """`a` and `b` are the batches. `fixed` may give the rows (0), depth (1) or columns (2)."""
    rows, depth, columns = (fixed.get(axis) or draw.between(1, 5) for axis in range(3))
    adj_x, adj_y = adjoints
    return Layout(
        a + _stored((rows, depth), adj_x),
        b + _stored((depth, columns), adj_y),
        (*np.broadcast_shapes(a, b), rows, columns),
        {"adj_x": adj_x, "adj_y": adj_y},
    )


register(Dense(), Matmul())
