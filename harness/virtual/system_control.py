"""The private peripheral bus of a Cortex-M: the system control block, SysTick and the DWT."""

from collections.abc import Callable

from harness.virtual.bus import Registers
from harness.virtual.processor import Fault, Model, Processor

START, SIZE = 0xE0000000, 0x100000

DWT_CTRL, DWT_CYCCNT = 0x1000, 0x1004
SYST_CSR, SYST_RVR, SYST_CVR = 0xE010, 0xE014, 0xE018
CPUID, ICSR, VTOR, AIRCR = 0xED00, 0xED04, 0xED08, 0xED0C
CFSR, HFSR, DFSR, BFAR, CPACR, MPU_TYPE = 0xED28, 0xED2C, 0xED30, 0xED38, 0xED88, 0xED90
DEMCR, MVFR0, MVFR1 = 0xEDFC, 0xEF40, 0xEF44

FORCED, DEBUG_EVENT = 1 << 30, 1 << 31
_PENDSTCLR, _PENDSTSET = 1 << 25, 1 << 26
_TRCENA = 1 << 24
_FPU_ACCESS = 0xF << 20
_VECTKEY, _VECTRESET, _SYSRESETREQ = 0x05FA, 1, 4
_ENABLE, _TICKINT = 1, 2


class SystemControl(Registers):
    def __init__(
        self, cpu: Processor, model: Model, fpu: bool, request_reset: Callable[[bool], None]
    ) -> None:
        """`request_reset` is told whether the whole system is meant, or the core alone."""
        self._fixed = {CPUID: model.cpuid, MPU_TYPE: 0}
        self._fixed |= {MVFR0: 0x10110021, MVFR1: 0x11000011} if fpu else {MVFR0: 0, MVFR1: 0}
        if model.baseline:
            self._fixed |= dict.fromkeys((VTOR, CFSR, HFSR, BFAR, CPACR), 0)
        super().__init__()
        self._cpu = cpu
        self._fpu = fpu
        self._request_reset = request_reset
        self._since_tick = 0.0
        self._counted_to = 0
        self.tick_pending = False

    def reset(self) -> None:
        """The debugger's settings outlast a reset."""
        self.values = {offset: self.read(offset) for offset in (DEMCR, DFSR)}
        self._since_tick = 0
        self.tick_pending = False
        self._update_watch()

    def record_fault(self, fault: Fault, address: int, escalation: int) -> None:
        self.set_bits(CFSR, fault)
        self.set_bits(HFSR, escalation)
        if fault & Fault.BFARVALID:
            self.values[BFAR] = address

    def set_bits(self, offset: int, bits: int) -> None:
        self.values[offset] = self.values.get(offset, 0) | int(bits)

    def elapse(self, cycles: float) -> None:
        """However long it has been, this makes at most one tick: a burst could pass for a hang."""
        control = self.read(SYST_CSR)
        if control & _ENABLE:
            self._since_tick += cycles
            if self._since_tick > self.read(SYST_RVR):
                self._since_tick = 0
                self.tick_pending |= bool(control & _TICKINT)

    def read(self, offset: int) -> int:
        if offset == DWT_CYCCNT:
            self._update_cycle_count()
        elif offset == SYST_CVR:
            return max(0, self.read(SYST_RVR) - int(self._since_tick))
        elif offset == ICSR:
            return _PENDSTSET if self.tick_pending else 0
        return self._fixed.get(offset, self.values.get(offset, 0))

    def write(self, offset: int, value: int) -> None:
        self._update_cycle_count()
        if offset in (CFSR, HFSR, DFSR):
            self.values[offset] = self.read(offset) & ~value
        elif offset == SYST_CVR:
            self._since_tick = 0
        elif offset == ICSR:
            self.tick_pending = bool(
                value & _PENDSTSET or (self.tick_pending and not value & _PENDSTCLR)
            )
        elif offset == AIRCR:
            if value >> 16 == _VECTKEY and value & (_VECTRESET | _SYSRESETREQ):
                self._request_reset(bool(value & _SYSRESETREQ))
        else:
            self.values[offset] = value
            self._update_watch()

    def _counting(self) -> bool:
        return bool(self.read(DEMCR) & _TRCENA and self.read(DWT_CTRL) & _ENABLE)

    def _update_cycle_count(self) -> None:
        if self._counting():
            count = self.values.get(DWT_CYCCNT, 0) + self._cpu.instructions - self._counted_to
            self.values[DWT_CYCCNT] = count & 0xFFFFFFFF
        self._counted_to = self._cpu.instructions

    def _update_watch(self) -> None:
        blocked = self._fpu and self.read(CPACR) & _FPU_ACCESS != _FPU_ACCESS
        self._cpu.watch(counting=self._counting(), fpu_blocked=blocked)
