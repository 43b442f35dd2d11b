"""The address space of an emulated chip."""

import mmap
import random
from typing import Protocol


class BusError(Exception):
    """Nothing answers at the address."""


class Peripheral(Protocol):
    """Registers of 32 bits."""

    def read(self, offset: int) -> int: ...

    def write(self, offset: int, value: int) -> None: ...


class Registers:
    """A peripheral that only remembers what was written."""

    def __init__(self, reset_values: dict[int, int] | None = None) -> None:
        self._reset_values = reset_values or {}
        self.values = dict(self._reset_values)

    def reset(self) -> None:
        self.values = dict(self._reset_values)

    def read(self, offset: int) -> int:
        return self.values.get(offset, 0)

    def write(self, offset: int, value: int) -> None:
        self.values[offset] = value


class Bank:
    """RAM or flash. The host and the emulated core share its bytes."""

    def __init__(self, size: int, *, writable: bool = True, executable: bool = True) -> None:
        self.bytes = mmap.mmap(-1, size)
        self.size = size
        self.writable = writable
        self.executable = executable

    def scramble(self) -> None:
        """Fills it as power-on does, though the same way every time."""
        self.bytes[:] = random.Random(self.size).randbytes(self.size)


class Bus:
    def __init__(self) -> None:
        self.banks: list[tuple[int, Bank]] = []
        self.peripherals: list[tuple[int, int, Peripheral]] = []

    def add_bank(self, start: int, bank: Bank) -> None:
        self.banks.append((start, bank))

    def add_peripheral(self, start: int, size: int, peripheral: Peripheral) -> None:
        self.peripherals.append((start, size, peripheral))

    def bank_at(self, address: int, size: int) -> tuple[Bank, int] | None:
        """The bank that holds the whole range, and the range's offset in it."""
        for start, bank in self.banks:
            if start <= address <= start + bank.size - size:
                return bank, address - start
        return None

    def peripheral_at(self, address: int) -> tuple[Peripheral, int]:
        for start, size, peripheral in self.peripherals:
            if start <= address < start + size:
                return peripheral, address - start
        raise BusError(address)

    def read(self, address: int, size: int) -> bytes:
        """Reads memory, never a peripheral."""
        if not (found := self.bank_at(address, size)):
            raise BusError(address)
        bank, offset = found
        return bank.bytes[offset : offset + size]

    def write(self, address: int, data: bytes) -> None:
        """Writes RAM, never flash or a peripheral."""
        found = self.bank_at(address, len(data))
        if not found or not found[0].writable:
            raise BusError(address)
        bank, offset = found
        bank.bytes[offset : offset + len(data)] = data
