"""What one round of each plan must hold, for the operators that have no weights."""

import numpy as np
import pytest

from harness import generate, golden
from harness.operators import find_operator
from harness.tensor import QUANTIZED

POINTWISE = ("relu", "relu6", "leaky_relu", "logistic", "tanh", "quantize", "dequantize")
OPS = (*POINTWISE, "softmax", "mean", "pad", "reshape", "transpose", "concatenation")
SMALLEST_ROOM = 6 * 1024


@pytest.mark.parametrize("op", OPS)
def test_every_case_has_an_answer_and_fits_the_smallest_board(op):
    for dtype in find_operator(op).types:
        for seed, profile in enumerate([("tflm-2021", "double"), ("litert", "single")]):
            for case in generate(op, dtype, seed=seed, room=SMALLEST_ROOM):
                expected = golden(case, *profile)
                assert (expected.shape, expected.dtype) == (case.output_shape, case.output_type)
                assert expected.nbytes + sum(t.data.nbytes for t in case.inputs) <= SMALLEST_ROOM


@pytest.mark.parametrize("op", OPS)
def test_a_round_has_every_tail_rank_and_kind_of_zero_point(op):
    inputs = [case.inputs[0] for case in generate(op, "int8")]
    assert {tensor.shape[-1] for tensor in inputs if tensor.shape} >= set(range(1, 34))
    assert {tensor.data.ndim for tensor in inputs} >= {1, 2, 3, 4}
    zero_points = {tensor.zero_point for tensor in inputs}
    assert zero_points >= {-128, 0, 127}
    assert set(np.sign(list(zero_points - {-128, 127}))) == {-1, 0, 1}


@pytest.mark.parametrize("op", ["relu", "relu6", "leaky_relu", "quantize", "mean"])
@pytest.mark.parametrize("dtype", QUANTIZED)
def test_a_round_rescales_both_ways_and_tells_one_rounding_from_two(op, dtype):
    cases = list(generate(op, dtype))
    assert {np.sign(case.inputs[0].scale - case.output.scale) for case in cases} == {-1, 0, 1}
    assert any((golden(c, "litert") != golden(c, "litert", "single")).any() for c in cases)


@pytest.mark.parametrize("op", ["leaky_relu", "logistic", "tanh", "quantize", "mean", "softmax"])
@pytest.mark.parametrize("dtype", QUANTIZED)
def test_most_outputs_are_not_saturated(op, dtype):
    outputs = [golden(case) for case in generate(op, dtype)]
    inside = [(np.iinfo(o.dtype).min < o) & (o < np.iinfo(o.dtype).max) for o in outputs]
    assert np.mean([np.mean(flags) for flags in inside]) > 0.55
