"""Against a release build of onert-micro for the Cortex-M4, with its "mcu" kernels."""

import numpy as np
import pytest

from harness import Case, Mismatch, Quant, Tensor, exhaustive, generate
from harness.errors import Unsupported
from tests.adapters.libraries import connect_to


@pytest.fixture(scope="module")
def library():
    with connect_to("KERNEL_HARNESS_ONERT_MICRO", "onert-micro") as device:
        yield device


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        *((op, "int8") for op in ("add", "sub", "max_pool_2d", "average_pool_2d")),
        *((op, "float32") for op in ("add", "less", "depthwise_conv_2d", "pad", "transpose")),
    ],
)
def test_generated_cases_match(library, op, dtype):
    before = library.ledger.verified
    cases = generate(op, dtype, count=12)
    library.check_all(case for case in cases if 1 <= len(case.output_shape) <= 4)
    assert library.ledger.verified - before >= 6


def test_an_exhaustive_case_travels_as_a_recipe(library):
    operand = Tensor(np.int8([1]), Quant(0.3, 5))
    before = library.bytes_sent
    library.check(exhaustive(Case("add", operand, operand, output=Quant(0.7, -3))))
    assert library.bytes_sent - before < 1024


@pytest.mark.parametrize(
    ("op", "reason"), [("add", "not support"), ("conv_2d", "scales"), ("quantize", "these types")]
)
def test_what_the_library_refuses_is_declined(library, op, reason):
    with pytest.raises(Unsupported, match=reason):
        library.check_all(generate(op, "uint8", count=2))


def test_a_kernel_that_does_nothing_and_says_nothing_is_not_declined(library):
    operand = Tensor(np.int32([1, 2]))
    with pytest.raises(Mismatch, match="unwritten"):
        library.check(Case("maximum", operand, operand))


def test_a_check_that_fails_for_no_stated_limit_is_not_declined(library):
    with pytest.raises(Mismatch, match="error status"):
        library.check(Case("reshape", Tensor(np.float32([1])), shape=()))
