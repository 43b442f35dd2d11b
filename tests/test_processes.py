import os
import select
import subprocess
import sys
from contextlib import closing

import pytest

from harness import processes
from harness.errors import LabError
from harness.processes import Child

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")

#: Starts a grandchild that ignores SIGTERM. Both hold the pipe that they were given.
STUBBORN = "(trap '' TERM; echo ready; exec sleep 100) & wait"


@pytest.fixture
def witness():
    """A pipe's writing end, and a function that waits for all who hold that to be gone."""
    reading, writing = os.pipe()

    def all_gone():
        os.close(writing)
        return bool(select.select([reading], [], [], 20)[0]) and os.read(reading, 1) == b""

    yield writing, all_gone
    os.close(reading)


def test_closing_ends_even_a_stubborn_grandchild(witness, monkeypatch):
    monkeypatch.setattr(processes, "GRACE_SECONDS", 0.1)
    pipe, all_gone = witness
    with closing(Child(["sh", "-c", STUBBORN], "load", pass_fds=[pipe])) as child:
        child.expect("ready", "a word", 20)
    assert all_gone()
    child.close()


def test_nothing_outlives_a_parent_that_is_killed(witness):
    pipe, all_gone = witness
    script = (
        "from harness.processes import Child\n"
        f"child = Child(['sh', '-c', {STUBBORN!r}], 'load', pass_fds=[{pipe}])\n"
        "print(child.expect('ready', 'a word', 20)[0], flush=True)\n"
        "child.wait(100)"
    )
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, pass_fds=[pipe]) as parent:
        assert parent.stdout.readline() == b"ready\n"
        parent.kill()
    assert all_gone()


def test_a_wrapper_is_asked_to_end_before_it_is_killed(tmp_path):
    script = "trap 'echo tidy > \"$0\"; exit' TERM; echo ready; while :; do sleep 0.05; done"
    with closing(Child(["sh", "-c", script, str(tmp_path / "log")], "load")) as child:
        child.expect("ready", "a word", 20)
    assert (tmp_path / "log").read_text() == "tidy\n"


def test_a_line_is_found_though_a_flood_follows_it():
    script = "echo port 5000; seq 5000; echo done; sleep 100"
    with closing(Child(["sh", "-c", script], "load")) as child:
        child.expect("done", "a word", 20)
        assert child.expect(r"port (\d+)", "a port", 20)[1] == "5000"


def test_run_passes_more_than_a_pipe_holds():
    assert processes.run(["wc", "-c"], "load", 20, input=bytes(1 << 20)).strip() == "1048576"


@pytest.mark.parametrize(
    ("command", "timeout", "words"),
    [
        (["sh", "-c", "echo no luck >&2; exit 3"], 20, "status 3. It printed:\n    no luck"),
        (["sleep", "100"], 0.05, "sleep took over 0.05 s"),
        (["no such program"], 20, "Cannot run 'no such program': No such file"),
    ],
)
def test_a_failure_names_its_stage_and_cause(command, timeout, words):
    with pytest.raises(LabError, match=f"^power: .*{words}"):
        processes.run(command, "power", timeout)
