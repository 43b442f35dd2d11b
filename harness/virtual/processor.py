"""Executes Thumb code until something happens that Unicorn does not handle by itself."""

import struct
from collections.abc import Iterator
from enum import Enum, IntFlag, auto
from typing import NamedTuple

import unicorn
from unicorn import arm_const as arm
from unicorn.unicorn_py3.unicorn import UcError

from harness.virtual.bus import Bank, Bus, BusError
from harness.virtual.engine import Engine


class Model(NamedTuple):
    unicorn: int
    cpuid: int
    #: ARMv6-M: no VTOR and no fault status registers.
    baseline: bool = False


MODELS = {
    "cortex-m0": Model(arm.UC_CPU_ARM_CORTEX_M0, 0x410CC200, baseline=True),
    "cortex-m3": Model(arm.UC_CPU_ARM_CORTEX_M3, 0x412FC231),
    "cortex-m4": Model(arm.UC_CPU_ARM_CORTEX_M4, 0x410FC241),
    "cortex-m7": Model(arm.UC_CPU_ARM_CORTEX_M7, 0x411FC272),
    "cortex-m33": Model(arm.UC_CPU_ARM_CORTEX_M33, 0x410FD213),
}

PC, SP, LR = arm.UC_ARM_REG_PC, arm.UC_ARM_REG_SP, arm.UC_ARM_REG_LR
MSP, PSP, CONTROL = arm.UC_ARM_REG_MSP, arm.UC_ARM_REG_PSP, arm.UC_ARM_REG_CONTROL
XPSR = arm.UC_ARM_REG_XPSR
THUMB = 1 << 24


class Fault(IntFlag):
    """The bits of CFSR."""

    NONE = 0
    IACCVIOL = 1 << 0
    IBUSERR = 1 << 8
    PRECISERR = 1 << 9
    UNSTKERR = 1 << 11
    STKERR = 1 << 12
    BFARVALID = 1 << 15
    UNDEFINSTR = 1 << 16
    INVSTATE = 1 << 17
    INVPC = 1 << 18
    NOCP = 1 << 19
    STKOF = 1 << 20
    UNALIGNED = 1 << 24


class Reason(Enum):
    INTERRUPTED = auto()
    SLEEP = auto()
    BREAKPOINT = auto()
    SUPERVISOR_CALL = auto()
    EXCEPTION_RETURN = auto()
    FAULT = auto()


class Stop(NamedTuple):
    reason: Reason
    fault: Fault = Fault.NONE
    address: int = 0


#: By QEMU's EXCP_ numbers. With no MPU, only misalignment raises a data abort.
_TRAPS = {
    2: Stop(Reason.SUPERVISOR_CALL),
    3: Stop(Reason.FAULT, Fault.IACCVIOL),
    4: Stop(Reason.FAULT, Fault.UNALIGNED),
    7: Stop(Reason.BREAKPOINT),
    8: Stop(Reason.EXCEPTION_RETURN),
    17: Stop(Reason.FAULT, Fault.NOCP),
    19: Stop(Reason.FAULT, Fault.STKOF),
    22: Stop(Reason.FAULT, Fault.UNALIGNED),
}
_UNDEFINED = Stop(Reason.FAULT, Fault.UNDEFINSTR)
_YIELD_AND_WFE = (b"\x10\xbf", b"\x20\xbf")
_UDF = 0xDE
#: Never executable, in the architecture's memory map.
_PERIPHERAL_SPACE = range(0x4000_0000, 0x6000_0000)


class _Block(NamedTuple):
    instructions: int
    #: The address of its first floating-point instruction.
    floating: int | None


class Processor:
    """Only interrupt() may be called while another thread is in run()."""

    def __init__(self, model: Model, bus: Bus) -> None:
        self._bus = bus
        self._engine = Engine(model.unicorn, self._on_block)
        self._uc = self._engine.uc
        self._uc.hook_add(unicorn.UC_HOOK_INTR, self._on_trap)
        self._at_reset = self._uc.context_save()
        self._at_bad_access = None
        self._blocks: dict[tuple[int, int], _Block] = {}
        self._stop: Stop | None = None
        self._interrupted = self._counting = self._fpu_blocked = False
        #: Goes up, by a whole block at its start, while `watched`.
        self.instructions = 0

    def map_bus(self) -> None:
        for start, bank in self._bus.banks:
            self._engine.map_bank(start, bank)
        for start, size, peripheral in self._bus.peripherals:
            self._engine.map_peripheral(start, size, peripheral)
        for first, last in _outside_quick_ram(self._bus):
            self._uc.hook_add(unicorn.UC_HOOK_MEM_INVALID, self._on_bad_access, None, first, last)

    def set_writable(self, bank: Bank, writable: bool) -> None:
        bank.writable = writable
        for start, mapped in self._bus.banks:
            if mapped is bank:
                self._engine.protect_bank(start, bank)

    def __getitem__(self, register: int) -> int:
        return int(self._uc.reg_read(register))

    def __setitem__(self, register: int, value: int) -> None:
        if register == PC:  # Unicorn takes the Thumb state from bit 0.
            value = value & ~1 | bool(self[XPSR] & THUMB)
        with_ge_flags = arm.UC_ARM_REG_XPSR_NZCVQG if register == XPSR else register
        self._uc.reg_write(with_ge_flags, value & 0xFFFFFFFF)
        if register in (XPSR, CONTROL):
            # Only this write makes Unicorn refresh its cached copy of the mode.
            self._uc.reg_write(arm.UC_ARM_REG_APSR_NZCV, self[XPSR])

    def reset(self) -> None:
        self._uc.context_restore(self._at_reset)
        self.forget_code()

    def forget_code(self) -> None:
        """Needed after the host has changed code, or the old translations would go on running."""
        self._uc.ctl_flush_tb()
        self._blocks.clear()

    @property
    def watched(self) -> bool:
        """Whether each block passes through Python, which is a hundred times slower."""
        return self._counting or self._fpu_blocked

    def watch(self, *, counting: bool, fpu_blocked: bool) -> None:
        self._counting, self._fpu_blocked = counting, fpu_blocked
        self._engine.report_blocks(self.watched or self._interrupted)

    def interrupt(self) -> None:
        """Makes run() return at the start of the next block."""
        self._interrupted = True
        self._engine.report_blocks(True)

    def entry(self) -> int:
        """Where run() is to go on."""
        return self[PC] | bool(self[XPSR] & THUMB)

    def run(self, entry: int, limit: int = 0) -> Stop:
        self._stop = self._at_bad_access = None
        try:
            self._uc.emu_start(entry, 0, count=limit)
        except UcError:
            self._stop = self._stop or self._explain_refusal()
        self._interrupted = False
        self._engine.report_blocks(self.watched)
        if self._at_bad_access is not None:
            self._uc.context_restore(self._at_bad_access)
        return self._stop or Stop(Reason.SLEEP)

    def _end_run(self, stop: Stop) -> None:
        self._stop = self._stop or stop
        self._uc.emu_stop()

    def _explain_refusal(self) -> Stop:
        if not self[XPSR] & THUMB:
            return Stop(Reason.FAULT, Fault.INVSTATE)
        try:
            code = self._bus.read(self[PC] - 2, 4)
        except BusError:
            return _UNDEFINED
        # Unicorn refuses these two hints, but only after stepping over them.
        hinted = code[:2] in _YIELD_AND_WFE and code[3] != _UDF
        return Stop(Reason.INTERRUPTED) if hinted else _UNDEFINED

    def _on_trap(self, _uc: object, number: int, _data: object) -> None:
        self._end_run(_TRAPS.get(number, _UNDEFINED))

    def _on_bad_access(self, _uc: object, access: int, address: int, *_: object) -> bool:
        if self._stop is None:
            if access in (unicorn.UC_MEM_FETCH_UNMAPPED, unicorn.UC_MEM_FETCH_PROT):
                self._stop = Stop(Reason.FAULT, Fault.IBUSERR)
            else:
                self._stop = Stop(Reason.FAULT, Fault.PRECISERR | Fault.BFARVALID, address)
                # Inside an IT block Unicorn runs on past the fault.
                self._at_bad_access = self._uc.context_save()
        return False

    def _on_block(self, address: int, size: int) -> None:
        if self._interrupted:
            self._end_run(Stop(Reason.INTERRUPTED))
            return
        block = self._blocks.get((address, size))
        if block is None:
            block = self._blocks[address, size] = self._scan(address, size)
        if self._fpu_blocked and block.floating is not None:
            # The instructions before it in the block are not run.
            self._end_run(Stop(Reason.FAULT, Fault.NOCP, block.floating))
        else:
            self.instructions += block.instructions

    def _scan(self, address: int, size: int) -> _Block:
        instructions = list(_decode(bytes(self._uc.mem_read(address, size))))
        floating = (address + offset for offset, is_floating in instructions if is_floating)
        return _Block(len(instructions), next(floating, None))


def _outside_quick_ram(bus: Bus) -> Iterator[tuple[int, int]]:
    """The first and last address of each stretch that is not RAM in the peripheral space.

    A store takes Unicorn some 14 times as long if its page could hold code, or has any hook.
    """
    first = 0
    for start, bank in sorted(bus.banks, key=lambda mapped: mapped[0]):
        end = start + bank.size
        if bank.writable and start in _PERIPHERAL_SPACE and end - 1 in _PERIPHERAL_SPACE:
            if first < start:
                yield first, start - 1
            first = end
    yield first, 0xFFFF_FFFF


def _decode(code: bytes) -> Iterator[tuple[int, bool]]:
    """Each instruction's offset, and whether it is for coprocessor 10 or 11, the FPU."""
    halves = enumerate(half for (half,) in struct.iter_unpack("<H", code))
    for index, first in halves:
        second = next(halves, (0, 0))[1] if first >= 0xE800 else 0
        yield 2 * index, first & 0xEC00 == 0xEC00 and second & 0x0E00 == 0x0A00
