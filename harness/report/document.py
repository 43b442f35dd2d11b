"""A whole run as one document, written as JSON and as a page. See docs/reports.md."""

import json
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import msgspec

from harness.formats.files import write_atomically
from harness.report.records import Record

DATA, PAGE = "report.json", "report.html"

Status = Literal["passed", "failed", "interrupted", "unfinished"]


class Problem(msgspec.Struct):
    """A failure that has no record: of collection, a teardown, a worker or an ordinary test."""

    test: str
    message: str


class UnitHealth(msgspec.Struct):
    name: str
    board: str
    tests: int = 0
    cases: int = 0
    errors: int = 0
    recoveries: dict[str, int] = {}
    #: Why it was given up, if it was.
    set_aside: str = ""


class Report(msgspec.Struct, kw_only=True):
    format: str = "kernel-harness-report"
    #: Fields may be added within a version. Removing one, or changing its meaning, raises this.
    version: int = 1
    release: str = msgspec.field(default_factory=lambda: version("pytest-kernel-harness"))
    status: Status
    started: str
    seconds: float
    boards: list[str]
    kernels: str
    effort: str
    seed: int
    not_run: int
    #: Why the run fails, even if no test did.
    objections: list[str]
    problems: list[Problem]
    units: list[UnitHealth]
    tests: list[Record]


def units_of(records: Sequence[Record]) -> list[UnitHealth]:
    units: dict[tuple[str, str], UnitHealth] = {}

    def unit(board: str, name: str) -> UnitHealth:
        return units.setdefault((board, name), UnitHealth(name, board))

    for record in records:
        for name, reason in record.set_aside.items():
            unit(record.board, name).set_aside = reason
        if record.unit:
            health = unit(record.board, record.unit)
            health.tests += 1
            health.cases += record.judged
            health.errors += record.outcome == "error"
        if record.troubled_unit:
            health = unit(record.board, record.troubled_unit)
            health.recoveries = dict(Counter(health.recoveries) + Counter(record.recoveries))
    return [units[key] for key in sorted(units)]


def write_report(folder: Path, report: Report) -> None:
    from harness.report.page import render_page

    # The standard encoder, since a file name may hold bytes that UTF-8 cannot.
    write_atomically(folder / DATA, json.dumps(msgspec.to_builtins(report), indent=1).encode())
    write_atomically(folder / PAGE, render_page(report).encode())
