"""Arranges a run for its page, whose markup and style are in templates/."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from harness.errors import printable
from harness.report.document import Report
from harness.report.records import CostRecord, FailureRecord, Picture, Record
from harness.report.summary import layer_result
from harness.tensor import TYPE_BITS

#: What can be said of a kernel on a board, with its sign. The latest that applies is shown.
STATES = {
    "skipped": "\N{EN DASH}",
    "passed": "\N{CHECK MARK}",
    "known": "\N{ALMOST EQUAL TO}",
    "costlier": "\N{BLACK UP-POINTING TRIANGLE}",
    "error": "!",
    "failed": "\N{BALLOT X}",
}
_PICTURE_PIXELS, _LARGEST_CELL = 256, 20


@dataclass
class Cell:
    state: str = "skipped"
    cases: int = 0
    anchor: str = ""
    notes: list[str] = field(default_factory=list)

    def mark(self, state: str, note: str = "", anchor: str = "") -> None:
        if list(STATES).index(state) > list(STATES).index(self.state):
            self.state, self.anchor = state, anchor
        if note and note not in self.notes:
            self.notes.append(note)


class Finding(NamedTuple):
    anchor: str
    test: Record
    failure: FailureRecord


class Trouble(NamedTuple):
    """Tests that ended with the same message, as all do when their board is lost."""

    anchor: str
    state: str
    message: str
    tests: list[str]


class Page:
    def __init__(self, report: Report) -> None:
        self.report, tests = report, report.tests
        self.outcomes = Counter(test.outcome for test in tests)
        self.boards = {name: [t for t in tests if t.board == name] for name in report.boards}
        found = [(test, failure) for test in tests for failure in test.failures]
        found.sort(key=lambda pair: (pair[1].op, pair[1].dtype, pair[0].board))
        self.findings = [Finding(f"failure-{n}", *pair) for n, pair in enumerate(found, 1)]
        self.troubles = list(self._troubles())
        self._anchors = {test: entry.anchor for entry in self.troubles for test in entry.tests}
        self._anchors |= {entry.test.test: entry.anchor for entry in reversed(self.findings)}
        self.cells = self._cells()
        self.ops = sorted({op for op, _, _ in self.cells})
        self.dtypes = [name for name in TYPE_BITS if any(name == key[1] for key in self.cells)]
        layers = sorted(((t.layer, t) for t in tests if t.layer), key=lambda pair: pair[0].index)
        self.models = _grouped(layers, lambda pair: (pair[0].model, pair[1].board))
        self.costs: dict[tuple[str, str], dict[str, CostRecord]] = defaultdict(dict)
        for test in tests:
            if test.cost:
                self.costs[test.cost.op, test.cost.dtype][test.board] = test.cost

    def anchor_of(self, test: Record) -> str:
        return self._anchors.get(test.test, "")

    def left_out(self, tests: Sequence[Record]) -> list[tuple[str, int]]:
        """The cases that were not held to the golden model, by reason."""
        reasons: Counter[str] = Counter()
        for test in tests:
            reasons.update({f"Declined: {why}": count for why, count in test.declined.items()})
            reasons.update({f"Known fault: {why}": count for why, count in test.excused.items()})
        return reasons.most_common()

    def _troubles(self) -> Iterator[Trouble]:
        entries = [
            (state_of(test), test.message, test.test)
            for test in self.report.tests
            if test.outcome in ("failed", "error") and not test.failures
        ]
        entries += [("error", problem.message, problem.test) for problem in self.report.problems]
        for n, (key, group) in enumerate(_grouped(entries, lambda entry: entry[:2]).items(), 1):
            yield Trouble(f"problem-{n}", *key, [test for _, _, test in group])

    def _cells(self) -> dict[tuple[str, str, str], Cell]:
        cells: dict[tuple[str, str, str], Cell] = defaultdict(Cell)
        for test in self.report.tests:
            for kernel in test.kernels:
                cell = cells[kernel.op, kernel.dtype, test.board]
                cell.cases += kernel.verified
                if kernel.verified:
                    cell.mark("passed")
                if kernel.excused or (test.outcome == "xfailed" and not test.excused):
                    cell.mark("known", "; ".join(test.excused))
                if test.outcome in ("failed", "error", "skipped") and not test.failures:
                    headline = test.message.partition("\n")[0]
                    # A test can fail for reasons of its own, which say nothing of the kernel.
                    state = "error" if state_of(test) == "failed" else state_of(test)
                    cell.mark(state, headline, self.anchor_of(test))
        for anchor, test, failure in self.findings:
            cells[failure.op, failure.dtype, test.board].mark("failed", failure.title, anchor)
        return dict(cells)


def state_of(test: Record) -> str:
    if test.cost and test.cost.regressions:
        return "costlier"
    return "known" if test.outcome == "xfailed" else test.outcome


def render_page(report: Report) -> str:
    return _template().render(page=Page(report), report=report)


def _grouped[T, K: Hashable](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _zoom(picture: Picture) -> tuple[int, int]:
    """The width and height on the page of one of its pixels."""
    across, down = (
        min(_PICTURE_PIXELS // side, _LARGEST_CELL) for side in (picture.width, picture.height)
    )
    return across, down


def _as_text(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("harness.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["n"] = "{:,}".format
    environment.globals |= {
        "STATES": STATES,
        "state_of": state_of,
        "layer_result": layer_result,
        "zoom": _zoom,
    }
    return environment.get_template("page.html")
