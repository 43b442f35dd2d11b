"""The link through a serial port: a device, socket://HOST:PORT or rfc2217://HOST:PORT."""

import contextlib
import errno
import os
import select
import socket
import sys
import time
import warnings
from collections.abc import Iterator
from typing import Any

import serial

from harness.boards.model import SerialLink as Settings
from harness.errors import LabError
from harness.wire.link import Link

if sys.platform == "win32":
    _PORT_ERRORS = (OSError, ValueError)
else:
    import termios

    _PORT_ERRORS = (OSError, ValueError, termios.error)

_BITS_PER_BYTE = 10
#: A USB port can take a moment to come back after a reset or a power cycle.
_APPEARS_WITHIN = 1.5
_PIECE = 4096
_WRITE_GRACE = 10.0
#: Changing a timeout renegotiates an RFC 2217 port, so one short timeout is set for good.
_READ_STEP = 0.02
_MOST = 1 << 16
#: In bytes a second.
_SLOWEST_EMULATED = 500.0


def open_serial(settings: Settings, port: str) -> Link:
    scheme = port.partition("://")[0].lower() if "://" in port else None
    if scheme not in (None, "socket", "rfc2217"):
        raise LabError("port", f"{port} is not a device, a socket:// URL or an rfc2217:// URL.")
    # pyserial has no "read what there is", other than through select().
    selectable = scheme == "socket" or (scheme is None and os.name == "posix")
    options: dict[str, Any] = {"timeout": 0 if selectable else _READ_STEP, "exclusive": True}
    if scheme != "rfc2217":
        options["write_timeout"] = _WRITE_GRACE + _PIECE * _BITS_PER_BYTE / settings.baud
    deadline = time.monotonic() + _APPEARS_WITHIN
    while True:
        try:
            # pyserial's RFC 2217 client calls Thread.setDaemon, which -W error would make fatal.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                opened = serial.serial_for_url(port, settings.baud, **options)
            return _SerialLink(opened, settings, selectable)
        except _PORT_ERRORS as error:
            if not _may_appear(error) or time.monotonic() > deadline:
                raise LabError("port", _explain(port, error)) from error
        time.sleep(0.1)


def open_emulated_uart(settings: Settings, port: int) -> Link:
    """An emulator's UART ignores the baud rate, and on a busy host is far slower."""
    link = open_serial(settings, f"socket://127.0.0.1:{port}")
    link.bytes_per_second = _SLOWEST_EMULATED
    return link


class _SerialLink:
    def __init__(self, port: Any, settings: Settings, selectable: bool) -> None:
        self.bytes_per_second: float | None = settings.baud / _BITS_PER_BYTE
        self._port = port
        self._chunk = settings.chunk
        self._selectable = selectable
        self._socket: socket.socket | None = getattr(port, "_socket", None) if selectable else None
        if self._socket:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def write(self, data: bytes) -> None:
        size = self._chunk or _PIECE
        with self._reporting():
            for start in range(0, len(data), size):
                self._port.write(data[start : start + size])
                if self._chunk:  # Or the driver would join the chunks again.
                    self._port.flush()

    def read(self, timeout: float) -> bytes:
        with self._reporting():
            if self._selectable:
                select.select([self._port], [], [], max(timeout, 0))
                return bytes(self._port.read(_MOST))
            deadline = time.monotonic() + timeout
            while not (first := self._port.read(1)) and time.monotonic() < deadline:
                pass
            return bytes(first + self._port.read(self._port.in_waiting))

    def close(self) -> None:
        with contextlib.suppress(OSError):
            if self._socket:  # pyserial would sleep for 0.3 s.
                self._port.is_open = False
                self._socket.close()
            self._port.close()

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except _PORT_ERRORS as error:
            raise LabError("link", f"Lost {self._port.name}: {error}. Check the cable.") from error


def _may_appear(error: Exception) -> bool:
    causes = (FileNotFoundError, ConnectionRefusedError)
    return isinstance(error.__context__, causes) or "FileNotFoundError" in str(error)


def _explain(port: str, error: Exception) -> str:
    code = getattr(error, "errno", None)
    # On Windows, pyserial gives the cause only as text, and a busy port is "access denied".
    if code in (errno.EAGAIN, errno.EBUSY) or "PermissionError" in str(error):
        return f"{port} is busy. Close the terminal or other program that has it open."
    if code == errno.EACCES:
        return f"No permission to open {port}. Join the group that owns it, usually dialout."
    if "://" not in port and _may_appear(error):
        return f"There is no {port}. `python -m serial.tools.list_ports` shows the ports."
    if "purge" in str(error):
        return f"{port} does not acknowledge a purge, like some ser2net builds. Use socket://."
    return f"Cannot open {port}: {error}. Check the name, and what serves it."
