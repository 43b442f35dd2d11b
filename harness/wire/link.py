"""A link carries bytes between host and runner."""

from typing import Protocol

from harness.errors import LabError


class Silence(LabError):
    """The link raised no error, but the runner that we greeted is not there."""

    def __init__(self, message: str, *, rebooted: bool = False) -> None:
        super().__init__("link", message)
        self.rebooted = rebooted


class Link(Protocol):
    #: What the line can carry, or None if it is as fast as memory and cannot lose a byte.
    bytes_per_second: float | None

    def write(self, data: bytes) -> None:
        """Sends all of `data`, or raises LabError."""

    def read(self, timeout: float) -> bytes:
        """Returns as soon as anything has arrived, or b"" after about `timeout` seconds."""

    def close(self) -> None: ...
