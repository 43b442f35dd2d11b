from itertools import product

import pytest

from harness.arithmetic.windows import axis_of
from harness.errors import InvalidCase

GRID = list(product(range(1, 12), range(1, 5), range(1, 5), range(1, 4)))


def test_valid_windows_are_those_that_fit():
    for size, filter, stride, dilation in GRID:
        starts = [n for n in range(0, size, stride) if n + (filter - 1) * dilation < size]
        if not starts:
            with pytest.raises(InvalidCase, match="does not fit"):
                axis_of(size, filter, stride, dilation, "valid")
            continue
        axis = axis_of(size, filter, stride, dilation, "valid")
        assert (axis.outputs, axis.before, axis.padded) == (len(starts), 0, size)


def test_same_padding_is_the_least_that_serves_with_the_odd_cell_behind():
    for size, filter, stride, dilation in GRID:
        axis, starts = axis_of(size, filter, stride, dilation, "same"), range(0, size, stride)
        assert axis.outputs == len(starts)
        assert axis.padded == max(size, starts[-1] + (filter - 1) * dilation + 1)
        assert axis.padded - size - 2 * axis.before in (0, 1)
