"""Against a build of TFLite Micro for the Cortex-M4, with its reference kernels and assertions."""

import numpy as np
import pytest
from msgspec.structs import replace

import harness
from harness import Case, Mismatch, Quant, Tensor, exhaustive, generate
from harness.errors import CaseTooLarge, Unsupported
from harness.operators import all_operators
from tests.adapters.libraries import connect_to

UNIT = Quant(1, 0)
ONE = Tensor(np.int8([1]), UNIT)


@pytest.fixture(scope="module")
def library():
    with connect_to("KERNEL_HARNESS_TFLM", "TFLite Micro") as device:
        yield device


def is_clear_of_the_librarys_faults(case):
    """Those in docs/libraries.md."""
    return case.op != "depthwise_conv_2d" or len(case.inputs) == 3


@pytest.mark.parametrize(
    ("op", "dtype"),
    [(op, "int8") for op in sorted(all_operators())]
    + [("softmax", "int16")],  # its tables make the arena grow
)
def test_generated_cases_match(library, op, dtype):
    cases = list(filter(is_clear_of_the_librarys_faults, generate(op, dtype, count=6)))
    before = library.ledger.verified
    library.check_all(cases)
    assert library.ledger.verified - before == len(cases)


def test_an_exhaustive_case_travels_as_a_recipe(library):
    before = library.bytes_sent
    library.check(exhaustive(Case("mul", ONE, ONE, output=Quant(100, 3))))
    assert library.bytes_sent - before < 1024


@pytest.mark.parametrize(("op", "reason"), [("relu", "not support"), ("softmax", "these types")])
def test_what_the_library_refuses_is_declined(library, op, reason):
    with pytest.raises(Unsupported, match=reason):
        library.check_all(generate(op, "uint8", count=2))


def test_an_assertion_is_reported_with_its_place(library):
    with pytest.raises(Mismatch, match=r"(?s)aborted in tflite::QuantizeMult.*failed assertion"):
        library.run(Case("add", ONE, ONE, output=Quant(2**-20, 0)))
    library.check(Case("add", ONE, ONE, output=UNIT))


def test_an_error_comes_with_the_librarys_log(library):
    asymmetric = Tensor(np.int16([1]), Quant(1, 3))
    case = Case("mul", asymmetric, asymmetric, output=UNIT)
    with pytest.raises(Mismatch, match=r"(?s)error status 1.*zero_point.*failed to prepare"):
        library.run(case)


def test_scratch_beyond_the_boards_memory_is_no_fault(library):
    pixel = Tensor(np.ones((1, 1, 1, 1), np.int8), UNIT)
    side = int((library.target.greeting.arena / 3) ** 0.5)  # it wants an int32 for each output
    case = Case(
        "transpose_conv",
        *(pixel, pixel),
        output=UNIT,
        stride=(side, side),
        output_shape=(1, side, side, 1),
    )
    with pytest.raises(CaseTooLarge):
        library.run(case)


def test_only_the_chosen_operators_are_linked(library):
    chosen = replace(library.kernels, operators=("Less_Equal",))
    with harness.connect("virtual-m4", chosen) as device:
        assert [op for op in all_operators() if device.offers(op, "int8")] == ["less_equal"]
        assert len(device.target.image.binary) < len(library.target.image.binary) / 2
        device.check_all(generate("less_equal", "int8", count=4))
