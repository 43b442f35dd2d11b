"""What the twins of real boards have in common."""

import atexit
from abc import ABC, abstractmethod

from harness.virtual.bus import Bus
from harness.virtual.core import Core
from harness.virtual.debug_port import DebugBus, DebugPort
from harness.virtual.host_port import HostPort
from harness.virtual.line import Line


class Twin(ABC):
    """A board with a Cortex-M4F, a debug port and a serial line. It is made switched on."""

    debug_port: DebugPort
    #: The bus as the chip's other masters see it.
    system_bus: DebugBus

    def __init__(self, port: HostPort, *, fifo: int, paced: bool) -> None:
        self.line = Line(port, fifo)
        self.line.paced = paced
        self.core = Core("cortex-m4", Bus(), fpu=True)
        self.core.on_slice = self.line.end_slice
        self.core.on_system_reset = self.reset
        self.powered = False
        #: How often the whole chip has been reset, not counting power-on.
        self.system_resets = 0
        self._closed = False
        self._assemble()
        self.core.power_on()
        self.set_power(True)
        atexit.register(self.close)

    @abstractmethod
    def _assemble(self) -> None:
        """Fills the core's bus, and makes `debug_port` and `system_bus`."""

    @abstractmethod
    def _reset_chip(self) -> None:
        """Resets the peripherals, and resets or holds the core."""

    def reset(self) -> None:
        """What the reset pin and SYSRESETREQ do."""
        with self.core.paused():
            if self.powered:
                self.system_resets += 1
                self._reset_chip()

    def set_power(self, on: bool) -> None:
        with self.core.paused():
            if on == self.powered:
                return
            self.powered = on
            self.core.debugged = False
            self.debug_port.power_down()
            self._reset_chip()
            if not on:
                self.core.hold_in_reset()
                return
            for bank in {bank for _, bank in self.core.bus.banks if bank.writable}:
                bank.scramble()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            atexit.unregister(self.close)
            self.core.close()
            self.line.port.close()
