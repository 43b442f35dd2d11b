import shlex
import signal
import subprocess
import sys

import numpy as np
import pytest

from harness import Case, Quant, Tensor
from harness.formats.tflite_writer import to_tflite
from harness.report.document import units_of
from harness.report.records import Record
from tests.report.projects import HOSTILE
from tests.report.test_pictures import wrong_pixels

REPORTS = ("--kernel-report", "out", "--junitxml", "junit.xml")
CHECKS = """
import time
import numpy as np
from harness import Case, Quant, Tensor
from harness.errors import LabError

def test_right(device):
    device.check(Case("reshape", Tensor(np.int8([1, 2]), Quant(1.0))))

def test_lab(device):
    raise LabError("link", "The port said <b>\\x00\\x1b.")

def test_plain():
    assert 1 + 1 == 3

def test_stuck(device, capfd):
    with capfd.disabled():
        print("waiting", flush=True)
    time.sleep(100)

def test_never(device):
    pass
"""


def test_a_faulty_kernel_on_two_boards_and_two_workers(project):
    boards = ("--board", "virtual-m4", "--board", "virtual-m0")
    selection = "(maximum or reshape or tanh) and int8 and not uint8"
    result = project.run(*REPORTS, *boards, "-n2", "-k", selection, "--case-seed=7", wrong=True)
    assert result.returncode == 1, result.stdout

    report = project.json()
    assert (report["version"], report["status"], report["not_run"]) == (1, "failed", 0)
    tests = {test["test"].partition("::")[2]: test for test in report["tests"]}
    assert tests.keys() == project.junit().keys() and len(tests) == 10
    name = "test_exhaustive[virtual-m0-maximum-int8]"
    (failure,) = tests[name]["failures"]
    assert failure["minimal"]["summary"].startswith("1 of 1 ")
    assert wrong_pixels(failure["pictures"][0]["png"]) == [(100 + 128, b) for b in range(8)]
    assert sum(unit["tests"] for unit in report["units"]) == 10

    case = project.junit()[name]
    properties = {entry.get("name"): entry.get("value") for entry in case.iter("property")}
    assert properties["unit"] == tests[name]["unit"]
    assert properties["image"] == tests[name]["setup"]["image"]
    assert (properties["profile"], properties["seed"], properties["cases"]) == ("tflm", "7", "1")
    assert HOSTILE in case.find("failure").text

    page = project.page()
    assert HOSTILE + r"\x01\x1b[31m" in page.text and failure["replay"] in page.text
    assert "script" not in page.values("tag")
    assert all(source.startswith("data:image/png") for source in page.values("src"))
    assert set(page.values("href")) <= {f"#{anchor}" for anchor in page.values("id")}
    states = [
        page.cell(f"{op} int8", "virtual-m0")["class"] for op in ("maximum", "reshape", "tanh")
    ]
    assert states == ["cell failed", "cell passed", "cell skipped"]

    replay = shlex.split(failure["replay"])
    assert replay[1].startswith("out/failures/")
    again = subprocess.run([sys.executable, "-m", *replay], cwd=project.folder, capture_output=True)
    assert again.returncode == 1 and b"maximum int8: wrong value" in again.stdout


def test_models_lab_faults_and_other_failures(project):
    tensors = (Tensor(np.full((1, 2, 2, 3), code, np.int8), Quant(1.0)) for code in (100, -128))
    (project.folder / "<i>.tflite").write_bytes(to_tflite(Case("maximum", *tensors)))
    project.write("test_mine.py", CHECKS)
    project.write("pytest.ini", "[pytest]\nkernel_report = out\n")
    selection = ("test_mine.py", "<i>.tflite", "-k", "not stuck and not never")
    assert project.run("--junitxml=junit.xml", *selection).returncode == 1

    lab = project.junit()["test_lab[virtual-m4]"]
    assert lab.find("error") is not None and lab.find("failure") is None
    assert [problem["test"] for problem in project.json()["problems"]] == [
        "test_mine.py::test_plain"
    ]
    page = project.page()
    assert r"The port said <b>\x00\x1b." in page.text and "assert (1 + 1) == 3" in page.text
    assert "1 of 1 layers verified" in page.text and "<i>.tflite" in page.text
    assert page.cell("reshape int8")["class"] == "cell passed"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_run_that_is_stopped(project, stop):
    project.write("test_mine.py", CHECKS)
    command = project.command(*REPORTS, "test_mine.py", "-k", "right or stuck or never")
    with subprocess.Popen(
        command,
        cwd=project.folder,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's & ignores it
    ) as process:
        assert any("waiting" in line for line in process.stdout)
        if_killed_now = project.json()
        process.send_signal(stop)
        process.communicate(timeout=60)
    report = project.json()
    assert (if_killed_now["status"], report["status"]) == ("unfinished", "interrupted")
    assert (process.returncode, len(report["tests"]), report["not_run"]) == (2, 1, 2)
    assert "stopped early" in project.page().text and "test_right[virtual-m4]" in project.junit()


def test_a_folder_that_cannot_be_written_is_refused_before_any_test(project):
    result = project.run("--kernel-report", "kernels.c/out")
    assert result.returncode == pytest.ExitCode.USAGE_ERROR and "Cannot write" in result.stderr


def test_health_of_units():
    def record(**fields):
        return Record(test="t", board="nrf", outcome="passed", judged=5, **fields)

    dead, alive = units_of(
        [
            record(unit="a", recoveries={"resend": 2}),
            record(
                unit="b", recoveries={"resend": 1, "reset": 1}, set_aside={"a": "link: silence"}
            ),
        ]
    )
    assert (dead.set_aside, dead.recoveries) == ("link: silence", {"resend": 3, "reset": 1})
    assert (alive.name, alive.tests, alive.cases, alive.recoveries) == ("b", 1, 5, {})
