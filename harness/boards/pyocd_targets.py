"""A board for any target that pyOCD knows. It runs from RAM, and talks through the probe."""

import re
from typing import Any

from pyocd.tools.lists import StubProbe

from harness.boards.model import Board, Cpu, Memory, MemoryLink, Pyocd, Region
from harness.errors import FileError, LabError
from harness.lab.locks import borrowing, probe_key
from harness.loaders.pyocd_cores import CPUS
from harness.loaders.pyocd_session import close_session, failing_as, find_probe, new_session

_KIB = 1024
#: The runner's own variables, the least code worth trying, and the least room for tensors.
_RUNNER_DATA, _LEAST_CODE, _LEAST_TENSORS = 12 * _KIB, 24 * _KIB, 4 * _KIB
#: The first is about what all the reference kernels take.
_USUAL_CODE, _MOST_CODE = 72 * _KIB, 256 * _KIB
_STACK, _FRAME = 4 * _KIB, _KIB
_LEAST_DATA = _RUNNER_DATA + _STACK + 3 * _FRAME + _LEAST_TENSORS
#: Memory above this is outside the chip, and needs a controller set up.
_INTERNAL_END = 0x4000_0000
#: Chips leave reset on a slow internal oscillator, some on one this slow.
_SLOWEST_CLOCK = 2_000_000
_WITH_FPU = ("cortex-m4", "cortex-m7", "cortex-m33", "cortex-m55", "cortex-m85")
_PROBE_WAIT = 60.0


def board_for_target(name: str, probe: str | None = None) -> Board:
    """`probe` is used only if pyOCD's description of the target does not name its core."""
    session = new_session(StubProbe(), name)
    name, target = session.board.target_type, session.target
    if name == "cortex_m":
        raise FileError(
            "pyOCD's cortex_m has no memory map. Name the chip: `pyocd list --targets`."
        )
    memory = divide_ram(name, _choose_ram(name, target.memory_map))
    cpu, fpu = _described_core(target) or _ask_the_chip(name, probe)
    return Board(
        name=f"pyocd:{name}",
        description=f"pyOCD's target {name}, run from RAM through the probe",
        cpu=cpu,
        fpu=fpu and cpu in _WITH_FPU,
        clock=_SLOWEST_CLOCK,
        memory=memory,
        link=MemoryLink(frame=_FRAME),
        loader=Pyocd(target=name),
    )


def divide_ram(name: str, ram: Region) -> Memory:
    """Data goes first, so that the stack overflows out of RAM and not into the code."""
    start, end = ram.start + -ram.start % _KIB, ram.end - ram.end % _KIB
    size = max(end - start, 0)
    if size < _LEAST_CODE + _LEAST_DATA:
        raise FileError(
            f"pyocd:{name} has {ram.size} bytes of RAM in one piece, and running from RAM takes "
            f"{_LEAST_CODE + _LEAST_DATA}: {_LEAST_CODE} for code and {_LEAST_DATA} for data. "
            "Write a board file that puts memory.code in flash."
        )
    code = min(max(size * 5 // 8 // _KIB * _KIB, _USUAL_CODE), size - _LEAST_DATA, _MOST_CODE)
    return Memory(
        code=Region(start=end - code, size=code),
        data=Region(start=start, size=size - code),
        stack=_STACK,
    )


def _choose_ram(name: str, memory_map: Any) -> Region:
    """The largest that is sure to be there after a reset, and executable."""
    regions = [r for r in memory_map if r.is_ram and r.is_executable and r.is_powered_on_boot]
    regions = [r for r in regions if r.start] or regions  # A null pointer should not be ours.
    # pyOCD runs its flash algorithm from such RAM.
    loaded = [r.algo["load_address"] for r in memory_map if r.is_flash and r.algo]
    proven = [r for r in regions if any(map(r.contains_address, loaded))]
    usable = proven + [
        r for r in regions if r.is_default and 0x2000_0000 <= r.start < _INTERNAL_END
    ]
    if not (candidates := usable or [r for r in regions if r.start < _INTERNAL_END]):
        raise FileError(f"pyOCD lists no RAM inside the {name}. Write a board file for it.")
    largest = max(candidates, key=lambda region: region.length)
    return Region(start=largest.start, size=largest.length)


def _described_core(target: Any) -> tuple[Cpu, bool] | None:
    """From the head of the target's SVD file. Parsing all of it would take seconds."""
    if not (svd := target._svd_location):
        return None
    head = svd.filename.read(1 << 15).decode(errors="replace")
    if not (match := re.search(r"<cpu>\s*<name>CM(\d+)(P|PLUS|\+)?</name>", head)):
        return None
    spelling = f"cortex-m{match[1]}{'plus' if match[2] else ''}"
    fpu = bool(re.search(r"<fpuPresent>(true|1)<", head))
    return next(((cpu, fpu) for cpu in CPUS.values() if cpu == spelling), None)


def _ask_the_chip(name: str, probe: str | None) -> tuple[Cpu, bool]:
    found = find_probe(probe, name)
    with borrowing(probe_key(found.unique_id), _PROBE_WAIT):
        return _read_core(new_session(found, name), name)


def _read_core(session: Any, name: str) -> tuple[Cpu, bool]:
    try:
        with failing_as("probe", f"Check that the probe is wired to a {name} that has power."):
            session.open()
        core = session.target.selected_core
        if core.core_type not in CPUS:
            raise LabError("probe", f"The {name}'s core is not one of Arm's. Write a board file.")
        return CPUS[core.core_type], bool(core.has_fpu)
    finally:
        close_session(session)
