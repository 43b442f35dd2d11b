"""Convolutions as matrix products. Each works in the type of its image, and rounds only if that
type cannot hold a sum."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from harness.arithmetic.windows import Window, interior, pad, padded_shape, patches
from harness.tensor import Array, Shape

_BLOCK = 1 << 16  # elements of unfolded image to multiply at a time, so that they stay in cache


def convolve(image: Array, weights: Array, window: Window) -> Array:
    """`weights` is [output channel, filter row, filter column, input channel of its group]."""
    rows, columns = window
    groups, depth = image.shape[3] // weights.shape[3], weights[0].size
    filters = weights.astype(image.dtype).reshape(groups, -1, depth).mT
    # Unfolding is a copy, which is quick only along a long run: of channels, or else of a row.
    run = weights.shape[3] * (columns.filter if groups == columns.dilation == 1 else 1)
    along_rows = run < min(columns.outputs, 16)
    unfolded = (_by_plane if along_rows else _by_cell)(image, window, groups)
    sums = np.empty((len(image), rows.outputs, columns.outputs, len(weights)), image.dtype)
    for block in _blocks(len(image), rows.outputs, columns.outputs * groups * depth):
        part = unfolded[..., *block, :] if along_rows else unfolded[:, *block]
        matrices = (
            part.reshape(groups, depth, -1).mT if along_rows else part.reshape(groups, -1, depth)
        )
        target = sums[block].reshape(-1, groups, filters.shape[2])
        target[...] = (matrices @ filters).swapaxes(0, 1)
    return sums


def _by_cell(image: Array, window: Window, groups: int) -> Array:
    """[group, batch, row, column, filter row, filter column, channel]"""
    view = patches(pad(image, window), window)
    return view.reshape(*view.shape[:5], groups, -1).transpose(5, 0, 1, 2, 3, 4, 6)


def _by_plane(image: Array, window: Window, groups: int) -> Array:
    """[group, filter row, filter column, channel, batch, row, column]"""
    planes = image.transpose(3, 0, 1, 2).reshape(-1, *image.shape[1:3], 1)
    view = patches(pad(planes, window), window)
    return view.reshape(groups, -1, len(image), *view.shape[1:5]).transpose(0, 5, 6, 1, 2, 3, 4)


def _blocks(batches: int, height: int, row_size: int) -> Iterator[tuple[slice, slice]]:
    """Several whole images at a time, or several rows of one."""
    rows = max(1, _BLOCK // row_size)
    images = max(1, rows // height)
    for batch, row in product(range(0, batches, images), range(0, height, rows)):
        yield slice(batch, batch + images), slice(row, row + rows)


def convolve_depthwise(image: Array, weights: Array, window: Window) -> Array:
    """`weights` is [1, filter row, filter column, output channel]."""
    if image.shape[3] < max(weights.shape[3], 32):
        return convolve(image, weights.transpose(3, 1, 2, 0), window)
    # With so many groups of one channel, the matrices would be too small to pay.
    view = patches(pad(image, window), window)
    return np.asarray(np.einsum("nhwijc,ijc->nhwc", view, weights[0].astype(image.dtype)))


def scatter(cells: Array, weights: Array, window: Window, shape: Shape) -> Array:
    """The transpose of `convolve`: each cell adds to its window on an image of `shape`."""
    padded = np.zeros(padded_shape(shape, window), cells.dtype)
    windows, matrix = patches(padded, window), cells.reshape(-1, cells.shape[3])
    filters = weights.transpose(3, 1, 2, 0).astype(cells.dtype, order="C")
    # Taps less than a stride apart never meet, so they can be added together.
    bands = (
        [slice(tap, tap + axis.stride) for tap in range(0, axis.filter, axis.stride)]
        if axis.outputs > 1
        else [slice(None)]
        for axis in window
    )
    for taps in product(*bands):
        target = windows[:, :, :, *taps]
        target += (matrix @ filters[:, *taps].reshape(len(filters), -1)).reshape(target.shape)
    return interior(padded, window)
