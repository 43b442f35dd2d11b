"""Discovery, against listings in the forms that pyserial gives on each system."""

import pytest
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from harness.boards.files import load_board
from harness.boards.model import Unit
from harness.errors import LabError
from harness.wire.serial_ports import find_port

EVK, NRF = load_board("evkmimx8mq").link, load_board("nrf52840dk").link


def port(device, location, serial="00A1B2C1", usb=(0x10C4, 0xEA70), description="n/a"):
    info = ListPortInfo(device, skip_link_detection=True)
    info.vid, info.pid = usb
    info.location, info.serial_number, info.description = location, serial, description
    return info


@pytest.fixture
def plug(monkeypatch):
    others = [port("/dev/ttyS0", None, None, (None, None)), port("ftdi", "1-9:1.1", usb=(3, 4))]
    return lambda *ports: monkeypatch.setattr(list_ports, "comports", lambda: [*others, *ports])


BRIDGE = "Silicon Labs Dual CP2105 USB to UART Bridge"


@pytest.mark.parametrize(
    ("console", "m4"),
    [
        (port("/dev/ttyUSB3", "1-2.1:1.0"), port("/dev/ttyUSB0", "1-2.1:1.1")),
        (port("/dev/cu.usbserial-00A1B2C10", "20-1"), port("/dev/cu.usbserial-00A1B2C11", "20-1")),
        (port("COM9", "1-4:x.0"), port("COM4", "1-4:x.1")),
        (
            port("COM9", None, description=f"{BRIDGE}: Enhanced COM Port (COM9)"),
            port("COM4", None, description=f"{BRIDGE}: Standard COM Port (COM4)"),
        ),
    ],
    ids=["linux", "macos", "windows", "windows without a location"],
)
def test_the_m4_port_is_found_and_never_the_a53_console(plug, console, m4):
    for listing in ((console, m4), (m4, console)):
        plug(*listing)
        assert find_port(EVK, Unit()) == m4.device
    plug(console)
    with pytest.raises(LabError, match="--board-port"):
        find_port(EVK, Unit())


@pytest.mark.parametrize(
    "ports",
    [
        (port("/dev/ttyUSB1", "1-2:1.1"), port("/dev/ttyUSB3", "1-3:1.1", "other")),
        (port("/dev/cu.SLAB_USBtoUART", "20-1"), port("/dev/cu.SLAB_USBtoUART2", "20-1")),
    ],
    ids=["two boards", "no interface number"],
)
def test_there_is_no_guess_between_ports(plug, ports):
    plug(*ports)
    with pytest.raises(LabError, match=f"{ports[0].device} or {ports[1].device}.*--board-port"):
        find_port(EVK, Unit())
    assert find_port(EVK, Unit(port=ports[1].device)) == ports[1].device


def test_a_missing_port_is_named_by_its_usb_id(plug):
    plug()
    with pytest.raises(LabError, match="10C4:EA70"):
        find_port(EVK, Unit())


def test_a_bridge_inside_a_probe_is_found_by_the_probe(plug):
    plug(
        *(
            port(f"/dev/cu.usbmodem{serial}{interface}", "20-1", serial, (0x1366, 0x1051))
            for serial in ("001050000001", "001050000002")
            for interface in (1, 3)
        )
    )
    assert find_port(NRF, Unit(probe="1050000002")) == "/dev/cu.usbmodem0010500000021"
