"""What kernels cost, and baselines to hold them to. See docs/reports.md."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from filelock import FileLock

from harness.errors import FileError, HarnessError, Unsupported
from harness.formats.files import read_bytes, write_atomically
from harness.report.cost_cases import cost_case, fingerprint
from harness.report.records import Measurement
from harness.verify.check import Ledger
from harness.verify.device import Device
from harness.wire.protocol import TICK_CYCLES

FORMAT = "kernel-harness-costs"
#: Raise this only with a reader for every earlier version: baselines outlive releases.
VERSION = 1
#: A probe that polls the target's memory can steal cycles. The least of a few calls is kept.
_CALLS_ON_SILICON = 3
#: The most that an exception pushes: the frame with FPU state, and a word to align it.
_TICK_FRAME_BYTES = 108
_LOCK_SECONDS = 30


class CostRegression(HarnessError):
    """A kernel is right, but costs more than its baseline allows."""


class _Versioned(msgspec.Struct):
    format: str
    version: int


class _Baseline(_Versioned):
    costs: list[Measurement]


def measure(device: Device, op: str, dtype: str) -> Measurement:
    """Checks the kernel's cost case, so that a wrong answer never sets a record, then times it."""
    case = cost_case(op, dtype)
    if device.kernels.known_faults_of(case):
        raise Unsupported("a known fault covers its case")
    ledger, device.ledger = device.ledger, Ledger()  # a report does not change the case counts
    try:
        device.check(case)
        costs = [device.measure(case) for _ in range(1 if device.emulated else _CALLS_ON_SILICON)]
    finally:
        device.ledger = ledger
    count = min(cost.count for cost in costs)
    if not count:
        raise Unsupported(f"the counter of {device.board.name} does not run")
    return Measurement(
        board=device.board.name,
        cpu=device.board.cpu,
        kernels=device.kernels.name,
        op=op,
        dtype=dtype,
        case=fingerprint(case),
        shapes=", ".join(str(list(tensor.shape)) for tensor in case.inputs),
        unit=costs[0].unit,
        count=count,
        stack_bytes=min(cost.stack_bytes for cost in costs),
    )


def find_like(baseline: Sequence[Measurement], now: Measurement) -> Measurement | None:
    """The entry for the same work, counted in the same way on the same board.

    A baseline of just one kernel set is a yardstick for any other.
    """
    one_set = len({entry.kernels for entry in baseline}) == 1
    for entry in baseline:
        if _conditions(entry) == _conditions(now) and (one_set or entry.kernels == now.kernels):
            return entry
    return None


def regressions(now: Measurement, before: Measurement, percent: float) -> list[str]:
    # A call this long is interrupted, at a depth that any change to the code can move.
    slack = _TICK_FRAME_BYTES * (now.count >= TICK_CYCLES * 0.9)
    figures = (
        (now.unit, now.count, before.count, 0),
        ("bytes of stack", now.stack_bytes, before.stack_bytes, slack),
    )
    return [
        f"{new:,} {unit}, up from {old:,}" + (f" ({new / old - 1:+.1%})" if old else "")
        for unit, new, old, spare in figures
        if (new - spare - old) * 100 > old * percent
    ]


def load_baseline(path: Path) -> list[Measurement]:
    content = read_bytes(path, "cost baseline", b"")
    header = _decoded(content, _Versioned, path)
    if header.format != FORMAT:
        raise FileError(f"{path} is not a cost baseline. Make one with --cost-save.")
    if not 1 <= header.version <= VERSION:
        raise FileError(
            f"{path} is a cost baseline of version {header.version}, and this release reads up "
            f"to version {VERSION}. Upgrade pytest-kernel-harness."
        )
    return _decoded(content, _Baseline, path).costs


def save_baseline(path: Path, measured: Iterable[Measurement]) -> None:
    """Adds to what the file holds, even while other runs are doing the same."""
    path = path.resolve()
    try:
        with FileLock(path.with_name(f".{path.name}.lock"), _LOCK_SECONDS):
            earlier = load_baseline(path) if path.exists() else []
            entries = {_slot(entry): entry for entry in (*earlier, *measured)}
            baseline = _Baseline(FORMAT, VERSION, [entries[slot] for slot in sorted(entries)])
            write_atomically(path, msgspec.json.format(msgspec.json.encode(baseline)) + b"\n")
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror or error}.") from None


def _conditions(entry: Measurement) -> tuple[str, ...]:
    return entry.board, entry.cpu, entry.unit, entry.op, entry.dtype, entry.case


def _slot(entry: Measurement) -> tuple[str, ...]:
    return entry.board, entry.cpu, entry.kernels, entry.unit, entry.op, entry.dtype


def _decoded[T](content: bytes, layout: type[T], path: Path) -> T:
    try:
        return msgspec.json.decode(content.decode("utf-8-sig"), type=layout)
    except (ValueError, RecursionError) as error:
        raise FileError(
            f"{path} is not a cost baseline: {error}. Check that it is the file you meant."
        ) from None
