import numpy as np
import pytest

from harness import Case, Quant, Tensor, golden
from harness.errors import InvalidCase, UndefinedCase
from tests.oracles import agrees, run_tflm

LOWEST = np.finfo(np.float32).min


def row(values, dtype="int8"):
    quant = None if dtype == "float32" else Quant(1.0)
    return Tensor(np.array(values, dtype).reshape(1, 1, -1, 1), quant)


def test_an_average_rounds_ties_away_from_zero_and_leaves_out_the_padding():
    case = Case("average_pool_2d", row([1, 2, -3, -4, -7]), filter=(1, 2))
    assert golden(case).ravel().tolist() == [2, -1, -4, -6, -7]


def test_padding_never_wins_a_maximum():
    case = Case("max_pool_2d", row([-9, -5, -7, -128]), filter=3, stride=(1, 3))
    assert golden(case).ravel().tolist() == [-5, -7]


def test_a_maximum_skips_nan_and_keeps_the_first_zero():
    values = [np.nan, -1, -0.0, 0.0, 0.0, -0.0, np.nan, np.nan, np.inf, 1]
    case = Case("max_pool_2d", row(values, "float32"), filter=(1, 2), stride=2)
    assert golden(case).tobytes() == np.float32([-1, -0.0, 0.0, LOWEST, -LOWEST]).tobytes()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("op", ["average_pool_2d", "max_pool_2d"])
def test_a_signalling_nan_gives_no_warning(op, m4):
    values = np.uint32([0x7F800001, 0, 0, 0]).view(np.float32).reshape(1, 2, 2, 1)
    m4.check(Case(op, Tensor(values)))


@pytest.mark.parametrize("op", ["average_pool_2d", "max_pool_2d"])
@pytest.mark.parametrize("filter", [(9, 11), (40, 3), (100, 100)])
def test_large_filters(op, filter, m4):
    image = np.random.default_rng(0).integers(-32768, 32768, (2, 23, 19, 3), np.int16)
    case = Case(op, Tensor(image, Quant(0.1)), filter=filter, stride=(4, 3))
    assert agrees(case, run_tflm(case), golden(case))
    m4.check(case)


@pytest.mark.parametrize(
    ("input", "attributes", "message"),
    [
        (Tensor(np.int8([1]), Quant(1.0)), {}, "batches, height"),
        (Tensor(row([1]).data), {}, "needs a Quant"),
        (row([1]), {"output": Quant(2.0)}, "does not rescale"),
        (row([1]), {"output": Quant(1.0, 1)}, "does not rescale"),
        (row([1]), {"padding": "valid"}, "does not fit"),
        (row([1]), {"filter": 2**31 - 1}, "With its padding"),
    ],
)
def test_parts_that_do_not_fit_are_refused(input, attributes, message):
    with pytest.raises(InvalidCase, match=message):
        Case("average_pool_2d", input, **attributes)


@pytest.mark.parametrize("input", [row([32767] * 70000, "int16"), row([3e38] * 2, "float32")])
def test_a_sum_that_overflows_has_no_answer(input):
    with pytest.raises(UndefinedCase, match="overflow"):
        golden(Case("average_pool_2d", input, filter=(1, input.data.size), padding="valid"))
