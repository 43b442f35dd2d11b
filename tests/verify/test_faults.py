"""Each kind of fault is caught by the general cases, named rightly, and shrunk."""

import re
from math import prod

import numpy as np
import pytest

from harness import Case, HarnessError, Mismatch, Quant, Tensor, connect, exhaustive, generate
from harness.errors import CaseTooLarge, Unsupported
from harness.operators import all_operators
from harness.ops.custom import define_operator
from harness.ops.recipes import noise
from harness.verify.faults import Fault
from harness.verify.shrinking import shrink
from tests.verify.faulty import faulty_kernel_set, product_of


def caught(device, cases):
    with pytest.raises(Mismatch) as raised:
        device.check_all(cases)
    return raised.value


@pytest.mark.parametrize("op", ["mul", "fully_connected", "max_pool_2d"])
def test_without_its_fault_the_kernel_passes(tmp_path, op):
    with connect("virtual-m4", faulty_kernel_set(tmp_path, "NONE")) as device:
        device.check_all(generate(op, "int8"))
        assert device.ledger.verified > 50


@pytest.mark.parametrize(
    ("fault", "kind", "words", "most_outputs"),
    [
        ("BATCH_OFFSET", "wrong-value", "differ", 3),
        ("MIDDLE_AXIS", "wrong-value", "differ", 4),
        ("ZERO_POINT_NARROWED", "wrong-value", r"Quant\(\S+, -128\)", 1),
        ("SWAPPED_SCALES", "wrong-value", "differ", 1),
        ("NO_LEFT_SHIFT", "wrong-value", "differ", 1),
        ("NO_UPPER_CLAMP", "wrong-value", "not clamped above\n", 1),
        ("TIES_UP", "wrong-value", "by up to 1\\.", 1),
        ("SINGLE_ROUNDING", "wrong-value", "matches single rounding", 1),
        ("WRONG_TAIL", "wrong-value", r"only the last \d+ of \d+ elements", 17),
        ("DSP_ONLY", "wrong-value", "differ", 1),
        ("SKIPPED_TAIL", "unwritten-output", "left 1 of 17 output elements unwritten", 17),
        ("WRITE_AFTER", "stray-write", r"3 bytes after the output, at \+0 to \+2", 5),
        ("WRITE_BEFORE", "stray-write", "1 byte before the output, at -1", 5),
        ("FAR_WRITE", "stray-write", r"1 byte after the output, at \+700 ", 5),
        ("SMALL_SCRATCH", "stray-write", "2 bytes after its scratch", 5),
        ("STALE_SCRATCH", "depends-on-scratch", "what its scratch held", 5),
        ("CHANGED_INPUT", "modified-input", "modified input 'a'", 5),
        ("USED_OVER_READ", "depends-on-surroundings", "bytes around the buffers", 5),
        ("IDLE_OVER_READ", "over-read", "read 3 bytes past an input", 5),
        ("ALIGNED_DOWN", "depends-on-alignment", "only when the buffers are aligned", 5),
        ("DEEP_STACK", "stack-overflow", "8,192-byte stack", 5),
        ("CRASH", "crash", r"in jump_off_a_cliff \(faulty_kernels.c:\d+\).*undefined instr", 5),
        ("WILD_WRITE", "crash", "unmapped memory at 0xc0000000", 5),
        ("JUMP_TO_DATA", "crash", "a jump into memory that may not hold code", 5),
        ("ERROR_STATUS", "error-status", r"status -3(?s:.*)count -5 is \\x1b\[31m\[red\]<b>", 5),
        ("ALIGNED_OR_ERROR", "error-status", "does not when its buffers are aligned", 5),
        ("ABORT", "abort", "assertion failed", 5),
    ],
)
def test_elementwise_fault(tmp_path, fault, kind, words, most_outputs):
    few = kind != "wrong-value"
    with connect("virtual-m4", faulty_kernel_set(tmp_path, fault)) as device:
        device.shrink_seconds = 120
        mismatch = caught(device, generate("mul", "int8", count=12 if few else None))
        assert [failure.kind for failure in mismatch.failures] == [kind]
        assert re.search(words, str(mismatch)), str(mismatch)
        minimal = mismatch.failures[0].minimal.case
        assert prod(minimal.output_shape) <= most_outputs
        assert caught(device, [minimal]).failures[0].kind == kind
        if few:
            device.check(product_of(4))


@pytest.mark.parametrize(
    ("fault", "op", "words", "most_outputs"),
    [
        ("CHANNEL_SCALE", "fully_connected", "differ", 5),
        ("WRAPPING_SUM", "fully_connected", "differ", 1),
        ("FAST_PATH", "max_pool_2d", r"filter=\(1, 2\)", 2),
    ],
)
def test_network_fault(tmp_path, fault, op, words, most_outputs):
    with connect("virtual-m4", faulty_kernel_set(tmp_path, fault)) as device:
        device.shrink_seconds = 5 if fault == "WRAPPING_SUM" else 120
        mismatch = caught(device, generate(op, "int8"))
    assert [failure.kind for failure in mismatch.failures] == ["wrong-value"]
    assert re.search(words, str(mismatch)), str(mismatch)
    if fault != "WRAPPING_SUM":
        assert prod(mismatch.failures[0].minimal.case.output_shape) <= most_outputs


def test_one_wrong_channel_is_pointed_out(tmp_path):
    image = Tensor(np.full((3, 2), 20, np.int8), Quant(1.0))
    weights = Tensor(np.ones((6, 2), np.int8), Quant([1, 1, 1, 1, 2, 1]))
    with connect("virtual-m4", faulty_kernel_set(tmp_path, "CHANNEL_SCALE")) as device:
        mismatch = caught(device, [Case("fully_connected", image, weights, output=Quant(1.0))])
    assert mismatch.failures[0].explanations == ["only channel 4"]


def test_a_path_that_only_one_build_takes(tmp_path):
    with connect("virtual-m0", faulty_kernel_set(tmp_path, "DSP_ONLY")) as device:
        device.check_all(generate("mul", "int8", count=10))
        assert device.ledger.verified == 10


@pytest.mark.parametrize("board", ["virtual-m4", "virtual-evkmimx8mq"])
def test_one_wrong_pair_is_found_among_all(tmp_path, board):
    with connect(board, faulty_kernel_set(tmp_path, "ONE_PAIR")) as device:
        (failure,) = caught(device, [exhaustive(product_of(1))]).failures
    assert np.argwhere(failure.first.difference.wrong).tolist() == [[77 + 128, -93 + 128]]
    assert failure.minimal.case.output_shape == (1,)


@pytest.mark.parametrize("board", ["virtual-m4", "virtual-m0", "virtual-evkmimx8mq"])
@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        ("HANG", "hang", "in spin_forever"),
        ("CRASH", "crash", "in jump_off_a_cliff"),
        ("DEEP_STACK", "stack-overflow", "overflowed"),
        ("LARGE_FRAME", "stack-overflow", "overflowed"),
        ("WRITE_AFTER", "stray-write", "3 bytes after"),
    ],
)
def test_the_runner_recovers_by_itself(tmp_path, board, fault, kind, words):
    with connect(board, faulty_kernel_set(tmp_path, fault)) as device:
        device.shrink_seconds = 0
        mismatch = caught(device, [product_of(3), product_of(5), product_of(4)])
        assert (mismatch.failures[0].kind, mismatch.failed, mismatch.checked) == (kind, 1, 3)
        assert words in mismatch.failures[0].first.summary
        assert device.ledger.verified == 2
        assert not device.target.tally["reset"] + device.target.tally["reload"]


def test_a_hang_with_interrupts_off_is_still_the_kernels(tmp_path):
    with connect("virtual-m4", faulty_kernel_set(tmp_path, "DEAF_HANG")) as device:
        assert caught(device, [product_of(5)]).failures[0].kind == "hang"
        device.check(product_of(4))


def test_a_kernel_that_overwrites_the_link_is_not_taken_for_a_broken_lab(tmp_path):
    with connect("virtual-m4", faulty_kernel_set(tmp_path, "RUNAWAY")) as device:
        assert caught(device, [product_of(5)]).failures[0].kind == "hang"
        device.check(product_of(4))


def test_an_intermittent_fault_is_not_retried_into_a_pass(tmp_path):
    with connect("virtual-m4", faulty_kernel_set(tmp_path, "EVERY_OTHER_TIME")) as device:
        mismatch = caught(device, [product_of(6)] * 3)
    assert [failure.kind for failure in mismatch.failures] == ["intermittent"]


def test_state_left_by_an_earlier_call_is_not_blamed_on_the_case(tmp_path):
    rescaled = product_of(4).replace(output=Quant(0.1, 0))
    with connect("virtual-m4", faulty_kernel_set(tmp_path, "CACHED_MULTIPLIER")) as device:
        (failure,) = caught(device, [product_of(4), rescaled]).failures
    assert failure.kind == "intermittent" and "right after a restart" in failure.first.summary


def test_a_changed_rounding_mode_does_not_spoil_later_verdicts(tmp_path):
    floats = exhaustive(Case("dequantize", Tensor(np.int8(0), Quant(0.1))))
    with connect("virtual-m4", faulty_kernel_set(tmp_path, "ROUNDING_MODE")) as device:
        assert caught(device, [product_of(5), floats]).failures[0].kind == "intermittent"
        device.check(floats)


def test_a_seeded_input_can_end_at_a_fence(tmp_path):
    seeded = noise((7,), "int8", Quant(0.5), 1)
    with connect("virtual-m4", faulty_kernel_set(tmp_path, "IDLE_OVER_READ")) as device:
        mismatch = caught(device, [Case("mul", seeded, seeded, output=Quant(9.0))])
    assert mismatch.failures[0].kind == "over-read"


def test_declared_slack_allows_just_that_over_read(tmp_path):
    with connect(
        "virtual-m4", faulty_kernel_set(tmp_path, "IDLE_OVER_READ", "read_slack = 3")
    ) as d:
        d.check(product_of(9))
    with connect(
        "virtual-m4", faulty_kernel_set(tmp_path, "IDLE_OVER_READ", "read_slack = 2")
    ) as d:
        assert caught(d, [product_of(9)]).failures[0].kind == "over-read"


def test_declared_alignment_is_kept(tmp_path):
    with connect("virtual-m4", faulty_kernel_set(tmp_path, "ALIGNED_DOWN", "alignment = 4")) as d:
        d.check_all(generate("mul", "int8", count=60))
        assert d.ledger.verified == 60


def test_declined_cases_are_counted_and_never_passed(tmp_path):
    with connect("virtual-m4", faulty_kernel_set(tmp_path, "DECLINES_ODD")) as device:
        device.check_all(map(product_of, range(1, 8)))
        assert (device.ledger.verified, device.ledger.declined) == (3, {"only even lengths": 4})
        with pytest.raises(Unsupported, match="only even lengths"):
            device.check(product_of(3))
        with pytest.raises(Unsupported, match="no kernel for add int8"):
            device.check_all(generate("add", "int8", count=2))
        with pytest.raises(Unsupported, match="no kernel for add int8"):
            device.check_all([generate("add", "int8")[0], product_of(2)])
        with pytest.raises(HarnessError, match="no cases"):
            device.check_all([])


def test_scratch_that_cannot_be_had_is_no_verdict(tmp_path):
    with connect("virtual-m4", faulty_kernel_set(tmp_path, "GREEDY")) as device:
        with pytest.raises(CaseTooLarge, match=r"needs 67,1\d\d,\d\d\d bytes"):
            device.check_all([product_of(6), product_of(2)])
        device.check(product_of(4))


def test_run_gives_wrong_values_but_not_a_crash(tmp_path):
    with connect("virtual-m4", faulty_kernel_set(tmp_path, "DSP_ONLY")) as device:
        assert device.run(product_of(2)).output.tolist() == [-99, -99]
    with (
        connect("virtual-m4", faulty_kernel_set(tmp_path, "CRASH")) as device,
        pytest.raises(Mismatch, match="jump_off_a_cliff"),
    ):
        device.run(product_of(5))


def test_shrinking_goes_on_when_a_users_golden_model_objects(request):
    @define_operator("thirds", types=["int8"])
    def thirds(case):
        assert case.inputs[0].data.size % 3 == 0
        return case.inputs[0].data

    def always_wrong(case):
        return Fault("wrong-value", case, "")

    request.addfinalizer(lambda: all_operators().pop("thirds"))
    fault = always_wrong(Case("thirds", Tensor(np.ones(12, np.int8))))
    assert shrink(fault, always_wrong, 10).case.output_shape == (3,)


def test_shrinking_keeps_the_scale_that_softmax_requires():
    def always_wrong(case):
        return Fault("wrong-value", case, "")

    logits = Tensor(np.int8([1, 2, 3]), Quant(0.123))
    fault = always_wrong(Case("softmax", logits, output=Quant(1 / 256, -128)))
    assert shrink(fault, always_wrong, 10).case.output == Quant(1 / 256, -128)
