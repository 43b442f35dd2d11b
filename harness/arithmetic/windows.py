"""Where a sliding window lies on an image: output sizes and padding."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from harness.errors import InvalidCase
from harness.tensor import MAX_ELEMENTS, Array, Shape

MAX_PADDED_ELEMENTS = 2 * MAX_ELEMENTS


class Axis(NamedTuple):
    """A window's course along the height or the width."""

    size: int
    filter: int
    stride: int
    dilation: int
    outputs: int
    #: The cells of padding ahead of the image. An odd one goes behind it.
    before: int
    #: The length of the image with all its padding.
    padded: int


Window = tuple[Axis, Axis]


def filter_span(filter: int, dilation: int) -> int:
    return (filter - 1) * dilation + 1


def axis_of(size: int, filter: int, stride: int, dilation: int, padding: str) -> Axis:
    span = filter_span(filter, dilation)
    outputs = (size - (1 if padding == "same" else span)) // stride + 1
    if outputs < 1:
        raise InvalidCase(
            f"A filter that spans {span} cells does not fit in {size}. "
            "Use padding='same', or a smaller filter."
        )
    padded = max(size, (outputs - 1) * stride + span)
    return Axis(size, filter, stride, dilation, outputs, (padded - size) // 2, padded)


@lru_cache(maxsize=256)  # a case asks when it is made, and again for its answer and its deadline
def window_over(
    shape: Shape, filter: Shape, stride: Shape, dilation: Shape, padding: str
) -> Window:
    """`shape` is [batches, height, width, channels]. The others are [height, width]."""
    rows, columns = map(
        axis_of, shape[1:3], filter, stride, dilation, (padding, padding), strict=True
    )
    if shape[0] * rows.padded * columns.padded * shape[3] > MAX_PADDED_ELEMENTS:
        raise InvalidCase(
            f"With its padding the image would have over {MAX_PADDED_ELEMENTS:,} elements. "
            "Use a smaller filter or dilation."
        )
    return rows, columns


def padded_shape(shape: Shape, window: Window) -> Shape:
    return shape[0], window[0].padded, window[1].padded, shape[3]


def leading_padding(window: Window) -> dict[str, int | Array]:
    return {"pad_y": window[0].before, "pad_x": window[1].before}


def interior(padded: Array, window: Window) -> Array:
    """A view of the image within its padding."""
    rows, columns = window
    top, left = rows.before, columns.before
    return padded[:, top : top + rows.size, left : left + columns.size]


def pad(image: Array, window: Window, fill: float = 0) -> Array:
    shape = padded_shape(image.shape, window)
    if shape == image.shape:
        return np.ascontiguousarray(image)
    padded = np.full(shape, fill, image.dtype) if fill else np.zeros(shape, image.dtype)
    interior(padded, window)[...] = image
    return padded


def patches(padded: Array, window: Window) -> Array:
    """A view of every window: [batch, row, column, filter row, filter column, channel]."""
    rows, columns = window
    batch, down, across, channel = padded.strides
    return np.ndarray(
        (len(padded), rows.outputs, columns.outputs, rows.filter, columns.filter, padded.shape[3]),
        padded.dtype,
        padded,
        strides=(
            batch,
            down * rows.stride,
            across * columns.stride,
            down * rows.dilation,
            across * columns.dilation,
            channel,
        ),
    )
