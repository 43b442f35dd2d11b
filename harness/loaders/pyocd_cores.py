"""Which Cortex-M a probe has reached, and whether it can run a board's image."""

from typing import Any

from harness.boards.model import Board, Cpu
from harness.errors import LabError

#: By the part number in CPUID.
CPUS: dict[int, Cpu] = {
    0xC20: "cortex-m0",
    0xC60: "cortex-m0plus",
    0xC23: "cortex-m3",
    0xC24: "cortex-m4",
    0xC27: "cortex-m7",
    0xD20: "cortex-m23",
    0xD21: "cortex-m33",
    0xD22: "cortex-m55",
    0xD23: "cortex-m85",
}
#: Each runs the code of those before it.
_LINEAGE = ("cortex-m0", "cortex-m0plus", "cortex-m3", "cortex-m4", "cortex-m7")


def check_core(core: Any, board: Board) -> None:
    """Otherwise a missing instruction would be reported as a crash of the kernel."""
    found = CPUS.get(core.core_type)
    if found is None:  # A vendor's own part number, about which the board file knows best.
        return
    if not _runs(found, board.cpu) or (board.fpu and not core.has_fpu):
        raise LabError(
            "probe",
            f"{board.name} is a {_describe(board.cpu, board.fpu)}, but the probe has reached a "
            f"{_describe(found, core.has_fpu)}. Choose another probe, or correct the board file.",
        )


def _runs(found: Cpu, built_for: Cpu) -> bool:
    if found in _LINEAGE and built_for in _LINEAGE:
        return max(_LINEAGE.index(found), 1) >= _LINEAGE.index(built_for)
    return built_for in (found, *_LINEAGE[:2])


def _describe(cpu: Cpu, fpu: bool) -> str:
    return f"{cpu} with{'' if fpu else 'out'} an FPU"
