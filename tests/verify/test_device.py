import pickle

import numpy as np
import pytest

from harness import Case, HarnessError, Quant, Tensor, connect, exhaustive, generate, golden
from harness.arithmetic.profiles import PRESETS
from harness.build.kernel_set import KernelSet
from harness.operators import all_operators
from harness.ops.recipes import noise
from harness.verify.faults import Difference
from tests.verify.faulty import product_of


@pytest.fixture(scope="module")
def evk():
    with connect("virtual-evkmimx8mq") as device:
        yield device


def traffic(device, case):
    before = device.bytes_sent + device.bytes_received
    device.check(case)
    return device.bytes_sent + device.bytes_received - before


@pytest.mark.parametrize("op", sorted(all_operators()))
def test_every_plan_passes_on_the_reference_kernels(m4, op):
    for dtype in all_operators()[op].types:
        cases = generate(op, dtype, seed=7, count=min(len(generate(op, dtype)), 100))
        before = m4.ledger.verified
        m4.check_all(cases)
        assert m4.ledger.verified - before == len(cases)


@pytest.mark.parametrize(
    ("profile", "rounding"), [*((name, "double") for name in PRESETS), ("tflm", "single")]
)
def test_the_reference_kernels_follow_the_profile(profile, rounding):
    kernels = KernelSet(name="reference", adapter="reference", profile=profile, rounding=rounding)
    ops = ("add", "sub", "mul", "conv_2d", "fully_connected", "batch_matmul", "softmax", "mean")
    with connect("virtual-m4", kernels) as device:
        for op in ops:
            device.check_all(generate(op, "int16", count=60))
            device.check_all(generate(op, "int8", count=15))
        assert device.ledger.verified == 75 * len(ops)


def test_an_exhaustive_case_costs_little_on_the_wire(m4, evk):
    case = exhaustive(generate("add", "int8")[0])
    assert traffic(m4, case) <= 196
    assert min(traffic(evk, case) for _ in range(3)) <= 196  # a slow reply is asked after
    assert np.array_equal(evk.run(case).output, golden(case))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "int64"])
def test_noise_travels_as_a_seed(m4, dtype):
    tensor = noise((7, 1001), dtype, None, 2**32 - 5)
    case = Case("maximum", tensor, tensor)
    assert traffic(m4, case) < 200
    assert np.array_equal(m4.run(case).output, tensor.data)
    assert len(np.unique(tensor.data)) > 250


def test_a_case_may_fill_the_board_but_not_overflow_it(evk):
    def case(size):
        data = Tensor(np.resize(np.arange(251, dtype=np.uint8), size))
        return Case("maximum", data, data)

    arena = evk.target.greeting.arena
    evk.check_all([case(5), case(arena // 3 - 250), case(7)])
    with pytest.raises(HarnessError, match=rf"needs [\d,]+ bytes of RAM.* has {arena:,}"):
        evk.check(case(arena // 3))


def test_the_device_can_be_used_while_cases_are_being_made(m4):
    def cases():
        for index, case in enumerate(generate("add", "int8", count=600)):
            if index % 97 == 0:
                assert m4.run(product_of(2)).output.tolist() == [-100, -100]
            yield case

    before = m4.ledger.verified
    m4.check_all(cases())
    assert m4.ledger.verified - before == 600


def test_refilling_an_array_does_not_change_a_case(m4):
    data = np.int8([1, 2, 3])
    case = Case("maximum", Tensor(data, Quant(1.0)), Tensor(np.int8(0), Quant(1.0)))
    data[:] = 9
    assert m4.run(case).output.tolist() == [1, 2, 3]


def test_kernels_that_are_no_path_are_refused():
    with pytest.raises(HarnessError, match="path of a file, not None"), connect("virtual-m4", None):
        pass


def test_a_closed_device_says_so():
    with connect("virtual-m4") as device:
        pass
    with pytest.raises(HarnessError, match="closed"):
        device.check(product_of(1))


def test_a_case_survives_pickling():
    assert pickle.loads(pickle.dumps(product_of(3))) == product_of(3)


def test_a_nan_is_not_given_as_the_size_of_a_difference():
    difference = Difference(np.float32([1, 2]), np.float32([np.nan, 3]), np.array([True, True]))
    assert str(difference) == "2 of 2 elements differ, with NaN on one side"
