"""Requests and replies over a link that may damage, drop, repeat or delay them.

One request is in flight at a time, since a polled UART hears nothing while it computes.
"""

import secrets
import time
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from harness.errors import LabError
from harness.tensor import TYPE_BITS
from harness.wire import frames
from harness.wire.link import Link, Silence
from harness.wire.protocol import GET, GREETING, HEADER, HELLO, PUT, VERSION, Feature, Kind

#: How long a runner that has nothing to compute may stay silent.
SILENCE_SECONDS = 3.0
_MOST_RESENDS = 30
#: The bounds of the wait before asking whether a request arrived.
_SHORTEST_PATIENCE, _LONGEST_PATIENCE = 0.04, 1.0
_LATENCY_IN_BYTES = 100


class Greeting(NamedTuple):
    identity: str
    checksum: int
    nonce: int
    features: Feature
    arena: int
    frame: int
    #: Each kernel's operator and types, in the order by which trials name them.
    kernels: list[tuple[str, list[str]]]


class Effort(NamedTuple):
    """The seconds that the runner is likely to compute for, and the most that it may."""

    likely: float = 0.0
    most: float = 0.0


IDLE = Effort()


@dataclass
class _Request:
    frame: bytes
    effort: Effort
    sent_at: float


class Session:
    """`tally` counts the bytes sent and received, and every resend."""

    def __init__(self, link: Link, frame: int, tally: Counter[str]) -> None:
        self._link, self._frame, self._tally = link, frame, tally
        self._decoder = frames.Decoder(frame)
        self._run, self._sequence = secrets.randbits(16), secrets.randbits(16)
        self._request = _Request(b"", IDLE, 0.0)
        self._seconds_per_byte = 1 / link.bytes_per_second if link.bytes_per_second else 0.0

    def greet(self) -> Greeting:
        """Starts a new run, so that replies left over from any other are ignored."""
        self._run = (self._run + 1 + secrets.randbelow(0xFFFF)) & 0xFFFF
        kernels: list[tuple[str, list[str]]] = []
        while True:
            reply = self._ask(Kind.HELLO, HELLO.pack(len(kernels)))
            version = int.from_bytes(reply[:2], "little")
            if version != VERSION or len(reply) < GREETING.size:
                raise LabError(
                    "handshake",
                    f"The runner speaks protocol {version}, not {VERSION}. Load a fresh image.",
                )
            said, listed = GREETING.read(reply), reply[GREETING.size :]
            while listed:
                types = [name for bit, name in enumerate(TYPE_BITS) if listed[0] >> bit & 1]
                op, _, listed = listed[1:].partition(b"\0")
                kernels.append((op.decode(errors="replace"), types))
            if len(kernels) >= said.kernels or len(reply) == GREETING.size:
                return Greeting(
                    f"{said.identity:016x}",
                    said.checksum,
                    said.nonce,
                    Feature(said.features),
                    said.arena,
                    said.frame,
                    kernels,
                )

    def submit(self, batch: bytes, trials: int, effort: Effort) -> None:
        """Sets the runner to work, and returns. `collect` gives its reply."""
        step = self._frame - HEADER.size - PUT.size
        *offsets, last = range(0, len(batch), step)
        for offset in offsets:
            self._ask(Kind.PUT, PUT.pack(offset, 0) + batch[offset : offset + step])
        self._send(Kind.PUT, PUT.pack(last, trials) + batch[last:], effort)

    def fetch(self, offset: int, size: int) -> bytes:
        step, end = self._frame - HEADER.size, offset + size
        parts = (GET.pack(start, min(step, end - start)) for start in range(offset, end, step))
        data = b"".join(self._ask(Kind.GET, part) for part in parts)
        if len(data) != size:
            raise LabError("link", f"The runner sent {len(data):,} bytes, not {size:,}.")
        return data

    def restart(self) -> None:
        """Has the runner put every variable in the image back to its first value."""
        self._ask(Kind.RESTART, b"")

    def collect(self) -> tuple[Kind, bytes]:
        request = self._request
        size = len(request.frame) + _LATENCY_IN_BYTES
        # The reply may fill a frame.
        on_the_line = (size + self._frame) / (self._link.bytes_per_second or float("inf"))
        longest = on_the_line + request.effort.most
        for attempt in range(_MOST_RESENDS):
            likely = 3 * size * self._seconds_per_byte + request.effort.likely
            patience = _SHORTEST_PATIENCE + min(likely, longest)
            kind, body = self._await_reply(patience, SILENCE_SECONDS + longest)
            if kind is Kind.STRANGER:
                raise Silence("The runner rebooted in the middle of a run.", rebooted=True)
            if kind is not Kind.MISSED:
                if not attempt and request.effort is IDLE:
                    pace = (time.monotonic() - request.sent_at) / (size + len(body))
                    self._seconds_per_byte += (pace - self._seconds_per_byte) / 8
                return kind, body
            self._tally["resend"] += 1
            self._write(request.frame)
        raise LabError(
            "link",
            f"A frame was damaged {_MOST_RESENDS} times in a row. Check the cable and the baud "
            "rate, or lower link.frame or link.chunk in the board file.",
        )

    def _await_reply(self, patience: float, allowed: float) -> tuple[Kind, bytes]:
        deadline = time.monotonic() + allowed
        lossless = self._link.bytes_per_second is None
        if lossless and self._request.effort is not IDLE:
            patience = _LONGEST_PATIENCE  # asking is only to notice a reboot
        while (left := deadline - time.monotonic()) > 0:
            data = self._link.read(min(patience, left))
            self._tally["bytes received"] += len(data)
            damaged = self._decoder.damaged
            for payload in self._decoder.feed(data):
                if len(payload) >= HEADER.size:
                    run, sequence, kind = HEADER.layout.unpack_from(payload)
                    if (run, sequence) == (self._run, self._sequence) and kind in _REPLIES:
                        return Kind(kind), payload[HEADER.size :]
            if self._decoder.damaged > damaged:
                self._tally["damaged reply"] += 1
                patience = _SHORTEST_PATIENCE
            elif not data:
                self._write(frames.encode(HEADER.pack(self._run, self._sequence, Kind.AGAIN)))
                patience = 2 * patience if lossless else min(1.5 * patience, _LONGEST_PATIENCE)
        raise Silence(f"The runner did not answer within {allowed:.1f} s.")

    def _ask(self, kind: Kind, body: bytes) -> bytes:
        self._send(kind, body, IDLE)
        return self.collect()[1]

    def _send(self, kind: Kind, body: bytes, effort: Effort) -> None:
        self._sequence = (self._sequence + 1) & 0xFFFF
        frame = frames.encode(HEADER.pack(self._run, self._sequence, kind) + body)
        self._request = _Request(frame, effort, time.monotonic())
        self._write(frame)

    def _write(self, frame: bytes) -> None:
        self._tally["bytes sent"] += len(frame)
        self._link.write(frame)


_REPLIES = frozenset({Kind.ANSWER, Kind.REPORT, Kind.MISSED, Kind.STRANGER})
