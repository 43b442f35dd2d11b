"""Measures kernels, and compares and saves their costs. Registered only when asked for."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from harness.errors import CaseTooLarge, HarnessError, Unsupported, printable
from harness.plugin.outcomes import COST
from harness.report import costs
from harness.report.records import CostRecord

if TYPE_CHECKING:
    from harness.plugin.run import Run
    from harness.verify.device import Device


class Costs:
    def __init__(self, run: Run) -> None:
        self._run, self._settings = run, run.settings
        baseline, save = self._settings.cost_baseline, self._settings.cost_save
        self._baseline = costs.load_baseline(baseline) if baseline else []
        if save and save.exists():
            costs.load_baseline(save)  # refuse another kind of file now, not after the run
        self._notes: list[str] = []

    def measure(self, item: pytest.Item, device: Device, op: str, dtype: str) -> None:
        item.stash[COST] = cost = CostRecord(op, dtype)
        try:
            cost.measured = costs.measure(device, op, dtype)
        except (Unsupported, CaseTooLarge) as error:
            cost.why_not = str(error)
            return
        cost.baseline = costs.find_like(self._baseline, cost.measured)
        if cost.baseline:
            threshold = self._settings.cost_threshold
            cost.regressions = costs.regressions(cost.measured, cost.baseline, threshold)
        if cost.regressions:
            raise costs.CostRegression(
                f"{op} {dtype} costs more: {'; '.join(cost.regressions)}\n"
                f"This test's cases passed. The threshold is {threshold:g}%. To accept the new "
                "cost, run with --cost-save in place of --cost-baseline."
            )

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._run.gives_verdict():
            self._run.object_to(session, [*self._sum_up(), *self._save()])

    def _sum_up(self) -> Iterator[str]:
        """Yields the objections to the comparison."""
        if not self._settings.cost_baseline:
            return
        name = self._settings.brief(self._settings.cost_baseline)
        for board in self._run.devices.boards:
            found = self._found(board)
            compared = [cost for cost in found if cost.baseline]
            worse = sum(bool(cost.regressions) for cost in compared)
            self._notes.append(
                f"costs on {board}: {len(compared)} compared with {name}, {worse} regressed"
            )
            others = [f"{cost.op} {cost.dtype}" for cost in found if not cost.baseline]
            if compared and others:
                self._notes.append(f"costs on {board} not compared: {', '.join(others)}")
            if not compared:
                cause = (
                    "It has no entry for the same board, kernels, unit and case. Add them with "
                    "--cost-save."
                    if any(cost.measured for cost in found)
                    else _NOTHING_MEASURED
                )
                yield f"No cost on {board} was compared with {name}, so the run fails. {cause}"

    def _save(self) -> Iterator[str]:
        """Yields the objections to the saving."""
        path, baseline = self._settings.cost_save, self._settings.cost_baseline
        if not path:
            return
        found, name = self._found(), self._settings.brief(path)
        if not any(cost.measured for cost in found):
            yield f"No cost was saved to {name}, so the run fails. {_NOTHING_MEASURED}"
            return
        if baseline and baseline.resolve() == path.resolve():  # or a second try would pass
            found = [cost for cost in found if not cost.regressions]
        measured = [cost.measured for cost in found if cost.measured]
        try:
            costs.save_baseline(path, measured)
        except HarnessError as error:
            yield str(error)
        else:
            self._notes.append(f"costs: {len(measured)} saved to {name}")

    def _found(self, board: str | None = None) -> list[CostRecord]:
        return [
            test.cost for test in self._run.records if test.cost and board in (None, test.board)
        ]

    @pytest.hookimpl(tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._notes:
            terminalreporter.section("kernel costs")
        for note in self._notes:
            terminalreporter.line(printable(note))


_NOTHING_MEASURED = "Costs are measured by the built-in suite's test_planned, once it has passed."
