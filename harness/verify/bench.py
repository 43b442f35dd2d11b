"""Turns cases into trials for one target and kernel set, and runs them one at a time."""

import random
import time
import zlib
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from harness.build.kernel_set import KernelSet
from harness.case import Case
from harness.errors import BuildError, CaseTooLarge, LabError, Unsupported
from harness.ops.recipes import rows_of
from harness.tensor import Array
from harness.verify.comparison import Expectation
from harness.verify.target import Interruption, Job, Target
from harness.wire.protocol import Do, Feature, Finding
from harness.wire.trials import ALL_PASSES, Placement, Reply, Trial, encode_trial, placement_of

#: How many more deaths it takes to blame a kernel that never survives, and one that does.
_DEATHS_IF_ALWAYS, _DEATHS_IF_SOMETIMES = 2, 3
_MOST_RERUNS = 200
_RERUNNING_SECONDS = 10.0
_MOST_INTERRUPTIONS = 64
#: The share of the arena that a piece of an exhaustive case may take, leaving room for scratch.
_PIECE_SHARE = 2


class TargetDied(Exception):
    """Running this case stops the target, and merely sending it does not."""

    def __init__(self, *, always: bool, earlier_cases: int = 0) -> None:
        super().__init__()
        self.always, self.earlier_cases = always, earlier_cases


class Observation(NamedTuple):
    """What came of running a case. `output` is there only if it was asked for."""

    finding: Finding
    report: SimpleNamespace | None = None
    log: str = ""
    digest: int = 0
    declined: str | None = None
    output: Array | None = None


class Bench:
    def __init__(self, target: Target, kernels: KernelSet) -> None:
        self.target, self.kernels, self.profile = target, kernels, kernels.arithmetic
        self.arena = target.greeting.arena
        fences = Feature.FENCES in target.greeting.features
        self.passes = [Do.ALIGNED, Do.MISALIGNED] + [Do.FENCED] * fences
        self.offered: dict[tuple[str, str], int] = {}
        for index, (op, types) in enumerate(target.greeting.kernels):
            for dtype in types:
                if self.offered.setdefault((op.lower(), dtype), index) != index:
                    raise BuildError(
                        f"{kernels.name} has two kernels for {op} {dtype}. Remove one."
                    )

    def expect(self, case: Case) -> Expectation:
        return Expectation(case, self.profile, self.kernels.flushes_subnormals)

    def place(self, case: Case) -> Placement:
        placement = placement_of(case)
        if _is_exhaustive(case):  # it is there for its values; other cases try the memory
            return placement._replace(steps=Do.ALIGNED)
        slack = self.kernels.read_slack
        return placement._replace(slack=slack) if slack else placement

    def encode(self, case: Case, placement: Placement) -> Trial:
        pieces = self._pieces(case)
        return self._encode(rows_of(case, 0, pieces) if pieces > 1 else case, placement, pieces)

    def _encode(self, case: Case, placement: Placement, pieces: int = 1) -> Trial:
        kernel = self.offered.get((case.op, case.dtype))
        if kernel is None:
            raise Unsupported(f"{self.kernels.name} has no kernel for {case.op} {case.dtype}")
        model = b""
        if self.kernels.model:
            from harness.formats.tflite_writer import to_hollow_model

            model = to_hollow_model(case, self.kernels.model)
        trial = encode_trial(kernel, case, model, placement, self.kernels.alignment, pieces)
        if trial.room > self.arena:
            raise self.too_large(case, trial.room)
        return trial

    def too_large(self, case: Case, needed: int) -> CaseTooLarge:
        return CaseTooLarge(
            f"This {case.op} case needs {needed:,} bytes of RAM, and {self.target.board.name} has "
            f"{self.arena:,} for tensors and scratch. Use smaller tensors, or a larger board."
        )

    def _pieces(self, case: Case) -> int:
        if not _is_exhaustive(case):
            return 1
        size = case.output_bytes + sum(tensor.data.nbytes for tensor in case.inputs)
        return min(1 << (size * _PIECE_SHARE // self.arena).bit_length(), case.output_shape[0])

    def observe(self, case: Case, placement: Placement, *, fetch: bool = False) -> Observation:
        inspected = placement._replace(steps=placement.steps | Do.INSPECT)
        if not fetch:
            return self._run(case, self.encode(case, inspected), 0)[0]
        data = b""
        for piece in self._each_piece(case):
            seen, output = self._run(piece, self._encode(piece, inspected), piece.output_bytes)
            if seen.finding or seen.declined is not None:
                return seen
            data += output
        return seen._replace(digest=zlib.crc32(data), output=as_output(case, data))

    def _each_piece(self, case: Case) -> Iterator[Case]:
        pieces = self._pieces(case)
        return (rows_of(case, n, pieces) if pieces > 1 else case for n in range(pieces))

    def _run(self, case: Case, trial: Trial, output_bytes: int) -> tuple[Observation, bytes]:
        for _ in range(_MOST_INTERRUPTIONS):
            job = self.target.submit(Job([trial], output_bytes))
            try:
                reply = self.target.collect(job)
            except Interruption as interruption:
                cause = interruption
                if interruption.target_died:
                    self.investigate([trial])
                continue
            if reply.report and reply.finding is Finding.NO_ROOM:
                raise self.too_large(case, reply.report.amount)
            return self.read(reply, 0), job.output
        raise LabError(
            cause.stage, f"{cause.message} That happened {_MOST_INTERRUPTIONS} times running."
        )

    def investigate(self, trials: Sequence[Trial], *, survived: bool = False) -> None:
        """The target died once with these trials. Raises TargetDied if that is their doing.

        A weak supply or a wedged bridge looks the same. So between reruns the same bytes are
        sent a few times and not run, and one death during those clears the kernel.
        """
        deaths, seconds = 0, 0.0
        for _ in range(_MOST_RERUNS):
            began = time.monotonic()
            # How many varies, so that a fault with a period cannot keep in step.
            for _ in range(random.SystemRandom().randint(2, 4)):
                interruption = self._attempt(Job(trials, runs=False))
                if interruption and interruption.target_died:
                    return
            interruption = self._attempt(Job(trials))
            if interruption and interruption.target_died:
                deaths += 1
                if deaths >= (_DEATHS_IF_SOMETIMES if survived else _DEATHS_IF_ALWAYS):
                    raise TargetDied(always=not survived, earlier_cases=len(trials) - 1)
                continue
            survived |= interruption is None
            seconds += time.monotonic() - began
            if seconds > _RERUNNING_SECONDS * (1 + deaths):
                return

    def _attempt(self, job: Job) -> Interruption | None:
        try:
            self.target.collect(self.target.submit(job))
        except Interruption as interruption:
            return interruption
        return None

    def read(self, reply: Reply, index: int) -> Observation:
        """What a reply says of the trial at `index` in its batch."""
        if index == len(reply.outcomes):
            return Observation(reply.finding, reply.report, reply.log)
        declined, value = reply.outcomes[index]
        reason = (self.target.image.text_at(value) or "no reason given") if declined else None
        return Observation(Finding.NOTHING, reply.report, reply.log, value, reason)

    def passes_of(self, placement: Placement) -> list[Placement]:
        return [
            placement._replace(steps=p) for p in self.passes if p & placement.steps & ALL_PASSES
        ]


def as_output(case: Case, data: bytes) -> Array:
    return np.frombuffer(data, case.output_type).reshape(case.output_shape)


def _is_exhaustive(case: Case) -> bool:
    return case.operator.pointwise and all(
        tensor.recipe and tensor.recipe.kind != "noise" and tensor.shape == (256, 256)
        for tensor in case.inputs
    )
