"""The runner's findings, in plain words."""

from types import SimpleNamespace

from harness.case import Case
from harness.errors import LabError, counted
from harness.verify.bench import Bench, Observation
from harness.verify.faults import Fault
from harness.wire.protocol import GUARD_BYTES, Finding

#: Bits of the Configurable Fault Status Register.
_CAUSES = {
    0: "a jump into memory that may not hold code",
    1: "an access to memory that the MPU keeps from it",
    8: "a jump into unmapped memory",
    9: "an access to unmapped memory",
    10: "a write to unmapped memory",
    16: "an undefined instruction",
    17: "a jump to an address without the Thumb bit, such as a null function pointer",
    19: "an instruction for an FPU that is off or absent",
    24: "an unaligned access",
    25: "a division by zero",
}
_ADDRESS_VALID = 1 << 7 | 1 << 15


def fault_of(bench: Bench, case: Case, seen: Observation) -> Fault:
    report = seen.report
    assert report is not None
    match seen.finding:
        case Finding.STRAY_WRITE:
            return Fault("stray-write", case, _stray_write(case, report), log=seen.log)
        case Finding.INPUT_CHANGED:
            summary = f"The kernel modified {_subject(case, report.subject)}."
            return Fault("modified-input", case, summary, log=seen.log)
        case Finding.ERROR_STATUS:
            summary = f"The kernel returned error status {report.amount} on a valid case."
            return Fault("error-status", case, summary, log=seen.log)
        case Finding.STACK_OVERFLOW:
            summary = (
                f"The kernel overflowed its {bench.target.board.memory.stack:,}-byte stack. "
                "If it needs more, raise memory.stack in a board file."
            )
            return Fault("stack-overflow", case, summary, log=seen.log)
        case Finding.HANG:
            summary = f"The kernel hung, and was stopped {where(bench, report)}."
            return Fault("hang", case, summary, log=seen.log)
        case Finding.ABORT:
            return Fault("abort", case, f"The kernel aborted {where(bench, report)}.", log=seen.log)
        case Finding.CRASH:
            summary = f"The kernel crashed {where(bench, report)}{_cause(report)}."
            return Fault("crash", case, summary, log=seen.log)
    raise LabError(
        "runner",
        f"The runner itself crashed {where(bench, report)}{_cause(report)}, outside any kernel. "
        "Check the board file's memory map. A kernel's wild write could also have caused this.",
    )


def where(bench: Bench, report: SimpleNamespace) -> str:
    from harness.build.elf import describe_address

    elf = bench.target.image.elf
    place = describe_address(elf, report.pc)
    text = f"in {place}, at PC {report.pc:#010x}" if place else f"at PC {report.pc:#010x}"
    # In a leaf function the link register names the caller. In any other it may be stale.
    caller = describe_address(elf, (report.lr & ~1) - 2) if report.lr > 2 else None
    if caller and (not place or caller.split()[0] not in (place.split()[0], "call_on_stack")):
        text += f", with LR in {caller}"
    return text


def _cause(report: SimpleNamespace) -> str:
    status = report.fault_status
    if not status:
        return ""
    causes = [cause for bit, cause in _CAUSES.items() if status >> bit & 1] or ["a fault"]
    address = f" at {report.fault_address:#010x}" if status & _ADDRESS_VALID else ""
    return f": {' and '.join(causes)}{address} (CFSR {status:#010x})"


def _subject(case: Case, index: int) -> str:
    if index < len(case.inputs):
        return f"input {case.operator.inputs[index]!r}"
    return "the output" if index == len(case.inputs) else "its scratch"


def _stray_write(case: Case, report: SimpleNamespace) -> str:
    """The runner counts from the buffer's start before it, and from its end after it."""
    side, edge = ("before", "start") if report.first < 0 else ("after", "end")
    span = (
        f"{report.first:+}"
        if report.first == report.last
        else f"{report.first:+} to {report.last:+}"
    )
    at_least = "at least " * (report.amount >= GUARD_BYTES)
    return (
        f"The kernel wrote {at_least}{counted(report.amount, 'byte')} {side} "
        f"{_subject(case, report.subject)}, at {span} from its {edge}."
    )
