"""What the broadcasting operators share: their shapes, and the plan that covers them."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product, zip_longest
from typing import Literal, NamedTuple

import numpy as np

from harness.case import Case
from harness.errors import InvalidCase
from harness.operators import Operator, Sketch
from harness.ops.draw import FLOAT_CORNERS, TAIL_LENGTHS, Draw
from harness.tensor import LIMITS, TYPE_BITS, Array, Shape

NUMBERS = ("int8", "uint8", "int16", "int32", "int64", "float32")

#: plain: values from the whole type. ties: scales that make many results fall half way.
#: narrow: values near zero, rescaled upwards. unit: a rescaling factor of exactly 1.
#: lopsided: operands of very different sizes. corners: the extreme and special values.
Flavour = Literal["plain", "ties", "narrow", "unit", "lopsided", "corners"]
Layout = Callable[[Draw, str], tuple[Shape, Shape]]

_ALL_FLAVOURS: tuple[Flavour, ...] = (
    "plain",
    "ties",
    "narrow",
    "unit",
    "lopsided",
    "corners",
    "plain",
)
# A wrong broadcast shows only if both operands matter to most of the results.
_REVEALING_FLAVOURS: tuple[Flavour, ...] = ("plain", "plain", "ties")
_ACTIVATIONS = ("none", "relu", "none", "relu6", "none", "relu_n1_to_1", "none", "none")


class Focus(NamedTuple):
    """What a case must have, besides its shapes."""

    dtype: str
    flavour: Flavour
    activation: str
    #: For each input, as Draw.ranked_zero_point takes it.
    zero_ranks: tuple[int, int]

    def zero_points(self, draw: Draw) -> list[int]:
        return [draw.ranked_zero_point(self.dtype, rank) for rank in self.zero_ranks]


class Binary(Operator):
    types: tuple[str, ...] = NUMBERS
    inputs = ("a", "b")
    required = 2
    pointwise = True
    #: The most dimensions that the plan holds.
    highest_rank = 5

    def broadcast_shape(self, case: Case) -> Shape:
        a, b = case.inputs
        if a.type != b.type:
            raise InvalidCase(
                f"The inputs of {self.name} are {a.type} and {b.type}. Give both the same type."
            )
        if a.shape == b.shape:
            return a.shape
        extents = list(zip_longest(a.shape[::-1], b.shape[::-1], fillvalue=1))
        if any(m != n and m != 1 and n != 1 for m, n in extents):
            raise InvalidCase(
                f"Shapes {list(a.shape)} and {list(b.shape)} do not broadcast. "
                "Counting from the last, each pair of extents must be equal or include a 1."
            )
        return tuple(map(max, reversed(extents)))

    @abstractmethod
    def draw_case(self, draw: Draw, shapes: tuple[Shape, Shape], focus: Focus) -> Case: ...

    def plan(self, dtype: str) -> Sequence[Sketch]:
        def sketch(layout: Layout, focus: Focus, draw: Draw) -> Case:
            return self.draw_case(draw, layout(draw, dtype), focus)

        # The lists' lengths share no factor, so every combination comes round.
        return [
            partial(
                sketch,
                layout,
                Focus(dtype, flavours[n % len(flavours)], _ACTIVATIONS[n % 8], (n % 5, n // 5 % 5)),
            )
            for layouts, flavours in (
                (_flat_layouts(), _ALL_FLAVOURS),
                (_broadcast_layouts(self.highest_rank), _REVEALING_FLAVOURS),
            )
            for n, layout in enumerate(layouts)
        ]


def corner_values(draw: Draw, shape: Shape, dtype: str) -> Array:
    if dtype == "float32":
        return draw.among(shape, FLOAT_CORNERS)
    low, high = LIMITS[dtype]
    middle = (low + high + 1) // 2
    return draw.among(shape, np.array([low, low + 1, middle - 1, middle, high - 1, high], dtype))


def _fixed(a: Shape, b: Shape) -> Layout:
    return lambda draw, dtype: (a, b)


def _flat_layouts() -> Iterator[Layout]:
    for length in (*TAIL_LENGTHS, *range(40, 257, 4)):
        yield _fixed((length,), (length,))


def _broadcast_layouts(highest_rank: int) -> Iterator[Layout]:
    for length in TAIL_LENGTHS:
        for other, whole in (((1,), (length,)), ((length,), (3, length))):
            yield _fixed(other, whole)
            yield _fixed(whole, other)
    for a_spans, b_spans in product(product((False, True), repeat=4), repeat=2):
        yield partial(_rank_4, a_spans, b_spans)
    for ranks in product(range(6), repeat=2):
        yield partial(_any_pattern, ranks)
    for rank in range(2, 6):
        yield partial(_same_shape, rank)
    yield from (partial(_large, False), partial(_large, True))
    # No two neighbouring axes can be merged.
    a, b = (3, 1, 2, 1, 2, 1)[:highest_rank], (1, 2, 1, 3, 1, 2)[:highest_rank]
    yield from (_fixed(a, b), _fixed(b, a))


def _rank_4(
    a_spans: Sequence[bool], b_spans: Sequence[bool], draw: Draw, dtype: str
) -> tuple[Shape, Shape]:
    # A wrong batch offset can still be right with two batches.
    extents = (3, *draw.choice(((2, 4, 5), (2, 5, 4), (4, 2, 5), (4, 5, 2), (5, 2, 4), (5, 4, 2))))
    return _spanning(extents, a_spans), _spanning(extents, b_spans)


def _any_pattern(ranks: tuple[int, ...], draw: Draw, dtype: str) -> tuple[Shape, Shape]:
    extents = draw.sample((2, 2, 3, 3, 4), 5)
    a, b = (_spanning(extents[5 - r :], [draw.chance(0.7) for _ in range(r)]) for r in ranks)
    return a, b


def _same_shape(rank: int, draw: Draw, dtype: str) -> tuple[Shape, Shape]:
    shape = tuple(draw.sample((2, 2, 3, 3, 4), rank))
    return shape, shape


def _large(broadcast: bool, draw: Draw, dtype: str) -> tuple[Shape, Shape]:
    """Past what a narrow counter or a small internal buffer can hold."""
    most = min(draw.room // (3 * TYPE_BITS[dtype] // 8), 6000) // 3
    length = draw.between(most // 2, most)
    return (3, length), ((3, 1) if broadcast else (3, length))


def _spanning(extents: Sequence[int], spans: Sequence[bool]) -> Shape:
    return tuple(extent if span else 1 for extent, span in zip(extents, spans, strict=True))
