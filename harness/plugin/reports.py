"""Writes the files of --kernel-report. Registered only when asked for, and never in a worker."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from harness.errors import HarnessError, printable
from harness.plugin.settings import as_usage_error
from harness.plugin.signals import treat_sigterm_as_ctrl_c
from harness.report.document import PAGE, Problem, Report, Status, units_of, write_report

if TYPE_CHECKING:
    from harness.plugin.run import Run

_STATUSES: dict[int, Status] = {
    pytest.ExitCode.OK: "passed",
    pytest.ExitCode.INTERRUPTED: "interrupted",
}


class Reports:
    def __init__(self, config: pytest.Config, run: Run, folder: Path) -> None:
        self._run, self._folder = run, folder
        self._started, self._clock = datetime.now(UTC), time.monotonic()
        self._problems: list[Problem] = []
        self._finished: set[str] = set()
        self._written = False
        treat_sigterm_as_ctrl_c(config)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """A run that is killed must not leave the last one's report to speak for it."""
        self._session = session
        with as_usage_error():
            self._write("unfinished")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._problems.append(Problem(report.nodeid, report.longreprtext))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when != "setup" or not report.passed:
            self._finished.add(report.nodeid)
        if report.failed and not hasattr(report, "kernel"):
            self._problems.append(Problem(report.nodeid, str(report.longrepr)))

    def pytest_keyboard_interrupt(self) -> None:
        """At once: stopping workers and boards can outlast the grace that CI gives a job."""
        self._finish("interrupted")

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._finish(_STATUSES.get(session.exitstatus, "failed"))

    def _finish(self, status: Status) -> None:
        self._written = False
        try:
            self._write(status)
        except HarnessError as error:
            self._run.object_to(self._session, [str(error)])
        else:
            self._written = True

    def _write(self, status: Status) -> None:
        run, settings = self._run, self._run.settings
        report = Report(
            status=status,
            started=self._started.isoformat(timespec="seconds"),
            seconds=round(time.monotonic() - self._clock, 1),
            boards=list(run.devices.boards),
            kernels=settings.brief(settings.kernels),
            effort=settings.effort,
            seed=settings.seed,
            not_run=max(self._session.testscollected - len(self._finished), 0),
            objections=run.objections,
            problems=self._problems,
            units=units_of(run.records),
            tests=sorted(run.records, key=lambda record: record.test),
        )
        write_report(self._folder, report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._written:
            page = self._run.settings.brief(self._folder / PAGE)
            terminalreporter.write_sep("-", printable(f"kernel report: {page}"))
