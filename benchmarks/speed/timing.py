"""What the speed benchmarks share."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple


class Inputs(NamedTuple):
    seed: int
    models: list[Path]


class Row(NamedTuple):
    work: str
    ours: str
    baseline: str = ""
    ratio: str = ""


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def in_turns(*works: Callable[[], object], rounds: int = 7) -> list[float]:
    """The median time of each, after a warm-up. Taking turns spreads any noise over them all."""
    times = [[seconds(work) for work in works] for _ in range(rounds + 1)][1:]
    return [median(column) for column in zip(*times, strict=True)]


def duration(time: float) -> str:
    if time >= 120:
        return f"{time / 60:.3g} min"
    scale, unit = (1, "s") if time >= 1 else (1e3, "ms") if time >= 1e-3 else (1e6, "µs")
    return f"{time * scale:.3g} {unit}"


def faster(work: str, ours: float, theirs: float, baseline: str) -> Row:
    ratio = theirs / ours
    times = f"{ratio:.{2 if ratio < 1 else 1}f}x" if ratio < 100 else f"{ratio:,.0f}x"
    return Row(work, duration(ours), f"{duration(theirs)}, {baseline}", times)
