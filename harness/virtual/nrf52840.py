"""The nRF52840-DK: flash with its controller, RAM, and UART0 wired to the on-board bridge."""

from collections.abc import Sequence

from harness.virtual.bus import Bank, Registers
from harness.virtual.core import Core
from harness.virtual.core_debug import core_port
from harness.virtual.debug_port import AccessPort, DebugBus, DebugPort
from harness.virtual.host_port import HostPort
from harness.virtual.line import Line
from harness.virtual.twin import Twin

_PAGE = 0x1000
_FICR, _UICR, _RAM = 0x10000000, 0x10001000, 0x20000000
_CLOCK, _UART0, _WATCHDOG, _NVMC, _GPIO = 0x40000000, 0x40002000, 0x40010000, 0x4001E000, 0x50000000
_PART = 0x100

_HFCLKSTART, _HFCLKSTARTED = 0x000, 0x100

_READY, _CONFIG, _ERASEPAGE, _ERASEALL, _ERASEUICR = 0x400, 0x504, 0x508, 0x50C, 0x514
_WRITE_ENABLED, _ERASE_ENABLED = 1, 2

_STARTRX, _STOPRX, _STARTTX, _STOPTX, _RXDRDY, _TXDRDY = 0x000, 0x004, 0x008, 0x00C, 0x108, 0x11C
_ENABLE, _TX_PIN, _RX_PIN, _RXD, _TXD, _BAUDRATE = 0x500, 0x50C, 0x514, 0x518, 0x51C, 0x524
_FORMAT = 0x56C
_DISCONNECTED = 0xFFFFFFFF

_CTRL_AP, _ERASE_ALL, _UNPROTECTED = 0x02880000, 0x004, 0x00C


class _FlashController(Registers):
    def __init__(self, core: Core, flash: Bank, uicr: Bank) -> None:
        super().__init__({_READY: 1})
        self._core = core
        self._flash, self._uicr = flash, uicr
        self._before_writing: dict[Bank, int] = {}
        self.pages_erased = 0

    def write(self, offset: int, value: int) -> None:
        if offset == _CONFIG:
            super().write(offset, value)
            self._core.defer(self.follow_config)
        elif self.read(_CONFIG) != _ERASE_ENABLED:
            return
        elif offset == _ERASEPAGE and value % _PAGE == 0 and value < self._flash.size:
            self._erase(self._flash, value, _PAGE)
        elif offset == _ERASEUICR and value:
            self._erase(self._uicr, 0, _PAGE)
        elif offset == _ERASEALL and value:
            self.erase_all()

    def erase_all(self) -> None:
        for bank in (self._flash, self._uicr):
            self._erase(bank, 0, bank.size)

    def follow_config(self) -> None:
        """Writing can only clear bits. That is applied when writing is switched off again."""
        writing = self.read(_CONFIG) == _WRITE_ENABLED
        for bank in (self._flash, self._uicr):
            if writing != bank.writable:
                self._core.cpu.set_writable(bank, writing)
                contents = int.from_bytes(bank.bytes)
                if writing:
                    self._before_writing[bank] = contents
                else:
                    bank.bytes[:] = (contents & self._before_writing[bank]).to_bytes(bank.size)

    def _erase(self, bank: Bank, start: int, size: int) -> None:
        bank.bytes[start : start + size] = b"\xff" * size
        self.pages_erased += size // _PAGE


class _ControlPort(AccessPort):
    """Nordic's CTRL-AP, through which a protected chip is unlocked by erasing it."""

    def __init__(self, twin: Nrf52840Dk) -> None:
        super().__init__(_CTRL_AP)
        self._twin = twin
        self.registers[_UNPROTECTED] = 1

    def write(self, register: int, values: Sequence[int]) -> None:
        if register == _ERASE_ALL and values[-1]:
            self._twin.flash_controller.erase_all()
            self._twin.set_protected(False)


class _Clock(Registers):
    def write(self, offset: int, value: int) -> None:
        super().write(offset, value)
        if offset == _HFCLKSTART and value:
            super().write(_HFCLKSTARTED, 1)


class _Uart(Registers):
    def __init__(self, line: Line, clock: _Clock) -> None:
        super().__init__({_TX_PIN: _DISCONNECTED, _RX_PIN: _DISCONNECTED})
        self._line = line
        self._clock = clock

    def reset(self) -> None:
        super().reset()
        self._update()

    def read(self, offset: int) -> int:
        if offset == _RXDRDY:
            return self._line.ready()
        if offset == _RXD:
            return self._line.receive() or 0
        return super().read(offset)

    def write(self, offset: int, value: int) -> None:
        if offset == _TXD:
            self._line.send(value & 0xFF)
            self.values[_TXDRDY] = self.read(_STARTTX)
        elif offset in (_RXDRDY, _TXDRDY):
            self.values[offset] = value
        else:
            if offset in (_STOPRX, _STOPTX):
                offset, value = offset - 4, 0
            elif offset in (_STARTRX, _STARTTX) and not self.read(_ENABLE):
                return
            elif offset == _ENABLE and not value:
                self.values[_STARTRX] = self.values[_STARTTX] = 0
            self.values[offset] = value
            self._update()

    def _update(self) -> None:
        # The internal oscillator is not exact enough for a UART.
        on = self.read(_ENABLE) == 4 and not self.read(_FORMAT) and self._clock.read(_HFCLKSTART)
        self._line.configure(
            self.read(_BAUDRATE) * 16e6 / 2**32,
            receives=bool(on and self.read(_STARTRX) and self.read(_RX_PIN) == 8),
            transmits=bool(on and self.read(_STARTTX) and self.read(_TX_PIN) == 6),
        )


class Nrf52840Dk(Twin):
    def __init__(self, port: HostPort, *, paced: bool = False) -> None:
        super().__init__(port, fifo=6, paced=paced)

    def set_protected(self, protected: bool) -> None:
        """Access port protection, which shuts a debugger out until the chip is erased."""
        self._control_port.registers[_UNPROTECTED] = not protected
        self._core_port.answers = not protected

    def _assemble(self) -> None:
        bus = self.core.bus
        self.flash, ficr, uicr = (Bank(size, writable=False) for size in (1 << 20, _PAGE, _PAGE))
        for start, bank in ((0, self.flash), (_FICR, ficr), (_UICR, uicr)):
            bank.bytes[:] = b"\xff" * bank.size
            bus.add_bank(start, bank)
        ficr.bytes[_PART : _PART + 4] = (0x52840).to_bytes(4, "little")
        bus.add_bank(_RAM, Bank(256 << 10))
        self.flash_controller = _FlashController(self.core, self.flash, uicr)
        clock = _Clock()
        self._peripherals = {
            _CLOCK: clock,
            _UART0: _Uart(self.line, clock),
            _WATCHDOG: Registers(),
            _NVMC: self.flash_controller,
            _GPIO: Registers(),
        }
        for start, peripheral in self._peripherals.items():
            bus.add_peripheral(start, _PAGE, peripheral)
        self.system_bus = DebugBus(bus, self.core)
        self._core_port, self._control_port = core_port(self.core), _ControlPort(self)
        self.debug_port = DebugPort(0x2BA01477, "swd", {0: self._core_port, 1: self._control_port})

    def _reset_chip(self) -> None:
        for peripheral in self._peripherals.values():
            peripheral.reset()
        self.flash_controller.follow_config()
        self.core.reset()
