"""Runs the image on one of Arm's Fixed Virtual Platforms, headless, with UART0 on a socket."""

import shutil

from harness.boards.model import Board, Fvp
from harness.build.image import Image
from harness.errors import LabError
from harness.loaders.base import Loader, serial_settings
from harness.processes import Child
from harness.wire.link import Link
from harness.wire.serial_link import open_emulated_uart

_TERMINALS = (0, 1, 2, 5)
_PARAMETERS: dict[str, int | str] = {
    "visualisation.disable-visualisation": 1,
    **{f"telnetterminal{number}.start_telnet": 0 for number in _TERMINALS},
    "telnetterminal0.mode": "raw",
    "uart0.unbuffered_output": 1,
    # Arm's sample configurations turn this on, and then any 0x04 that is sent ends the model.
    "uart0.shutdown_on_eot": 0,
}
_LISTENING = r"telnetterminal0: Listening for serial connection on port (\d+)"


class FvpLoader(Loader):
    emulated = True

    def __init__(self, board: Board, settings: Fvp) -> None:
        self._link, self._settings = serial_settings(board), settings
        self._command = _find_command(settings)
        self._fvp: Child | None = None

    def load(self, image: Image) -> None:
        self.close()
        settings = self._settings
        ours = {f"{settings.prefix}.{name}": value for name, value in _PARAMETERS.items()}
        command = [*self._command, "-a", str(image.elf)]
        for name, value in (ours | settings.parameters).items():
            command += ["-C", f"{name}={int(value) if isinstance(value, bool) else value}"]
        self._fvp = Child(command, "load")
        self._port = int(self._fvp.expect(_LISTENING, "the port of UART0", settings.timeout)[1])

    def open_link(self, image: Image) -> Link:
        try:
            return open_emulated_uart(self._link, self._port)
        except LabError as error:
            assert self._fvp
            raise LabError(
                "port",
                f"Nothing listens on port {self._port}, which the FVP announced. A container "
                f"must publish it. {self._fvp.obituary()}",
            ) from error

    def close(self) -> None:
        if self._fvp:
            self._fvp.close()


def _find_command(settings: Fvp) -> list[str]:
    if settings.command:
        if not shutil.which(settings.command[0]):
            raise LabError("emulator", f"Cannot run {settings.command[0]}. Check loader.command.")
        return list(settings.command)
    if program := next(filter(None, map(shutil.which, settings.programs)), None):
        return [program]
    raise LabError(
        "emulator",
        f"{settings.programs[0]} is not on PATH. Arm offers it among its Ecosystem FVPs, at "
        "developer.arm.com; loader.command in a board file can name another place or a wrapper. "
        "Or use --board corstone300-qemu, which has Helium too.",
    )
