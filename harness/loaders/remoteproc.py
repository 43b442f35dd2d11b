"""Has the Linux that runs on the chip's application cores start the image, over ssh."""

import shlex
import shutil

from harness import processes
from harness.boards.model import Board, Remoteproc, Unit
from harness.build.image import Image
from harness.errors import LabError
from harness.loaders.running import RunningLoader

_FIRMWARE = "kernel-harness.elf"
_TIMEOUT = 120.0
#: A prompt for a password would never be seen.
_SSH_OPTIONS = ("-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10")
#: The ELF comes on standard input. `tee` says why sysfs refused a write; `echo` may not.
_SCRIPT = f"""
set -e
firmware=$1 devices=$2
if [ -n "$3" ]; then set -- "$devices/$3"; else set -- "$devices"/remoteproc*; fi
if [ $# != 1 ]; then echo "Choose with loader.device among: $*"; exit 1; fi
if [ ! -e "$1/state" ]; then echo "There is no $1: is the core in the device tree?"; exit 1; fi
cat > "$firmware/{_FIRMWARE}"
if [ "$(cat "$1/state")" != offline ]; then printf stop | tee "$1/state" > /dev/null; fi
printf {_FIRMWARE} | tee "$1/firmware" > /dev/null
printf start | tee "$1/state" > /dev/null
"""


class RemoteprocLoader(RunningLoader):
    def __init__(self, board: Board, settings: Remoteproc, unit: Unit) -> None:
        if not shutil.which(settings.command[0]):
            raise LabError(
                "load", f"Cannot run {settings.command[0]}. Install OpenSSH, or set loader.command."
            )
        super().__init__(board, settings, unit)
        self._settings = settings

    def load(self, image: Image) -> None:
        settings = self._settings
        remote = ["sudo", "-n"] * settings.sudo + ["sh", "-c", _SCRIPT, "sh"]
        remote += [settings.firmware, settings.devices, settings.device]
        command = [*settings.command, *_SSH_OPTIONS, "--", settings.host, shlex.join(remote)]
        try:
            processes.run(command, "load", _TIMEOUT, input=image.elf.read_bytes())
        except LabError as error:
            raise LabError(
                "load",
                f"remoteproc did not start the image. Check that `ssh {settings.host}` logs in "
                f"with no password, as root or with loader.sudo, and read its dmesg. "
                f"{error.message}",
            ) from None
