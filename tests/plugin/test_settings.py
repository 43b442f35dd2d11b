import re

import pytest

from harness import generate
from harness.formats.saved import save_case
from tests.plugin.running import SUITE, run_pytest
from tests.verify.faulty import faulty_kernel_set, product_of


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--board", "virtual-m44"], "Did you mean 'virtual-m4'?"),
        (["--effort", "nighly"], "Did you mean 'nightly'?"),
        (["--case-seed", "x"], "whole number"),
        (["--kernels", "absent.toml"], "absent.toml"),
        (["--board", "mine.toml"], "Did you mean 'memory.stack'?"),
    ],
)
def test_a_bad_option_is_a_usage_error(tmp_path, arguments, words):
    (tmp_path / "mine.toml").write_text('extends = "virtual-m4"\n[memory]\nstak = 1')
    result = run_pytest(tmp_path, *arguments)
    assert result.status == pytest.ExitCode.USAGE_ERROR
    assert words in result.text and "Traceback" not in result.text, result


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("pytest.ini", "[pytest]\nkernels = faulty.toml"),
        ("pytest.ini", "[pytest]\naddopts = -q --kernels faulty.toml"),
        ("pyproject.toml", "[tool.pytest]\nkernels = 'faulty.toml'\ncase_seed = 3"),
    ],
)
def test_settings_apply_to_an_argument_outside_the_project(tmp_path, name, settings):
    project, elsewhere = tmp_path / "project", tmp_path / "elsewhere"
    project.mkdir()
    save_case(elsewhere / "long.case.npz", product_of(19))
    (elsewhere / "pytest.ini").write_text("[pytest]\nkernels = reference")
    faulty_kernel_set(project, "WRONG_TAIL")
    (project / name).write_text(settings)
    result = run_pytest(project, elsewhere / "long.case.npz")
    assert result.status == 1 and "kernels faulty" in result.text, result


def test_files_are_collected_only_when_named_or_listed(tmp_path):
    save_case(tmp_path / "saved cases" / "one.case.npz", generate("add", "int8")[0])
    (tmp_path / "foreign.tflite").write_text("not ours")
    assert run_pytest(tmp_path).status == pytest.ExitCode.NO_TESTS_COLLECTED
    (tmp_path / "pytest.ini").write_text("[pytest]\nkernel_files = saved cases/*.case.npz")
    assert " 1 passed in" in run_pytest(tmp_path).text
    save_case(tmp_path / "build" / "two.case.npz", generate("add", "int8")[0])
    assert " 1 passed in" in run_pytest(tmp_path, ".", "build/two.case.npz").text
    result = run_pytest(tmp_path, "foreign.tflite")
    assert result.status and "foreign.tflite" in result.text and ".py" not in result.text, result


def test_another_projects_run_is_left_alone(tmp_path):
    (tmp_path / "test_other.py").write_text(
        """
import sys, pytest

@pytest.fixture
def device():
    return "cpu"

def test_theirs(device, request):
    assert (device, request.node.name) == ("cpu", "test_theirs")
    assert not {"numpy", "pyocd", "unicorn", "rich", "msgspec", "serial"} & sys.modules.keys()
"""
    )
    result = run_pytest(tmp_path, "-p", "no:labgrid")  # whose own plugin imports pyserial
    assert result.status == 0 and "kernel verification" not in result.text, result


def test_nightly_draws_one_seed_for_all_workers(tmp_path):
    (tmp_path / "test_seed.py").write_text(
        """
import pathlib, pytest
from harness import generate

@pytest.mark.parametrize("n", range(4))
def test_seed(device, case_seed, n):
    pathlib.Path(f"{case_seed}.seed").touch()
    device.check_all(generate("add", "int8", count=2, seed=case_seed))
"""
    )
    result = run_pytest(tmp_path, "--effort", "nightly", "-n", "2")
    seed = re.search(r"case seed: (\d+)", result.text)[1]
    assert seed != "0" and [path.stem for path in tmp_path.glob("*.seed")] == [seed]
    assert "8 cases verified" in result.text
    assert "8 cases verified" in run_pytest(tmp_path, "-n", "2").text
    assert (tmp_path / "0.seed").exists()


def test_each_board_gets_each_test(tmp_path):
    boards = ("--board", "virtual-m4", "--board", "Virtual-M0")
    result = run_pytest(tmp_path, *SUITE, *boards, "--effort", "quick", "-v", "-k", "add-int8")
    for board in ("virtual-m4", "virtual-m0"):
        assert f"test_planned[{board}-add-int8] PASSED" in result.text, result
    assert "4 passed" in result.text


def test_the_rerun_command_keeps_a_default_that_overrode_a_setting(tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\neffort = quick\nkernels = faulty.toml")
    save_case(tmp_path / "long.case.npz", product_of(19))
    faulty_kernel_set(tmp_path, "WRONG_TAIL")
    result = run_pytest(tmp_path, "long.case.npz", "--effort", "default")
    assert re.search(r"rerun .* --effort default", result.text), result
