"""A Cortex-M4's private peripherals as a debugger sees them: halting, registers, the ROM table."""

from unicorn import arm_const as arm

from harness.virtual import system_control
from harness.virtual.bus import Bus
from harness.virtual.core import Core, State
from harness.virtual.debug_port import AHB_AP, DebugBus, MemoryPort
from harness.virtual.processor import CONTROL, LR, MSP, PC, PSP, SP, XPSR

_ROM_TABLE, _SCS = 0xFF000, 0xE000
_DHCSR, _DCRSR, _DCRDR = 0xEDF0, 0xEDF4, 0xEDF8
_KEY = 0xA05F
_C_DEBUGEN, _C_HALT, _C_STEP = 1, 2, 4
_S_REGRDY, _S_RETIRE, _S_RESET = 1 << 16, 1 << 24, 1 << 25
_STATUS = {
    State.RUNNING: _S_RETIRE,
    State.HALTED: 1 << 17 | _C_HALT,
    State.SLEEPING: 1 << 18,
    State.LOCKED_UP: 1 << 19,
    State.IN_RESET: _S_RESET,
}
_WRITE = 1 << 16

_MASKS = (arm.UC_ARM_REG_PRIMASK, arm.UC_ARM_REG_BASEPRI, arm.UC_ARM_REG_FAULTMASK, CONTROL)
_MASKS_SELECTOR = 20
_SELECTORS = {
    **dict(enumerate([*range(arm.UC_ARM_REG_R0, arm.UC_ARM_REG_R12 + 1), SP, LR, PC, XPSR])),
    17: MSP,
    18: PSP,
    33: arm.UC_ARM_REG_FPSCR,
    **{64 + number: arm.UC_ARM_REG_S0 + number for number in range(32)},
}


def _component(base: int, kind: int, part: int) -> dict[int, int]:
    """The identification registers of a CoreSight component designed by Arm."""
    identity = [4, 0, 0, 0, part & 0xFF, 0xB0 | part >> 8, 0x0B, 0, 0x0D, kind << 4, 0x05, 0xB1]
    return {base + 0xFD0 + 4 * index: value for index, value in enumerate(identity)}


_IDENTIFICATION = {
    _ROM_TABLE: (_SCS - _ROM_TABLE) & 0xFFFFFFFF | 3,
    **_component(_ROM_TABLE, kind=1, part=0x4C4),
    **_component(_SCS, kind=14, part=0x00C),
}


def core_port(core: Core) -> MemoryPort:
    """The core's own access port. Call it when the core's bus is complete."""
    bus = Bus()
    bus.banks = core.bus.banks
    bus.add_peripheral(system_control.START, system_control.SIZE, _CoreDebug(core))
    bus.peripherals += core.bus.peripherals
    return MemoryPort(AHB_AP, DebugBus(bus, core), system_control.START + _ROM_TABLE)


class _CoreDebug:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._data = 0
        self._resets_seen = 0

    def read(self, offset: int) -> int:
        core = self._core
        if offset == _DHCSR:
            was_reset = _S_RESET if self._resets_seen != core.resets else 0
            self._resets_seen = core.resets
            return _S_REGRDY | _STATUS[core.state] | was_reset | core.debugged
        if offset == _DCRDR:
            return self._data
        return _IDENTIFICATION.get(offset) or core.system.read(offset)

    def write(self, offset: int, value: int) -> None:
        if offset == _DHCSR:
            if value >> 16 == _KEY:
                self._control(value)
        elif offset == _DCRDR:
            self._data = value
        elif offset == _DCRSR:
            if self._core.state is State.HALTED:
                self._transfer(value & 0x7F, bool(value & _WRITE))
        else:
            self._core.system.write(offset, value)

    def _control(self, value: int) -> None:
        core = self._core
        core.debugged = bool(value & _C_DEBUGEN)
        if core.debugged and value & _C_HALT:
            core.halt()
        elif core.debugged and value & _C_STEP and core.state is State.HALTED:
            core.step()
        else:
            core.resume()

    def _transfer(self, selector: int, write: bool) -> None:
        cpu = self._core.cpu
        if selector == _MASKS_SELECTOR and write:
            for register, value in zip(_MASKS, self._data.to_bytes(4, "little"), strict=True):
                cpu[register] = value
        elif selector == _MASKS_SELECTOR:
            self._data = int.from_bytes([cpu[register] for register in _MASKS], "little")
        elif selector in _SELECTORS and write:
            cpu[_SELECTORS[selector]] = self._data
        elif selector in _SELECTORS:
            self._data = cpu[_SELECTORS[selector]]
