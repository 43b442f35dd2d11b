"""Image and window shapes for the convolutions and poolings."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from harness.arithmetic.windows import filter_span
from harness.ops.draw import Draw
from harness.tensor import Shape

#: Filters of 511 to 1,030 cells.
WIDE_FILTERS = {
    511: (7, 73),
    512: (32, 16),
    513: (19, 27),
    576: (24, 24),
    1024: (32, 32),
    1030: (10, 103),
}


class Sweep(NamedTuple):
    """A window's course over an image. All the pairs are [height, width]."""

    batches: int
    size: Shape
    outputs: Shape
    filter: Shape
    stride: Shape
    dilation: Shape
    padding: str

    def image(self, channels: int) -> Shape:
        return (self.batches, *self.size, channels)

    def result(self, channels: int) -> Shape:
        return (self.batches, *self.outputs, channels)


def draw_sweep(
    draw: Draw,
    *,
    batches: int | None = None,
    outputs: Shape | None = None,
    filter: Shape | None = None,
    stride: Shape | None = None,
    dilation: Shape | None = None,
    padding: str | None = None,
    most: int = 4,
) -> Sweep:
    """Draws what is not given, each axis on its own. `most` limits the outputs and the filter."""

    def pair(*choices: int) -> Shape:
        return tuple(choices[draw.between(0, len(choices) - 1)] for _ in range(2))

    outputs = outputs or pair(*range(1, most + 1))
    filter = filter or pair(*range(1, most + 1))
    stride = stride or pair(1, 1, 2, 3)
    dilation = dilation or pair(1, 1, 1, 1, 2, 3)
    padding = padding or ("same" if draw.chance(0.6) else "valid")
    # Any remainder below the stride leaves the number of outputs alone, but moves the padding.
    size = tuple(
        (count - 1) * step
        + draw.between(0, step - 1)
        + (1 if padding == "same" else filter_span(*taps))
        for count, step, *taps in zip(outputs, stride, filter, dilation, strict=True)
    )
    batches = batches or (1, 1, 1, 2, 3)[draw.between(0, 4)]
    return Sweep(batches, size, outputs, filter, stride, dilation, padding)


def window_shapes(dilated: bool) -> Iterator[dict[str, Any]]:
    """Arguments for draw_sweep: the shapes that have fast paths, and those one step away."""
    plain = {"dilation": (1, 1), "batches": 1}
    for filter, padding in product(((1, 1), (1, 3), (3, 1), (3, 3)), ("same", "valid")):
        for stride in ((1, 1), (1, 2), (2, 1), (2, 2)):
            yield plain | {"filter": filter, "stride": stride, "padding": padding}
    for filter in ((1, 1), (1, 3), (3, 3)):
        near = plain | {"filter": filter, "stride": (1, 1), "padding": "same", "outputs": (3, 4)}
        yield from (near | {"batches": batches} for batches in (2, 3))
        if dilated:
            yield from (near | {"dilation": dilation} for dilation in ((1, 2), (2, 1)))
    for filter, stride in (((2, 5), (3, 1)), ((5, 2), (1, 3)), ((2, 2), (2, 2)), ((4, 3), (3, 2))):
        yield plain | {"filter": filter, "stride": stride, "padding": "same", "outputs": (3, 3)}
    # The filter overhangs both ends at once.
    yield plain | {"filter": (5, 6), "stride": (1, 1), "padding": "same", "outputs": (2, 3)}
    if dilated:
        for padding, dilation in product(("same", "valid"), ((2, 3), (3, 2))):
            yield {"filter": (3, 2), "dilation": dilation, "padding": padding, "outputs": (3, 3)}


def row_shape(length: int) -> dict[str, Any]:
    """An image one cell high, as for audio, with this many outputs."""
    return {
        "outputs": (1, length),
        "filter": (1, 2 + length % 5),
        "stride": (1, 1 + length % 3),
        "dilation": (1, 1),
        "padding": "valid" if length % 4 == 0 else "same",
    }


def large_shape(draw: Draw) -> dict[str, Any]:
    """An axis past what an 8-bit counter can hold."""
    outputs = (draw.between(257, 300), draw.between(1, 3))
    return {
        "batches": 1,
        "outputs": outputs[:: draw.choice((1, -1))],
        "stride": (1, 1),
        "dilation": (1, 1),
        "most": 3,
    }
