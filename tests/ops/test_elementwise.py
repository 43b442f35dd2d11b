"""Worked examples whose answers were observed in TFLite Micro and LiteRT, and what is refused."""

from itertools import product

import numpy as np
import pytest

from harness import Case, HarnessError, Quant, Tensor, exhaustive, generate, golden
from harness.arithmetic.activations import activation_range

FLT_MAX = float(np.finfo(np.float32).max)


def quantized(op, dtype, scales, a, b, **attributes):
    first, second, *output = (Quant(float.fromhex(s) if isinstance(s, str) else s) for s in scales)
    inputs = Tensor(np.array(a, dtype), first), Tensor(np.array(b, dtype), second)
    return Case(op, *inputs, output=output[0] if output else None, **attributes)


def plain(op, dtype, a, b, **attributes):
    return Case(op, Tensor(np.array(a, dtype)), Tensor(np.array(b, dtype)), **attributes)


SUB = quantized("sub", "int8", ("0x1.19999ap-1", "0x1.ae147ap-2", "0x1.d70a3ep-1"), -20, -1)
MUL = quantized("mul", "int8", ("0x1.851eb8p-3", "0x1.333334p-3", "0x1.1eb852p-4"), -5, -7)
HALVES = quantized("add", "int16", (1, 0.5, 1), 1, -1)
NEAR_MISS = quantized("add", "int16", ("0x1.0020c4p+0", 1, 1), 30000, 0)
EXAMPLES = [
    (SUB, "tflm", -12),
    (SUB, "litert", -12),
    (SUB, "tflm-2021", -11),
    (MUL, "tflm", 15),
    (MUL, "tflm-2021", 15),
    (MUL, "tflm-2020", 14),
    (MUL, "tflm-2020-reference", 15),
    (HALVES, "tflm", 1),
    (HALVES, "litert", 0),
    (HALVES.replace(pot_scale_int16=False), "litert", 1),
    (NEAR_MISS, "tflm", 30015),
    (NEAR_MISS, "litert", 30000),
    (plain("add", "int32", [-5, 9], 0, activation="relu6"), "tflm", [0, 6]),
    (quantized("equal", "int8", (2**-10, 2**-10), 0, 1), "tflm", True),
    (quantized("greater", "int16", (0.5, 0.5), 30000, -30000), "tflm", True),
    (quantized("maximum", "int8", (1, 0.125), 10, 20), "tflm", 20),
    (plain("maximum", "float32", [np.nan, 1, 0], [1, np.nan, -0.0]), "tflm", [1, np.nan, -0.0]),
    (plain("add", "float32", np.inf, 1), "tflm", FLT_MAX),
    (plain("mul", "float32", [np.nan, -0.0], 1, activation="relu"), "tflm", [np.nan, -0.0]),
    (plain("add", "int64", [2**63 - 1, 0], [0, 2**63 - 1]), "tflm", [2**63 - 1] * 2),
]


@pytest.mark.parametrize(("case", "profile", "answer"), EXAMPLES)
def test_worked_example(m4, case, profile, answer):
    assert repr(golden(case, profile)) == repr(np.array(answer, case.output_type))
    m4.check(case)


def test_one_rounding_or_two():
    case = quantized("mul", "int8", (0.5, 0.5, 1), [1, -2, 5, -6], 1)
    assert golden(case).tolist() == [1, -1, 2, -2]
    assert golden(case, rounding="single").tolist() == [0, 0, 1, -1]


def test_activation_limits_divide_in_float32_and_round_away_from_zero():
    assert activation_range("relu6", "int8", Quant(float.fromhex("0x1.99999ap-1"))) == (0, 8)
    assert activation_range("relu_n1_to_1", "int8", Quant(2.0)) == (-1, 1)


def test_any_layout_of_an_array_gives_the_same_case(m4):
    values = np.arange(-12, 12, dtype=np.int16).reshape(4, 6) * 999
    frozen = values.copy()
    frozen.flags.writeable = False
    for data in (
        values.astype(">i2"),
        np.asfortranarray(values),
        values.repeat(2, 1)[:, ::2],
        frozen,
    ):
        case = Case("maximum", Tensor(data), Tensor(np.int16(0)))
        assert np.array_equal(m4.run(case).output, np.maximum(values, 0))


ONE = Tensor(np.int8([1]), Quant(0.5))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Case("subb", ONE, ONE), "Did you mean 'sub'"),
        (lambda: Case("add", ONE, ONE, output=Quant(1), activaton="relu"), "mean 'activation'"),
        (lambda: Case("add", ONE, ONE, output=Quant(1), activation="relu7"), "Did you mean"),
        (lambda: Case("add", ONE, ONE), "needs output=Quant"),
        (lambda: Case("add", ONE), "takes 2 input"),
        (lambda: Case("add", ONE, np.int8([1])), "Wrap it in Tensor"),
        (lambda: Case("add", ONE, ONE, output=0.5), r"Quant\(0.5\)"),
        (lambda: Case("add", ONE, ONE, output=Quant(1, 128)), "Zero point 128"),
        (lambda: Case("less", ONE, Tensor(np.uint8([1]), Quant(0.5))), "int8 and uint8"),
        (lambda: plain("add", "int32", [1, 2], [1, 2, 3]), r"\[2\] and \[3\] do not broadcast"),
        (lambda: plain("less", "bool", True, True), "does not take bool"),
        (lambda: plain("less", "int8", 1, 1), "needs a Quant"),
        (lambda: Tensor([1, 2]), "numpy array"),
        (lambda: Tensor(np.zeros(2)), "no float64 tensors"),
        (lambda: Tensor(np.int8([])), r"shape \[0\]"),
        (lambda: Tensor(np.uint8([1]), Quant(1, -1)), "0 to 255"),
        (lambda: Quant(0.5, 1.5), "must be an integer"),
        *(
            (lambda s=s: Quant(s), "positive, finite")
            for s in (0, -1.0, np.nan, np.inf, 1e-60, 1e60)
        ),
        (lambda: quantized("less", "int8", (1, 0.5), 1, 1), "scales below 1"),
        (lambda: golden(quantized("add", "int8", (1, 1, 2**-20), 1, 1)), "aborts"),
        (lambda: golden(quantized("mul", "int16", (1, 1, 0.01), 30000, 30000)), "overflows"),
        (lambda: golden(plain("add", "int32", 2**31 - 1, 1)), "overflows int32"),
        (lambda: golden(plain("mul", "int64", 2**32, 2**31)), "overflows int64"),
        (lambda: golden(SUB, "tflm2021"), "Did you mean 'tflm-2021'"),
        (lambda: exhaustive(HALVES), "two 8-bit inputs"),
        (lambda: generate("add", "float64"), "Did you mean 'float32'"),
        (lambda: generate("add", "int8", count=-1), "whole number"),
    ],
)
def test_bad_input_is_refused_with_its_cause(make, words):
    with pytest.raises(HarnessError, match=words):
        make()


@pytest.mark.parametrize(("op", "dtype"), list(product(["add", "mul", "less"], ["int8", "uint8"])))
def test_exhaustive_holds_every_pair(op, dtype):
    case = exhaustive(generate(op, dtype)[0])
    a, b = (tensor.data.ravel().tolist() for tensor in case.inputs)
    assert len(set(zip(a, b, strict=True))) == 65536


def test_cases_depend_on_the_seed_alone():
    cases = generate("add", "int8", count=30, seed=4)
    assert list(cases) == list(cases) == list(generate("ADD", np.int8, count=50, seed=4))[:30]
    assert list(cases) != list(generate("add", "int8", count=30, seed=5))


@pytest.mark.parametrize("seed", range(3))
def test_one_round_covers_the_plan_by_construction(seed):
    cases = list(generate("add", "int8", seed=seed))
    shapes = {tuple(tensor.shape for tensor in case.inputs) for case in cases}
    patterns = {tuple(n > 1 for n in a + b) for a, b in shapes if len(a) == len(b) == 4}
    assert len(patterns) == 256
    assert {(len(a), len(b)) for a, b in shapes} == {*product(range(6), repeat=2), (6, 6)}
    assert shapes >= {((n,), (n,)) for n in range(1, 34)}
    zero_points = {tuple(tensor.zero_point for tensor in case.inputs) for case in cases}
    assert zero_points >= set(product((-128, 0, 127), repeat=2))
    assert {case.output.zero_point for case in cases} >= {-128, 0, 127}
    limits = [activation_range(c.attributes.activation, "int8", c.output) for c in cases]
    saturated = [np.isin(golden(c), ends).mean() for c, ends in zip(cases, limits, strict=True)]
    assert 0.02 < np.mean(saturated) < 0.25
