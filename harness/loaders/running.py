"""A board that we reach only through its serial port, and whose image someone else has started."""

from harness.boards.model import Board, Running, Unit
from harness.build.image import Image
from harness.loaders.base import Loader, serial_settings
from harness.wire.link import Link
from harness.wire.serial_link import open_serial
from harness.wire.serial_ports import find_port


class RunningLoader(Loader):
    """The handshake tells whether it is the right image."""

    def __init__(self, board: Board, settings: Running, unit: Unit) -> None:
        self._link, self._unit = serial_settings(board), unit
        self.emulated = settings.emulated
        self.identity = f"port {find_port(self._link, unit)}"

    def load(self, image: Image) -> None:
        pass

    def open_link(self, image: Image) -> Link:
        return open_serial(self._link, find_port(self._link, self._unit))

    def close(self) -> None:
        pass
