"""Whole pytest runs that compete for twins, or lose them."""

import json
import sys
from contextlib import closing

import pytest

from harness import connect, generate
from harness.cli import main
from harness.errors import LabError
from harness.loaders.pyocd_session import find_probe
from tests.lab.farm import HOLDING, unit_of, write_lab
from tests.virtual.served import serve_twin

LAB = ("--lab", "lab.toml", "--board", "evkmimx8mq")
CASES = generate("add", "int8", 20, room=512)

#: Two holders of a unit would trip over its file, and reset the board under each other.
EXCLUSIVE = """
import os, pathlib, pytest
from harness import generate

@pytest.mark.parametrize("seed", range(6))
def test_alone(device, seed):
    device.check_all(generate("add", "int8", 2, seed, room=512))
    mark = pathlib.Path(f"in-use-{device.target.unit}")
    mark.touch(exist_ok=False)
    device.check_all(generate("add", "int8", 20, seed, room=512))
    mark.unlink()
    assert not device.target.tally["reset"]
"""


def test_six_runs_share_two_units(tmp_path, twins, runs):
    write_lab(tmp_path, unit_of(twins[0], "a"), unit_of(twins[1], "b"))
    (tmp_path / "test_it.py").write_text(EXCLUSIVE)
    for outcome in [run.finish() for run in [runs.start(*LAB) for _ in range(6)]]:
        assert outcome.status == 0 and "6 passed" in outcome.text, outcome


def test_a_waiting_run_names_the_holder_and_gets_the_unit_when_that_is_killed(
    tmp_path, twins, runs, capsys
):
    lab = write_lab(tmp_path, unit_of(twins[0], "a"), {"name": "m4", "board": "virtual-m4"})
    (tmp_path / "test_hold.py").write_text(HOLDING)
    (tmp_path / "test_it.py").write_text(EXCLUSIVE)
    # The holder has no lab file.
    unit = ("--board-probe", twins[0].probe, "--board-port", twins[0].port)
    holder = runs.start("test_hold.py", "--board", "evkmimx8mq", *unit)
    holder.reach((tmp_path / "holding-evkmimx8mq").exists)
    named = f"(pid {holder.process.pid},"

    assert main(["lab", "--lab", str(lab)]) == 0
    _, held, free = capsys.readouterr().out.splitlines()
    assert named in held and free.split() == ["m4", "virtual-m4", "free"]

    impatient = runs.start("test_it.py", *LAB, "--lab-wait", "0.2")
    patient = runs.start("test_it.py", *LAB)
    outcome = impatient.finish()
    assert outcome.status == 1 and "1 error" in outcome.text, outcome
    assert "came free within 0.2 s: a is held by" in outcome.text and named in outcome.text

    patient.reach(lambda: named in patient.text)
    holder.kill()
    assert patient.finish().status == 0


def test_either_the_probe_or_the_port_locks_a_unit(twins):
    first, second = twins
    with connect("evkmimx8mq", probe=first.probe, port=first.port) as device:
        alias = first.probe.replace("127.0.0.1", "localhost")
        for probe, port in ((alias, second.port), (second.probe, first.port)):
            with pytest.raises(LabError, match="This process is using"):
                connect("evkmimx8mq", probe=probe, port=port).__enter__()
        device.check_all(CASES)
        assert not device.target.tally["resynchronise"]


def test_a_holder_that_vanishes_in_a_transfer_does_not_block_the_probe_server(twins):
    probe = find_probe(twins[0].probe, "cortex_m")
    probe.open()
    probe.lock()
    # While this connection lasts, no new thread of the server can pass for the lock's owner.
    with closing(probe._socket), connect("evkmimx8mq", probe=twins[0].probe, port=twins[0].port):
        pass


def test_four_workers_share_one_unit_of_each_of_two_boards(tmp_path, twins, runs):
    (tmp_path / "other.toml").write_text("extends = 'evkmimx8mq'")
    write_lab(tmp_path, unit_of(twins[0], "a"), unit_of(twins[1], "b", "other.toml"))
    (tmp_path / "test_it.py").write_text(EXCLUSIVE)
    outcome = runs.finish(*LAB, "--board", "other.toml", "-n", "4")
    assert outcome.status == 0 and "12 passed" in outcome.text, outcome


def test_a_unit_is_free_during_other_tests_and_a_fixture_keeps_its_device(tmp_path, runs):
    write_lab(tmp_path, {"name": "m4", "board": "virtual-m4"})
    (tmp_path / "test_it.py").write_text("""
import harness, pytest
CASES = harness.generate("add", "int8", 3)

@pytest.fixture(scope="session")
def mine(device):
    yield device
    device.check_all(CASES)

def test_first(mine):
    mine.check_all(CASES)

def test_without_a_device():
    with harness.connect("virtual-m4", lab="lab.toml", wait=0):
        pass
""")
    outcome = runs.finish("--lab", "lab.toml")
    assert outcome.status == 0 and "2 passed" in outcome.text, outcome


DYING = """
import os, signal, pytest
from harness import generate

@pytest.mark.parametrize("number", range(4))
def test_it(device, number):
    def cases():
        for index, case in enumerate(generate("add", "int8", 300, room=512)):
            if (number, index, device.target.unit) == (1, 150, "doomed"):
                os.kill({pid}, signal.SIGKILL)
            yield case

    device.check_all(cases())
"""


def test_a_unit_that_dies_in_the_middle_of_a_check_costs_no_case(tmp_path, twins, runs):
    with serve_twin("evkmimx8mq") as doomed:
        write_lab(tmp_path, unit_of(doomed, "doomed"), unit_of(twins[0], "spare"))
        (tmp_path / "test_it.py").write_text(DYING.format(pid=doomed.process.pid))
        outcome = runs.finish(*LAB, "--kernel-report", "report")
    assert outcome.status == 0 and "1,200 cases verified" in outcome.text, outcome
    assert "doomed was set aside: link:" in outcome.text
    tests = json.loads((tmp_path / "report" / "report.json").read_text())["tests"]
    assert [test["unit"] for test in tests] == ["doomed", "spare", "spare", "spare"]
    assert [list(test["set_aside"]) for test in tests] == [[], ["doomed"], [], []]
    assert {"resynchronise", "reset", "reload"} <= tests[1]["recoveries"].keys()


def test_with_no_unit_left_the_run_stops_and_says_why_once(tmp_path, twins, runs):
    for twin in twins:
        twin.remote().set_power(False)
    broken = [sys.executable, "-c", "raise SystemExit('the relay is stuck')"]
    write_lab(tmp_path, unit_of(twins[0], "a"), unit_of(twins[1], "b", power_cycle=broken))
    (tmp_path / "test_it.py").write_text(EXCLUSIVE)
    outcome = runs.finish(*LAB, "-n", "2", "-rN")
    assert outcome.status and "stopping without evkmimx8mq" in outcome.text, outcome
    assert outcome.count("No working evkmimx8mq is left") == 1
    assert outcome.count("the relay is stuck") == 1
    assert "failed" not in outcome.text and "passed" not in outcome.text
