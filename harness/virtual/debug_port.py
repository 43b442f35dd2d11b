"""An ADIv5 debug port and its access ports, register by register."""

import struct
from collections.abc import Sequence

from harness.virtual.bus import Bus, BusError
from harness.virtual.core import Core

AHB_AP, AXI_AP, APB_AP = 0x24770011, 0x44770004, 0x44770002

_DPIDR, _CTRL_STAT, _SELECT = 0x0, 0x4, 0x8
_POWER_REQUESTS = 0x50000000
_CSW, _TAR, _DRW, _BASE, _IDR = 0x00, 0x04, 0x0C, 0xF8, 0xFC
_SIZE, _INCREMENT, _DEVICE_ENABLED = 0x7, 0x30, 0x40
_NO_ROM_TABLE = 2
#: TAR counts up only within a block of this size.
_PAGE = 0x1000


class DebugBus:
    """A bus as a debugger sees it. Unlike the core's own accesses, these come at any time."""

    def __init__(self, bus: Bus, core: Core) -> None:
        self._bus = bus
        self._core = core

    def read(self, address: int, size: int) -> bytes:
        if self._bus.bank_at(address, size):
            return self._bus.read(address, size)
        self._core.let_run()
        with self._core.paused():
            registers = map(self._bus.peripheral_at, _words(address, size))
            return _pack([peripheral.read(offset) for peripheral, offset in registers])

    def write(self, address: int, data: bytes) -> None:
        if self._bus.bank_at(address, len(data)):
            self._bus.write(address, data)
            return
        with self._core.paused():
            registers = map(self._bus.peripheral_at, _words(address, len(data)))
            for (peripheral, offset), value in zip(registers, _unpack(data), strict=True):
                peripheral.write(offset, value)

    def read32(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4), "little")

    def write32(self, address: int, value: int) -> None:
        self.write(address, value.to_bytes(4, "little"))


class AccessPort:
    """One that does no more than identify itself."""

    def __init__(self, idr: int) -> None:
        self.registers = {_IDR: idr, _BASE: _NO_ROM_TABLE}

    def read(self, register: int, count: int) -> list[int]:
        return [self.registers.get(register, 0)] * count

    def write(self, register: int, values: Sequence[int]) -> None:
        pass


class MemoryPort(AccessPort):
    def __init__(self, idr: int, bus: DebugBus, rom_table: int | None = None) -> None:
        super().__init__(idr)
        self._bus = bus
        self.registers |= {_CSW: _DEVICE_ENABLED | 2, _TAR: 0}
        if rom_table is not None:
            self.registers[_BASE] = rom_table | 3
        self.answers = True

    def read(self, register: int, count: int) -> list[int]:
        if register != _DRW:
            return super().read(register, count)
        if self._is_block(count):
            return _unpack(self._bus.read(self._advance(4 * count), 4 * count))
        return [self._read_one() for _ in range(count)]

    def write(self, register: int, values: Sequence[int]) -> None:
        if register == _CSW:
            self.registers[_CSW] = values[-1] | _DEVICE_ENABLED
        elif register == _TAR:
            self.registers[_TAR] = values[-1]
        elif register == _DRW and self._is_block(len(values)):
            self._bus.write(self._advance(4 * len(values)), _pack(values))
        elif register == _DRW:
            for value in values:
                size = self._transfer_size()
                address = self._advance(size)
                self._bus.write(address, _pack([value])[address % 4 :][:size])

    def _read_one(self) -> int:
        size = self._transfer_size()
        address = self._advance(size)
        return int.from_bytes(self._bus.read(address, size), "little") << 8 * (address % 4)

    def _transfer_size(self) -> int:
        return 1 << (self.registers[_CSW] & _SIZE)

    def _is_block(self, count: int) -> bool:
        fits = self.registers[_TAR] % _PAGE + 4 * count <= _PAGE
        return fits and self._transfer_size() == 4 and bool(self.registers[_CSW] & _INCREMENT)

    def _advance(self, size: int) -> int:
        """Returns the address for this access."""
        address = self.registers[_TAR]
        if not self.answers:
            raise BusError(address)
        if self.registers[_CSW] & _INCREMENT:
            self.registers[_TAR] = address - address % _PAGE + (address + size) % _PAGE
        return address


class DebugPort:
    def __init__(self, idcode: int, protocol: str, ports: dict[int, AccessPort]) -> None:
        #: "swd" or "jtag". It is deaf to the other.
        self.protocol = protocol
        self._ports = ports
        self._registers = {_DPIDR: idcode, _CTRL_STAT: 0, _SELECT: 0}

    def power_down(self) -> None:
        self._registers |= {_CTRL_STAT: 0, _SELECT: 0}

    def read(self, register: int) -> int:
        return self._registers.get(register & 0xC, 0)

    def write(self, register: int, value: int) -> None:
        if register & 0xC == _CTRL_STAT:
            requests = value & _POWER_REQUESTS
            self._registers[_CTRL_STAT] = requests | requests << 1
        elif register & 0xC == _SELECT:
            self._registers[_SELECT] = value

    def read_ap(self, address: int, count: int) -> list[int]:
        port, register = self._select(address)
        return port.read(register, count)

    def write_ap(self, address: int, values: Sequence[int]) -> None:
        port, register = self._select(address)
        port.write(register, values)

    def _select(self, address: int) -> tuple[AccessPort, int]:
        if not self._registers[_CTRL_STAT]:
            raise BusError(address)
        select = self._registers[_SELECT]
        return self._ports.get(select >> 24) or AccessPort(0), select & 0xF0 | address & 0xC


def _words(address: int, size: int) -> range:
    if address % 4 or size % 4:
        raise BusError(address)
    return range(address, address + size, 4)


def _pack(words: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(words)}I", *words)


def _unpack(data: bytes) -> list[int]:
    return list(struct.unpack(f"<{len(data) // 4}I", data))
