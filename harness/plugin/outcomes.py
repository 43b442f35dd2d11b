"""Turns our exceptions into pytest's outcomes: short, and blaming the right party."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

from harness.errors import HarnessError, LabError, Unsupported, printable
from harness.plugin.settings import Settings
from harness.report.records import CostRecord, FailureRecord, KernelRecord, Record
from harness.verify.faults import Mismatch

if TYPE_CHECKING:
    from harness.verify.check import Ledger
    from harness.verify.device import Device

COST = pytest.StashKey[CostRecord]()


class Explanation:
    """Stands in for a traceback. pytest's short summary reads `reprcrash.message`."""

    def __init__(self, message: str, text: Callable[[bool], str]) -> None:
        self.message, self._text = message, text
        self.reprcrash = self

    def toterminal(self, writer: Any) -> None:
        writer.line(self._text(writer.hasmarkup))

    def __str__(self) -> str:
        return self._text(False)


def explain_error(report: pytest.TestReport, error: HarnessError, place: str) -> None:
    text = printable(str(error))
    if isinstance(error, Unsupported):
        path, line, _ = report.location
        report.outcome, report.longrepr = "skipped", (path, (line or 0) + 1, text)
        return
    headline = text.partition("\n")[0]
    if isinstance(error, LabError):
        headline = f"lab fault, at stage {error.stage!r}"
        report.when = "setup"  # which makes it an error, and no verdict on the kernel
    report.longrepr = Explanation(headline, lambda colour: text + place)  # type: ignore[assignment]


def explain_mismatch(
    report: pytest.TestReport,
    mismatch: Mismatch,
    place: str,
    device: Device,
    commands: Commands,
) -> list[FailureRecord]:
    from harness.report.failure_files import save_fault
    from harness.report.failure_records import record_failure
    from harness.report.mismatch import render

    records, footnotes = [], []
    for failure in mismatch.failures:
        try:
            saved, *exports = save_fault(
                commands.settings.failures,
                failure.minimal,
                device.kernels.arithmetic,
                device.describe(),
            )
        except HarnessError as error:
            notes = {"not saved": str(error)}
        else:
            also = ", ".join(path.suffix for path in exports)
            notes = {"saved": f"{commands.settings.brief(saved)} (also as {also})"}
            notes["replay"] = commands.replay(str(saved))
        footnotes.append(notes)
        replay = notes.get("replay", "")
        records.append(record_failure(failure, mismatch.reach, replay, commands.rerun()))
    footnotes[-1]["rerun"] = commands.rerun()
    headline = f"{', '.join(failure.title for failure in mismatch.failures)} ({mismatch.reach})"
    report.longrepr = Explanation(  # type: ignore[assignment]
        headline, lambda colour: render(mismatch, footnotes, colour=colour) + place
    )
    return records


def kernels_of(ledger: Ledger, named: tuple[str, str] | None) -> list[KernelRecord]:
    """`named` is the kernel that the test is about, whether or not any case ran."""
    verified, excused = ledger.verified_by_kernel, ledger.excused_by_kernel
    kernels = verified.keys() | excused.keys()
    if named:
        kernels.add(named)
    return [KernelRecord(*kernel, verified[kernel], excused[kernel]) for kernel in sorted(kernels)]


def add_junit_properties(item: pytest.Item, record: Record, seed: int) -> None:
    """pytest copies them from the item into the teardown's report, and from there into the XML."""
    properties: dict[str, object] = {"board": record.board, "unit": record.unit, **record.setup}
    properties |= {"seed": seed, "cases": record.judged}
    properties |= {f"recovery: {step}": times for step, times in record.recoveries.items()}
    if cost := record.cost and record.cost.measured:
        properties |= {cost.unit: cost.count, "stack_bytes": cost.stack_bytes}
    item.user_properties += [pair for pair in properties.items() if pair[1] != ""]


class Commands:
    """The command lines that repeat one test, or a case saved from it."""

    def __init__(self, settings: Settings, item: pytest.Item, board_argument: str) -> None:
        self.settings, self._item, self._board = settings, item, board_argument

    def replay(self, path: str) -> str:
        return self.settings.command(path, self._board, seeded=False)

    def rerun(self) -> str:
        names = self._item.nodeid.partition("::")[2]
        return self.settings.command(f"{self._item.path}::{names}", self._board, seeded=True)
