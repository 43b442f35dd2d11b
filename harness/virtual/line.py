"""The wire between a twin's UART and the host, with the UART's receive FIFO.

The emulator has no clock to lose bytes by, so it takes the worse side. Only a FIFO's worth is
kept of what the host sends before it has seen the target's reply, or while the target computes
for a whole slice. Bytes are never lost because the host machine is busy.
"""

import time
from collections.abc import Iterator
from operator import length_hint

from harness.virtual.host_port import HostPort

_BITS_PER_BYTE = 10
_BAUD_TOLERANCE = 0.03
#: How long a second empty poll in a row waits, so that an idle twin costs the host little.
_IDLE_WAIT = 0.004
#: Seconds of CPU time without touching the UART that count as computing.
_LONG_ABSENCE = 0.01
#: Bytes gathered for one write to the host.
_BURST, _PACED_BURST = 4096, 32
#: A paced line makes up for sleeping this much too long.
_OVERSLEEP = 0.001


class Line:
    def __init__(self, port: HostPort, fifo: int) -> None:
        self.port = port
        #: Whether bytes take as long as they would on a real line.
        self.paced = False
        #: Bytes lost to a full FIFO.
        self.dropped = 0
        self._fifo = fifo
        self._baud = 0.0
        self._receives = self._transmits = False
        self._arrived: Iterator[int] = iter(b"")
        self._on_the_wire = b""
        self._outgoing = bytearray()
        self._received_until = self._sent_until = 0.0
        self._burst = _BURST
        self._idle = self._touched = self._peeked = False

    def configure(self, baud: float, *, receives: bool, transmits: bool) -> None:
        self._flush()
        if receives != self._receives:
            self._take_everything()
        self._baud, self._receives, self._transmits = baud, receives, transmits
        self._burst = _PACED_BURST if self.paced else _BURST

    def receive(self) -> int | None:
        byte = next(self._arrived, None)
        if byte is None:
            self._refill()
            return next(self._arrived, None)
        return byte

    def ready(self) -> bool:
        """Whether receive() has a byte. Asking means that the firmware is listening."""
        if not length_hint(self._arrived):
            self._refill()
        return length_hint(self._arrived) > 0

    def peek(self) -> bool:
        """The same for a status register that is also read before each byte is sent."""
        if not self._peeked:
            self._peeked = True
            return length_hint(self._arrived) > 0
        return self.ready()

    def send(self, byte: int) -> None:
        self._peeked = False
        if not self._outgoing:
            self._overrun()
        self._outgoing.append(byte)
        if len(self._outgoing) >= self._burst:
            self._flush()

    def end_slice(self, seconds: float) -> None:
        if seconds > _LONG_ABSENCE and not self._touched:
            self._overrun()
        self._flush()
        self._touched = False

    def _refill(self) -> None:
        self._touched = True
        self._flush()
        if length_hint(self._arrived):
            return
        if not self._on_the_wire:
            self._on_the_wire = self._take(_IDLE_WAIT if self._idle else 0)
            self._received_until = time.monotonic()
        count = self._wait_for_arrivals() if self.paced and self._on_the_wire else _BURST // 4
        self._idle = not self._on_the_wire
        self._arrived = iter(self._on_the_wire[:count])
        self._on_the_wire = self._on_the_wire[count:]
        if self.paced and not self._on_the_wire:
            self._on_the_wire = self._take()

    def _wait_for_arrivals(self) -> int:
        count = min(len(self._on_the_wire), _PACED_BURST)
        self._received_until += count * _BITS_PER_BYTE / self._baud
        _sleep_until(self._received_until)
        return count

    def _flush(self) -> None:
        if not self._outgoing:
            return
        data, self._outgoing = bytes(self._outgoing), bytearray()
        self._idle, self._touched = False, True
        if not (self._transmits and self._in_step()):
            return
        if self.paced:
            if (now := time.monotonic()) > self._sent_until + _OVERSLEEP:
                self._sent_until = now
            self._sent_until += len(data) * _BITS_PER_BYTE / self._baud
            _sleep_until(self._sent_until)
        self._overrun()
        self.port.give(data)

    def _overrun(self) -> None:
        waiting = self._take_everything()
        self._arrived = iter(waiting[: self._fifo])
        self.dropped += len(waiting[self._fifo :])

    def _take_everything(self) -> bytes:
        waiting = b"".join([bytes(self._arrived), self._on_the_wire, *iter(self.port.take, b"")])
        self._on_the_wire = b""
        return waiting if waiting and self._hears() else b""

    def _take(self, timeout: float = 0) -> bytes:
        data = self.port.take(timeout)
        return data if data and self._hears() else b""

    def _hears(self) -> bool:
        return self._receives and self._in_step()

    def _in_step(self) -> bool:
        return abs(self.port.baud - self._baud) <= _BAUD_TOLERANCE * self._baud


def _sleep_until(moment: float) -> None:
    if (left := moment - time.monotonic()) > 0:
        time.sleep(left)
