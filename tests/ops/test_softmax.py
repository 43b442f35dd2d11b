import numpy as np
import pytest

from harness import Case, Quant, Tensor, generate, golden
from harness.errors import InvalidCase, UndefinedCase

PROBABILITY = Quant(1 / 256, -128)


def real_softmax(values):
    exps = np.exp(values - values.max(-1, keepdims=True))
    return exps / exps.sum(-1, keepdims=True)


def test_the_int16_tables_depend_on_the_profile():
    codes = Tensor(np.int16([0, -5516]), Quant(float.fromhex("0x1.a36e2ep-14")))
    case = Case("softmax", codes, output=Quant(2**-15))
    assert golden(case, "tflm").tolist() == [20792, 11977]
    assert golden(case, "litert").tolist() == [20791, 11976]


def test_int8_is_within_a_step_of_the_real_function():
    for case in generate("softmax", "int8"):
        (source,), output = case.inputs, case.output
        real = real_softmax(source.data * float(source.scale) * case.attributes.beta)
        assert abs(real / output.scale + output.zero_point - golden(case)).max() <= 1


def test_the_output_quantization_chooses_int16():
    case = Case("softmax", Tensor(np.int8([3, 3]), Quant(0.1)), output=Quant(2**-16, -32768))
    assert (case.output_type, golden(case).tolist()) == ("int16", [0, 0])


@pytest.mark.parametrize(
    ("dtype", "scale", "output"), [("int8", 0.05, PROBABILITY), ("int16", 2e-4, Quant(2**-15))]
)
def test_a_row_has_one_answer_however_many_rows_there_are(dtype, scale, output):
    codes = np.random.default_rng(0).integers(-32768, 32768, (9000, 8)).astype(dtype)
    few, many = (
        Case("softmax", Tensor(rows, Quant(scale)), output=output) for rows in (codes[-9:], codes)
    )
    assert (golden(many)[-9:] == golden(few)).all()


def test_the_float_tolerance_covers_the_real_function_and_is_tight():
    values = np.random.default_rng(0).uniform(-15, 15, (200, 30)).astype(np.float32)
    case = Case("softmax", Tensor(values), beta=0.75)
    expected = golden(case)
    tolerance = case.operator.tolerance(case, expected)
    assert (abs(expected - real_softmax(values.astype(float) * 0.75)) <= tolerance / 2).all()
    assert (tolerance < 2e-5 * expected).all()


def test_a_round_has_every_tail_wide_rows_and_depths_either_side_of_512():
    rows = [case.inputs[0].data.astype(int) for case in generate("softmax", "int8")]
    assert {row.shape[-1] for row in rows} >= {*range(1, 34), 511, 513}
    assert any(np.ptp(row, axis=-1).min() == 255 for row in rows)


def test_refusals():
    flat = Tensor(np.zeros(512, np.int8), Quant(0.1))
    with pytest.raises(UndefinedCase, match="512 or more"):
        golden(Case("softmax", flat, output=PROBABILITY))
    with pytest.raises(UndefinedCase, match=r"beta \* scale"):
        golden(Case("softmax", flat, output=PROBABILITY, beta=0))
    with pytest.raises(InvalidCase, match="beta"):
        Case("softmax", flat, output=PROBABILITY, beta=-1)
    with pytest.raises(InvalidCase, match=r"Quant\(1 / 256, -128\)"):
        Case("softmax", flat, output=Quant(1 / 255, -128))
    with pytest.raises(InvalidCase, match="last axis"):
        Case("softmax", Tensor(np.float32(1)))
