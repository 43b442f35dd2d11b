import numpy as np
import pytest

from harness import Case, Quant, Tensor, golden
from harness.errors import InvalidCase

GRID = Tensor(np.int8([[1, 2, 3], [4, 5, 6]]), Quant(0.5, -7))


def test_pad_fills_with_the_zero_point():
    padded = golden(Case("pad", GRID, paddings=[(0, 1), (1, 0)]))
    assert padded.tolist() == [[-7, 1, 2, 3], [-7, 4, 5, 6], [-7, -7, -7, -7]]


def test_defaults():
    assert golden(Case("reshape", GRID)).tolist() == [1, 2, 3, 4, 5, 6]
    assert golden(Case("transpose", GRID)).tolist() == [[1, 4], [2, 5], [3, 6]]
    assert Case("concatenation", GRID, GRID).output_shape == (4, 3)


def test_uint8_inputs_are_brought_to_the_output_quantization():
    first, second = Tensor(np.uint8([9]), Quant(1.0)), Tensor(np.uint8([4, 7, 255]), Quant(2.5, 4))
    assert golden(Case("concatenation", first, second)).tolist() == [9, 0, 8, 255]


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        *(("reshape", {"shape": s}) for s in [(4,), (-1, -1), (0, 6), (-2, -3), (-1, 4), ()]),
        *(("transpose", {"perm": perm}) for perm in [(0,), (0, 0), (-1, 0), (0, 1, 2)]),
        *(("pad", {"paddings": p}) for p in [[(1, 1)], [(0, 0), (-1, 1)], [1, 1], [(1, 1, 1)] * 2]),
        ("pad", {}),
        ("concatenation", {"axis": 2}),
        ("concatenation", {"axis": -3}),
    ],
)
def test_attributes_that_do_not_fit_are_refused(op, attributes):
    with pytest.raises(InvalidCase, match=op):
        Case(op, GRID, **attributes)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (GRID.with_data(np.int8([[1, 2, 3]])), "cannot join"),
        (GRID.with_data(np.int8([1, 2])), "cannot join"),
        (Tensor(GRID.data.astype(np.int32)), "cannot join"),
        (GRID.with_quant(Quant(0.5)), "cannot rescale"),
    ],
)
def test_unlike_tensors_are_not_joined(other, cause):
    with pytest.raises(InvalidCase, match=cause):
        Case("concatenation", GRID, other, axis=1)
