"""A link carries bytes between host and runner."""

from typing import Protocol


class Link(Protocol):
    #: What the line can carry, or None if it is as fast as memory and cannot lose a byte.
    bytes_per_second: float | None

    def write(self, data: bytes) -> None:
        """Sends all of `data`, or raises LabError."""

    def read(self, timeout: float) -> bytes:
        """Returns as soon as anything has arrived, or b"" after about `timeout` seconds."""

    def close(self) -> None: ...
