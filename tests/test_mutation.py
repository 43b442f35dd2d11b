"""The mutation benchmark's own parts. Its full run takes minutes, so is not here."""

import subprocess
import sys

from benchmarks.mutation.__main__ import SURVIVORS, read_reasons
from benchmarks.mutation.mutants import all_mutants, mutants_of, shuffled
from harness.paths import FIRMWARE

SOURCE = """/* 1 + 1 */
int32_t f(int32_t n)
{
    return n + 2;
}
"""


def test_a_mutant_changes_one_line_of_code():
    mutants = list(mutants_of("f.c", SOURCE))
    assert {(mutant.scope, mutant.line) for mutant in mutants} == {("f", 4)}
    assert {mutant.apply(SOURCE) for mutant in mutants} == {
        SOURCE.replace("n + 2", changed) for changed in ("n - 2", "n + 3", "n + 1", "n")
    }


def test_a_sample_reaches_every_kernel():
    files = {mutant.file for mutant in shuffled(all_mutants(FIRMWARE), 0)[:150]}
    assert files >= {
        path.relative_to(FIRMWARE).as_posix()
        for folder in ("kernels", "arithmetic")
        for path in (FIRMWARE / folder).glob("*.c")
    }


def test_every_listed_survivor_is_still_a_mutant():
    listed = set(read_reasons(SURVIVORS))
    assert listed
    assert not listed - {mutant.key for mutant in all_mutants(FIRMWARE)}


def test_a_kill_is_counted_and_an_unexplained_survivor_fails_the_run():
    tested, untested = "(kh_float_range){«0→1», ceiling}", "input[i] «*→+» alpha"
    options = ["--arithmetics", "tflm", "--operators", "relu", "--only", tested, untested]
    done = subprocess.run(
        [sys.executable, "-X", "utf8", "-m", "benchmarks.mutation", *options],
        cwd=FIRMWARE.parent,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 1, done.stderr
    lines = done.stdout.splitlines()
    assert any(" killed " in line and tested in line and "relu-float32" in line for line in lines)
    assert [untested in line for line in lines if "has no reason" in line] == [True]
