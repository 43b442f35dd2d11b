"""The link through two ring buffers in the target's memory (runner/link_memory.c)."""

import struct
import time
from typing import Protocol

from harness.boards.model import MemoryLink as Settings
from harness.build.image import Image
from harness.wire.link import Silence

#: How many bytes each side has written and read so far. The host's pair comes first.
_COUNTERS = struct.Struct("<4I")
COUNTER_BYTES = _COUNTERS.size
_WRAP = 1 << 32
_WRITE_TIMEOUT = 10.0


class TargetMemory(Protocol):
    def read(self, address: int, size: int) -> bytes: ...

    def write(self, address: int, data: bytes) -> None: ...

    def wait(self, timeout: float) -> None:
        """Lets the target work. May return early, and should once the target is idle."""


def ring_size(settings: Settings) -> int:
    """A power of two, so that the counters can wrap."""
    return 1 << (settings.frame - 1).bit_length()


def link_footprint(settings: Settings) -> int:
    """Both rings, and their counters."""
    return COUNTER_BYTES + 2 * ring_size(settings)


class MemoryLink:
    """The runner empties the rings when it boots; the host takes the counters as it finds them."""

    bytes_per_second: float | None = None

    def __init__(self, memory: TargetMemory, settings: Settings, image: Image) -> None:
        self._memory = memory
        self._size = ring_size(settings)
        self._counters = image.symbols["kh_rings"]
        self._outgoing = self._counters + COUNTER_BYTES
        self._incoming = self._outgoing + self._size

    def write(self, data: bytes) -> None:
        deadline = time.monotonic() + _WRITE_TIMEOUT
        while data:
            written, _, _, taken = self._read_counters()
            start, free = written % self._size, self._size - (written - taken) % _WRAP
            if free < 0:  # overwritten, or not yet booted: as on a UART, nobody hears
                return
            count = min(len(data), free, self._size - start)
            if count > 0:
                self._memory.write(self._outgoing + start, data[:count])
                self._advance(0, written + count)
                data = data[count:]
            elif time.monotonic() > deadline:
                raise Silence("The runner has stopped reading its ring buffer.")
            else:
                self._memory.wait(0.05)

    def read(self, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        while True:
            _, taken, written, _ = self._read_counters()
            start = taken % self._size
            if count := min((written - taken) % _WRAP, self._size - start):
                data = self._memory.read(self._incoming + start, count)
                self._advance(1, taken + count)
                return data
            left = deadline - time.monotonic()
            if left <= 0:
                return b""
            self._memory.wait(left)

    def close(self) -> None:
        pass

    def _read_counters(self) -> tuple[int, ...]:
        return _COUNTERS.unpack(self._memory.read(self._counters, COUNTER_BYTES))

    def _advance(self, counter: int, value: int) -> None:
        self._memory.write(self._counters + 4 * counter, (value % _WRAP).to_bytes(4, "little"))
