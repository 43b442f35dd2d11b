"""Starts the image through a debug probe, in RAM or in flash."""

import contextlib
import struct
import time
from collections.abc import Callable
from typing import Any

from pyocd.core.target import Target
from pyocd.coresight.cortex_m import CortexM
from pyocd.flash.loader import MemoryLoader
from pyocd.probe.debug_probe import DebugProbe

from harness.boards.model import Board, Pyocd, SerialLink, Unit
from harness.build.image import Image
from harness.errors import FileError, LabError
from harness.loaders.base import Loader
from harness.loaders.pyocd_cores import check_core
from harness.loaders.pyocd_session import (
    close_session,
    failing_as,
    find_probe,
    is_emulated,
    new_session,
)
from harness.virtual.probe import VirtualProbe
from harness.virtual.twins import DEFAULT_BAUD, make_twin
from harness.wire.link import Link
from harness.wire.memory_link import COUNTER_BYTES, MemoryLink
from harness.wire.serial_link import open_serial
from harness.wire.serial_ports import find_port

_ATTEMPTS = 3
_BOOT_TIMEOUT = 2.0
#: Long enough for the runner to set up its UART. The handshake is repeated if it is not.
_BOOT_TIME = 0.01
_POLL = 0.0005
_THUMB = 1 << 24
_CHECK_WIRING = "Check the board's power and the debug cable."


class PyocdLoader(Loader):
    def __init__(self, board: Board, unit: Unit) -> None:
        assert isinstance(board.loader, Pyocd)
        self._board = board
        self._settings = settings = board.loader
        self._session: Any = None
        self._borrowed_ram = False
        probe = find_probe(unit.probe or settings.probe, settings.target)
        self._probe_id = probe.unique_id
        self._unit = Unit(probe=probe.unique_id, port=unit.port)
        self._check_memory(new_session(probe, settings.target).target.memory_map)
        self.emulated = is_emulated(probe)
        #: The probe of a twin in this process, which belongs to this loader.
        self.virtual_probe = probe if isinstance(probe, VirtualProbe) else None
        if self.virtual_probe:
            self._make_twin(self.virtual_probe)
        else:
            self.identity = f"probe {probe.unique_id}"
            if isinstance(board.link, SerialLink):
                find_port(board.link, self._unit)

    def load(self, image: Image) -> None:
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                # A fresh session each time: pyOCD keeps state from whatever ran before.
                core = self._connect()
                with failing_as("load", _CHECK_WIRING):
                    self._start(core, image)
                return
            except LabError:
                self._disconnect()
                if not attempts_left:
                    raise

    def open_link(self, image: Image) -> Link:
        link = self._board.link
        if isinstance(link, SerialLink):
            return open_serial(link, find_port(link, self._unit))
        return MemoryLink(_ProbeMemory(self._core), link, image)

    def plant(self, address: int, word: int) -> bool:
        _ProbeMemory(self._core).write(address, word.to_bytes(4, "little"))
        return True

    def close(self) -> None:
        if self._session and self._borrowed_ram:
            # The program in flash gets its board back.
            with contextlib.suppress(Exception):
                self._core().reset()
        self._disconnect()
        if self.virtual_probe:
            self.virtual_probe.twin.close()

    def _make_twin(self, probe: VirtualProbe) -> None:
        from harness.virtual.host_port import DefaultPort

        link = self._board.link
        port = DefaultPort(link.baud if isinstance(link, SerialLink) else DEFAULT_BAUD)
        probe.twin = make_twin(probe.product_name, port, paced=self._settings.paced)
        self._unit = Unit(port=self._unit.port or port.name)

    def _check_memory(self, memory_map: Any) -> None:
        """pyOCD would only warn, and load nothing."""
        code = self._board.memory.code
        for address in (code.start, code.end - 1):
            if not memory_map.is_valid_address(address):
                raise FileError(
                    f"{self._board.name}: memory.code reaches {address:#x}, where pyOCD's target "
                    f"{self._settings.target} has no memory."
                )

    def _core(self) -> Any:
        if not self._session:
            raise LabError("probe", f"The probe is not connected. {_CHECK_WIRING}")
        return self._session.target.selected_core

    def _connect(self) -> Any:
        self._disconnect()
        settings = self._settings
        probe: DebugProbe = self.virtual_probe or find_probe(self._probe_id, settings.target)
        self._session = new_session(
            probe, settings.target, dap_protocol=settings.protocol, frequency=settings.frequency
        )
        protocol = "" if settings.protocol == "default" else f" over {settings.protocol.upper()}"
        advice = (
            f"Could not reach a {settings.target}{protocol} through {self._probe_id}. "
            f"{_CHECK_WIRING} A locked chip is never erased for you: see `pyocd erase --mass`."
        )
        with failing_as("probe", advice):
            self._session.open()
        check_core(self._core(), self._board)
        return self._core()

    def _disconnect(self) -> None:
        session, self._session = self._session, None
        if session:
            close_session(session)

    def _start(self, core: Any, image: Image) -> None:
        memory_map = self._session.target.memory_map
        _reset_and_halt(core)
        if memory_map.get_region_for_address(image.start).is_flash:
            self._program_flash(core, image)
        else:
            boot_memory = memory_map.get_boot_memory()
            self._borrowed_ram = bool(boot_memory and boot_memory.is_flash)
            core.write_memory_block8(image.start, image.binary)
            _verify(core, image)
        stack, entry = struct.unpack_from("<2I", image.binary)
        core.write_core_registers_raw(["msp", "pc", "xpsr"], [stack, entry & ~1, _THUMB])
        rings = image.symbols.get("kh_rings")
        if rings:
            core.write_memory_block8(rings, b"\xff" * COUNTER_BYTES)
        _let_go(core, image, self._borrowed_ram)
        if rings:
            _wait_for_empty_rings(core, rings)
        else:
            time.sleep(_BOOT_TIME)

    def _program_flash(self, core: Any, image: Image) -> None:
        if _read_back(core, image) != image.binary:
            MemoryLoader(self._session).add_data(image.start, image.binary).commit()
            _reset_and_halt(core)
            _verify(core, image)


class _ProbeMemory:
    def __init__(self, core: Callable[[], Any]) -> None:
        self._core = core

    def read(self, address: int, size: int) -> bytes:
        with failing_as("link", _CHECK_WIRING):
            return bytes(self._core().read_memory_block8(address, size))

    def write(self, address: int, data: bytes) -> None:
        with failing_as("link", _CHECK_WIRING):
            self._core().write_memory_block8(address, data)
            self._core().flush()

    def wait(self, timeout: float) -> None:
        time.sleep(min(timeout, _POLL))


def _reset_and_halt(core: Any) -> None:
    core.reset_and_halt()
    if core.get_state() is not Target.State.HALTED:  # pyOCD would only warn.
        raise LabError("load", "The core did not halt after a reset. Power-cycle the board.")


def _read_back(core: Any, image: Image) -> bytes:
    return bytes(core.read_memory_block8(image.start, len(image.binary)))


def _verify(core: Any, image: Image) -> None:
    found = _read_back(core, image)
    if found != image.binary:
        offset = next(i for i, byte in enumerate(image.binary) if found[i] != byte)
        raise LabError(
            "load",
            f"The image reads back wrong from {image.start + offset:#x}. "
            "Lower loader.frequency, or shorten the debug cable.",
        )


def _let_go(core: Any, image: Image, beside_flash: bool) -> None:
    core.write32(CortexM.VTOR, image.start)
    if beside_flash and core.read32(CortexM.VTOR) != image.start:
        # With no VTOR, a fault would run the handler in flash. It halts the core instead.
        core.set_vector_catch(Target.VectorCatch.HARD_FAULT)
        core.resume()
        return
    core.resume()
    # With halting debug off, a kernel's BKPT is a fault that the runner can report.
    core.write32(CortexM.DHCSR, CortexM.DBGKEY)
    core.flush()


def _wait_for_empty_rings(core: Any, rings: int) -> None:
    deadline = time.monotonic() + _BOOT_TIMEOUT
    while any(core.read_memory_block8(rings, COUNTER_BYTES)):
        if time.monotonic() > deadline:
            raise LabError("load", "The runner did not start. Check the board's memory regions.")
        time.sleep(_POLL)
