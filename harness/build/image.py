"""A built firmware image."""

import zlib
from functools import cached_property
from pathlib import Path

import msgspec


class Image(msgspec.Struct, frozen=True, dict=True):
    folder: str
    #: A hash of everything that went into the image, which the runner repeats in its greeting.
    identity: str
    compiler: str
    #: Where `binary` belongs. It begins with the vector table.
    start: int
    symbols: dict[str, int]

    @property
    def elf(self) -> Path:
        return Path(self.folder, "runner.elf")

    @property
    def bin(self) -> Path:
        return Path(self.folder, "runner.bin")

    @cached_property
    def binary(self) -> bytes:
        return self.bin.read_bytes()

    @cached_property
    def checksum(self) -> int:
        return zlib.crc32(self.binary)

    def text_at(self, address: int) -> str:
        """The C string at an address, or "" if that is outside the image."""
        if address < self.start:
            return ""
        return (
            self.binary[address - self.start :][:200].partition(b"\0")[0].decode(errors="replace")
        )
