"""Checks cases through a damaged serial line, and compares every verdict with the truth.

python -m benchmarks.soak [--cases 100000] [--damage 1e-4] [--unplugs 3e-6] [--seed 0]

Half of the cases go to the reference kernels, and half to a kernel that is wrong on known cases.
The board is the i.MX8MQ EVK's twin, in a process of its own.
"""

import argparse
import json
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil

import harness
from benchmarks.bad_cable import BadCable
from harness import Case, Device, Mismatch, Quant, Tensor, generate
from harness.build.kernel_set import KernelSet
from harness.processes import Child

FAULTY = KernelSet(name="faulty", sources=(Path(__file__).resolve().with_name("soak_kernels.c"),))
#: As in soak_kernels.c.
_TRIGGER = 42
_KINDS = ("wrong-value", "stray-write", "unwritten-output", "crash", "hang")
_FAULTY_SHARE = 0.01
#: The last kind stops the target, and takes a minute to track down.
_CHECKS_PER_STOP = 25
#: A float softmax has a tolerance, so its outputs come back whole.
_RIGHT = [("add", "int8"), ("mul", "int16"), ("conv_2d", "int8"), ("softmax", "float32")]
_CASES_PER_CHECK = 500
_ROOM = 512

#: Cases, each with the kind of fault that it must be found to have.
Truths = list[tuple[Case, str | None]]


@dataclass
class Soak:
    sent: int = 0
    judged: int = 0
    wrong_verdicts: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    cable: Counter[str] = field(default_factory=Counter)
    recoveries: Counter[str] = field(default_factory=Counter)
    #: This process's resident memory after each check.
    megabytes: list[float] = field(default_factory=list)

    def check(self, device: Device, truths: Truths) -> None:
        ledger, found, unexamined = device.ledger, {}, 0
        before = ledger.verified + ledger.failed
        try:
            device.check_all(case for case, _ in truths)
        except Mismatch as mismatch:
            faults = [fault for failure in mismatch.failures for fault in failure.faults]
            found, unexamined = {id(f.case): f.kind for f in faults}, mismatch.unexamined
        self.sent += len(truths)
        self.judged += ledger.verified + ledger.failed - before
        self.faults.update(found.values())
        self.faults["only counted"] += unexamined
        missed = sum(bool(kind) and id(case) not in found for case, kind in truths)
        misnamed = sum(found.get(id(case), kind) != kind for case, kind in truths)
        self.wrong_verdicts += misnamed + abs(missed - unexamined)
        self.megabytes.append(psutil.Process().memory_info().rss / 1e6)


def right_cases(counts: list[int], seed: int) -> Iterator[Truths]:
    for number, (count, kernel) in enumerate(zip(counts, cycle(_RIGHT), strict=False)):
        yield [(case, None) for case in generate(*kernel, count, seed + number, room=_ROOM)]


def faulty_cases(counts: list[int], seed: int) -> Iterator[Truths]:
    draw, quant = np.random.default_rng(seed), Quant(1.0, 0)

    def one(stops: bool) -> tuple[Case, str | None]:
        a, b = draw.integers(-128, 128, (2, draw.integers(2, 48)), np.int8)
        a[0], kind = a[0] | 1, None
        if stops or draw.random() < _FAULTY_SHARE:
            a[0], b[0] = _TRIGGER, len(_KINDS) - 1 if stops else draw.integers(len(_KINDS) - 1)
            kind = _KINDS[b[0]]
        return Case("maximum", Tensor(a, quant), Tensor(b, quant), output=quant), kind

    for number, count in enumerate(counts, 1):
        stop_at = None if number % _CHECKS_PER_STOP else draw.integers(count)
        yield [one(index == stop_at) for index in range(count)]


def soak(cases: int, damage: float, unplugs: float, seed: int = 0) -> Soak:
    half, result = cases // 2, Soak()
    counts = [min(_CASES_PER_CHECK, half - done) for done in range(0, half, _CASES_PER_CHECK)]
    serve = [sys.executable, "-m", "harness.virtual", "serve", "evkmimx8mq"]
    with closing(Child(serve, "twin")) as process:
        twin = json.loads(process.expect(r"\{.*\}", "its addresses", 120)[0])
        with closing(BadCable(twin["port"], damage, unplugs, seed)) as cable:
            unit = {"probe": twin["probe"], "port": cable.url}
            for kernels, checks in (("reference", right_cases), (FAULTY, faulty_cases)):
                with harness.connect("evkmimx8mq", kernels, **unit) as device:
                    device.shrink_seconds = 0.1
                    for truths in checks(counts, seed):
                        result.check(device, truths)
                        print(f"{result.sent:,} cases", end="\r", file=sys.stderr)
                    result.recoveries += device.target.tally
            result.cable = cable.deeds
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--damage", type=float, default=1e-4, help="faults per byte")
    parser.add_argument("--unplugs", type=float, default=3e-6, help="outages per byte")
    parser.add_argument("--seed", type=int, default=0)
    began = time.monotonic()
    result = soak(**vars(parser.parse_args()))
    lost = result.sent - result.judged
    print(f"{result.sent:,} cases in {time.monotonic() - began:.0f} s")
    print(f"lost: {lost}, wrong verdicts: {result.wrong_verdicts}")
    for title in ("faults", "cable", "recoveries"):
        print(f"{title}:", ", ".join(f"{k} {n:,}" for k, n in getattr(result, title).items()))
    tenths = [part[-1] for part in np.array_split(result.megabytes, 10) if part.size]
    print("MB resident, by tenths of the run:", *(f"{size:.1f}" for size in tenths))
    return int(bool(lost or result.wrong_verdicts))


if __name__ == "__main__":
    sys.exit(main())
