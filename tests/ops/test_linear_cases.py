"""One round of each plan reaches the faults that it is meant to."""

from functools import cache

import numpy as np
import pytest

from harness import generate, golden
from harness.arithmetic.activations import activation_range
from harness.arithmetic.profiles import Profile
from harness.operators import find_operator
from harness.ops.linear import accumulator_of

CONVOLUTIONS = ("conv_2d", "depthwise_conv_2d", "transpose_conv")
LINEAR = (*CONVOLUTIONS, "fully_connected", "batch_matmul")
POOLS = ("average_pool_2d", "max_pool_2d")
KINDS = [(op, dtype) for op in LINEAR + POOLS for dtype in find_operator(op).types]
TAILS = set(range(1, 34))
ROOM = 6 * 1024


@cache
def round_of(op, dtype):
    return list(generate(op, dtype, seed=7, room=ROOM))


def totals(case):
    input, weights, *bias = case.inputs
    sums = case.operator.exact_sums(input, weights, case.attributes).astype(np.int64)
    return sums + bias[0].data if bias else sums


def factors(case):
    return np.float64(case.inputs[0].scale) * case.inputs[1].scale / case.output.scale


def limits(case):
    return activation_range(getattr(case.attributes, "activation", "none"), case.dtype, case.output)


def depth(case):
    return case.operator.depth(case.inputs[1].shape, case.attributes)


@pytest.mark.parametrize(("op", "dtype"), KINDS)
def test_cases_fit_and_are_mostly_not_saturated(op, dtype):
    cases = round_of(op, dtype)
    assert all(sum(t.data.nbytes for t in c.inputs) + c.output_bytes <= ROOM for c in cases)
    assert np.mean([case.operator.work(case) for case in cases]) < 10_000
    outputs = [golden(case, "litert", "single") for case in cases]
    if dtype != "float32":
        clamped = [np.isin(y, limits(c)).mean() for c, y in zip(cases, outputs, strict=True)]
        assert 0.02 < np.mean(clamped) < 0.33


@pytest.mark.parametrize(("op", "dtype"), KINDS)
def test_tails_and_batches(op, dtype):
    cases = round_of(op, dtype)
    summed = depth if op == "batch_matmul" else lambda case: case.inputs[0].shape[-1]
    assert set(map(summed, cases)) >= TAILS
    if dtype in ("int8", "int16"):
        assert {case.output_shape[-1] for case in cases} >= TAILS
    assert {case.output_shape[0] for case in cases} >= {1, 2, 3}


@pytest.mark.parametrize("op", CONVOLUTIONS + POOLS)
def test_fast_path_shapes_and_their_neighbours(op):
    seen = {
        (c.attributes.filter if op in POOLS else c.inputs[1].shape[1:3], a.stride, a.padding)
        for c in round_of(op, "int8")
        for a in [c.attributes]
    }
    assert seen >= {
        (filter, stride, padding)
        for filter in ((1, 1), (1, 3), (3, 1), (3, 3))
        for stride in ((1, 1), (1, 2), (2, 1), (2, 2))
        for padding in ("same", "valid")
    }


@pytest.mark.parametrize("op", CONVOLUTIONS[:2])
def test_a_single_row_is_dilated_with_channels_in_fours(op):
    rows = [c for c in round_of(op, "int8") if c.inputs[0].shape[1] == c.inputs[1].shape[1] == 1]
    dilated = [c for c in rows if c.attributes.dilation[1] > 1 and c.inputs[0].shape[3] % 4 == 0]
    assert {case.attributes.stride[1] for case in dilated} == {1, 2, 3}


def test_groups_dilations_and_depth_multipliers():
    plain, depthwise = round_of("conv_2d", "int8"), round_of("depthwise_conv_2d", "int8")
    assert {c.inputs[0].shape[3] // c.inputs[1].shape[3] for c in plain} == {1, 2, 3}
    assert {c.output_shape[3] // c.inputs[0].shape[3] for c in depthwise} >= TAILS
    for cases in (plain, depthwise):
        assert {c.attributes.dilation for c in cases} >= {(1, 2), (2, 1), (2, 3), (3, 2)}


@pytest.mark.parametrize("op", LINEAR[:4])
def test_every_form_of_weights_and_bias(op):
    forms = {
        (c.dtype, c.inputs[1].type, c.inputs[1].quant.per_channel, *(b.type for b in c.inputs[2:]))
        for c in round_of(op, "int8") + round_of(op, "int16")
    }
    biases = [("int8", ()), ("int8", ("int32",)), ("int16", ()), ("int16", ("int64",))]
    biases += [("int16", ("int32",))] * (op in ("conv_2d", "fully_connected"))
    wanted = {(dtype, "int8", each, *bias) for dtype, bias in biases for each in (False, True)}
    int4_scales = {"transpose_conv": (), "fully_connected": (False,)}.get(op, (False, True))
    wanted |= {("int8", "int4", each, *bias) for each in int4_scales for _, bias in biases[:2]}
    assert forms == wanted


@pytest.mark.parametrize("op", LINEAR)
def test_zero_points_are_drawn_separately(op):
    def rank(zero_point):
        return zero_point if zero_point in (-128, 127) else np.sign(zero_point)

    pairs = {
        (rank(c.inputs[0].zero_point), rank(c.output.zero_point)) for c in round_of(op, "int8")
    }
    assert len(pairs) == 25


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("op", LINEAR)
def test_factors_ties_and_long_sums(op, dtype):
    cases = round_of(op, dtype)
    sides, tie_signs = set(), set()
    for case in cases:
        steps, (low, high) = totals(case) * factors(case), limits(case)
        shown = (steps + case.output.zero_point > low) & (steps + case.output.zero_point < high)
        sides.update(np.broadcast_to(np.sign(factors(case) - 1), steps.shape)[shown])
        tie_signs.update(np.sign(steps[shown & (steps % 1 == 0.5)]))
    assert (sides, tie_signs) == ({-1, 0, 1}, {-1, 1})
    assert set(map(depth, cases)) >= {511, 512, 513}
    wide = [c for c in cases if accumulator_of(c) == "int64" and len(c.inputs) == 2] or cases
    assert max(abs(totals(case)).max() for case in wide) > (2**31 if dtype == "int16" else 2**23)


@pytest.mark.parametrize("rounding", ["double", "single"])
@pytest.mark.parametrize(
    ("op", "switch"),
    [
        *((op, "convolution") for op in CONVOLUTIONS),
        ("fully_connected", "fully_connected"),
        ("fully_connected", "per_channel_fully_connected"),
        ("batch_matmul", "batch_matmul"),
    ],
)
def test_a_product_of_scales_in_float32_shows(op, switch, rounding):
    other = Profile("other", **{switch: "product"})
    assert any(
        (golden(case, other, rounding) != golden(case, "tflm", rounding)).any()
        for case in round_of(op, "int8")
    )
