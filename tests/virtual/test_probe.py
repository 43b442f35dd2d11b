"""The twins as pyOCD finds them."""

import subprocess
import sys
from contextlib import closing

import pytest
from pyocd.core import exceptions
from pyocd.core.target import Target

from harness.loaders.pyocd_session import new_session
from harness.virtual.core import State
from harness.virtual.probe import VirtualProbe


@pytest.fixture
def evk():
    probe = VirtualProbe("evkmimx8mq")
    with closing(probe.twin):
        yield probe


def test_pyocd_finds_a_twin_only_by_its_id_and_loads_no_emulator():
    script = """
import sys
from pyocd.probe.aggregator import PROBE_CLASSES, DebugProbeAggregator
virtual = PROBE_CLASSES["virtual"]
assert virtual.get_all_connected_probes() == []
assert virtual.get_probe_with_id("evkmimx8mq") is None
(probe,) = DebugProbeAggregator.get_all_connected_probes("virtual:evkmimx8mq")
assert probe.unique_id == "virtual:evkmimx8mq"
assert "unicorn" not in sys.modules and "numpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_evk_refuses_swd(evk):
    with pytest.raises(exceptions.Error, match="Target not detected"):
        new_session(evk, "mimx8mq_m4").open()


def test_a_generic_target_finds_no_core_while_the_m4_is_held(evk):
    with pytest.raises(exceptions.DebugError, match="No cores"):
        new_session(evk, "cortex_m", dap_protocol="jtag").open()
    assert evk.twin.core.state is State.IN_RESET


def test_our_target_releases_and_resets_the_m4_alone(evk):
    with new_session(evk, "mimx8mq_m4", dap_protocol="jtag") as session:
        target = session.target
        assert evk.twin.system_bus.read32(0x3039000C) == 0xA8
        target.reset_and_halt()
        assert target.read_core_registers_raw(["sp", "pc"]) == [0x20020000, 8]
        target.write_memory_block8(0x20000001, b"narrow and unaligned")
        assert evk.twin.system_bus.read(0x00800001, 20) == b"narrow and unaligned"
        with pytest.raises(exceptions.TransferFaultError):
            target.read32(0x20020000)
        assert evk.twin.system_resets == 0


def test_sysresetreq_resets_the_whole_evk(evk):
    with new_session(evk, "mimx8mq_m4", dap_protocol="jtag") as session:
        session.options["reset.core_recover.timeout"] = 0
        session.target.reset(Target.ResetType.SYSRESETREQ)
        assert (evk.twin.system_resets, evk.twin.core.state) == (1, State.IN_RESET)


def test_flash_can_only_have_bits_cleared_and_only_when_enabled():
    with closing(VirtualProbe("nrf52840dk").twin) as twin:
        bus = twin.system_bus
        for value in (0x0F0F, 0x00FF):
            bus.write32(0x4001E504, 1)
            bus.write32(0x1000, value)
            bus.write32(0x4001E504, 0)
        bus.write32(0x4001E508, 0x1000)
        assert bus.read32(0x1000) == 0x000F
