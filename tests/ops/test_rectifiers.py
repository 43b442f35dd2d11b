import numpy as np
import pytest

from harness import Case, Quant, Tensor, golden
from harness.errors import InvalidCase


@pytest.mark.parametrize(
    ("rounding", "expected"), [("double", [1, -1, 2, -2]), ("single", [0, 0, 1, -1])]
)
def test_a_quarter_is_rounded_once_or_twice(rounding, expected):
    codes = Tensor(np.int8([1, -2, 5, -6]), Quant(0.25))
    case = Case("leaky_relu", codes, output=Quant(1.0), alpha=1)
    assert golden(case, rounding=rounding).tolist() == expected


def test_a_negative_slope_mirrors_the_rounded_result():
    case = Case("leaky_relu", Tensor(np.int8([-3, 3]), Quant(1.0)), output=Quant(1.0), alpha=-0.5)
    assert golden(case).tolist() == [1, 3]


def test_relu6_finds_its_limit_in_float32():
    quant = Quant(float.fromhex("0x1.99999ap-1"))
    case = Case("relu6", Tensor(np.int8([-5, 100]), quant), output=quant)
    assert golden(case).tolist() == [0, 8]


def test_only_litert_rescales_relu6():
    case = Case("relu6", Tensor(np.int8([-5, 4, 100]), Quant(0.5)), output=Quant(0.25, 10))
    assert golden(case, "tflm").tolist() == [0, 4, 12]
    assert golden(case, "litert").tolist() == [10, 18, 34]


def test_uint8_relu6_only_clamped_in_2020():
    case = Case("relu6", Tensor(np.uint8([4, 100]), Quant(0.5)), output=Quant(0.25, 10))
    assert (golden(case).tolist(), golden(case, "tflm-2020").tolist()) == ([18, 34], [4, 12])


def test_older_tflite_micro_divides_the_scales_in_float32():
    case = Case("relu", Tensor(np.int16([10803]), Quant(0.00023331997)), output=Quant(9.332799e-05))
    assert (golden(case, "tflm").item(), golden(case, "tflm-2021").item()) == (27007, 27008)


def test_float_relu_keeps_infinity_nan_and_negative_zero():
    values = np.float32([np.inf, np.nan, -0.0, -np.inf, -1e-45])
    expected = np.float32([np.inf, np.nan, -0.0, 0, 0])
    assert golden(Case("relu", Tensor(values))).tobytes() == expected.tobytes()


def test_refusals():
    with pytest.raises(InvalidCase, match="needs output=Quant"):
        Case("relu", Tensor(np.int8([1]), Quant(1.0)))
    with pytest.raises(InvalidCase, match="needs a Quant"):
        Case("leaky_relu", Tensor(np.int8([1])), output=Quant(1.0))
    with pytest.raises(InvalidCase, match="symmetric"):
        Case("relu6", Tensor(np.int16([1]), Quant(1.0, 3)), output=Quant(1.0))
