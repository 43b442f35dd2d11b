"""Whole commands, from the shell to their verdicts."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.speed.timing import Inputs, Row, duration, in_turns, seconds
from tests.verify.faulty import faulty_kernel_set

_PYTEST = ("-m", "pytest", "-q")
_COMMAND = ("-c", "from harness.cli import main; raise SystemExit(main())")
_SUITE = (*_PYTEST, "--pyargs", "harness.suite")
_ONE_TEST = """
import numpy as np
from harness import Case, Quant, Tensor

def test_add(device):
    a = Tensor(np.int8([-20, 7]), Quant(0.55))
    device.check(Case("add", a, a, output=Quant(0.92, -5)))
"""
_MANY_CASES = """
import re, sys, time
from harness import connect, generate

with connect("virtual-m4") as device:
    started = time.perf_counter()
    device.check_all(generate("add", "int8", int(sys.argv[1]), int(sys.argv[2])))
    elapsed = time.perf_counter() - started
# Not ru_maxrss, which starts from the peak of the parent process.
print(elapsed, re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1])
"""


def _python(folder: str, *arguments: object, status: int = 0, **env: str) -> Callable[[], str]:
    def run() -> str:
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | env, capture_output=True, text=True
        )
        if done.returncode != status:
            raise SystemExit(
                f"{command} gave status {done.returncode}:\n{done.stdout}{done.stderr}"
            )
        return done.stdout

    return run


def _overhead(work: str, ours: float, theirs: float, baseline: str) -> Row:
    return Row(
        work, duration(ours), f"{duration(theirs)}, {baseline}", f"{ours / theirs:.2f} of it"
    )


def start_up(inputs: Inputs) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_one.py").write_text(_ONE_TEST)
        Path(folder, "test_other.py").write_text("def test_other(): assert 1 + 1 == 2")
        imports, *ours = in_turns(
            _python(folder, "-c", "import pytest, numpy, pyocd"),
            _python(folder, *_PYTEST, "test_one.py"),
            _python(folder, *_PYTEST, "test_one.py", "--board", "virtual-evkmimx8mq"),
        )
        for board, time in zip(("virtual-m4", "virtual-evkmimx8mq"), ours, strict=True):
            work = f"One test on `{board}`, from the shell to its verdict"
            yield _overhead(work, time, imports, "importing pytest, numpy and pyOCD")
        times = in_turns(
            _python(folder, *_PYTEST, "test_other.py"),
            _python(folder, *_PYTEST, "test_other.py", "-p", "no:kernel-harness"),
            rounds=25,
        )
        yield _overhead("A pytest run that does not use the plugin", *times, "with it switched off")


def each_interface(inputs: Inputs) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        seeded = (*_SUITE, "--case-seed", inputs.seed)
        quick = (*seeded, "--effort", "quick")
        faulty = ("--kernels", faulty_kernel_set(Path(folder), "MIDDLE_AXIS"))
        failing = _python(folder, *seeded, *faulty, "-k", "planned and m4-mul-int8", status=1)
        failing()
        saved = next(Path(folder).glob("kernel-failures/*.case.npz"))
        empty = {
            name: f"{folder}/{name}" for name in ("KERNEL_HARNESS_CACHE", "ZIG_GLOBAL_CACHE_DIR")
        }
        build = (*_COMMAND, "build", "--board", "virtual-m4")
        commands = {
            "The suite at `--effort quick`": _python(folder, *quick),
            "The same, with `--kernel-report`": _python(
                folder, *quick, "--kernel-report", "report"
            ),
            "The suite at the default effort": _python(folder, *seeded),
            "A failing test: finding, shrinking and saving its case": failing,
            "Replaying that case": _python(folder, *_PYTEST, saved, *faulty, status=1),
            "`kernel-harness boards`": _python(folder, *_COMMAND, "boards"),
            "A first build, with every cache empty": _python(folder, *build, **empty),
        }
        for model in inputs.models:
            commands[f"`pytest {model.name}`"] = _python(folder, *_PYTEST, model)
        for work, command in commands.items():
            yield Row(work, duration(seconds(command)))


def scaling(inputs: Inputs) -> Iterator[Row]:
    for cases in (20_000, 200_000):
        time, kibibytes = _python(".", "-c", _MANY_CASES, cases, inputs.seed)().split()
        yield Row(
            f"{cases:,} cases", f"{duration(float(time))}, {int(kibibytes) // 1024} MiB at most"
        )
