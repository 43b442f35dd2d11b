"""Names a case's fault, by running it again with one thing changed at a time."""

from bisect import bisect_left

import numpy as np

from harness.case import Case
from harness.errors import counted
from harness.fault_kinds import FaultKind
from harness.tensor import Array
from harness.verify.bench import Bench, Observation, TargetDied
from harness.verify.comparison import Expectation, differing
from harness.verify.faults import Difference, Fault
from harness.verify.findings import fault_of, where
from harness.wire.protocol import GUARD_BYTES, Do, Finding
from harness.wire.trials import Placement

_DEPENDENCES: dict[str, tuple[FaultKind, str]] = {
    "in_output": ("unwritten-output", "what the output held beforehand"),
    "around": ("depends-on-surroundings", "the bytes around the buffers, so it reads outside them"),
    "in_scratch": ("depends-on-scratch", "what its scratch held beforehand"),
}


def died(case: Case, death: TargetDied) -> Fault:
    if not death.always:
        others = f" together with the {death.earlier_cases:,} before it" * bool(death.earlier_cases)
        summary = (
            f"The target stopped answering in some runs of this case{others}, and never when the "
            "same bytes were only sent. The kernel may sometimes lock the core up, or reset it."
        )
        return Fault("intermittent", case, summary, stops_target=True)
    summary = (
        "The target stopped answering each time it ran this case, and had to be restarted. "
        "The kernel may hang with interrupts off, lock the core up, reset it, "
        "or overwrite the runner."
    )
    return Fault("hang", case, summary, stops_target=True)


def examine(
    bench: Bench, expectation: Expectation, first: Observation | None = None
) -> Fault | None:
    """The case's fault, if it has one. `first` is what was seen of it in a batch."""
    try:
        return _Diagnosis(bench, expectation).examine(first)
    except TargetDied as death:
        return died(expectation.case, death)


class _Diagnosis:
    def __init__(self, bench: Bench, expectation: Expectation) -> None:
        self.bench, self.expectation = bench, expectation
        self.case: Case = expectation.case

    def examine(self, first: Observation | None) -> Fault | None:
        placement = self.bench.place(self.case)
        first = first or self._observe(placement)
        if first.declined is not None or self._is_exact(first):
            return None
        # A trial with no passes restarts the runner, so that what is found next will replay.
        self._observe(placement._replace(steps=0))
        digests = set()
        for single in self.bench.passes_of(placement):
            seen = self._observe(single)
            if not seen.finding and seen.declined is None and not self._is_exact(seen):
                glimpse, seen = seen, self._observe(single, fetch=True)
                if not seen.finding and seen.digest != glimpse.digest:
                    return self._intermittent(seen)
            if seen.finding:
                return self._name_finding(single, seen)
            if difference := self._difference(seen):
                return self._name_difference(single, seen, difference)
            digests.add(seen.digest)
        # Every pass is right now. That accounts for `first` only if right has several forms.
        if first.finding is Finding.PASSES_DIFFER and len(digests) > 1:
            return None
        if not first.finding and first.digest in digests:
            return None
        fault = self._intermittent(first)
        fault.summary += (
            " It was right after a restart, so an earlier call may have left state behind, "
            "such as a static variable or the FPU's rounding mode."
        )
        return fault

    def _observe(self, placement: Placement, *, fetch: bool = False) -> Observation:
        return self.bench.observe(self.case, placement, fetch=fetch)

    def _is_exact(self, seen: Observation) -> bool:
        return not seen.finding and seen.digest == self.expectation.digest

    def _difference(self, seen: Observation) -> Difference | None:
        if seen.output is None:
            return None
        wrong = self.expectation.wrong(seen.output)
        return Difference(self.expectation.output, seen.output, wrong) if wrong.any() else None

    def _intermittent(self, seen: Observation) -> Fault:
        summary = "The same case gave different results from one run to the next."
        if seen.finding not in (Finding.NOTHING, Finding.PASSES_DIFFER):
            summary = (
                f"Once, but not when run again: {fault_of(self.bench, self.case, seen).summary}"
            )
        return Fault("intermittent", self.case, summary, self._difference(seen), seen.log)

    def _name_finding(self, placement: Placement, seen: Observation) -> Fault:
        fault = fault_of(self.bench, self.case, seen)
        if placement.steps == Do.ALIGNED:
            return fault
        crashed = seen.finding is Finding.CRASH
        if crashed and placement.steps == Do.FENCED and (reach := self._over_read(placement, seen)):
            assert seen.report is not None
            fault.kind = "over-read"
            fault.summary = (
                f"The kernel read {reach} past an input, {where(self.bench, seen.report)}."
            )
        elif self._observe(self._realigned(placement)).finding is not seen.finding:
            fault.kind = "depends-on-alignment" if crashed else fault.kind
            fault.summary += " It does not when its buffers are aligned to 16 bytes."
        return fault

    def _over_read(self, fenced: Placement, seen: Observation) -> str | None:
        """How far the fence must be moved for the crash to go, if the fence is what caused it."""
        assert seen.report is not None
        if seen.report.fault_status >> 16:  # a usage fault, not a memory one
            return None

        def survives(slack: int) -> bool:
            return self._observe(fenced._replace(slack=slack)).finding is not Finding.CRASH

        # Moving the inputs by a multiple of 16 keeps their alignment.
        farthest = GUARD_BYTES - (GUARD_BYTES - fenced.slack) % 16
        if not survives(farthest):
            return f"more than {farthest} bytes" if seen.report.fault_status else None
        return counted(bisect_left(range(farthest), True, fenced.slack + 1, key=survives), "byte")

    @staticmethod
    def _realigned(placement: Placement) -> Placement:
        """An aligned pass with the fills that this one had."""
        flip = 0xFF if placement.steps == Do.MISALIGNED else 0
        fills = {name: getattr(placement, name) ^ flip for name in _DEPENDENCES}
        return placement._replace(steps=Do.ALIGNED, **fills)

    def _name_difference(
        self, placement: Placement, seen: Observation, difference: Difference
    ) -> Fault:
        def fault(kind: FaultKind, summary: str) -> Fault:
            return Fault(kind, self.case, summary, difference, seen.log)

        for fill, (kind, cause) in _DEPENDENCES.items():
            flipped = placement._replace(**{fill: getattr(placement, fill) ^ 0xFF})
            if self._observe(flipped).digest == seen.digest:
                continue
            if self._observe(placement).digest != seen.digest:
                return self._intermittent(seen)
            if fill == "in_output" and (left := self._unwritten(flipped, difference.actual)):
                size = difference.wrong.size
                return fault(
                    kind, f"The kernel left {left:,} of {size:,} output elements unwritten."
                )
            return fault(kind, f"The result depends on {cause}: {difference}.")
        if placement.steps != Do.ALIGNED:
            aligned = self._observe(self._realigned(placement), fetch=True)
            if not aligned.finding and not self._difference(aligned):
                summary = f"The result is right only when the buffers are aligned: {difference}."
                return fault("depends-on-alignment", summary)
        return fault("wrong-value", f"{difference}.")

    def _unwritten(self, flipped: Placement, actual: Array) -> int:
        """How many elements hold the fill, whichever fill that is."""
        other = self._observe(flipped, fetch=True).output
        if other is None:
            return 0
        fill = flipped.in_output ^ (0xFF if flipped.steps == Do.MISALIGNED else 0)
        held = [
            np.frombuffer(bytes([b]) * actual.itemsize, actual.dtype) for b in (fill ^ 0xFF, fill)
        ]
        return int(np.count_nonzero(~differing(actual, held[0]) & ~differing(other, held[1])))
