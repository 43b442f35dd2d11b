"""Runs the image under qemu-system-arm, whose clock counts instructions and not the host's time."""

import mmap
import os
import select
import shutil
import socket
import tempfile
import time
from contextlib import ExitStack, closing, suppress

from harness.boards.model import Board, Qemu, Region, SerialLink
from harness.boards.model import MemoryLink as MemorySettings
from harness.build.image import Image
from harness.errors import FileError, LabError
from harness.loaders.base import Loader
from harness.processes import Child
from harness.wire.link import Link, Silence
from harness.wire.memory_link import COUNTER_BYTES, MemoryLink, link_footprint

#: An instruction takes 2**6 ns: over one SysTick count, so that counts give exact instructions.
_SHIFT = 6
_START_TIMEOUT = 30.0
#: How often to look at the rings of a runner that has no doorbell.
_POLL = 0.0002


class QemuLoader(Loader):
    emulated = True

    def __init__(self, board: Board, settings: Qemu) -> None:
        self._board, self._settings = board, settings
        if isinstance(board.link, MemorySettings):
            self._rings = _find_rings(board.name, board.link, settings)
        if not shutil.which(settings.command[0]):
            raise LabError(
                "emulator",
                f"{settings.command[0]} is not on PATH. Install QEMU (on Debian, qemu-system-arm), "
                "or use --board virtual-m4, which needs nothing.",
            )
        self._resources = ExitStack()

    def load(self, image: Image) -> None:
        self.close()
        if isinstance(self._board.link, SerialLink):
            self._start(image, [])
            return
        shared = self._settings.shared
        assert shared
        # The file has no name, so nothing is left behind. It is sparse.
        file = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        file.truncate(shared.size)
        memory = self._resources.enter_context(mmap.mmap(file.fileno(), shared.size))
        counters = slice(self._rings - shared.start, self._rings - shared.start + COUNTER_BYTES)
        memory[counters] = b"\xff" * COUNTER_BYTES
        backend = f"id=shared,size={shared.size},mem-path=/dev/fd/{file.fileno()},share=on"
        options = ["-machine", "memory-backend=shared,dump-guest-core=off"]
        options += ["-object", f"memory-backend-file,{backend}"]
        self._start(image, options, file.fileno())
        self._memory = _SharedMemory(memory, shared, self._connect(), self._qemu, self._board.link)
        # Booting empties the rings, so nothing may be put there before it is over.
        deadline = time.monotonic() + _START_TIMEOUT
        while any(memory[counters]):
            if self._qemu.wait(0.002) is not None or time.monotonic() > deadline:
                raise LabError(
                    "load",
                    "The runner did not start. Check the board file's cpu, memory and loader "
                    f"against the machine. {self._qemu.obituary()}",
                )

    def open_link(self, image: Image) -> Link:
        link = self._board.link
        if isinstance(link, SerialLink):
            from harness.wire.serial_link import open_emulated_uart

            return open_emulated_uart(link, self._port)
        return MemoryLink(self._memory, link, image)

    def cost_of(self, count: int) -> int:
        return round(count * 1e9 / self._settings.systick / (1 << _SHIFT))

    def close(self) -> None:
        self._resources.close()

    def _start(self, image: Image, options: list[str], *files: int) -> None:
        entry = int.from_bytes(image.binary[4:8], "little")
        command = [
            *self._settings.command,
            *("-machine", self._settings.machine, *options),
            *("-no-user-config", "-nodefaults", "-display", "none", "-nic", "none"),
            *("-icount", f"shift={_SHIFT}"),
            *("-serial", "tcp:127.0.0.1:0,server=on,wait=on,nodelay=on"),
            # Started as a debugger would, so the code need not be where the machine boots.
            *("-kernel", str(image.elf), "-device", f"loader,addr={entry:#x},cpu-num=0"),
        ]
        self._qemu = self._resources.enter_context(closing(Child(command, "load", pass_fds=files)))
        listening = r"waiting for connection on: \S*127\.0\.0\.1:(\d+)"
        self._port = int(self._qemu.expect(listening, "its UART's port", _START_TIMEOUT)[1])

    def _connect(self) -> socket.socket:
        try:
            uart = socket.create_connection(("127.0.0.1", self._port), _START_TIMEOUT)
        except OSError:
            raise LabError("load", self._qemu.obituary()) from None
        uart.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        uart.setblocking(False)
        return self._resources.enter_context(uart)


class _SharedMemory:
    """With a doorbell, each side sends a byte through the UART when it has moved a counter."""

    def __init__(
        self,
        memory: mmap.mmap,
        region: Region,
        uart: socket.socket,
        qemu: Child,
        link: MemorySettings,
    ) -> None:
        self._memory, self._start = memory, region.start
        self._uart, self._qemu = uart, qemu
        self._doorbell = link.driver is not None

    def read(self, address: int, size: int) -> bytes:
        offset = address - self._start
        return self._memory[offset : offset + size]

    def write(self, address: int, data: bytes) -> None:
        offset = address - self._start
        if len(data) != 4 or offset % 4:
            self._memory[offset : offset + len(data)] = data
            return
        # One store, since the runner may be reading this counter right now.
        with memoryview(self._memory).cast("I") as words:
            words[offset // 4] = int.from_bytes(data, "little")
        if self._doorbell:
            with suppress(OSError):
                self._uart.send(b"\1")

    def wait(self, timeout: float) -> None:
        if select.select([self._uart], [], [], timeout if self._doorbell else _POLL)[0]:
            with suppress(ConnectionError):
                if self._uart.recv(4096):
                    return
            raise Silence(self._qemu.obituary())


def _find_rings(board: str, link: MemorySettings, settings: Qemu) -> int:
    if os.name != "posix":
        raise FileError(f'{board}: QEMU cannot share memory on Windows. Use link.kind = "serial".')
    shared, size = settings.shared, link_footprint(link)
    if not shared or link.address is None or not shared.start <= link.address <= shared.end - size:
        raise FileError(f"{board}: link.address must leave {size:,} bytes inside loader.shared.")
    if link.sleeps:
        raise FileError(f"{board}: nothing would wake the runner. Replace link.sleeps by a driver.")
    return link.address
