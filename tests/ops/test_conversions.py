import numpy as np
import pytest

from harness import Case, Quant, Tensor, exhaustive, golden
from harness.errors import InvalidCase, UndefinedCase


def test_ties_go_away_from_zero():
    values = Tensor(np.float32([0.49999997, 0.5, 2.5, -0.5, -2.5, 1e9, -1e9]))
    assert golden(Case("quantize", values, output=Quant(1.0))).tolist() == [
        *(0, 1, 3, -1, -3),
        *(127, -128),
    ]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_quantize_undoes_dequantize(dtype):
    quant = Quant(0.0173, 7)
    case = exhaustive(Case("dequantize", Tensor(np.zeros(1, dtype), quant)))
    back = Case("quantize", Tensor(golden(case)), output=quant, dtype=dtype)
    assert (golden(back) == case.inputs[0].data).all()


def test_the_output_type_may_be_a_numpy_type():
    codes = Tensor(np.int8([-128, 127]), Quant(0.5))
    converted = golden(Case("quantize", codes, output=Quant(0.5, 128), dtype=np.uint8))
    assert (converted.dtype, converted.tolist()) == (np.uint8, [0, 255])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 3e9])
def test_floats_that_do_not_fit_int32_have_no_answer(value):
    with pytest.raises(UndefinedCase, match="no defined answer"):
        golden(Case("quantize", Tensor(np.float32([1, value])), output=Quant(1.0)))


def test_refusals():
    with pytest.raises(InvalidCase, match="does not turn float32 into int32"):
        Case("quantize", Tensor(np.float32([1])), output=Quant(1.0), dtype="int32")
    with pytest.raises(InvalidCase, match="needs output=Quant"):
        Case("quantize", Tensor(np.float32([1])))
    with pytest.raises(InvalidCase, match="needs a Quant"):
        Case("dequantize", Tensor(np.int8([1])))
