"""Exception entry and return as the ARMv7-M manual gives them. Unicorn does neither."""

import struct

from unicorn import arm_const as arm

from harness.virtual.bus import Bus, BusError
from harness.virtual.processor import CONTROL, LR, MSP, PC, PSP, SP, THUMB, XPSR, Fault, Processor

HARD_FAULT, SUPERVISOR_CALL, SYSTICK = 3, 11, 15

_SAVED = (*range(arm.UC_ARM_REG_R0, arm.UC_ARM_REG_R4), arm.UC_ARM_REG_R12, LR)
_SAVED_FLOATS = (*range(arm.UC_ARM_REG_S0, arm.UC_ARM_REG_S16), arm.UC_ARM_REG_FPSCR)
_BASIC_FRAME, _EXTENDED_FRAME = 0x20, 0x68
# CONTROL
_SPSEL, _FPCA = 2, 4
# xPSR
_EXCEPTION, _REALIGNED, _FLAGS = 0x1FF, 1 << 9, 0xF80F0000
# EXC_RETURN
_RETURN, _TO_PSP, _TO_THREAD, _NO_FLOATS = 0xFFFFFFE1, 4, 8, 16


def active(cpu: Processor) -> int:
    """The number of the exception being handled, or 0 in thread mode."""
    return cpu[XPSR] & _EXCEPTION


def masked(cpu: Processor) -> bool:
    """Whether an interrupt has to wait. They all have the same priority here."""
    return bool(active(cpu) or cpu[arm.UC_ARM_REG_PRIMASK] or cpu[arm.UC_ARM_REG_FAULTMASK])


def push_frame(cpu: Processor, bus: Bus) -> Fault:
    """The first half of entry. Like the chip, it moves the stack pointer even if it faults."""
    control, sp, threaded = cpu[CONTROL], cpu[SP], not active(cpu)
    words = [*(cpu[r] for r in _SAVED), cpu[PC], cpu[XPSR] | (_REALIGNED if sp & 4 else 0)]
    if control & _FPCA:
        words += [*(cpu[r] for r in _SAVED_FLOATS), 0]
    cpu[SP] = frame = (sp - 4 * len(words)) & ~7
    cpu[LR] = (
        _RETURN
        | (0 if control & _FPCA else _NO_FLOATS)
        | (_TO_THREAD if threaded else 0)
        | (_TO_PSP if threaded and control & _SPSEL else 0)
    )
    cpu[CONTROL] = control & ~(_SPSEL | _FPCA)
    try:
        bus.write(frame, struct.pack(f"<{len(words)}I", *words))
    except BusError:
        return Fault.STKERR
    return Fault.NONE


def start_handler(cpu: Processor, number: int, vector: int) -> None:
    cpu[XPSR] = cpu[XPSR] & _FLAGS | (THUMB if vector & 1 else 0) | number
    cpu[PC] = vector


def pop_frame(cpu: Processor, bus: Bus) -> Fault:
    """Returns from a handler that has just branched to EXC_RETURN."""
    code = cpu[PC] | 1
    if code & _RETURN != _RETURN:
        return Fault.INVPC
    stack = PSP if code & _TO_PSP else MSP
    size = _BASIC_FRAME if code & _NO_FLOATS else _EXTENDED_FRAME
    try:
        words = struct.unpack(f"<{size // 4}I", bus.read(cpu[stack], size))
    except BusError:
        return Fault.UNSTKERR
    pc, xpsr = words[6:8]
    if bool(code & _TO_THREAD) == bool(xpsr & _EXCEPTION):
        return Fault.INVPC
    for register, word in zip(_SAVED + _SAVED_FLOATS, words[:6] + words[8:], strict=False):
        cpu[register] = word
    cpu[stack] += size + (4 if xpsr & _REALIGNED else 0)
    cpu[XPSR] = xpsr & ~_REALIGNED
    cpu[CONTROL] = (
        cpu[CONTROL] & ~(_SPSEL | _FPCA)
        | (_SPSEL if code & _TO_PSP else 0)
        | (0 if code & _NO_FLOATS else _FPCA)
    )
    cpu[PC] = pc
    return Fault.NONE
