"""The i.MX8MQ's Cortex-M4 as a pyOCD target. pyOCD has none of its own for this chip."""

import struct
from typing import Any

from pyocd.core import exceptions
from pyocd.core.memory_map import MemoryMap, RamRegion
from pyocd.core.target import Target
from pyocd.coresight.ap import MEM_AP, APv1Address
from pyocd.coresight.coresight_target import CoreSightTarget

NAME = "mimx8mq_m4"

#: Access port 1 belongs to the A53 cores, and is left alone.
_SYSTEM_PORT, _M4_PORT = 0, 4
_TCML, _TCMU, _TCM_SIZE = 0x1FFE0000, 0x20000000, 0x20000
_TCML_ON_SYSTEM_BUS = 0x007E0000
_SRC_M4RCR = 0x3039000C
_HOLD, _ENABLE = 1 << 0, 1 << 3
#: A stack pointer, a reset vector, and there a branch to itself.
_IDLE_PROGRAM = struct.unpack("<3I", struct.pack("<2I2H", _TCMU + _TCM_SIZE, 9, 0xE7FE, 0xE7FE))


class Imx8mqM4(CoreSightTarget):  # type: ignore[misc]
    VENDOR = "NXP"
    MEMORY_MAP = MemoryMap(
        RamRegion(name="TCML", start=_TCML, length=_TCM_SIZE, is_boot_memory=True),
        RamRegion(name="TCMU", start=_TCMU, length=_TCM_SIZE),
        RamRegion(name="OCRAM", start=0x20200000, length=0x20000),
    )

    def __init__(self, session: Any) -> None:
        super().__init__(session, self.MEMORY_MAP)
        self.dp.valid_aps = [_SYSTEM_PORT, _M4_PORT]

    def create_init_sequence(self) -> Any:
        sequence = super().create_init_sequence()
        release = ("release_m4", self._release_m4)
        sequence.wrap_task("discovery", lambda it: it.insert_before("find_components", release))
        return sequence

    def post_connect_hook(self) -> None:
        # SYSRESETREQ, pyOCD's default, may reach the A53 cores too.
        for core in self.cores.values():
            core.default_reset_type = Target.ResetType.VECTRESET

    def _release_m4(self) -> None:
        """Its access port may not answer until then, and it needs something harmless to run."""
        system, m4 = (self.aps.get(APv1Address(port)) for port in (_SYSTEM_PORT, _M4_PORT))
        if not isinstance(system, MEM_AP) or not isinstance(m4, MEM_AP):
            raise exceptions.TargetError("the chip lacks the access ports of an i.MX8MQ")
        system.has_rom_table = False
        control = system.read32(_SRC_M4RCR)
        if control & (_HOLD | _ENABLE) != _ENABLE:
            system.write_memory_block32(_TCML_ON_SYSTEM_BUS, _IDLE_PROGRAM)
            system.write32(_SRC_M4RCR, control & ~_HOLD | _ENABLE)
            self.dp.flush()
