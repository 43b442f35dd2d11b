"""The i.MX8MQ EVK as its Cortex-M4 sees it, after U-Boot has run on the A53 cores.

Where the chip's behaviour is not known, this takes the worse side: the M4's access port is dead
while the M4 is held, SYSRESETREQ resets the whole chip, and UART2 starts with no clock or pads.
"""

from collections.abc import Callable

from harness.virtual.bus import Bank, Bus, Registers
from harness.virtual.core_debug import core_port
from harness.virtual.debug_port import APB_AP, AXI_AP, AccessPort, DebugBus, DebugPort, MemoryPort
from harness.virtual.host_port import HostPort
from harness.virtual.line import Line
from harness.virtual.twin import Twin

_KIB = 1024
_BLOCK = 0x10000
_IOMUXC, _CCM, _SRC, _RDC, _UART2 = 0x30330000, 0x30380000, 0x30390000, 0x303D0000, 0x30890000

_M4RCR = 0xC
_HOLD, _PULSES, _ENABLE = 0b0001, 0b0110, 0b1000

_UART2_GATE, _UART2_ROOT = 0x44A0, 0xAF80
_UART2_CLOCKS = {0x10000000: 25e6, 0x11000000: 80e6}
_RX_MUX, _TX_MUX, _RX_SELECT, _RX_PAD, _TX_PAD = 0x23C, 0x240, 0x4FC, 0x4A4, 0x4A8
_GPIO, _DRIVE_STRENGTH = 5, 0x7

_URXD, _UTXD, _UCR1, _UCR2, _UCR3, _UFCR = 0x00, 0x40, 0x80, 0x84, 0x88, 0x90
_USR2, _UBIR, _UBMR, _UTS = 0x98, 0xA4, 0xA8, 0xB4
_CHARRDY = 1 << 15
_SRST, _RXEN, _TXEN, _IRTS = 1, 2, 4, 1 << 14
_FRAMING, _8N1 = 0x160, 0x020
_RXDMUXSEL = 4
_RDR, _TX_DONE, _RXEMPTY, _TXEMPTY = 1, 0x4008, 0x20, 0x40
_RFDIV = (6, 5, 4, 3, 2, 1, 7, 0)


class _Watched(Registers):
    def __init__(self, changed: Callable[[], None], values: dict[int, int] | None = None) -> None:
        super().__init__(values)
        self._changed = changed

    def write(self, offset: int, value: int) -> None:
        super().write(offset, value)
        self._changed()


class _Clocks(_Watched):
    """Each register has three more addresses, which set, clear and toggle bits."""

    def write(self, offset: int, value: int) -> None:
        old = self.read(offset & ~0xC)
        super().write(
            offset & ~0xC, (value, old | value, old & ~value, old ^ value)[offset % 16 // 4]
        )


class _Uart(Registers):
    def __init__(self, line: Line) -> None:
        super().__init__({_UCR2: _SRST, _UCR3: 0x700, _UFCR: 0x801})
        self.clocks = _Clocks(self._update)
        self.pads = _Watched(self._update, {_RX_MUX: _GPIO, _TX_MUX: _GPIO, _RX_SELECT: 1})
        self._line = line
        self._divider = 0.0

    def power_down(self) -> None:
        self.clocks.reset()
        self.pads.reset()
        self.reset()
        self._divider = 0
        self._update()

    def read(self, offset: int) -> int:
        if offset == _URXD:
            byte = self._line.receive()
            return 0 if byte is None else byte | _CHARRDY
        if offset == _UTS:
            return _TXEMPTY | (0 if self._line.peek() else _RXEMPTY)
        if offset == _USR2:
            return _TX_DONE | (_RDR if self._line.ready() else 0)
        return super().read(offset)

    def write(self, offset: int, value: int) -> None:
        if offset == _UTXD:
            self._line.send(value & 0xFF)
        elif self._clock():
            if offset == _UCR2 and not value & _SRST:
                self._divider = self.values[_UBIR] = self.values[_UBMR] = 0
                value |= _SRST
            elif offset == _UBMR:  # Only this write makes UBIR count.
                self._divider = 16 * (value + 1) / (self.read(_UBIR) + 1)
            super().write(offset, value)
            self._update()

    def _clock(self) -> float:
        gate_open = self.clocks.read(_UART2_GATE) & 0x3333 == 0x3333
        return _UART2_CLOCKS.get(self.clocks.read(_UART2_ROOT), 0) if gate_open else 0

    def _update(self) -> None:
        pads, control = self.pads.read, self.read(_UCR2)
        divider = self._divider * _RFDIV[self.read(_UFCR) >> 7 & 7]
        baud = self._clock() / divider if divider else 0
        on = baud and self.read(_UCR1) & 1 and control & _FRAMING == _8N1
        rx_pad = pads(_RX_MUX) == pads(_RX_SELECT) == 0 and pads(_RX_PAD)
        tx_pad = pads(_TX_MUX) == 0 and pads(_TX_PAD) & _DRIVE_STRENGTH
        self._line.configure(
            baud,
            receives=bool(on and rx_pad and control & _RXEN and self.read(_UCR3) & _RXDMUXSEL),
            transmits=bool(on and tx_pad and control & _TXEN and control & _IRTS),
        )


class Imx8mqEvk(Twin):
    def __init__(self, port: HostPort, *, paced: bool = False) -> None:
        super().__init__(port, fifo=32, paced=paced)

    def _assemble(self) -> None:
        self._uart = _Uart(self.line)
        self._src = _Watched(lambda: self.core.defer(self._follow_m4rcr), {_M4RCR: 0xA0 | _HOLD})
        own, system = self.core.bus, Bus()
        for size, own_starts, system_start in (
            (128 * _KIB, (0x1FFE0000, 0), 0x007E0000),  # TCML
            (128 * _KIB, (0x20000000,), 0x00800000),  # TCMU
            (128 * _KIB, (0x00900000, 0x20200000), 0x00900000),  # OCRAM
            (32 * _KIB, (0x00180000, 0x20180000), 0x00180000),  # OCRAM_S
        ):
            system.add_bank(system_start, bank := Bank(size))
            for start in own_starts:
                own.add_bank(start, bank)
        for bus in (own, system):
            bus.add_peripheral(_IOMUXC, _BLOCK, self._uart.pads)
            bus.add_peripheral(_CCM, _BLOCK, self._uart.clocks)
            bus.add_peripheral(_SRC, _BLOCK, self._src)
            bus.add_peripheral(_UART2, _BLOCK, self._uart)
        own.add_peripheral(_RDC, _BLOCK, Registers())
        self.system_bus = DebugBus(system, self.core)
        self._m4_port = core_port(self.core)
        ports = {0: MemoryPort(AXI_AP, self.system_bus), 1: AccessPort(APB_AP), 4: self._m4_port}
        self.debug_port = DebugPort(0x5BA00477, "jtag", ports)

    def _reset_chip(self) -> None:
        self._uart.power_down()
        self._src.reset()
        self._follow_m4rcr()

    def _follow_m4rcr(self) -> None:
        value = self._src.read(_M4RCR)
        self._src.values[_M4RCR] = value & ~_PULSES
        was_released = self._m4_port.answers
        self._m4_port.answers = value & (_HOLD | _ENABLE) == _ENABLE
        if not self._m4_port.answers:
            self.core.hold_in_reset()
        elif value & _PULSES or not was_released:
            self.core.reset()
