import base64
import struct
import zlib

import numpy as np
import pytest

from harness import Case, Tensor
from harness.report.pictures import COLOURS, pictures_of
from harness.verify.comparison import differing
from harness.verify.faults import Difference, Fault

MEANINGS = list(COLOURS)


def wrong_pixels(png):
    data = base64.b64decode(png)
    width, height = struct.unpack_from(">II", data, data.index(b"IHDR") + 4)
    rows = zlib.decompressobj().decompress(data[data.index(b"IDAT") + 4 :])
    marks = np.frombuffer(rows, np.uint8).reshape(height, width + 1)[:, 1:]
    return [tuple(place) for place in np.argwhere(marks > MEANINGS.index("near an error")).tolist()]


def pictures(expected, actual):
    difference = Difference(expected, actual, differing(expected, actual))
    return pictures_of(Fault("wrong-value", Case("reshape", Tensor(expected)), "", difference))


@pytest.mark.parametrize(
    ("shape", "place", "pixels"),
    [
        ((), (), [(0, 0)]),
        ((35,), (34,), [(2, 2)]),
        ((3, 5), (2, 1), [(2, 1)]),
        ((1000, 2), (999, 1), [(249, 1)]),
        ((1_000_000,), (999_999,), [(248, 15)]),
        ((2, 3, 4, 5), (1, 2, 0, 3), [(5, 0), (0, 3)]),
    ],
)
def test_one_wrong_element_is_always_seen(shape, place, pixels):
    expected, actual = np.zeros(shape, np.int32), np.zeros(shape, np.int32)
    actual[place] = 9
    assert [wrong_pixels(it.png) for it in pictures(expected, actual)] == [[p] for p in pixels]


@pytest.mark.parametrize(
    ("dtype", "expected", "actual", "meaning"),
    [
        ("int32", 5, 4, "1 too low"),
        ("int64", 2**62, 2**62 + 1, "1 too high"),
        ("int32", 2**31 - 1, -(2**31), "too low"),
        ("bool", False, True, "1 too high"),
        ("float32", 1, 2, "too high"),
        ("float32", 1, np.nan, "other bits"),
        ("float32", 0.0, -0.0, "other bits"),
    ],
)
def test_colours(dtype, expected, actual, meaning):
    (picture,) = pictures(np.array([expected], dtype), np.array([actual], dtype))
    assert list(picture.legend) == [meaning]
