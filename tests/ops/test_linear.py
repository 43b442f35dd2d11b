"""The convolutions and matrix products: worked examples, refusals and tolerances."""

import numpy as np
import pytest

from harness import Case, Quant, Tensor, generate, golden
from harness.errors import InvalidCase, UndefinedCase
from tests.oracles import agrees, run_litert, run_tflm

ONE = Quant(1.0)
LINEAR = ("conv_2d", "depthwise_conv_2d", "transpose_conv", "fully_connected", "batch_matmul")


def codes(values, dtype="int8", scale=1.0, zero_point=0, shape=None):
    data = np.array(values, dtype)
    return Tensor(data.reshape(shape or data.shape), Quant(scale, zero_point))


def ones(*shape, dtype="int8", scale=1.0, zero_point=0):
    quant = None if dtype in ("float32", "int32", "int64") else Quant(scale, zero_point)
    return Tensor(np.ones(shape, dtype), quant)


def single_product(op, input, weight, *bias, dtype="int8", scales=(1.0, 1.0, 1.0)):
    shape = (1, 1) if op in ("fully_connected", "batch_matmul") else (1, 1, 1, 1)
    return Case(
        op,
        codes(input, dtype, scales[0], shape=shape),
        codes(weight, "int8", scales[1], shape=shape),
        *map(Tensor, bias),
        output=Quant(scales[2]),
    )


@pytest.mark.parametrize(
    ("profile", "rounding", "expected"),
    [
        ("tflm", "double", [1, -1, 2, -2]),
        ("tflm", "single", [0, 0, 1, -1]),
        ("litert", "double", [0, -1, 1, -2]),
    ],
)
def test_a_quarter_is_rounded_in_three_ways(profile, rounding, expected):
    input, weights = codes([[1], [-2], [5], [-6]], scale=0.5), ones(1, 1, scale=0.5)
    case = Case("fully_connected", input, weights, output=ONE)
    assert golden(case, profile, rounding).ravel().tolist() == expected


@pytest.mark.parametrize(
    ("bias", "expected"), [([np.int64([0])], 30001), ([], 30001), ([np.int32([0])], 30000)]
)
def test_a_wide_accumulator_shortens_the_multiplier(bias, expected):
    case = single_product("conv_2d", 30000, 7, *bias, dtype="int16", scales=(1.0, 1.0, 7.0))
    assert golden(case).item() == expected


@pytest.mark.parametrize("op", LINEAR)
def test_which_profiles_take_the_product_of_scales_in_float32(op):
    scales = tuple(map(float.fromhex, ("0x1.8f5c28p-2", "0x1.70a3d8p-4", "0x1.70a3d8p-2")))
    case = single_product(op, 25, 1, scales=scales)
    results = [golden(case, profile).item() for profile in ("tflm", "tflm-2021", "onert-micro")]
    assert results == {"fully_connected": [2, 3, 3], "batch_matmul": [2, 3, 2]}.get(op, [2, 2, 3])


@pytest.mark.parametrize("op", ["conv_2d", "depthwise_conv_2d"])
@pytest.mark.parametrize(("dtype", "expected"), [("int8", 2), ("uint8", 3)])
def test_in_2020_only_uint8_convolutions_took_that_product(op, dtype, expected):
    scales = tuple(map(float.fromhex, ("0x1.8f5c28p-2", "0x1.70a3d8p-4", "0x1.70a3d8p-2")))
    input, weights = (
        Tensor(np.full((1, 1, 1, 1), code, dtype), Quant(scale, 0))
        for code, scale in zip((25, 1), scales, strict=False)
    )
    case = Case(op, input, weights, output=Quant(scales[2], 0))
    assert golden(case, "tflm-2020").item() == expected


@pytest.mark.parametrize("op", ["conv_2d", "depthwise_conv_2d"])
def test_same_padding_is_sized_for_the_dilated_filter(op):
    input, weights = codes([1, 2, 3, 4], shape=(1, 1, 4, 1)), codes([1, 10], shape=(1, 1, 2, 1))
    assert golden(Case(op, input, weights, output=ONE, dilation=3)).ravel().tolist() == [
        30,
        41,
        2,
        3,
    ]


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"padding": "valid"}, [1, 10, 102, 20, 200]),
        ({"padding": "valid", "output_shape": (1, 1, 6, 1)}, [1, 10, 102, 20, 200, 0]),
        ({}, [1, 10, 102, 20]),
        ({"output_shape": (1, 1, 3, 1)}, [10, 102, 20]),
    ],
)
def test_transpose_conv_scatters(attributes, expected):
    input = codes([1, 2], "int16", shape=(1, 1, 2, 1))
    weights = codes([1, 10, 100], shape=(1, 1, 3, 1))
    case = Case("transpose_conv", input, weights, output=ONE, stride=(1, 2), **attributes)
    assert golden(case).ravel().tolist() == expected
    assert run_tflm(case).ravel().tolist() == expected


def test_a_sum_too_long_for_float32_is_exact():
    depth = 1001
    total = depth * 255 * 127  # odd, and above 2**24
    input = codes(np.full((1, depth), 127), zero_point=-128)
    bias = Tensor(np.int32([5 - total]))
    case = Case("fully_connected", input, codes(np.full((1, depth), 127)), bias, output=ONE)
    assert golden(case).item() == 5


@pytest.mark.parametrize(
    ("op", "input", "weights", "attributes"),
    [
        ("conv_2d", (2, 40, 37, 12), (5, 3, 3, 12), {}),
        ("conv_2d", (9, 9, 9, 32), (4, 3, 3, 16), {"dilation": (1, 2)}),
        ("conv_2d", (3, 90, 70, 4), (6, 3, 2, 2), {"stride": (1, 2)}),
        ("depthwise_conv_2d", (2, 70, 60, 3), (1, 3, 3, 6), {"dilation": 2}),
        ("depthwise_conv_2d", (2, 20, 21, 40), (1, 3, 2, 40), {"stride": (2, 1)}),
        ("transpose_conv", (2, 30, 20, 3), (4, 5, 4, 3), {"stride": (2, 3)}),
        ("fully_connected", (3, 700), (300, 700), {}),
    ],
)
def test_layers_that_are_computed_in_blocks(op, input, weights, attributes):
    random = np.random.default_rng(1)
    scales = random.uniform(0.5, 1, weights[3 if op == "depthwise_conv_2d" else 0])
    input, weights = (random.integers(-127, 128, shape) for shape in (input, weights))
    operands = codes(input, zero_point=-9), codes(weights, scale=scales)
    case = Case(op, *operands, output=Quant(999.0, 3), **attributes)
    assert agrees(case, run_tflm(case), golden(case))


def test_forms_that_only_litert_takes_or_that_converters_never_write(m4):
    random = np.random.default_rng(2)
    rows, weights = random.integers(-99, 99, (3, 7)), np.int8(random.integers(-8, 8, (2, 7)))
    image = codes(rows * 99, "int16", shape=(1, 3, 1, 7))
    output, bias = Quant(21.3), Tensor(np.int32([700, -900]))
    cases = [
        Case("fully_connected", codes(rows), Tensor(weights, Quant([1, 2]), bits=4), output=output),
        Case("fully_connected", codes(rows), codes(weights, zero_point=5), output=output),
        Case("transpose_conv", image, codes(weights, shape=(2, 1, 1, 7)), bias, output=output),
    ]
    assert all(agrees(case, run_litert(case), golden(case, "litert")) for case in cases)
    m4.check_all(cases)


IMAGE, FILTERS = ones(1, 4, 4, 2), ones(3, 3, 3, 2)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("conv_2d", (ones(4, 4, 2), FILTERS), {}, r"\[batches, height, width, channels\]"),
        ("conv_2d", (IMAGE, ones(3, 3, 3, 3)), {}, "into groups"),
        ("conv_2d", (IMAGE, ones(3, 3, 3, 1)), {}, "into groups"),
        ("conv_2d", (IMAGE, FILTERS, ones(2, dtype="int32")), {}, "one value per output channel"),
        ("conv_2d", (IMAGE, FILTERS, ones(3, dtype="int64")), {}, "is int64. Use int32"),
        ("conv_2d", (IMAGE, ones(3, 3, 3, 2, dtype="uint8")), {}, "Use int8 or int4"),
        ("conv_2d", (IMAGE, ones(3, 3, 3, 2, zero_point=1)), {}, "symmetric"),
        ("conv_2d", (IMAGE, Tensor(FILTERS.data)), {}, "needs a Quant"),
        ("conv_2d", (IMAGE, FILTERS), {"output": None}, "needs output=Quant"),
        ("conv_2d", (ones(1, 4, 4, 2, dtype="int16", zero_point=1), FILTERS), {}, "symmetric"),
        ("conv_2d", (IMAGE, FILTERS), {"padding": "valid", "dilation": 2}, "spans 5 cells"),
        ("conv_2d", (IMAGE, FILTERS), {"dilation": 10**6}, "With its padding"),
        ("conv_2d", (IMAGE, FILTERS), {"stride": 0}, "stride"),
        ("conv_2d", (ones(1, 1, 1, 1, dtype="float32"),) * 2, {}, "not quantized"),
        ("depthwise_conv_2d", (IMAGE, FILTERS), {}, "a multiple of 2"),
        ("depthwise_conv_2d", (IMAGE, ones(1, 3, 3, 3)), {}, "a multiple of 2"),
        (
            "depthwise_conv_2d",
            (ones(1, 4, 4, 2, dtype="int16"), ones(1, 3, 3, 2), ones(2, dtype="int32")),
            {},
            "Use int64",
        ),
        ("transpose_conv", (IMAGE, ones(3, 3, 3, 1)), {}, "last extent 2"),
        ("transpose_conv", (IMAGE, Tensor(FILTERS.data, ONE, bits=4)), {}, "is int4"),
        *(
            ("transpose_conv", (IMAGE, FILTERS), {"output_shape": shape}, r"get \[1, 4, 4, 3\]")
            for shape in ((1, 5, 4, 3), (2, 4, 4, 3), (1, 4, 4, 2), (1, 4), (1, 4, 4, 3, 1))
        ),
        ("fully_connected", (ones(2, 5), ones(3, 4)), {}, "rows of 4"),
        ("fully_connected", (ones(2, 2), ones(3, 4)), {"keep_num_dims": True}, "rows of 4"),
        ("fully_connected", (ones(2, 4), ones(4)), {}, r"\[units, depth\]"),
        ("fully_connected", (ones(4), ones(2, 4, scale=[1, 2], zero_point=1)), {}, "symmetric"),
        (
            "fully_connected",
            (ones(4, dtype="uint8"), ones(2, 4, dtype="uint8", scale=[1, 2])),
            {},
            "one scale",
        ),
        ("batch_matmul", (ones(2, 3), ones(2, 3)), {}, "rows of 3 and columns of 2"),
        ("batch_matmul", (ones(2, 2, 2), ones(3, 2, 2)), {}, "do not broadcast"),
        ("batch_matmul", (ones(2), ones(2, 2)), {}, "2 to 5 dimensions"),
        ("batch_matmul", (ones(2, 2, dtype="int16"), ones(2, 2)), {}, "Use int16"),
    ],
)
def test_parts_that_do_not_fit_are_refused(op, inputs, attributes, message):
    with pytest.raises(InvalidCase, match=message):
        Case(op, *inputs, **{"output": ONE} | attributes)


def floats(op, input, weights):
    return Case(op, *(Tensor(np.float32(x).reshape(1, 1, 1, -1)) for x in (input, weights)))


HALF = (1.0, 1.0, 2.0)


@pytest.mark.parametrize(
    ("case", "profile", "message"),
    [
        (
            single_product("conv_2d", 1, 1, np.int32([2**31 - 1]), scales=HALF),
            "tflm",
            "accumulator",
        ),
        (single_product("conv_2d", 1, 1, np.int32([2**30])), "tflm", "rescaled"),
        (single_product("conv_2d", 1, 1, np.int64([2**47]), dtype="int16"), "tflm", "48 bits"),
        (single_product("conv_2d", 1, 1, np.int64([2**63 - 1]), dtype="int16"), "tflm", "48 bits"),
        (single_product("conv_2d", 1, 1, np.int64([2**40]), dtype="int16"), "tflm", "rescaled"),
        (single_product("conv_2d", 1, 1, dtype="int16", scales=(128, 1, 1)), "tflm", "below 128"),
        (single_product("fully_connected", 9, 9, scales=(1e9, 1, 1)), "litert", "rescaled"),
        (
            single_product("fully_connected", 0, 0, np.int32([2**31 - 1])).replace(
                output=Quant(1.0, 1)
            ),
            "litert",
            "rescaled",
        ),
        (floats("conv_2d", [3e38, 3e38, -3e38], [1, 1, 1]), "tflm", "order of the additions"),
        (floats("conv_2d", [1], [np.inf]), "tflm", "finite weights"),
    ],
)
def test_cases_with_no_answer_are_refused(case, profile, message):
    with pytest.raises(UndefinedCase, match=message):
        golden(case, profile)


def test_infinity_is_clamped_unless_the_operator_has_no_activation():
    assert golden(floats("conv_2d", [np.inf], [2])).item() == np.finfo(np.float32).max
    assert golden(floats("batch_matmul", [np.inf], [2])).item() == np.inf


@pytest.mark.parametrize("size", [1e-22, 1.0, 1e15])
def test_the_tolerance_admits_every_order_and_no_lost_term(size):
    random = np.random.default_rng(3)
    input, weights = np.float32(random.uniform(0.5, 1, (2, 1, 200)) * size)
    weights[0, ::2] *= -1
    case = Case("fully_connected", Tensor(input), Tensor(weights))
    expected, terms = golden(case), (input * weights).ravel()
    flushed = terms * (abs(terms) >= np.finfo(np.float32).smallest_normal)
    for order in (terms, terms[::-1], np.sort(terms), flushed):
        assert agrees(case, order.cumsum()[-1].reshape(1, 1), expected)
    if flushed.any():
        assert not agrees(case, terms[1:].sum().reshape(1, 1), expected)


@pytest.mark.parametrize("op", LINEAR)
def test_the_tolerance_is_too_tight_for_half_precision(op):
    def in_half_precision(case):
        return case.replace([Tensor(np.float32(np.float16(t.data))) for t in case.inputs])

    cases = list(generate(op, "float32", 40))
    assert sum(agrees(case, golden(in_half_precision(case)), golden(case)) for case in cases) < 8
