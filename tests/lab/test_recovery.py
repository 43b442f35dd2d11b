"""Each step of recovery, and who is blamed."""

import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from benchmarks.bad_cable import BadCable
from benchmarks.soak import soak
from harness import Case, Mismatch, Quant, Tensor, connect, generate
from harness.build.kernel_set import KernelSet
from harness.errors import LabError
from harness.wire import session
from tests.lab.farm import unit_of, write_lab

CASES = list(generate("add", "int8", 60, room=512))
RELU = Case("relu", Tensor(np.int8([-3, 4]), Quant(1.0, 0)), output=Quant(1.0, 0))
STEPS = ("resynchronise", "reset", "reload", "power cycle")


def steps_of(device):
    return [step for step in STEPS if device.target.tally[step]]


def test_a_pulled_cable_is_waited_for(twins):
    with (
        closing(BadCable(twins[0].port)) as cable,
        connect("evkmimx8mq", probe=twins[0].probe, port=cable.url) as device,
    ):
        cable.unplug(1)
        device.check_all(CASES)
        assert (device.ledger.verified, steps_of(device)) == (60, ["resynchronise"])


def test_a_dead_board_is_power_cycled_with_no_shell(tmp_path, twins):
    script = "import runpy, sys; open(sys.argv.pop(), 'w'); runpy.run_module('harness.virtual', run_name='__main__')"  # noqa: E501
    witness = tmp_path / "$HOME; * `x`"
    command = [sys.executable, "-c", script, "power", str(twins[0].control), "cycle", str(witness)]
    lab = write_lab(tmp_path, unit_of(twins[0], "a", power_cycle=command))
    with connect("evkmimx8mq", lab=lab) as device:
        twins[0].remote().set_power(False)
        device.check_all(CASES)
        assert (device.ledger.verified, steps_of(device)) == (60, list(STEPS))
    assert witness.exists()


def moody(period):
    source = Path(__file__).with_name("moody_kernel.c")
    return KernelSet(name="moody", sources=(source,), defines={"PERIOD": period})


@pytest.mark.parametrize("size", [1, 20])
def test_a_kernel_that_stops_the_target_at_times_is_not_retried_into_a_pass(size):
    with connect("virtual-m4", moody(100)) as device, pytest.raises(Mismatch) as caught:
        for _ in range(100):
            device.check_all([RELU] * size)
            assert not steps_of(device)
    assert [failure.kind for failure in caught.value.failures] == ["intermittent"]
    assert caught.value.checked == size


def rebooting(device, monkeypatch, when):
    """Has the board reboot as it is sent each request for which `when` holds."""
    target, write = device.target, session.Session._write

    def reboot_and_write(self, frame):
        if when(frame):
            target.loader.load(target.image)
        write(self, frame)

    monkeypatch.setattr(session.Session, "_write", reboot_and_write)


def test_one_brown_out_is_no_verdict(monkeypatch):
    with connect("virtual-m4") as device:
        once = iter([True])
        rebooting(device, monkeypatch, lambda frame: next(once, False))
        device.check_all(CASES)
        assert (device.ledger.verified, steps_of(device)) == (60, ["resynchronise"])


def test_a_board_that_reboots_whenever_it_gets_a_case_is_the_labs_fault(monkeypatch):
    with connect("virtual-m4") as device, pytest.raises(LabError, match="no work got through"):
        rebooting(device, monkeypatch, lambda frame: len(frame) > 32)
        device.check(RELU)
    assert steps_of(device) == ["resynchronise", "reset", "reload"]


def test_a_short_soak():
    result = soak(cases=1000, damage=2e-4, unplugs=2e-5)
    assert (result.sent, result.judged, result.wrong_verdicts) == (1000, 1000, 0)
    assert result.faults.total()
    assert all(result.cable[deed] for deed in ("flip", "drop", "repeat", "delay"))
    assert result.cable["unplug"] + result.cable["mute"]
