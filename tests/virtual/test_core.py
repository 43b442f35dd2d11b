import struct
import time
from typing import NamedTuple

import pytest
from unicorn import arm_const as arm

from harness.virtual.bus import Bank, Bus
from harness.virtual.core import Core, State
from harness.virtual.processor import PC, Fault
from tests.virtual.programs import build, wait_until

RAM, RAM_SIZE = 0x20000000, 0x2000
TICKS, REPORT = RAM + 0x1000, RAM + 0x1010

# Each entry runs in thread mode on PSP, from a multiple of 0x80. The test picks one through r7.
ENTRIES = {
    "udf": "udf #1",
    "bkpt": "bkpt #1",
    "over_read": f"ldr r0, ={RAM + RAM_SIZE - 2}; ldrh r1, [r0]; ldrh r1, [r0, #2]",
    "write_code": "movs r0, #8; str r0, [r0]",
    "overflow": "1: push {r0-r3}; b 1b",
    "arm_state": "movs r0, #8; bx r0",
    "wild_jump": "ldr r0, =0x30000001; bx r0",
    "unaligned": f"ldr r0, ={RAM + 1}; ldr r1, [r0]",
    "dsp": ".inst.w 0xfb210002",  # smlad r0, r1, r2, r0
    "float": "nop; .inst.w 0xee300a00",  # vadd.f32 s0, s0, s0
    "hints": "yield; wfe",
    "spin": "1: b 1b",
    "sleep": "1: wfi; b 1b",
    "over_read_in_it": "movs r0, #1; lsls r0, #30; cmp r0, r0; .inst.n 0xbf04, 0x6801, 0x2000",
    "count": """
        ldr r0, =0xE000EDFC; ldr r1, =1 << 24; str r1, [r0]
        ldr r0, =0xE0001000; movs r1, #1; str r1, [r0]
        ldr r4, [r0, #4]
        1: .inst.w 0xf1a60601; cmp r6, #0; bne 1b
        ldr r5, [r0, #4]; subs r4, r5, r4
        movs r1, #0; str r1, [r0]""",
    # r4 and s0 count rounds. `ldrd r0, r1, [r0]` cannot be repeated once it has begun.
    "restart_hazard": f"""
        ldr r0, =0xE000ED88; ldr r1, =15 << 20; str r1, [r0]
        ldr r5, ={RAM + 0x1100}; adds r0, r5, #4; str r0, [r5]; movs r0, #1; str r0, [r5, #4]
        movs r4, #0; b 1f
        1: .inst.w 0xee004a10
        2: mov r0, r5; .inst.w 0xe9d00100
        .inst.w 0xee104a10; adds r4, r1; .inst.w 0xee004a10
        ldr r0, ={TICKS}; ldr r0, [r0]; subs r6, #1; cmp r0, #4; blo 2b
        adds r4, r6""",
}
SOURCE = f"""
.syntax unified
.section .vectors, "ax"
.word {RAM + RAM_SIZE}, reset, 0, fault
.fill 11, 4, 0
.word tick
.global reset
.thumb_func
reset:
    ldr r0, =0xE000E010; ldr r1, =0xFFFFF; str r1, [r0, #4]; movs r1, #7; str r1, [r0]
    ldr r0, ={RAM + 0x100}; msr psp, r0; movs r0, #2; msr control, r0; isb
    bx r7
.thumb_func
tick:
    ldr r0, ={TICKS}; ldr r1, [r0]; adds r1, #1; str r1, [r0]; bx lr
.thumb_func
fault:
    ldr r0, ={REPORT}; ldr r1, =0xE000ED28
    ldr r2, [r1]; ldr r3, [r1, #16]; mov r5, lr; mrs r6, psp; stm r0!, {{r2, r3, r5, r6}}
    sub sp, #32; ldr r0, =done; str r0, [sp, #24]; ldr r0, =1 << 24; str r0, [sp, #28]
    ldr r0, =0xFFFFFFF9; bx r0
done:
    ldr r0, ={REPORT}; mov r1, sp; str r4, [r0, #16]; str r1, [r0, #20]
    1: wfi; b 1b
.ltorg
""" + "".join(
    f".org {0x100 + 0x80 * index}\n{code}\nbl done\n.ltorg\n"
    for index, code in enumerate(ENTRIES.values())
)


def address_of(entry):
    return 0x100 + 0x80 * list(ENTRIES).index(entry)


def word(core, address):
    return int.from_bytes(core.bus.read(address, 4), "little")


class Report(NamedTuple):
    cfsr: int
    bfar: int
    exc_return: int
    psp: int
    r4: int
    final_sp: int


def report_of(core):
    wait_until(lambda: word(core, REPORT + 20))
    return Report(*struct.unpack("<6I", core.bus.read(REPORT, 24)))


@pytest.fixture
def start():
    cores = []

    def start(entry, cpu="cortex-m4", r6=0):
        binary = build(SOURCE, 0, "cortex-m0").binary
        code, bus = Bank(0x1000, writable=False), Bus()
        code.bytes[: len(binary)] = binary
        bus.add_bank(0, code)
        bus.add_bank(RAM, Bank(RAM_SIZE))
        cores.append(core := Core(cpu, bus, fpu=cpu != "cortex-m0"))
        core.power_on()
        with core.paused():
            core.reset()
            core.cpu[arm.UC_ARM_REG_R7] = address_of(entry) | 1
            core.cpu[arm.UC_ARM_REG_R6] = r6
        return core

    yield start
    for core in cores:
        core.close()


BUS_FAULT = Fault.PRECISERR | Fault.BFARVALID


@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m7", "cortex-m33"])
@pytest.mark.parametrize(
    ("entry", "cfsr", "bfar", "pc"),
    [
        ("udf", Fault.UNDEFINSTR, 0, address_of("udf")),
        ("bkpt", 0, 0, address_of("bkpt")),
        ("over_read", BUS_FAULT, RAM + RAM_SIZE, address_of("over_read") + 4),
        ("over_read_in_it", BUS_FAULT, 1 << 30, address_of("over_read_in_it") + 8),
        ("write_code", BUS_FAULT, 8, address_of("write_code") + 2),
        ("arm_state", Fault.INVSTATE, 0, 8),
        ("wild_jump", Fault.IBUSERR, 0, 0x30000000),
        ("float", Fault.NOCP, 0, address_of("float") + 2),
    ],
)
def test_the_firmware_handles_a_fault_and_returns_to_its_main_stack(
    start, cpu, entry, cfsr, bfar, pc
):
    core = start(entry, cpu)
    report = report_of(core)
    assert report[:4] == (cfsr, bfar, 0xFFFFFFFD, RAM + 0x100 - 32)
    assert word(core, report.psp + 24) == pc
    assert report.final_sp == RAM + RAM_SIZE


def test_the_handler_is_entered_when_the_frame_cannot_be_stacked(start):
    report = report_of(start("overflow"))
    assert (report.cfsr, report.bfar) == (BUS_FAULT | Fault.STKERR, RAM - 16)


@pytest.mark.parametrize("entry", ["unaligned", "dsp"])
def test_only_the_m0_rejects(start, entry):
    assert report_of(start(entry, "cortex-m0")).exc_return == 0xFFFFFFFD
    assert report_of(start(entry, "cortex-m4")).exc_return == 0


def test_hints_do_not_fault(start):
    assert report_of(start("hints")).exc_return == 0


@pytest.mark.parametrize("entry", ["spin", "sleep"])
def test_systick_interrupts_code_that_never_ends(start, entry):
    core = start(entry, "cortex-m0")
    wait_until(lambda: word(core, TICKS) >= 2)
    assert word(core, REPORT + 8) == 0


def test_systick_ignores_time_in_which_the_core_got_no_cpu(start):
    core = start("spin")
    with core.paused():
        before = word(core, TICKS)
        time.sleep(0.2)
        assert word(core, TICKS) == before
        core.system.elapse(1e12)
        core.system.tick_pending = False
        core.system.elapse(0)
        assert not core.system.tick_pending


@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m33"])
def test_pauses_and_ticks_leave_a_computation_intact(start, cpu):
    core = start("restart_hazard", cpu)
    while not word(core, REPORT + 20):
        with core.paused():
            assert core.state is not State.LOCKED_UP
        time.sleep(0.0001)
    report = report_of(core)
    assert (report.exc_return, report.r4) == (0, 0)


def test_the_cycle_counter_counts_instructions(start):
    short, long = (report_of(start("count", r6=rounds)).r4 for rounds in (10, 30010))
    assert long - short == 3 * 30000
    assert 30 <= short < 40


def test_a_debugger_halts_at_a_breakpoint_and_steps(start):
    core = start("spin")
    with core.paused():
        core.debugged = True
        core.reset()
        core.cpu[arm.UC_ARM_REG_R7] = address_of("bkpt") | 1
    wait_until(lambda: core.state is State.HALTED)
    with core.paused():
        assert core.cpu[PC] == address_of("bkpt")
        core.cpu[PC] = address_of("over_read")
        core.step()
        assert (core.state, core.cpu[PC]) == (State.HALTED, address_of("over_read") + 2)
