"""The board, as a test sees it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from harness.build.kernel_set import KernelSet
from harness.case import Case, checked_case
from harness.errors import InvalidCase, Unsupported
from harness.ops.draw import DEFAULT_ROOM
from harness.tensor import Array
from harness.verify.bench import Bench, Observation, TargetDied
from harness.verify.check import Check, Ledger
from harness.verify.diagnosis import died
from harness.verify.faults import Failure, Mismatch
from harness.verify.findings import fault_of
from harness.verify.target import Target
from harness.wire.protocol import Do


@dataclass(frozen=True)
class Result:
    output: Array
    #: What the kernel printed.
    log: str


@dataclass(frozen=True)
class Cost:
    #: In `unit`: cycles on silicon, instructions on an emulator.
    count: int
    unit: str
    stack_bytes: int


class Device:
    #: How long a failed check may spend on making its cases smaller.
    shrink_seconds = 10.0

    def __init__(self, target: Target, kernels: KernelSet) -> None:
        self.target, self.board, self.kernels = target, target.board, kernels
        self.ledger = Ledger()
        #: Called with the number of cases that the current check has judged.
        self.progress: Callable[[int], None] = lambda cases: None
        self._bench = Bench(target, kernels)

    def check(self, case: Case) -> None:
        """Raises Mismatch on any fault of the kernel."""
        self.check_all([case])

    def check_all(self, cases: Iterable[Case]) -> None:
        """As `check`, but in batches.

        Raises Unsupported, after checking the rest, if a kernel is missing or declines every case.
        """
        if not isinstance(cases, Iterable):
            raise InvalidCase("check_all() takes several cases. For one, use check().")
        Check(self._bench, self.ledger, self.progress).run(cases, self.shrink_seconds)

    def run(self, case: Case) -> Result:
        """What the target computes, right or wrong. A crash or stray write raises Mismatch."""
        seen = self._run_once(case, Do.ALIGNED, fetch=True)
        assert seen.output is not None
        return Result(seen.output.copy(), seen.log)

    def measure(self, case: Case) -> Cost:
        """What one call of the kernel costs, on aligned buffers."""
        report = self._run_once(case, Do.ALIGNED | Do.MEASURE, fetch=False).report
        assert report is not None
        count = self.target.loader.cost_of(report.cost)
        return Cost(count, "instructions" if self.emulated else "cycles", report.stack)

    def _run_once(self, case: Case, steps: Do, *, fetch: bool) -> Observation:
        placement = self._bench.place(checked_case(case))._replace(steps=steps)
        try:
            seen = self._bench.observe(case, placement, fetch=fetch)
            fault = fault_of(self._bench, case, seen) if seen.finding else None
        except TargetDied as death:
            fault = died(case, death)
        if fault:
            raise Mismatch([Failure([fault], fault)], checked=1)
        if seen.declined is not None:
            self.ledger.declined[seen.declined] += 1
            raise Unsupported(seen.declined)
        self.ledger.fetched += 1
        return seen

    def offers(self, op: str, dtype: str) -> bool:
        return (op, dtype) in self._bench.offered

    def kernel_names(self) -> set[str]:
        return {op for op, _ in self._bench.offered}

    @property
    def room(self) -> int:
        """The size of generated case that suits this board, with space to spare for scratch."""
        return min(DEFAULT_ROOM, self._bench.arena // 2)

    @property
    def emulated(self) -> bool:
        return self.target.loader.emulated

    @property
    def bytes_sent(self) -> int:
        return self.target.tally["bytes sent"]

    @property
    def bytes_received(self) -> int:
        return self.target.tally["bytes received"]

    def describe(self) -> dict[str, str]:
        """What a report must say of where its results came from."""
        features = self.target.greeting.features
        return {
            "board": self.board.name,
            "emulated": "yes" if self.emulated else "no",
            "kernels": self.kernels.name,
            "image": self.target.image.identity,
            "compiler": self.target.image.compiler,
            "cpu": " ".join([self.board.cpu, *(str(feature.name) for feature in features)]),
            "profile": str(self.kernels.arithmetic),
        }
