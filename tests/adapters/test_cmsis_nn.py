"""Against a build of CMSIS-NN for the Cortex-M4, which is not part of the project."""

from math import prod

import numpy as np
import pytest

from harness import Case, Mismatch, Quant, Tensor, exhaustive, generate
from harness.errors import Unsupported
from tests.adapters.libraries import connect_to

BOTH_WIDTHS = (
    *("add", "mul", "conv_2d", "depthwise_conv_2d", "fully_connected", "batch_matmul"),
    *("average_pool_2d", "max_pool_2d", "softmax"),
)
INT8_ONLY = ("maximum", "minimum", "transpose_conv", "reshape", "transpose", "pad", "concatenation")


@pytest.fixture(scope="module")
def library():
    with connect_to("KERNEL_HARNESS_CMSIS_NN", "CMSIS-NN") as device:
        yield device


def is_clear_of_the_librarys_faults(case):
    """Those in docs/libraries.md, with a margin."""
    first, last = case.inputs[0], case.inputs[min(1, len(case.inputs) - 1)]
    match case.op:
        case "maximum" | "minimum":
            return (1, 1) not in (first.shape[-2:], last.shape[-2:])
        case "conv_2d":
            one_group = last.shape[3] == first.shape[3]
            return one_group and (case.dtype == "int8" or prod(last.shape[1:]) <= 512)
        case "depthwise_conv_2d":
            return last.type == "int8" or first.shape[3] % 2 == 0
        case "transpose_conv":
            return case.attributes.stride == (1, 1)
        case "softmax":
            return first.shape[-1] > 1
        case "transpose":
            return case.attributes.perm != (0, 1)
    return True


@pytest.mark.parametrize(
    ("op", "dtype"),
    [(op, "int8") for op in (*BOTH_WIDTHS, *INT8_ONLY)]
    + [(op, "int16") for op in BOTH_WIDTHS]
    + [("concatenation", "uint8")],
)
def test_generated_cases_match(library, op, dtype):
    before = library.ledger.verified
    library.check_all(filter(is_clear_of_the_librarys_faults, generate(op, dtype)))
    assert library.ledger.verified - before >= 10


@pytest.mark.parametrize(
    ("op", "dtype", "scale", "output_scale"),
    [
        ("relu", "int8", 0.3, 0.3),
        ("relu6", "int8", 1, 1),
        ("relu", "int16", 0.3, 0.3),
        *((op, "int16", 2**n, 2**-15) for op in ("logistic", "tanh") for n in (-15, -12, -10)),
    ],
)
def test_activations_match_where_the_library_can_express_them(
    library, op, dtype, scale, output_scale
):
    zeros = Tensor(np.zeros(1, dtype), Quant(scale, 0))
    case = Case(op, zeros, output=Quant(output_scale, 0))
    if op.startswith("relu"):  # they count elements in 16 bits
        values = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max, dtype=dtype)
        library.check(case.replace([zeros.with_data(values)]))
    else:
        library.check(exhaustive(case))


def test_what_the_library_lacks_is_declined(library):
    quant = Quant(1, 0)
    row, scalar = Tensor(np.int8([1, 2]), quant), Tensor(np.int8([1]), quant)
    with pytest.raises(Unsupported, match="vectors of one length"):
        library.check(Case("add", row, scalar, output=quant))


@pytest.mark.parametrize("op", ["maximum", "minimum"])
def test_the_broadcast_fault_is_found_and_shrunk(library, op):
    with pytest.raises(Mismatch) as caught:
        library.check_all(generate(op, "int8"))
    assert prod(caught.value.failures[0].minimal.case.output_shape) <= 4
