"""What was found wrong with a kernel."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from harness.case import Case
from harness.errors import counted
from harness.fault_kinds import FaultKind
from harness.tensor import Array


class Difference(NamedTuple):
    expected: Array
    actual: Array
    wrong: Array

    def __str__(self) -> str:
        count, size = int(np.count_nonzero(self.wrong)), self.wrong.size
        text = f"{count:,} of {counted(size, 'element')} differ{'s' * (count == 1)}"
        if self.expected.dtype == bool:
            return text
        wide = np.float64 if self.expected.dtype.kind == "f" else object
        with np.errstate(invalid="ignore"):
            gap = np.abs(
                self.expected[self.wrong].astype(wide) - self.actual[self.wrong].astype(wide)
            )
        largest = gap.max()
        if largest != largest:
            return f"{text}, with NaN on one side"
        return f"{text}, by up to {largest:{'.3g' if wide is np.float64 else ','}}"


@dataclass
class Fault:
    """One case going wrong. `summary` says how, in plain words."""

    kind: FaultKind
    case: Case
    summary: str
    difference: Difference | None = None
    #: What the kernel printed.
    log: str = ""
    #: Whether repeating it takes a timeout and a reset.
    stops_target: bool = False

    def wrong_elements(self, most: int = 8) -> list[list[str]]:
        """A heading, then the first few wrong elements with the inputs that they came from."""
        if self.difference is None:
            return []
        case = self.case
        expected, actual, wrong = self.difference
        columns = {}
        if case.operator.pointwise:
            for name, tensor in zip(case.operator.inputs, case.inputs, strict=False):
                columns[name] = np.broadcast_to(tensor.data, wrong.shape)
        columns |= {"expected": expected, "actual": actual}
        rows = [["index", *columns]]
        for flat in np.flatnonzero(wrong)[:most]:
            index = np.unravel_index(flat, wrong.shape)
            values = (v.view(np.uint8) if v.dtype == bool else v for v in columns.values())
            rows.append([str([int(i) for i in index]), *(str(v[index]) for v in values)])
        return rows


@dataclass
class Failure:
    """All the faults of one kind in one operator, with the smallest case that shows it."""

    faults: list[Fault]
    minimal: Fault
    explanations: list[str] = field(default_factory=list)

    @property
    def first(self) -> Fault:
        return self.faults[0]

    @property
    def kind(self) -> FaultKind:
        return self.first.kind

    @property
    def title(self) -> str:
        return f"{self.first.case.op} {self.first.case.dtype}: {self.kind.replace('-', ' ')}"


class Mismatch(AssertionError):
    """A kernel is at fault.

    `unexamined` cases went wrong too, after enough had been looked into. `complete` is False if
    the check stopped early, because its failures were slow.
    """

    def __init__(
        self, failures: list[Failure], checked: int, unexamined: int = 0, complete: bool = True
    ) -> None:
        super().__init__(failures, checked, unexamined, complete)
        self.failures, self.checked = failures, checked
        self.unexamined, self.complete = unexamined, complete

    @property
    def failed(self) -> int:
        return sum(len(failure.faults) for failure in self.failures) + self.unexamined

    @property
    def reach(self) -> str:
        stopped = "" if self.complete else " before the check stopped"
        return f"{self.failed:,} of {counted(self.checked, 'case')} failed{stopped}"

    def __str__(self) -> str:
        from harness.report.mismatch import render

        return render(self)
