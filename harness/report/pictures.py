"""Where in an output the wrong elements lie, as small PNG images."""

import base64
import struct
import zlib
from math import isqrt

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from harness.report.records import Picture
from harness.tensor import Array
from harness.verify.faults import Difference, Fault

#: RGBA, for light and dark pages alike. Where elements share a pixel, the latest here wins.
COLOURS = {
    "no element": "#00000000",
    "right": "#8a94a630",
    "near an error": "#f5c21170",
    "1 too low": "#38b6f0ff",
    "1 too high": "#f79009ff",
    "too low": "#3b5bdbff",
    "too high": "#e0314bff",
    "other bits": "#b03fd6ff",
}
_BLANK, _RIGHT, _NEAR, _ONE_LOW, _ONE_HIGH, _LOW, _HIGH, _OTHER = range(len(COLOURS))
_MOST_PIXELS_A_SIDE = 256
_HALO = 4


def pictures_of(fault: Fault) -> list[Picture]:
    if fault.difference is None:
        return []
    marks = _marks(fault.difference)
    if is_plane(fault):
        a, b = (
            f"{name}, {tensor.data.min()} to {tensor.data.max()}"
            for name, tensor in zip(fault.case.operator.inputs, fault.case.inputs, strict=False)
        )
        return [_picture(marks, "Every pair of inputs", a, b)]
    title = f"Output {list(marks.shape)}"
    if marks.ndim < 2:
        width = min(marks.size, 16 * -(-isqrt(marks.size) // 16))
        rows = np.pad(marks.ravel(), (0, -marks.size % width)).reshape(-1, width)
        return [_picture(rows, title, "", f"index, {width} to a row")]
    if marks.ndim == 2:
        return [_picture(marks, title, "axis 0", "axis 1")]
    *outer, columns, channels = marks.shape
    down = f"axes 0 to {len(outer) - 1}" if len(outer) > 1 else "axis 0"
    by_place = marks.max(axis=-1).reshape(-1, columns)
    by_channel = marks.reshape(-1, channels).max(axis=0, keepdims=True)
    return [
        _picture(by_place, f"{title}, in any channel", down, f"axis {len(outer)}"),
        _picture(by_channel, "By channel", "", f"channel, 0 to {channels - 1}"),
    ]


def is_plane(fault: Fault) -> bool:
    """Whether its case holds every pair of two 8-bit inputs."""
    recipes = [tensor.recipe and tensor.recipe.kind for tensor in fault.case.inputs]
    return recipes == ["slow_ramp", "ramp"] and fault.case.output_shape == (256, 256)


def _marks(difference: Difference) -> Array:
    expected, actual = (values[difference.wrong] for values in difference[:2])
    if expected.dtype == bool:
        expected, actual = expected.view(np.uint8), actual.view(np.uint8)
    low, high = actual < expected, actual > expected
    by_one = np.zeros_like(low)
    if expected.dtype.kind != "f":
        by_one = np.maximum(expected, actual) - np.minimum(expected, actual) == 1
    marks = np.full(difference.wrong.shape, _RIGHT, np.uint8)
    marks[difference.wrong] = np.select(
        [low & by_one, high & by_one, low, high], [_ONE_LOW, _ONE_HIGH, _LOW, _HIGH], _OTHER
    )
    return marks


def _picture(marks: Array, title: str, down: str, across: str) -> Picture:
    for axis, extent in enumerate(marks.shape):
        step = -(-extent // _MOST_PIXELS_A_SIDE)
        marks = np.maximum.reduceat(marks, np.arange(0, extent, step), axis)
    wrong = marks > _NEAR
    if min(marks.shape) > 64 and wrong.mean() < 0.003:  # too few pixels to catch the eye
        near = sliding_window_view(np.pad(wrong, _HALO), (2 * _HALO + 1,) * 2).any(axis=(2, 3))
        marks[near & (marks == _RIGHT)] = _NEAR
    names = list(COLOURS)
    return Picture(
        title=title,
        down=down,
        across=across,
        height=marks.shape[0],
        width=marks.shape[1],
        legend={names[mark]: COLOURS[names[mark]] for mark in np.unique(marks) if mark != _BLANK},
        png=base64.b64encode(_png(marks)).decode(),
    )


def _png(marks: Array) -> bytes:
    height, width = marks.shape
    palette = [bytes.fromhex(colour[1:]) for colour in COLOURS.values()]
    bits, indexed = 8, 3
    chunks = (
        b"IHDR" + struct.pack(">IIBB3x", width, height, bits, indexed),
        b"PLTE" + b"".join(colour[:3] for colour in palette),
        b"tRNS" + b"".join(colour[3:] for colour in palette),
        b"IDAT" + zlib.compress(np.pad(marks, ((0, 0), (1, 0))).tobytes()),  # filter 0 on each row
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
