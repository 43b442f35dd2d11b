"""The host's end of a twin's serial line: something that pyserial can open."""

import contextlib
import os
import select
import socket
import sys
from abc import ABC, abstractmethod

#: What a USB bridge and its driver hold for a host that is not reading.
_BUFFER = 1 << 16


class HostPort(ABC):
    #: What to give pyserial.
    name: str

    def __init__(self, baud: int) -> None:
        self._baud = baud
        self._unsent = b""

    @property
    def baud(self) -> int:
        """The rate that the host has set."""
        return self._baud

    def give(self, data: bytes) -> None:
        """Never blocks."""
        self._unsent = (self._unsent + data)[:_BUFFER]
        if self._unsent:
            with contextlib.suppress(BlockingIOError):
                self._unsent = self._unsent[self._write(self._unsent) :]

    def take(self, timeout: float = 0) -> bytes:
        """What the host has sent, if anything."""
        handle = [self._fileno()]
        readable, writable, _ = select.select(handle, handle if self._unsent else [], [], timeout)
        if writable:
            self.give(b"")
        with contextlib.suppress(BlockingIOError):
            return self._read() if readable else b""
        return b""

    @abstractmethod
    def _fileno(self) -> int: ...

    @abstractmethod
    def _read(self) -> bytes: ...

    @abstractmethod
    def _write(self, data: bytes) -> int: ...

    @abstractmethod
    def close(self) -> None: ...


class SocketPort(HostPort):
    """Serves one client at a time. A socket has no baud rate, so it is taken to be `baud`."""

    def __init__(self, baud: int) -> None:
        super().__init__(baud)
        self._server = socket.create_server(("127.0.0.1", 0))
        self._server.setblocking(False)
        self._client: socket.socket | None = None
        self.name = f"socket://127.0.0.1:{self._server.getsockname()[1]}"

    def close(self) -> None:
        self._hang_up()
        self._server.close()

    def _fileno(self) -> int:
        return (self._client or self._server).fileno()

    def _read(self) -> bytes:
        if not self._client:
            self._client, _ = self._server.accept()
            self._client.setblocking(False)
            self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(ConnectionError):
            if data := self._client.recv(_BUFFER):
                return data
        self._hang_up()
        return self.take()

    def _write(self, data: bytes) -> int:
        with contextlib.suppress(ConnectionError):
            if self._client:
                return self._client.send(data)
        return len(data)

    def _hang_up(self) -> None:
        if self._client:
            self._client.close()
        self._client, self._unsent = None, b""


if sys.platform == "win32":
    DefaultPort = SocketPort
else:
    import termios
    import tty

    _RATES = {
        code: int(name[1:])
        for name, code in vars(termios).items()
        if name[0] == "B" and name[1:].isdigit()
    }

    class TerminalPort(HostPort):
        """A pseudo-terminal. `baud` stands in for a rate that termios has no name for."""

        def __init__(self, baud: int) -> None:
            super().__init__(baud)
            # Keeping the host's side open too lets the host come and go.
            self._ours, self._hosts = os.openpty()
            tty.setraw(self._hosts)
            os.set_blocking(self._ours, False)
            self.name = os.ttyname(self._hosts)

        @property
        def baud(self) -> int:
            return _RATES.get(termios.tcgetattr(self._hosts)[tty.OSPEED], self._baud)

        def close(self) -> None:
            os.close(self._ours)
            os.close(self._hosts)

        def _fileno(self) -> int:
            return self._ours

        def _read(self) -> bytes:
            return os.read(self._ours, _BUFFER)

        def _write(self, data: bytes) -> int:
            return os.write(self._ours, data)

    DefaultPort = TerminalPort
