import os
import random
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec
import pytest
from pyocd.probe import aggregator

from harness import connect, generate
from harness.boards.files import load_board
from harness.boards.model import Region, Unit
from harness.build.firmware import build_image
from harness.build.kernel_set import load_kernel_set
from harness.errors import FileError, LabError
from harness.loaders.pyocd import PyocdLoader
from harness.verify.device import Device
from harness.verify.target import Target
from harness.virtual import system_control
from harness.virtual.debug_port import DebugBus
from harness.virtual.probe import VirtualProbe

replace = msgspec.structs.replace
CASES = list(generate("add", "int8", count=20, seed=1))


def image_for(board):
    return build_image(board, load_kernel_set("reference", board))


@pytest.fixture
def prepare():
    def prepare(name, probe=None):
        board = load_board(name)
        loader = stack.enter_context(closing(PyocdLoader(board, Unit(probe=probe))))
        target = stack.enter_context(closing(Target(board, image_for(board), loader)))
        return target, loader.virtual_probe.twin

    with ExitStack() as stack:
        yield prepare


def verify(target):
    target.start()
    Device(target, load_kernel_set("reference", target.board)).check_all(CASES)


@pytest.fixture
def attach(monkeypatch):
    """Replaces pyOCD's USB drivers with one that lists probes with the given ids."""

    class UsbProbe(VirtualProbe):
        vendor_name = "Acme"
        unique_id = property(lambda self: self._name)

    def attach(*ids):
        UsbProbe.get_all_connected_probes = lambda *_: [UsbProbe(id) for id in ids]
        monkeypatch.setattr(aggregator, "PROBE_CLASSES", {"usb": UsbProbe})

    return attach


@pytest.mark.parametrize("name", ["evkmimx8mq", "nrf52840dk"])
def test_a_twin_differs_from_its_board_only_in_the_probe(name):
    real, twin = load_board(name), load_board(f"virtual-{name}")
    assert replace(twin.loader, probe=None) == real.loader
    assert image_for(twin).elf == image_for(real).elf


def test_the_evk_is_loaded_twice_without_a_reset_of_the_chip(prepare):
    target, twin = prepare("virtual-evkmimx8mq")
    verify(target)
    twin.core.bus.write(target.image.start, bytes(0x2000))
    verify(target)
    assert twin.system_resets == 0
    assert not twin.core.debugged
    assert (target.loader.emulated, target.loader.identity) == (True, None)


def test_nothing_in_the_working_directory_is_read_and_it_stays_the_same(tmp_path, monkeypatch):
    (tmp_path / "pyocd_user.py").write_text("raise SystemExit('executed')")
    (tmp_path / "pyocd.yaml").write_text("- not a table")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYOCD_PROJECT_DIR", str(tmp_path / "elsewhere"))
    with connect("virtual-evkmimx8mq"):
        assert Path.cwd() == tmp_path


@pytest.mark.parametrize(("bad_loads", "succeeds"), [(2, True), (3, False)])
def test_a_damaged_load_is_seen_and_tried_three_times(prepare, monkeypatch, bad_loads, succeeds):
    target, _ = prepare("virtual-evkmimx8mq")
    write, spoilt = DebugBus.write, []

    def spoil(self, address, data):
        if address == 0x1FFE1000 and len(spoilt) < bad_loads:
            spoilt.append(data := data[:5] + bytes([data[5] ^ 1]) + data[6:])
        write(self, address, data)

    monkeypatch.setattr(DebugBus, "write", spoil)
    if succeeds:
        target.start()
    else:
        with pytest.raises(LabError, match="load: The image reads back wrong from 0x1ffe1005"):
            target.start()
    assert len(spoilt) == bad_loads


def test_a_port_on_another_unit_is_noticed(prepare):
    running, twin = prepare("virtual-evkmimx8mq")
    running.start()
    running.close()
    with pytest.raises(LabError) as raised, connect("virtual-evkmimx8mq", port=twin.line.port.name):
        pass
    assert raised.value.stage == "handshake"


def test_flash_is_programmed_only_when_it_differs(prepare):
    target, twin = prepare("virtual-nrf52840dk")
    twin.flash.bytes[-4:] = b"mine"
    verify(target)
    erased = twin.flash_controller.pages_erased
    assert twin.flash.bytes[: len(target.image.binary)] == target.image.binary
    verify(target)
    assert twin.flash_controller.pages_erased == erased
    twin.flash.bytes[0x2000] ^= 1
    verify(target)
    assert twin.flash_controller.pages_erased == erased + 1
    assert twin.flash.bytes[-4:] == b"mine"


def test_a_locked_chip_is_not_erased(prepare):
    target, twin = prepare("virtual-nrf52840dk")
    twin.set_protected(True)
    with pytest.raises(LabError, match="locked chip is never erased"):
        target.start()
    assert twin.flash_controller.pages_erased == 0


def test_any_target_runs_from_ram_and_leaves_flash_alone(prepare):
    target, twin = prepare("pyocd:nRF52840", "virtual:nrf52840dk")
    twin.flash.bytes[:] = flash = random.Random(0).randbytes(twin.flash.size)
    verify(target)
    resets = twin.system_resets
    target.loader.close()
    assert twin.flash.bytes[:] == flash
    assert twin.system_resets == resets + 1


def test_with_no_vtor_no_handler_in_flash_runs(prepare):
    target, twin = prepare("pyocd:nrf52840", "virtual:nrf52840dk")
    twin.core.system._fixed[system_control.VTOR] = 0
    verify(target)
    assert twin.core.system.read(system_control.SYST_CSR) == 0b101
    assert twin.core.system.read(system_control.DEMCR) & 1 << 10


def test_the_wrong_core_is_refused():
    board = load_board("virtual-evkmimx8mq")
    loader = PyocdLoader(replace(board, cpu="cortex-m33"), Unit())
    with closing(loader), pytest.raises(LabError, match="has reached a cortex-m4"):
        loader.load(image_for(board))


def test_code_outside_the_target_is_refused():
    board = load_board("virtual-evkmimx8mq")
    memory = replace(board.memory, code=Region(start=0x8000000, size=0x20000))
    with pytest.raises(FileError, match="0x8000000"):
        PyocdLoader(replace(board, memory=memory), Unit())


@pytest.mark.parametrize(
    ("attached", "wanted", "message"),
    [
        ([], None, "No debug probe found.*--board virtual-evkmimx8mq"),
        (["A1", "A2"], None, "Several probes match: A1.*A2.*--board-probe"),
        (["A1", "A2"], "A", "Several probes match"),
        (["A1"], "B", "No debug probe has the id 'B'"),
        (["A1"], "nonsense:A1", "unknown debug probe type"),
    ],
)
def test_there_is_no_guess_at_a_probe(attach, attached, wanted, message):
    attach(*attached)
    with pytest.raises(LabError, match=message):
        PyocdLoader(load_board("evkmimx8mq"), Unit(probe=wanted, port=os.devnull))


@pytest.mark.parametrize(
    ("probe", "message"),
    [("virtual:evkimx8mq", "Did you mean 'evkmimx8mq'"), ("remote:127.0.0.1:x", "HOST:PORT")],
)
def test_a_mistyped_probe_id_is_explained(probe, message):
    with pytest.raises(LabError, match=message):
        PyocdLoader(load_board("evkmimx8mq"), Unit(probe=probe))
