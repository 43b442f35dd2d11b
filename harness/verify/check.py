"""One call of check_all: batches cases, judges the replies, and gathers what went wrong."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.case import Case, checked_case
from harness.errors import InvalidCase, Unsupported
from harness.verify.bench import Bench, Observation, TargetDied, as_output
from harness.verify.comparison import Expectation
from harness.verify.diagnosis import died, examine
from harness.verify.explanation import explain
from harness.verify.faults import Failure, Fault, Mismatch
from harness.verify.shrinking import shrink
from harness.verify.target import Interruption, Job
from harness.wire.protocol import HEADER, PUT, Do, Finding
from harness.wire.trials import Trial, most_trials

#: Past this many faults, or seconds spent on them, further failing cases are only counted.
_MOST_EXAMINED = 64
_EXAMINING_SECONDS = 5.0
#: Past this many seconds spent on failing cases, the remaining cases are not run.
_FAILING_SECONDS = 20.0
_SMALLEST_BATCH_BYTES = 8192


@dataclass
class Ledger:
    """What a device has been asked to do."""

    #: Cases that gave the right answer, and their output elements.
    verified: int = 0
    elements: int = 0
    failed: int = 0
    #: Cases whose output went to the caller to judge.
    fetched: int = 0
    #: Cases that no kernel took, by reason.
    declined: Counter[str] = field(default_factory=Counter)
    #: By the index of a known fault: the cases that met its condition, and those that showed it.
    exposed: Counter[int] = field(default_factory=Counter)
    excused: Counter[int] = field(default_factory=Counter)
    #: By operator and type: the cases that were right, and those that a known fault excused.
    verified_by_kernel: Counter[tuple[str, str]] = field(default_factory=Counter)
    excused_by_kernel: Counter[tuple[str, str]] = field(default_factory=Counter)


class _Entry(NamedTuple):
    expectation: Expectation
    trial: Trial
    inspected: bool


class Check:
    def __init__(self, bench: Bench, ledger: Ledger, progress: Callable[[int], None]) -> None:
        self._bench, self._ledger, self._progress = bench, ledger, progress
        self._faults: list[Fault] = []
        self._declined: Counter[str] = Counter()
        self._checked = self._unexamined = self._deaths = 0
        self._lacks_kernel = False
        self._seconds_examining = self._seconds_failing = 0.0

    def run(self, cases: Iterable[Case], shrink_seconds: float) -> None:
        complete = self._run_batches(cases)
        if self._faults:
            failures = self._failures(shrink_seconds)
            raise Mismatch(failures, self._checked, self._unexamined, complete)
        if not (self._checked or self._declined):
            raise InvalidCase("There were no cases to check, so nothing was verified.")
        if self._lacks_kernel or not self._checked:
            raise Unsupported("; ".join(self._declined))

    def _run_batches(self, cases: Iterable[Case]) -> bool:
        """Each batch is prepared while the target works on the one before."""
        sent = None
        for batch in self._batches(cases):
            if sent and not self._judge(*sent):
                return False
            sent = batch, self._submit(batch)
        return self._judge(*sent) if sent else True

    def _batches(self, cases: Iterable[Case]) -> Iterator[list[_Entry]]:
        bench = self._bench
        frame = bench.target.greeting.frame
        most_bytes = min(
            max(frame - HEADER.size - PUT.size, _SMALLEST_BATCH_BYTES), bench.arena // 4
        )
        most = most_trials(frame)
        batch: list[_Entry] = []
        size = room = 0
        for case in cases:
            entry = self._prepare(case)
            if entry is None:
                continue
            size, room = size + len(entry.trial.record), max(room, entry.trial.room)
            if batch and (size > most_bytes or size + room > bench.arena or len(batch) == most):
                yield batch
                batch, size, room = [], len(entry.trial.record), entry.trial.room
            batch.append(entry)
            if entry.inspected:  # its output stays on the target only until the next trial
                yield batch
                batch, size, room = [], 0, 0
        if batch:
            yield batch

    def _prepare(self, case: Case) -> _Entry | None:
        bench = self._bench
        placement = bench.place(checked_case(case))
        try:
            trial = bench.encode(case, placement)  # first, to refuse a huge case at once
        except Unsupported as error:
            self._lacks_kernel = True
            self._decline(str(error))
            return None
        expectation = bench.expect(case)
        if expectation.has_one_form:
            return _Entry(expectation, trial, inspected=False)
        placement = placement._replace(steps=placement.steps | Do.INSPECT)
        return _Entry(expectation, bench.encode(case, placement), inspected=True)

    def _submit(self, batch: list[_Entry]) -> Job:
        last = batch[-1]
        output_bytes = last.expectation.case.output_bytes if last.inspected else 0
        return self._bench.target.submit(Job([entry.trial for entry in batch], output_bytes))

    def _judge(self, batch: list[_Entry], job: Job) -> bool:
        """False if the check should stop."""
        started = self._clock()
        try:
            reply = self._bench.target.collect(job)
        except Interruption as interruption:
            if interruption.target_died:
                if self._deaths:  # the first such case is tracked down, however slow that is
                    self._charge(started)
                return self._judge_after_death(batch)
            return self._judge_alone(batch[0]) if len(batch) == 1 else self._resend(batch)
        if reply.finding:
            self._charge(started)
        for index, (entry, outcome) in enumerate(zip(batch, reply.outcomes, strict=False)):
            expectation = entry.expectation
            if outcome == (0, expectation.digest) or (
                entry.inspected
                and not outcome[0]
                and not expectation.wrong(as_output(expectation.case, job.output)).any()
            ):
                self._record(expectation, None)
            elif not self._judge_alone(entry, self._bench.read(reply, index)):
                return False
        done = len(reply.outcomes)
        self._progress(self._checked)
        if done == len(batch):
            return True
        seen = None if reply.finding is Finding.NO_ROOM else self._bench.read(reply, done)
        return self._judge_alone(batch[done], seen) and self._resend(batch[done + 1 :])

    def _resend(self, batch: list[_Entry]) -> bool:
        """In halves, so that a case that stops the target ends up alone, at little cost."""
        halves = (batch[: len(batch) // 2], batch[len(batch) // 2 :])
        return all(self._judge(half, self._submit(half)) for half in halves if half)

    def _judge_after_death(self, batch: list[_Entry]) -> bool:
        """If every case survives a second try, the batch is still under suspicion."""
        deaths = self._deaths
        if not self._resend(batch[:-1]):
            return False
        suspects = [entry.trial for entry in batch] if self._deaths == deaths else []
        return self._judge_alone(batch[-1], suspects=suspects)

    def _judge_alone(
        self, entry: _Entry, seen: Observation | None = None, suspects: Sequence[Trial] = ()
    ) -> bool:
        bench, expectation = self._bench, entry.expectation
        if self._seconds_failing > _FAILING_SECONDS:
            return False
        started = self._clock()
        try:
            seen = seen or bench.observe(expectation.case, bench.place(expectation.case))
            if suspects:
                bench.investigate(suspects, survived=True)
        except TargetDied as death:
            self._deaths += 1
            self._record(expectation, died(expectation.case, death))
            if self._deaths > 1:
                self._charge(started)
        else:
            self._judge_seen(expectation, seen)
            if not suspects:
                self._charge(started)
        return True

    def _judge_seen(self, expectation: Expectation, seen: Observation) -> None:
        if seen.declined is not None:
            self._decline(seen.declined)
        elif self._enough_examined() and self._surely_fails(expectation, seen):
            self._checked += 1
            self._unexamined += 1
            self._ledger.failed += 1
        else:
            started = self._clock()
            self._record(expectation, examine(self._bench, expectation, seen))
            self._seconds_examining += (self._clock() - started) * bool(self._faults)

    def _clock(self) -> float:
        """Stands still while the lab is being mended, so that a bad link costs no cases."""
        return time.monotonic() - self._bench.target.seconds_lost

    def _charge(self, started: float) -> None:
        self._seconds_failing += (self._clock() - started) * bool(self._faults)

    def _enough_examined(self) -> bool:
        return len(self._faults) >= _MOST_EXAMINED or self._seconds_examining > _EXAMINING_SECONDS

    def _surely_fails(self, expectation: Expectation, seen: Observation) -> bool:
        kernels = self._bench.kernels
        if kernels.known_faults_of(expectation.case):
            return False
        exact = expectation.has_one_form and not kernels.flushes_subnormals
        return exact and (bool(seen.finding) or seen.digest != expectation.digest)

    def _record(self, expectation: Expectation, fault: Fault | None) -> None:
        ledger, kernels = self._ledger, self._bench.kernels
        self._checked += 1
        known = kernels.known_faults_of(expectation.case) if kernels.known_faults else ()
        if known:
            ledger.exposed.update(known)
        kernel = expectation.case.op, expectation.case.dtype
        if fault is None:
            ledger.verified += 1
            ledger.verified_by_kernel[kernel] += 1
            ledger.elements += expectation.output.size
        elif excuses := [n for n in known if fault.kind in kernels.known_faults[n].kinds]:
            ledger.excused.update(excuses)
            ledger.excused_by_kernel[kernel] += 1
        else:
            ledger.failed += 1
            self._faults.append(fault)

    def _decline(self, reason: str) -> None:
        self._declined[reason] += 1
        self._ledger.declined[reason] += 1

    def _failures(self, shrink_seconds: float) -> list[Failure]:
        groups = defaultdict(list)
        for fault in self._faults:
            groups[fault.case.op, fault.case.dtype, fault.kind].append(fault)
        failures = []
        for faults in groups.values():
            minimal = min(faults, key=lambda fault: fault.case.operator.work(fault.case))
            if not minimal.stops_target and minimal.kind != "intermittent":
                minimal = shrink(minimal, self._examine_candidate, shrink_seconds / len(groups))
            failures.append(Failure(faults, minimal, explain(faults, self._bench.profile)))
        # One bug may show as several kinds, and its smallest case is the one to read first.
        return sorted(failures, key=lambda failure: failure.minimal.case.output_bytes)

    def _examine_candidate(self, case: Case) -> Fault | None:
        """A new fault must not shrink into one that is known."""
        kernels = self._bench.kernels
        fault = examine(self._bench, self._bench.expect(case))
        known = (kernels.known_faults[n] for n in kernels.known_faults_of(case))
        return None if fault and any(fault.kind in entry.kinds for entry in known) else fault
