"""Runs the image on an emulated core in this process, with just the memory that the board lists."""

import atexit
from itertools import pairwise

from harness.boards.model import Board
from harness.boards.model import MemoryLink as MemorySettings
from harness.build.image import Image
from harness.errors import FileError
from harness.loaders.base import Loader
from harness.virtual.bus import Bank, Bus
from harness.virtual.core import Core
from harness.virtual.processor import MODELS
from harness.wire.link import Link
from harness.wire.memory_link import MemoryLink, link_footprint

_PAGE = 1024
_SYSTEM_SPACE = 0xE0000000
#: How often to look at the rings of a runner that never sleeps.
_POLL = 0.001


class UnicornLoader(Loader):
    emulated = True

    def __init__(self, board: Board) -> None:
        if not isinstance(board.link, MemorySettings):
            raise FileError(f'{board.name}: the unicorn loader needs link.kind = "memory".')
        _check(board)
        _check_rings(board, board.link)
        self._settings = board.link
        memory = board.memory
        self._code = Bank(memory.code.size, writable=False)
        bus = Bus()
        bus.add_bank(memory.code.start, self._code)
        for region in (memory.data, *memory.islands):
            bus.add_bank(region.start, Bank(region.size, executable=False))
        self._core = Core(board.cpu, bus, fpu=board.fpu, boot_address=memory.code.start)
        self._core.power_on()
        atexit.register(self.close)

    def load(self, image: Image) -> None:
        with self._core.paused():
            self._code.bytes[: len(image.binary)] = image.binary
            self._core.reset()
            self._core.wait_for_sleep(0)
        # Booting empties the rings, so nothing may be put there before it is over.
        self._core.wait_for_sleep(5 if self._settings.sleeps else 0.05)

    def open_link(self, image: Image) -> Link:
        return MemoryLink(_SharedMemory(self._core, self._settings.sleeps), self._settings, image)

    def plant(self, address: int, word: int) -> bool:
        self._core.bus.write(address, word.to_bytes(4, "little"))
        return True

    def close(self) -> None:
        atexit.unregister(self.close)
        self._core.close()


class _SharedMemory:
    def __init__(self, core: Core, sleeps: bool) -> None:
        self._core = core
        self._sleeps = sleeps

    def read(self, address: int, size: int) -> bytes:
        return self._core.bus.read(address, size)

    def write(self, address: int, data: bytes) -> None:
        self._core.bus.write(address, data)
        # The runner has nothing new to see until a counter moves.
        if self._sleeps and len(data) == 4:
            self._core.wake()

    def wait(self, timeout: float) -> None:
        self._core.wait_for_sleep(timeout if self._sleeps else min(timeout, _POLL))


def _check_rings(board: Board, link: MemorySettings) -> None:
    ram, size = (board.memory.data, *board.memory.islands), link_footprint(link)
    if link.address is not None and not any(r.start <= link.address <= r.end - size for r in ram):
        raise FileError(
            f"{board.name}: the {size:,} bytes at link.address, {link.address:#x}, are not in its "
            f"RAM, which is at {', '.join(f'{r.start:#x}' for r in ram)}. Leave link.address out."
        )


def _check(board: Board) -> None:
    if board.cpu not in MODELS:
        raise FileError(f"{board.name}: Unicorn has no {board.cpu}. It has {', '.join(MODELS)}.")
    memory = board.memory
    if MODELS[board.cpu].baseline and memory.code.start:
        raise FileError(f"{board.name}: a {board.cpu} boots from 0. Start memory.code there.")
    regions = sorted((memory.code, memory.data, *memory.islands), key=lambda region: region.start)
    if (
        any(region.start % _PAGE or region.size % _PAGE for region in regions)
        or any(low.end > high.start for low, high in pairwise(regions))
        or regions[-1].end > _SYSTEM_SPACE
    ):
        raise FileError(
            f"{board.name}: Unicorn needs memory regions that are aligned to {_PAGE} bytes, "
            f"do not overlap, and lie below {_SYSTEM_SPACE:#x}."
        )
