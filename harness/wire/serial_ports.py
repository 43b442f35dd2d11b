"""Finds a board's serial port by its USB identity."""

import re
from typing import Any

from serial.tools import list_ports

from harness.boards.model import SerialLink, Unit, UsbPort
from harness.errors import LabError

_CHOOSE = "Choose with --board-port PORT."


def find_port(settings: SerialLink, unit: Unit) -> str:
    """The port that was asked for, or else the only one that can be the board's."""
    if chosen := unit.port or settings.port:
        return chosen
    if not settings.usb:
        raise LabError("port", f"The board file names no serial port. {_CHOOSE}")
    bridges = [
        (port, usb)
        for port in list_ports.comports()
        for usb in settings.usb
        if (port.vid, port.pid) == (usb.vendor, usb.product)
    ]
    matches = [port for port, usb in bridges if _is_on_interface(port, usb)]
    # A probe with a bridge built in gives both the same serial number.
    matches = [port for port in matches if _same_serial(port.serial_number, unit.probe)] or matches
    if len(matches) == 1:
        return str(matches[0].device)
    if bridges:
        names = sorted(port.device for port in matches or (port for port, _ in bridges))
        raise LabError("port", f"Cannot tell if the board is on {' or '.join(names)}. {_CHOOSE}")
    identities = " or ".join(f"{usb.vendor:04X}:{usb.product:04X}" for usb in settings.usb)
    raise LabError(
        "port", f"No serial port has the USB id {identities}. Plug in the board's cable. {_CHOOSE}"
    )


def _is_on_interface(port: Any, usb: UsbPort) -> bool:
    return usb.interface is None or usb.interface == _interface(port)


def _interface(port: Any) -> int:
    """The USB interface number. A device with only one does not state it."""
    # Linux writes "1-2:1.1", and Windows "1-2:x.1".
    if match := re.search(r":(?:\d+|x)\.(\d+)$", port.location or ""):
        return int(match[1])
    # macOS appends it to the serial number. For a CDC port, that of the data interface.
    serial = re.escape(port.serial_number or "")
    if serial and (match := re.search(rf"(usbserial-|usbmodem){serial}(\d)$", port.device)):
        return int(match[2]) - (match[1] == "usbmodem")
    # Silicon Labs' own drivers name the two halves of a CP2105.
    return 1 if "standard com port" in (port.description or "").lower() else 0


def _same_serial(port: str | None, probe: str | None) -> bool:
    return bool(port and probe and port.lstrip("0").lower() == probe.lstrip("0").lower())
