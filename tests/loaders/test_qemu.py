import os
import re
import signal
import threading
from enum import IntEnum
from pathlib import Path

import numpy as np
import pytest

from harness import Case, HarnessError, Mismatch, Quant, Tensor, connect, generate
from tests.programs import GCC, QEMU, need

M4, M55 = "mps2-an386-qemu", "corstone300-qemu"
SOURCE = Path(__file__).with_name("unruly_kernels.c")
Deed = IntEnum("Deed", re.search(r"enum \{(.*?)\}", SOURCE.read_text(), re.DOTALL)[1], start=0)


def doing(deed, amount=0):
    a = Tensor(np.int8([deed, amount, *range(-5, 6)]), Quant(1.0, 0))
    return Case("maximum", a, Tensor(a.data[::-1].copy(), a.quant), output=a.quant)


def unruly(folder, toolchain="zig", settings=""):
    need(QEMU, *[GCC] * (toolchain == "gcc"))
    path = folder / "unruly.toml"
    path.write_text(f"sources = ['{SOURCE}']\ntoolchain = '{toolchain}'\n{settings}")
    return path


def variant(folder, board, changes):
    path = folder / "variant.toml"
    path.write_text(f"extends = '{board}'\n{changes}")
    return path


def assert_caught(device, case, kind, words):
    device.shrink_seconds = 0
    with pytest.raises(Mismatch, match=words) as raised:
        device.check(case)
    assert [failure.kind for failure in raised.value.failures] == [kind]
    device.check(doing(Deed.NONE))


@pytest.fixture(
    scope="module", params=[(b, t) for b in (M4, M55) for t in ("zig", "gcc")], ids="-".join
)
def qemu(request, tmp_path_factory):
    board, toolchain = request.param
    with connect(board, unruly(tmp_path_factory.mktemp("qemu"), toolchain)) as device:
        yield device


def test_the_greeting_shows_what_the_core_has(qemu):
    said = qemu.describe()
    helium = " MVE MVE_FLOAT" * (qemu.board.name == M55)
    assert said["cpu"] == f"{qemu.board.cpu} DSP FPU{helium} MPU FENCES"
    assert said["emulated"] == "yes"
    assert said["compiler"].startswith(qemu.kernels.toolchain)


@pytest.mark.parametrize(
    ("deed", "kind", "words"),
    [
        (Deed.WRITE_CODE, "crash", r"in misbehave.* that the MPU keeps from it"),
        (Deed.WRITE_UART, "crash", "the MPU keeps from it at 0x(40004|59303)008"),
        (Deed.WRITE_RINGS, "crash", "the MPU keeps from it at 0x(21|60)000000"),
        (Deed.READ_NULL, "crash", "the MPU keeps from it at 0x00000000"),
        (Deed.HANG, "hang", r"stopped in misbehave \(unruly_kernels.c:\d+\)"),
        (Deed.TRAP, "crash", "an undefined instruction"),
        (Deed.DEEP_STACK, "stack-overflow", "8,192-byte stack"),
        (Deed.UNALIGNED_LDRD, "depends-on-alignment", "an unaligned access"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_the_runner_survives_a_fault_by_itself(qemu, deed, kind, words):
    assert_caught(qemu, doing(deed), kind, words)
    assert not qemu.target.tally["resynchronise"]


@pytest.mark.parametrize("amount", [1, 2, 3])
def test_a_word_that_straddles_the_end_of_an_input_is_an_over_read(qemu, amount):
    assert_caught(qemu, doing(Deed.WORD_OVER_READ, amount), "over-read", f"read {amount} byte")
    qemu.check(doing(Deed.WORD_OVER_READ, 0))


def test_instructions_are_counted_exactly(qemu):
    costs = [qemu.measure(doing(Deed.COUNT_DOWN, amount)) for amount in (1, 2, 5, 100, 100, 1)]
    counts = [cost.count - costs[0].count for cost in costs]
    assert counts[:3] == [0, 2 * 10007, 8 * 10007]
    # A long kernel also pays for the few ticks of the runner's clock that interrupt it.
    assert 0 <= counts[3] - 198 * 10007 < 100
    assert counts[4:] == [counts[3], 0]
    assert costs[0].unit == "instructions"


@pytest.mark.parametrize("board", [M4, M55])
def test_the_mpu_makes_fences_where_there_are_no_islands(tmp_path, board):
    with connect(variant(tmp_path, board, "memory.islands = []"), unruly(tmp_path)) as device:
        for amount in (1, 3, 20):
            case = doing(Deed.BYTE_OVER_READ, amount)
            assert_caught(device, case, "over-read", f"read {amount} byte")


def test_a_lockup_ends_qemu_and_is_blamed_on_the_kernel(tmp_path):
    with connect(M4, unruly(tmp_path)) as device:
        assert_caught(device, doing(Deed.LOCK_UP), "hang", "lock the core up")


def test_time_that_the_host_withholds_is_no_hang(tmp_path):
    with connect(M4, unruly(tmp_path)) as device:
        pid, done = device.target.loader._qemu.pid, threading.Event()

        def starve():
            # Longer than the 16 ticks that a kernel may take, were they ticks of real time.
            for _ in range(2):
                done.wait(0.005)
                os.kill(pid, signal.SIGSTOP)
                done.wait(0.8)
                os.kill(pid, signal.SIGCONT)

        (thread := threading.Thread(target=starve)).start()
        while thread.is_alive():
            device.check(doing(Deed.COUNT_DOWN, 127))
        assert not device.target.tally["resynchronise"]


@pytest.mark.parametrize("toolchain", ["zig", "gcc"])
def test_helium_floats_pass_only_if_the_kernel_set_admits_to_flushing(tmp_path, toolchain):
    values = Tensor(np.float32([1.5, 1e-40, -3e-41, 2.0, 7.0]))
    case = Case("add", values, values)
    with connect(M55, unruly(tmp_path, toolchain)) as device:
        assert_caught(device, case, "wrong-value", "2 of 5")
    with connect(M55, unruly(tmp_path, toolchain, "flushes_subnormals = true")) as device:
        device.check(case)


def test_the_reference_floats_stay_exact_beside_helium():
    need(QEMU)
    with connect(M55) as device:
        for op in ("add", "mul"):
            device.check_all(generate(op, "float32", count=60))


def test_the_users_flags_reach_gcc(tmp_path):
    def cost(flag):
        with connect(M4, unruly(tmp_path, "gcc", f"cflags = ['{flag}']")) as device:
            return device.measure(doing(Deed.NONE)).count

    assert cost("-O0") > cost("-Os")


def test_the_board_in_the_manual_works(tmp_path):
    need(QEMU)
    manual = (Path(__file__).parents[2] / "docs/board-files.md").read_text()
    board = tmp_path / "an500.toml"
    board.write_text(re.search(r"```toml\n(# an500.toml.*?)```", manual, re.DOTALL)[1])
    with connect(board) as device:
        device.check_all(generate("mul", "int8", count=20))
        assert device.describe()["cpu"] == "cortex-m7 DSP FPU MPU FENCES"


def test_a_serial_link_works_too(tmp_path):
    link = "link = { kind = 'serial', driver = 'cmsdk_uart.c' }"
    kernels = unruly(tmp_path, settings="defines = { kh_rings = 'kh_arena' }")
    with connect(variant(tmp_path, M4, link), kernels) as device:
        assert_caught(device, doing(Deed.TRAP), "crash", "an undefined instruction")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ("loader.command = ['no-such-qemu']", "no-such-qemu is not on PATH.*virtual-m4"),
        ("loader.machine = 'mps9'", "(?s)ended with status 1.*unsupported machine"),
        ("loader.shared.size = 0x20_0000", "(?s)ended with status 1.*Invalid RAM size"),
        ("link.address = 0x2200_0000", "inside loader.shared"),
        ("memory.data.start = 0x7000_0000", "The runner did not start. Check the board file"),
        ("memory.code.size = 1024", r"does not fit variant: it needs [\d,]+ bytes of code"),
    ],
)
def test_a_wrong_board_file_is_explained(tmp_path, changes, words):
    kernels = unruly(tmp_path)
    with pytest.raises(HarnessError, match=words), connect(variant(tmp_path, M4, changes), kernels):
        pass
