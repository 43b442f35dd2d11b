"""Starts an i.MX8M's Cortex-M core from U-Boot's prompt, on the console of its A53 cores."""

import binascii
import re
import time
from contextlib import closing

import msgspec

from harness.boards.model import Board, Uboot, Unit
from harness.build.image import Image
from harness.errors import LabError
from harness.loaders.running import RunningLoader
from harness.wire.link import Link
from harness.wire.serial_link import open_serial

#: The low bits of SRC_M4RCR that hold the core in reset with its TCM in reach. The rest are kept.
_CONTROL_BITS, _HELD = 0xF, 0xB
_COMMAND_TIMEOUT = 5.0
_CTRL_C = b"\x03"

# YMODEM. U-Boot's XMODEM would drop 0x1A bytes from the end of any block.
_SHORT_BLOCK, _LONG_BLOCK, _END = b"\x01", b"\x02", b"\x04"
_ACK, _NAK, _READY = b"\x06", b"\x15", b"C"
_BLOCK_BYTES = 1024
_ATTEMPTS = 10


class UbootLoader(RunningLoader):
    def __init__(self, board: Board, settings: Uboot, unit: Unit) -> None:
        super().__init__(board, settings, unit)
        self._settings = settings

    def load(self, image: Image) -> None:
        settings = self._settings
        line = msgspec.structs.replace(self._link, baud=settings.baud, chunk=None)
        with closing(open_serial(line, settings.console)) as link:
            console = Console(link, settings.prompt)
            console.interrupt(settings.timeout)
            if not console.holds(settings.staging, image.binary):
                console.upload(settings.staging, image.binary)
            # bootaux does nothing to a core that runs, and that core's code is about to change.
            control = console.read_word(settings.control) & ~_CONTROL_BITS | _HELD
            console.run(f"mw.l {settings.control:x} {control:x}")
            console.run(f"cp.b {settings.staging:x} {settings.address:x} {len(image.binary):x}")
            if not console.holds(settings.address, image.binary):
                raise LabError(
                    "load",
                    f"The image did not arrive intact at {settings.address:#x}. "
                    "Check loader.address and loader.staging.",
                )
            console.run("dcache flush")  # Only older builds need it, and not all have it.
            answer = console.run(f"bootaux {settings.address:x}")
        if "already up" in answer:
            raise LabError(
                "load",
                "U-Boot says that the core is already up, though we tried to stop it. Power-cycle "
                "the board, keep its boot script from running bootaux, and check loader.control.",
            )
        if "Starting auxiliary core" not in answer:
            raise _refusal("bootaux", answer)


class Console:
    """U-Boot's command line."""

    def __init__(self, link: Link, prompt: str) -> None:
        self._link = link
        # Only in a line's first word: the answer to crc32 holds "==> " too.
        self._prompt = rb"\n\S*" + re.escape(prompt.encode())
        self._heard = b""

    def interrupt(self, timeout: float) -> None:
        """Gets a prompt, stopping autoboot if need be. Enter would repeat the last command."""
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            self._link.write(_CTRL_C)
            if self._await(self._prompt, 0.2):
                return
        raise LabError(
            "load",
            f"No U-Boot prompt came within {timeout:g} s. Reset the board if Linux has booted, and "
            f"check loader.console and loader.prompt. The console last said {self._heard[-80:]!r}.",
        )

    def run(self, command: str) -> str:
        self._type(command)
        return self._expect(rb"(.*?)" + self._prompt, command).decode(errors="replace")

    def read_word(self, address: int) -> int:
        return self._number(f"md.l {address:x} 1", r": ([0-9a-f]{8})")

    def holds(self, address: int, data: bytes) -> bool:
        crc = self._number(f"crc32 {address:x} {len(data):x}", r"==> ([0-9a-f]{8})")
        return crc == binascii.crc32(data)

    def upload(self, address: int, data: bytes) -> None:
        self._type(f"loady {address:x}")
        answer = self._expect(rb"(.*?(?:bps\.\.\.|" + self._prompt + rb"))", "loady")
        if b"Ready for binary" not in answer:
            raise _refusal("loady", answer.decode(errors="replace"))
        self._send_header(b"runner.bin\0%d" % len(data))
        self._expect(rb"(C)", "loady")
        for number, start in enumerate(range(0, len(data), _BLOCK_BYTES), 1):
            self._send(_block(number, data[start : start + _BLOCK_BYTES], _BLOCK_BYTES))
        self._send(_END)
        self._send_header(b"")
        self._expect(rb"(.*?)" + self._prompt, "loady")

    def _send_header(self, text: bytes) -> None:
        self._expect(rb"(C)", "loady")
        self._send(_block(0, text, 128))

    def _send(self, packet: bytes) -> None:
        for _ in range(_ATTEMPTS):
            self._link.write(packet)
            if self._expect(b"([%b])" % (_ACK + _NAK + _READY), "loady") == _ACK:
                return
        raise LabError("load", "U-Boot keeps refusing a block of the image. Check the cable.")

    def _number(self, command: str, pattern: str) -> int:
        answer = self.run(command)
        if match := re.search(pattern, answer):
            return int(match[1], 16)
        raise _refusal(command, answer)

    def _type(self, command: str) -> None:
        """Waiting for the echo skips any prompts that were still on their way."""
        self._link.write(command.encode() + b"\n")
        self._expect(b"(%b)" % re.escape(command.encode()), command)

    def _expect(self, pattern: bytes, command: str) -> bytes:
        if match := self._await(pattern, _COMMAND_TIMEOUT):
            return match[1]
        raise LabError(
            "load",
            f"U-Boot fell silent during `{command}`. Reset the board, and close any terminal on "
            f"its console, which last said {self._heard[-80:]!r}.",
        )

    def _await(self, pattern: bytes, timeout: float) -> re.Match[bytes] | None:
        deadline = time.monotonic() + timeout
        while not (match := re.search(pattern, self._heard, re.DOTALL)):
            if (left := deadline - time.monotonic()) <= 0:
                return None
            self._heard = (self._heard + self._link.read(left))[-2048:]
        self._heard = self._heard[match.end() :]
        return match


def _block(number: int, data: bytes, size: int) -> bytes:
    data = data.ljust(size, b"\0")
    start = _LONG_BLOCK if size == _BLOCK_BYTES else _SHORT_BLOCK
    crc = binascii.crc_hqx(data, 0).to_bytes(2, "big")
    return start + bytes([number & 0xFF, ~number & 0xFF]) + data + crc


def _refusal(command: str, answer: str) -> LabError:
    return LabError(
        "load",
        f"U-Boot answered `{command}` with {' '.join(answer.split())!r}. "
        "It needs loady, crc32, md, mw, cp and bootaux, as NXP's build has.",
    )
