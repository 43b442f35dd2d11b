"""The hooks of a pytest run that has kernel tests."""

from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import pytest

from harness.errors import HarnessError, printable
from harness.plugin import outcomes
from harness.plugin.devices import Devices
from harness.plugin.progress import Progress
from harness.plugin.settings import Settings, as_usage_error
from harness.plugin.signals import treat_sigterm_as_ctrl_c
from harness.report import summary
from harness.report.records import LayerRecord, Record
from harness.verify.faults import Mismatch

if TYPE_CHECKING:
    from harness.plugin.costs import Costs

SUITE = Path(__file__).resolve().parent.parent / "suite"
LAYER = pytest.StashKey[LayerRecord]()
THOROUGH = pytest.StashKey[bool]()


class Run:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._progress = Progress(config)
        with as_usage_error():
            self.settings = Settings(config)
            self.devices = Devices(self.settings, self._progress, _folder_of_run(config))
        if self.settings.lab:
            treat_sigterm_as_ctrl_c(config)
        config.add_cleanup(self.devices.close)
        self.records: list[Record] = []
        self.objections: list[str] = []
        self._announced = False
        self.costs: Costs | None = None
        with as_usage_error():
            self._register_extras()

    def _register_extras(self) -> None:
        settings, plugins = self.settings, self._config.pluginmanager
        if settings.report or settings.cost_save or settings.cost_baseline:
            from harness.plugin.costs import Costs

            self.costs = Costs(self)
            plugins.register(self.costs)
        if settings.report and self.gives_verdict():
            from harness.plugin.reports import Reports

            plugins.register(Reports(self._config, self, settings.report))

    def gives_verdict(self) -> bool:
        """False in an xdist worker, and for a pytest that only lists things."""
        option = self._config.option
        lists = option.collectonly or option.showfixtures or option.show_fixtures_per_test
        sets_up = option.setuponly or option.setupplan
        return not (hasattr(self._config, "workerinput") or lists or sets_up)

    def object_to(self, session: pytest.Session, objections: list[str]) -> None:
        """Fails the run for these reasons, even if no test did."""
        self.objections += [text for text in objections if text not in self.objections]
        if objections and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def extend_arguments(self) -> None:
        """What the settings add to a pytest that names no tests."""
        if self._config.args_source is not pytest.Config.ArgsSource.ARGS:
            with as_usage_error():
                paths = [SUITE] * self.settings.runs_suite + self.settings.listed_files()
            self._config.args += [str(path) for path in paths if str(path) not in self._config.args]

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["case_seed"] = self.settings.seed
        node.workerinput["kernel_notes"] = str(self.devices.folder_for_workers)

    def pytest_report_header(self) -> list[str]:
        if self._announced:
            return []
        self._announced = True
        settings = self.settings
        boards, kernels = ", ".join(self.devices.boards), settings.brief(settings.kernels)
        return [
            f"board: {boards}; kernels: {kernels}; "
            f"effort: {settings.effort}; case seed: {settings.seed}"
        ]

    def pytest_report_collectionfinish(self) -> list[str]:
        """For a run that only turned out to have kernel tests once they were collected."""
        return self.pytest_report_header() if self._config.get_verbosity() >= 0 else []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(
        self, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        result = yield
        self.devices.release(keep=_board_of(nextitem))
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self.devices.start_ledger()
        self._progress.begin()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        self._progress.clear()
        error = call.excinfo.value if call.excinfo else None
        place = self._place(item, call)
        if call.excinfo and isinstance(error, HarnessError | Mismatch):
            call.excinfo.traceback = call.excinfo.traceback[:1]  # it is slow to format, and unused
        report = yield
        if isinstance(error, HarnessError) and report.failed:
            error = self.devices.retell(error)
            outcomes.explain_error(report, error, place)
            if self.devices.all_lost():
                item.session.shouldfail = f"stopping without {' and '.join(self.devices.boards)}"
        board = _board_of(item)
        if board and (call.when == "call" or (call.when == "setup" and not report.passed)):
            record = self._record(item, board, report, error, place)
            outcomes.add_junit_properties(item, record, self.settings.seed)
            report.kernel = msgspec.to_builtins(record)  # type: ignore[attr-defined]
        return report

    def _place(self, item: pytest.Item, call: pytest.CallInfo[None]) -> str:
        """The line of the user's test that raised, in the form that editors follow."""
        entries = call.excinfo.traceback if call.excinfo and item.path.parent != SUITE else []
        lines = [entry.lineno + 1 for entry in entries if entry.path == item.path]
        return f"\n\n{self.settings.brief(item.path)}:{lines[-1]}" if lines else ""

    def _record(
        self,
        item: pytest.Item,
        board: str,
        report: pytest.TestReport,
        error: BaseException | None,
        place: str,
    ) -> Record:
        ledger, device = self.devices.ledger, self.devices.connected.get(board)
        known = self.devices.kernels[board].known_faults
        record = Record(
            test=item.nodeid,
            board=board,
            outcome="error" if report.failed and report.when == "setup" else report.outcome,
            message=str(error) if error and not isinstance(error, Mismatch) else "",
            setup=device.describe() | {"seed": str(self.settings.seed)} if device else {},
            layer=item.stash.get(LAYER, None),
            kernels=outcomes.kernels_of(ledger, _kernel_named_by(item)),
            cost=item.stash.get(outcomes.COST, None),
            judged=ledger.verified + ledger.failed + ledger.fetched + ledger.excused.total(),
            verified=ledger.verified,
            elements=ledger.elements,
            declined=dict(ledger.declined),
            exposed={str(known[index]): count for index, count in ledger.exposed.items()},
            excused={str(known[index]): count for index, count in ledger.excused.items()},
            thorough=item.stash.get(THOROUGH, False),
        )
        record.unit, record.recoveries, record.set_aside = self.devices.health(board)
        if isinstance(error, Mismatch) and report.failed and device:
            commands = outcomes.Commands(self.settings, item, self.devices.arguments[board])
            record.failures = outcomes.explain_mismatch(report, error, place, device, commands)
        elif report.passed and record.excused:
            report.outcome, report.wasxfail = "skipped", "; ".join(record.excused)
        if hasattr(report, "wasxfail") and report.skipped:
            record.outcome = "xfailed"
        return record

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "kernel"):
            self.records.append(msgspec.convert(report.kernel, Record))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        words = self._config.invocation_params.args
        asked = self.records or any(str(word).partition("=")[0] == "--board" for word in words)
        if asked and self.gives_verdict() and session.exitstatus == pytest.ExitCode.OK:
            self.object_to(session, summary.objections(self.records))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not (self.records or self.objections):
            return
        terminalreporter.section("kernel verification")
        for title, rows in summary.model_tables(self.records):
            from harness.report.text import table_of, to_text

            terminalreporter.line(printable(title), bold=True)
            terminalreporter.line(to_text([table_of(rows, "left")], colour=False) + "\n")
        for objection in self.objections:
            terminalreporter.line(printable(objection), red=True, bold=True)
        for line in summary.totals(self.records):
            terminalreporter.line(printable(line))


def _board_of(item: pytest.Item | None) -> str | None:
    params = item.callspec.params if item and hasattr(item, "callspec") else {}
    return params.get("kernel_board")


def _folder_of_run(config: pytest.Config) -> Path | None:
    folder = getattr(config, "workerinput", {}).get("kernel_notes")
    return Path(folder) if folder else None


def _kernel_named_by(item: pytest.Item) -> tuple[str, str] | None:
    if isinstance(item, pytest.Function) and item.path.resolve().parent == SUITE:
        return str(item.callspec.params["op"]), str(item.callspec.params["dtype"])
    return None
