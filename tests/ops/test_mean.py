import numpy as np
import pytest

from harness import Case, Quant, Tensor, generate, golden
from harness.errors import InvalidCase, UndefinedCase


def test_axes_may_repeat_and_count_from_the_back():
    values = Tensor(np.arange(24, dtype=np.float32).reshape(2, 3, 4))
    assert golden(Case("mean", values, axes=(0, -1, 2))).tolist() == [7.5, 11.5, 15.5]
    assert Case("mean", values, axes=1, keep_dims=True).output_shape == (2, 1, 4)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_codes_are_within_a_step_of_the_real_mean(dtype):
    limits = np.iinfo(dtype)
    for case in generate("mean", dtype):
        (source,), output = case.inputs, case.output
        axes = tuple({axis % source.data.ndim for axis in case.attributes.axes})
        real = (source.data.astype(float) - source.zero_point).mean(axes) * source.scale
        ideal = np.clip(real / output.scale + output.zero_point, limits.min, limits.max)
        assert abs(golden(case).ravel() - ideal.ravel()).max() <= 0.76  # two roundings


def test_the_float_tolerance_covers_any_order_of_summing():
    values = np.random.default_rng(0).normal(1, 3, (300, 50)).astype(np.float32)
    case = Case("mean", Tensor(values), axes=0)
    expected = golden(case)
    tolerance = case.operator.tolerance(case, expected)
    for order in (values, np.sort(values, 0), np.sort(values, 0)[::-1]):
        assert (abs(order.cumsum(0)[-1] / 300 - expected) <= tolerance).all()
    assert tolerance.max() < 1e-4


def test_refusals():
    with pytest.raises(InvalidCase, match="axis 2"):
        Case("mean", Tensor(np.float32([[1, 2]])))
    with pytest.raises(UndefinedCase, match="overflow float32"):
        golden(Case("mean", Tensor(np.float32([3e38, 3e38, -3e38])), axes=0))
    full = Tensor(np.full(70_000, 32767, np.int16), Quant(1.0))
    with pytest.raises(UndefinedCase, match="overflows int32"):
        golden(Case("mean", full, output=Quant(1.0), axes=0))
