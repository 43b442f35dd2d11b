"""A loopback proxy that treats a serial line's bytes badly."""

import random
import select
import socket
import threading
import time
from collections import Counter
from contextlib import suppress

_LONGEST_DELAY = 0.2
_LONGEST_UNPLUGGED = 1.0
_REMEMBERED = 128


class BadCable:
    """Stands between `url` and a socket:// port. The rates are per byte, in each direction."""

    def __init__(self, port: str, damage: float = 0, unplugs: float = 0, seed: int = 0) -> None:
        host, _, number = port.removeprefix("socket://").partition(":")
        self._far_end = host, int(number)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"socket://127.0.0.1:{self._listener.getsockname()[1]}"
        #: What it has done so far.
        self.deeds: Counter[str] = Counter()
        self._draw = random.Random(seed)
        self._damage, self._unplugs = damage, unplugs
        self._until_next = self._gap()
        self._unplugged_until = self._mute_until = 0.0
        #: Replies that a bridge held while it was unplugged, and delivers afterwards.
        self._stale = b""
        self._closing = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        self._thread.join()
        self._listener.close()

    def unplug(self, seconds: float) -> None:
        """At the host's end, so that the port reports an error."""
        self.deeds["unplug"] += 1
        self._unplugged_until = time.monotonic() + seconds

    def mute(self, seconds: float) -> None:
        """At the board's end, so that bytes just vanish."""
        self.deeds["mute"] += 1
        self._mute_until = time.monotonic() + seconds

    def carry(self, data: bytes, to: socket.socket, *, from_host: bool) -> None:
        self.deeds["bytes"] += len(data)
        sent = b""
        while self._until_next < len(data):
            at = self._until_next
            self._until_next = self._gap()
            self._send(data[:at], to, from_host)
            sent, data = (sent + data[: at + 1])[-_REMEMBERED:], data[at + 1 :]
            self._send(self._mistreat(sent), to, from_host)
        self._until_next -= len(data)
        self._send(data, to, from_host)

    def _mistreat(self, sent: bytes) -> bytes:
        """What arrives in place of the last byte of `sent`."""
        draw, byte = self._draw, sent[-1:]
        if draw.random() < self._unplugs / (self._damage + self._unplugs):
            draw.choice([self.unplug, self.mute])(draw.uniform(0, _LONGEST_UNPLUGGED))
            return byte
        deed = draw.choice(["flip", "drop", "repeat", "delay"])
        self.deeds[deed] += 1
        if deed == "flip":
            return bytes([byte[0] ^ 1 << draw.randrange(8)])
        if deed == "repeat":
            return byte + sent[-draw.choice([1, draw.randint(1, _REMEMBERED)]) :]
        if deed == "delay":
            time.sleep(draw.uniform(0, _LONGEST_DELAY))
            return byte
        return b""

    def _send(self, data: bytes, to: socket.socket, from_host: bool) -> None:
        if time.monotonic() < self._unplugged_until:
            self._stale += b"" if from_host else data
        elif time.monotonic() > self._mute_until:
            to.sendall(data)

    def _gap(self) -> int:
        rate = self._damage + self._unplugs
        return int(self._draw.expovariate(rate)) if rate else 1 << 62

    def _serve(self) -> None:
        while not self._closing:
            if select.select([self._listener], [], [], 0.05)[0]:
                with suppress(OSError), self._listener.accept()[0] as host:
                    if time.monotonic() > self._unplugged_until:
                        with socket.create_connection(self._far_end) as board:
                            self._relay(host, board)

    def _relay(self, host: socket.socket, board: socket.socket) -> None:
        for end in (host, board):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while not self._closing and time.monotonic() > self._unplugged_until:
            for end in select.select([host, board], [], [], 0.05)[0]:
                if not (data := end.recv(1 << 16)):
                    return
                if end is board:
                    data, self._stale = self._stale + data, b""
                self.carry(data, board if end is host else host, from_host=end is host)
