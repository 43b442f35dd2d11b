import numpy as np
import pytest

from harness import Case, Quant, Tensor, exhaustive, generate, golden
from harness.errors import InvalidCase, UndefinedCase

REAL = {"logistic": lambda x: (1 + np.tanh(x / 2)) / 2, "tanh": np.tanh}


@pytest.mark.parametrize("op", REAL)
@pytest.mark.parametrize(("dtype", "steps"), [("int8", 0.51), ("uint8", 0.51), ("int16", 4.5)])
def test_every_code_is_near_the_real_function(op, dtype, steps):
    limits = np.iinfo(dtype)
    for case in map(exhaustive, generate(op, dtype, count=12)):
        (source,), output = case.inputs, case.output
        # The input radius, and taking a scale for a power of two, both cost accuracy.
        if source.scale >= 1 or min(abs(np.log2(source.scale) + np.array([11, 12]))) < 0.002:
            continue
        real = REAL[op]((source.data.astype(float) - source.zero_point) * source.scale)
        ideal = np.clip(real / output.scale + output.zero_point, limits.min, limits.max)
        assert abs(golden(case) - ideal).max() <= steps


def test_only_fixed_point_saturates_at_the_input_radius():
    case = Case("logistic", Tensor(np.int8([-1, 0, 1]), Quant(4.0)), output=Quant(1 / 256, -128))
    assert golden(case, "tflm").tolist() == [-128, 0, 127]
    assert golden(case, "litert").tolist() == [-123, 0, 123]


def test_an_int16_scale_near_a_power_of_two_is_taken_for_it():
    def answers(scale):
        case = Case("tanh", Tensor(np.int16([0]), Quant(scale)), output=Quant(2**-15))
        return golden(exhaustive(case))

    assert (answers(1.0006 * 2**-12) == answers(2**-12)).all()
    assert (answers(1.0008 * 2**-12) != answers(2**-12)).any()


@pytest.mark.parametrize("op", REAL)
def test_the_float_tolerance_covers_the_real_function_and_is_tight(op):
    values = np.linspace(-9, 20, 4001, dtype=np.float32)
    case = Case(op, Tensor(values))
    expected = golden(case)
    tolerance = case.operator.tolerance(case, expected)
    assert (abs(expected - REAL[op](values.astype(float))) <= tolerance / 2).all()
    assert (tolerance <= 1e-6 * abs(expected) + 1e-37).all()


def test_refusals():
    with pytest.raises(InvalidCase, match=r"Quant\(1 / 256, -128\)"):
        Case("logistic", Tensor(np.int8([1]), Quant(0.1)), output=Quant(1 / 256))
    with pytest.raises(InvalidCase, match=r"Quant\(1 / 128, 128\)"):
        Case("tanh", Tensor(np.uint8([1]), Quant(0.1)))
    for codes, scale, output in ((np.int8([1]), 8.0, 2**-7), (np.int16([1]), 2.7, 2**-15)):
        with pytest.raises(UndefinedCase, match="cannot hold"):
            golden(Case("tanh", Tensor(codes, Quant(scale)), output=Quant(output)))
