"""Green means verified, and a failure says what to do next."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from tests.plugin.running import SUITE, run_pytest
from tests.verify.faulty import faulty_kernel_set

TESTS = """
import numpy as np
from harness import Case, Quant, Tensor

def product(length):
    a = Tensor(np.arange(length, dtype=np.int8), Quant(0.5, 1))
    return Case("mul", a, a, output=Quant(2.0, -100))

def test_long(device):
    device.check(product(19))

def test_short(device):
    device.check(product(4))
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my project"
    folder.mkdir()
    (folder / "test_mul.py").write_text(TESTS)
    return folder


def test_the_default_board_is_named_at_both_ends(project):
    result = run_pytest(project, "-v")
    assert result.status == 0, result
    assert "board: virtual-m4; kernels: reference" in result.text
    assert "test_long[virtual-m4] PASSED" in result.text
    last = "2 cases verified (23 elements) on virtual-m4 (emulated), kernels reference"
    assert [line for line in result.text.splitlines() if line][-2] == last
    assert "\x1b" not in result.text


def test_a_wrong_kernel_is_reported_and_its_commands_repeat_it(project):
    faulty_kernel_set(project, "WRONG_TAIL")
    result = run_pytest(project, "--kernels", "faulty.toml")
    assert result.status == 1
    for words in (
        "mul int8: wrong value (1 of 1 case failed)",
        "3 of 19 elements differ, by up to 1.",
        "only the last 3 of 19 elements",
        "1 of 17 elements differs",
        "test_mul.py:10",
        "1 failed, 1 passed",
    ):
        assert words in result.text, result
    assert re.search(r"index +a +b +expected +actual\n +\[16\] +16 +16 +-72 +-71\n", result.text)
    assert "Traceback" not in result.text and "check.py" not in result.text
    for label in ("replay", "rerun"):
        command = re.search(rf"^  {label} +pytest (.*)$", result.text, re.MULTILINE)[1]
        again = run_pytest(project, *shlex.split(command))
        assert again.status == 1 and "1 failed in" in again.text, again

    saved = project / "kernel-failures"
    (model,), (source,) = saved.glob("*.tflite"), saved.glob("*.py")
    (saved / "test_pasted.py").write_text(source.read_text())
    exports = (model, saved / "test_pasted.py", *saved.glob("*.case.npz"))
    assert "3 failed" in run_pytest(project, *exports, "--kernels", "faulty.toml").text
    assert "3 passed" in run_pytest(project, *exports, "--board", "virtual-evkmimx8mq").text


def test_a_crash_names_its_function_and_later_tests_run(project):
    kernels = faulty_kernel_set(project, "CRASH")
    result = run_pytest(project, "--board", "virtual-evkmimx8mq", "--kernels", kernels)
    assert "crashed in jump_off_a_cliff (faulty_kernels.c:" in result.text, result
    assert "1 failed, 1 passed" in result.text


def test_a_missing_board_is_an_error_said_once(project):
    result = run_pytest(
        project, *SUITE, "--board", "evkmimx8mq", "--board-probe", "cmsisdap:absent"
    )
    assert result.status == 1
    assert result.count("cmsisdap:absent") == 1, result
    assert "1 error in" in result.text and "Traceback" not in result.text


def test_a_run_that_verifies_nothing_fails(project):
    result = run_pytest(project, "-rs", "--kernels", faulty_kernel_set(project, "DECLINES_ALL"))
    assert result.status == 1
    for words in ("No case was verified", "declined, 2 cases: only even lengths", "2 skipped"):
        assert words in result.text, result

    (project / "test_mul.py").write_text("def test_nothing(): assert len('a') == 1")
    assert run_pytest(project, "--board", "virtual-m4").status == 1


def test_missing_kernels_are_skipped_by_name(project):
    kernels = faulty_kernel_set(project, "NONE")
    selection = ("-k", "planned and (mul-int8 or add-uint8) and not matmul", "--effort", "QUICK")
    result = run_pytest(project, *SUITE, "-rs", "--kernels", kernels, *selection)
    assert result.status == 0, result
    assert "faulty has no kernel for add uint8" in result.text
    assert "1 passed, 1 skipped" in result.text


def test_a_misspelt_kernel_is_not_skipped(project):
    (project / "typo.c").write_text(
        '#include "kernel_harness.h"\n'
        "static kh_status run(const kh_case *c) { return KH_OK; }\n"
        "KH_KERNEL(conv2d, KH_TYPE(INT8), run);"
    )
    (project / "typo.toml").write_text('sources = ["typo.c"]')
    result = run_pytest(project, *SUITE, "--kernels", "typo.toml", "-k", "m4-conv_2d-int8")
    assert result.status == 1 and "Did you mean conv_2d?" in result.text, result


KNOWN = '[[known_faults]]\nop = "mul"\nkind = "{}"\nwhen = "{}"\n'


@pytest.mark.parametrize(
    ("fault", "kind", "condition", "status", "words"),
    [
        ("BATCH_OFFSET", "wrong-value", "broadcast or a.rank > 3", 0, "1 xfailed"),
        ("BATCH_OFFSET", "wrong-value", "output.rank == 5", 1, "1 failed"),
        ("BATCH_OFFSET", "crash", "broadcast or a.rank > 3", 1, "1 failed"),
        ("NONE", "wrong-value", "broadcast", 1, "A known fault seems mended"),
        ("NONE", "wrong-value", "a.rnak == 1", 4, "Did you mean 'rank'?"),
        ("NONE", "wrong-value", "print(1)", 4, "not use Call"),
    ],
)
def test_known_faults_are_strict(project, fault, kind, condition, status, words):
    kernels = faulty_kernel_set(project, fault, KNOWN.format(kind, condition))
    result = run_pytest(project, *SUITE, "--kernels", kernels, "-k", "planned and m4-mul-int8")
    assert result.status == status and words in result.text, result


def test_bad_input_in_a_test_has_no_traceback(project):
    (project / "test_mul.py").write_text(TESTS.replace('"mul"', '"mull"'))
    result = run_pytest(project)
    assert "Unknown operator 'mull'. Did you mean 'mul'?\n\ntest_mul.py:7" in result.text, result
    assert "operators.py" not in result.text


def test_an_operator_can_be_added_from_conftest(project):
    (project / "conftest.py").write_text(
        """
import numpy as np
from harness import Attributes, define_operator

class Distance(Attributes, frozen=True):
    most: int = 100

@define_operator("distance", types=["int8"], inputs=["a", "b"], attributes=Distance, pointwise=True)
def distance(case):
    a, b = (tensor.data.astype(np.int32) for tensor in case.inputs)
    return np.minimum(abs(a - b), case.attributes.most).astype(np.int8)
"""
    )
    kernel = """
#include "kernel_harness.h"
static kh_status distance(const kh_case *c) {
    const kh_distance_attributes *attributes = c->attributes;
    const int8_t *a = c->inputs[0].data, *b = c->inputs[1].data;
    for (int i = 0; i < c->output->count; i++) {
        int gap = a[i] > b[i] ? a[i] - b[i] : b[i] - a[i];
        ((int8_t *)c->output->data)[i] = gap > attributes->most ? attributes->most : gap;
    }
    return KH_OK;
}
KH_KERNEL(distance, KH_TYPE(INT8), distance);
"""
    (project / "mine.toml").write_text('sources = ["distance.c"]')
    (project / "pytest.ini").write_text("[pytest]\nkernels = mine.toml\nkernel_suite = true\n")
    (project / "distance.c").write_text(kernel)
    assert "2 passed" in run_pytest(project, "-k", "distance", "--effort", "quick").text
    (project / "distance.c").write_text(kernel.replace("int gap", "int8_t gap"))
    result = run_pytest(project, "-k", "distance", "--effort", "quick")
    assert "2 failed" in result.text and "distance int8: wrong value" in result.text, result


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_shows_progress_and_colour(project):
    faulty_kernel_set(project, "WRONG_TAIL")
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "pytest", "--kernels", "faulty.toml", "--color=yes"]
    with subprocess.Popen(command, cwd=project, stdout=theirs):
        os.close(theirs)
        text = b""
        while b"1 passed" not in text:
            text += os.read(ours, 4096)
    os.close(ours)
    assert b"building and starting virtual-m4" in text
    assert b"\x1b[1;31mmul int8: wrong value" in text
