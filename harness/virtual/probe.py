"""A pyOCD debug probe that is wired to a twin. Its id is "virtual:" and the twin's name."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pyocd.core import exceptions
from pyocd.probe.aggregator import PROBE_CLASSES
from pyocd.probe.debug_probe import DebugProbe

from harness.virtual.bus import BusError
from harness.virtual.twins import TWINS, make_twin

if TYPE_CHECKING:
    from harness.virtual.debug_port import DebugPort
    from harness.virtual.twin import Twin

#: pyOCD's probe server passes this on, so a twin is known for one at any distance.
VENDOR = "kernel-harness emulator"


class VirtualProbe(DebugProbe):  # type: ignore[misc]
    @classmethod
    def get_all_connected_probes(
        cls, unique_id: str | None = None, is_explicit: bool = False
    ) -> list[DebugProbe]:
        return []

    @classmethod
    def get_probe_with_id(cls, unique_id: str, is_explicit: bool = False) -> DebugProbe | None:
        return cls(unique_id.lower()) if is_explicit and unique_id.lower() in TWINS else None

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name
        self._open = self._reset_asserted = False
        self._protocol: DebugProbe.Protocol | None = None
        self._transfer_lock = threading.Lock()

    @cached_property
    def twin(self) -> Twin:
        """Made when first needed, unless one is assigned. It outlasts pyOCD's sessions."""
        return make_twin(self._name)

    @property
    def vendor_name(self) -> str:
        return VENDOR

    @property
    def product_name(self) -> str:
        return self._name

    @property
    def unique_id(self) -> str:
        return f"virtual:{self._name}"

    @property
    def supported_wire_protocols(self) -> list[DebugProbe.Protocol]:
        return list(DebugProbe.Protocol)

    @property
    def wire_protocol(self) -> DebugProbe.Protocol | None:
        return self._protocol

    @property
    def is_open(self) -> bool:
        return self._open

    @property
    def capabilities(self) -> set[DebugProbe.Capability]:
        return set()

    def open(self) -> None:
        self._open = True

    def close(self) -> None:
        self._open = False

    def connect(self, protocol: DebugProbe.Protocol | None = None) -> None:
        # Like most real probes, it prefers SWD.
        self._protocol = protocol if protocol is self.Protocol.JTAG else self.Protocol.SWD

    def disconnect(self) -> None:
        self._protocol = None

    def set_clock(self, frequency: float) -> None:
        pass

    def reset(self) -> None:
        self.twin.reset()

    def assert_reset(self, asserted: bool) -> None:
        self._reset_asserted = asserted
        self.twin.reset()

    def is_reset_asserted(self) -> bool:
        return self._reset_asserted

    def read_dp(self, addr: int, now: bool = True) -> Any:
        with self._transfer() as port:
            return _answer(port.read(addr), now)

    def write_dp(self, addr: int, data: int) -> None:
        with self._transfer() as port:
            port.write(addr, data)

    def read_ap(self, addr: int, now: bool = True) -> Any:
        return _answer(self.read_ap_multiple(addr)[0], now)

    def write_ap(self, addr: int, data: int) -> None:
        self.write_ap_multiple(addr, [data])

    def read_ap_multiple(self, addr: int, count: int = 1, now: bool = True) -> Any:
        with self._transfer() as port:
            return _answer(port.read_ap(addr, count), now)

    def write_ap_multiple(self, addr: int, values: Sequence[int]) -> None:
        with self._transfer() as port:
            port.write_ap(addr, values)

    @contextmanager
    def _transfer(self) -> Iterator[DebugPort]:
        with self._transfer_lock:
            port = self.twin.debug_port
            if not self.twin.powered or self._protocol is not self.Protocol[port.protocol.upper()]:
                raise exceptions.TransferError("No ACK from the target")
            try:
                yield port
            except BusError:
                raise exceptions.TransferFaultError() from None


def _answer(value: object, now: bool) -> object:
    return value if now else lambda: value


PROBE_CLASSES["virtual"] = VirtualProbe
