"""Does the default suite notice a one-line fault in a kernel? See docs/mutation.md.

python -m benchmarks.mutation [--count 300 | --all] [--seed 0]
"""

import argparse
import os
import sys
import tempfile
import time
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from benchmarks.mutation.builds import Builder
from benchmarks.mutation.mutants import Mutant, all_mutants, shuffled
from benchmarks.mutation.runs import Emulator, SuiteTest
from harness.arithmetic.profiles import Rounding
from harness.boards.files import load_board
from harness.boards.model import Board
from harness.build.kernel_set import KernelSet
from harness.errors import BuildError, HarnessError
from harness.operators import all_operators, find_operator
from harness.ops.generation import can_exhaust
from harness.paths import FIRMWARE

SURVIVORS = Path(__file__).with_name("survivors.toml")
#: Between them, these take every setting that any profile gives to a switch.
ARITHMETICS: dict[str, tuple[str, Rounding]] = {
    "tflm": ("tflm", "double"),
    "litert": ("litert", "double"),
    "tflm-2020": ("tflm-2020", "double"),
    "onert-micro": ("onert-micro", "double"),
    "single": ("tflm", "single"),
}

Fate = Literal["killed", "survived", "same binary", "does not compile"]


class Verdict(NamedTuple):
    fate: Fate
    killer: str = ""


class Variant:
    """The reference kernels in one arithmetic, and the tests that are worth running on them."""

    def __init__(self, name: str, board: Board, scratch: Path) -> None:
        profile, rounding = ARITHMETICS[name]
        self.kernels = KernelSet(name=name, adapter="reference", profile=profile, rounding=rounding)
        self.builder = Builder(board, self.kernels, scratch / name)
        self.tests: list[SuiteTest] = []
        #: The functions whose code is not the same as in the first variant.
        self.own: set[str] = set()


class Benchmark:
    """Whatever it leaves out to save time can only lower the score."""

    def __init__(self, emulator: Emulator, variants: Sequence[Variant], ops: Sequence[str]) -> None:
        self._emulator, self._variants = emulator, variants
        #: By file, and by function: how often each test was the killer.
        self._kills: defaultdict[object, Counter[SuiteTest]] = defaultdict(Counter)
        first, *others = variants
        for op in map(find_operator, ops):
            for dtype in op.types:
                first.tests.append(planned := SuiteTest(op.name, dtype))
                emulator.survey(first.builder.image, first.kernels, planned)
                if can_exhaust(op, dtype):
                    first.tests.append(planned.like(exhaustive=True))
        self._reached = set().union(*(test.reach for test in first.tests))
        for variant in others:
            variant.own = first.builder.changed_functions(variant.builder.objects)
            variant.tests = [test.like(exhaustive=test.exhaustive) for test in first.tests]

    def judge(self, mutant: Mutant) -> Verdict:
        fate: Fate = "same binary"
        for variant in self._variants:
            builder = variant.builder
            is_first = variant is self._variants[0]
            own = variant.own & builder.functions_in(builder.users_of(mutant))
            if not (is_first or own):
                continue
            try:
                objects = builder.compile(mutant)
                changed = builder.changed_functions(objects)
                if not changed:
                    continue
                image = builder.link(objects)
            except BuildError:
                return Verdict("does not compile")
            fate = "survived"
            if not is_first:
                # Shared code has been tried. Code that only this variant runs is called by its own.
                changed = changed & own if changed <= self._reached else own
            with self._emulator.running(image, variant.kernels) as passes:
                tests = self._tests(variant, mutant, changed)
                killer = next((test for test in tests if not passes(test)), None)
            if killer:
                self._credit(variant, mutant, killer)
                return Verdict("killed", f"{killer} {variant.kernels.name}")
        return Verdict(fate)

    def _tests(self, variant: Variant, mutant: Mutant, functions: set[str]) -> list[SuiteTest]:
        """Those that execute any of the functions, the likeliest to kill first."""
        near, far = self._kills[mutant.file, mutant.scope], self._kills[mutant.file]
        return sorted(
            (test for test in variant.tests if test.reach & functions),
            key=lambda test: (test.exhaustive, -near[test], -far[test], test.seconds),
        )

    def _credit(self, variant: Variant, mutant: Mutant, killer: SuiteTest) -> None:
        if not killer.known_to_pass:
            self._emulator.require_pass(variant.builder.image, variant.kernels, killer)
        for place in (mutant.file, (mutant.file, mutant.scope)):
            self._kills[place][killer] += 1


def read_reasons(path: Path) -> dict[str, str]:
    """Why each known survivor is let through, by its key."""
    groups = tomllib.loads(path.read_text("utf-8")).get("survivors", [])
    return {key: group["why"] for group in groups for key in group["mutants"]}


def verdicts(
    mutants: Sequence[Mutant], options: argparse.Namespace
) -> Iterator[tuple[Mutant, Verdict]]:
    board = load_board("virtual-m4")
    with (
        tempfile.TemporaryDirectory(prefix="mutation-") as scratch,
        closing(Emulator(board, options.case_seed)) as emulator,
    ):
        variants = [Variant(name, board, Path(scratch)) for name in options.arithmetics]
        os.environ["ZIG_LOCAL_CACHE_DIR"] = scratch  # or zig would keep every mutant for good
        benchmark = Benchmark(emulator, variants, options.operators)
        counted = 0
        for mutant in mutants:
            if counted == options.count:
                return
            verdict = benchmark.judge(mutant)
            counted += verdict.fate in ("killed", "survived")
            yield mutant, verdict


def summarise(fates: Mapping[Mutant, Fate], reasons: Mapping[str, str]) -> bool:
    """Prints the score. False if a survivor has no reason, or a reason is proved wrong."""
    by_file: defaultdict[str, Counter[str]] = defaultdict(Counter)
    complaints = []
    for mutant, fate in sorted(fates.items()):
        explained = mutant.key in reasons
        column: str = fate
        if fate == "survived":
            column = "explained" if explained else "unexplained"
        by_file[mutant.file][column] += 1
        if column == "unexplained":
            complaints.append(f"Survived, and {SURVIVORS.name} has no reason: {mutant.key}")
        elif fate == "killed" and explained:
            complaints.append(f"Killed, so remove it from {SURVIVORS.name}: {mutant.key}")
    by_file["total"] = sum(by_file.values(), Counter())
    columns = ("killed", "explained", "unexplained", "same binary", "does not compile")
    print(f"\n{'':30}", *columns, sep="  ")
    for file, counts in by_file.items():
        print(f"{file:30}", *(f"{counts[name]:{len(name)}}" for name in columns), sep="  ")
    print("", *complaints, sep="\n")
    return not complaints


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Runs the default suite on mutated kernels.")
    add = parser.add_argument
    add("--count", type=int, default=300, help="how many mutants to count (300)")
    add("--all", dest="count", action="store_const", const=None, help="every mutant")
    add("--seed", type=int, default=0, help="chooses the mutants (0)")
    add("--case-seed", type=int, default=0, help="as pytest's option (0)")
    add("--only", nargs="+", default=[""], metavar="TEXT", help="mutants whose key holds a text")
    add("--operators", nargs="+", default=sorted(all_operators()), metavar="OP", help="to test")
    add("--arithmetics", nargs="+", default=list(ARITHMETICS), choices=ARITHMETICS)
    return parser.parse_args()


def main() -> int:
    options, reasons = _options(), read_reasons(SURVIVORS)
    everything = shuffled(all_mutants(FIRMWARE), options.seed)
    if stale := reasons.keys() - {mutant.key for mutant in everything}:
        sys.exit("\n".join([f"No such mutant. Remove it from {SURVIVORS.name}:", *sorted(stale)]))
    mutants = [m for m in everything if any(text in m.key for text in options.only)]
    print(f"{len(mutants):,} mutants to draw from, with seed {options.seed}", flush=True)
    fates: dict[Mutant, Fate] = {}
    started = time.monotonic()
    try:
        for mutant, (fate, killer) in verdicts(mutants, options):
            fates[mutant] = fate
            seconds = time.monotonic() - started
            print(f"{seconds:5.0f} s  {fate:16}  {mutant.key}  {killer}".rstrip(), flush=True)
    except HarnessError as error:
        sys.exit(str(error))
    if not {"killed", "survived"} & set(fates.values()):
        sys.exit("No mutant was counted, so nothing was measured.")
    return 0 if summarise(fates, reasons) else 1


if __name__ == "__main__":
    sys.exit(main())
