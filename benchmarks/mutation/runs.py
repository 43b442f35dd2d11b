"""Runs the suite's default cases on one image after another, as far as the first fault."""

import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import unicorn
from elftools.elf.elffile import ELFFile

from harness.boards.model import Board
from harness.build.image import Image
from harness.build.kernel_set import KernelSet
from harness.case import Case
from harness.errors import HarnessError, LabError
from harness.loaders.unicorn import UnicornLoader
from harness.suite.test_kernels import EFFORTS, exhaustive_cases, planned_cases
from harness.verify.bench import Bench
from harness.verify.check import Check, Ledger
from harness.verify.device import Device
from harness.verify.target import Target


@cache
def _cases(op: str, dtype: str, exhaustive: bool, seed: int, room: int) -> list[Case]:
    if exhaustive:
        return list(exhaustive_cases(op, dtype, EFFORTS["default"], seed))
    return list(planned_cases(op, dtype, EFFORTS["default"], seed, room))


@dataclass(eq=False)
class SuiteTest:
    """One test of the built-in suite, under one profile."""

    op: str
    dtype: str
    exhaustive: bool = False
    #: The functions that it executes in the unchanged image, and the CPU time that it takes.
    reach: set[str] = field(default_factory=set)
    seconds: float = 0.0
    #: Each case's golden answer and encoding, by the case's id.
    prepared: dict[int, Any] = field(default_factory=dict)
    known_to_pass: bool = False

    def like(self, *, exhaustive: bool) -> SuiteTest:
        """Another test of the same kernel, taken to execute the same functions."""
        return SuiteTest(self.op, self.dtype, exhaustive, self.reach, self.seconds)

    def __str__(self) -> str:
        return f"test_{'exhaustive' if self.exhaustive else 'planned'}[{self.op}-{self.dtype}]"


class _FirstFault(Check):
    """The suite's own judge. It prepares a case only once, and does not dwell on a fault."""

    def __init__(self, bench: Bench, prepared: dict[int, Any]) -> None:
        super().__init__(bench, Ledger(), lambda cases: None)
        self._prepared = prepared

    def passes(self, cases: Iterable[Case]) -> bool:
        return self._run_batches(cases)

    def _prepare(self, case: Case) -> Any:
        if id(case) not in self._prepared:
            self._prepared[id(case)] = super()._prepare(case)
        return self._prepared[id(case)]

    def _enough_examined(self) -> bool:
        return True

    def _judge_after_death(self, batch: list[Any]) -> bool:
        return False

    def _judge_alone(self, *arguments: Any, **options: Any) -> bool:
        return super()._judge_alone(*arguments, **options) and not self._ledger.failed


class Emulator:
    def __init__(self, board: Board, case_seed: int) -> None:
        self._board, self._case_seed = board, case_seed
        self._loader = UnicornLoader(board)

    def close(self) -> None:
        self._loader.close()

    @contextmanager
    def running(self, image: Image, kernels: KernelSet) -> Iterator[Callable[[SuiteTest], bool]]:
        """Gives a function that tells whether a test passes on this image."""
        target = Target(self._board, image, self._loader)
        target.start()
        bench, room = Bench(target, kernels), Device(target, kernels).room

        def passes(test: SuiteTest) -> bool:
            cases = _cases(test.op, test.dtype, test.exhaustive, self._case_seed, room)
            try:
                return _FirstFault(bench, test.prepared).passes(cases)
            except LabError as error:  # the suite would fail too, but blame the lab
                print(f"{test} ended in an error, not a verdict. {error}", flush=True)
                return False

        try:
            yield passes
        finally:
            target.close()

    def require_pass(self, image: Image, kernels: KernelSet, test: SuiteTest) -> None:
        """A test that fails on the unchanged kernels would seem to kill every mutant."""
        with self.running(image, kernels) as passes:
            if not passes(test):
                raise HarnessError(
                    f"{test} fails on the unchanged kernels ({kernels.arithmetic}). "
                    "Make the suite pass first."
                )
        test.known_to_pass = True

    def survey(self, image: Image, kernels: KernelSet, test: SuiteTest) -> None:
        """Notes what a test executes. Code is translated once after a reset, so this is cheap."""
        translated: set[int] = set()
        core = self._loader._core
        with core.paused():
            hook = core.cpu._uc.hook_add(
                unicorn.UC_HOOK_EDGE_GENERATED,
                lambda _, block, before, __: translated.update((block.pc, before.pc)),
            )
        started = time.process_time()
        self.require_pass(image, kernels, test)
        test.seconds = time.process_time() - started
        with core.paused():
            core.cpu._uc.hook_del(hook)
        starts, names = _functions(str(image.elf))
        test.reach = {names[bisect_right(starts, address) - 1] for address in translated}


@cache
def _functions(path: str) -> tuple[list[int], list[str]]:
    with ELFFile.load_from_path(path) as elf:
        table: Any = elf.get_section_by_name(".symtab")
        functions = sorted(
            (symbol["st_value"] & ~1, symbol.name)
            for symbol in table.iter_symbols()
            if symbol["st_info"]["type"] == "STT_FUNC"
        )
    return [start for start, _ in functions], [name for _, name in functions]
