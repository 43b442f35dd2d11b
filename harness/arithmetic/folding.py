"""Sums and maxima over sliding windows."""

import numpy as np
from numpy.typing import DTypeLike

from harness.arithmetic.windows import Axis, Window, pad
from harness.tensor import Array

#: numpy is slow along an axis this short, whether it reduces or only loops.
_SHORT = 8


def pooled(image: Array, window: Window, combine: np.ufunc, fill: float, dtype: DTypeLike) -> Array:
    """Combines the cells of each window in `dtype`: down the image first, and then across."""
    rows, columns = window
    batches, channels = len(image), image.shape[3]
    down = _folded(pad(image, window, fill).reshape(batches, rows.padded, -1), rows, combine, dtype)
    across = _folded(down.reshape(-1, columns.padded, channels), columns, combine, dtype)
    return across.reshape(batches, rows.outputs, columns.outputs, channels)


def _folded(cells: Array, axis: Axis, combine: np.ufunc, dtype: DTypeLike) -> Array:
    """Along the second of three axes."""
    (outer, _, inner), (outer_step, step, inner_step) = cells.shape, cells.strides
    taps = np.ndarray(
        (axis.filter, outer, axis.outputs, inner),
        cells.dtype,
        cells,
        strides=(step, outer_step, step * axis.stride, inner_step),
    )
    if axis.filter > _SHORT:
        return np.ascontiguousarray(combine.reduce(taps, dtype=dtype))
    folded = target = np.empty(taps.shape[1:], dtype)
    if inner * (axis.outputs if axis.stride == 1 else 1) <= _SHORT:
        # Neighbours in memory make too short a run, so loop innermost over another axis.
        taps, target = taps.transpose(0, 3, 1, 2), folded.transpose(2, 0, 1)
        if axis.outputs <= _SHORT:
            taps, target = taps.mT, target.mT
    np.positive(taps[0], out=target, order="C")  # a copy, in the order that we choose
    for tap in range(1, axis.filter):
        combine(target, taps[tap], out=target, order="C")
    return folded


def cell_counts(window: Window) -> Array:
    """How many cells of each window lie on the image. It broadcasts to [row, column, 1]."""
    rows, columns = map(_cells_along, window)
    return np.asarray(rows[:, None, None] * columns[:, None])


def _cells_along(axis: Axis) -> Array:
    if axis.padded == axis.size:
        return np.array([axis.filter], np.int32)
    starts = np.arange(-axis.before, axis.outputs * axis.stride - axis.before, axis.stride)
    return (np.minimum(starts + axis.filter, axis.size) - np.maximum(starts, 0)).astype(np.int32)
