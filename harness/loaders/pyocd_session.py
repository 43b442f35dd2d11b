"""Finds debug probes and makes pyOCD sessions, without pyOCD's riskier defaults."""

import contextlib
import logging
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyocd.core import exceptions
from pyocd.core.session import Session
from pyocd.probe.aggregator import DebugProbeAggregator
from pyocd.probe.debug_probe import DebugProbe
from pyocd.probe.tcp_client_probe import TCPClientProbe
from pyocd.target import TARGET
from pyocd.utility.sockets import ClientSocket

from harness.errors import FileError, HarnessError, LabError, unknown
from harness.loaders import pyocd_imx8mq
from harness.paths import cache_folder
from harness.virtual.probe import VENDOR
from harness.virtual.twins import TWINS

TARGET[pyocd_imx8mq.NAME] = pyocd_imx8mq.Imx8mqM4
# Whatever matters is raised as well, and pyOCD's log would repeat it with tracebacks.
logging.getLogger("pyocd").addHandler(logging.NullHandler())

_OPTIONS = {
    "auto_unlock": False,  # It would erase a locked chip.
    "no_config": True,
    "connect_mode": "attach",
    "hide_programming_progress": True,
    "chip_erase": "sector",
    "cache.enable_memory": False,
    "cache.enable_register": False,
    "jlink.power": False,
    # pyOCD polls the core after a reset anyway.
    "reset.post_delay": 0.005,
}


class _Session(Session):  # type: ignore[misc]
    def _load_user_script(self) -> None:
        """pyOCD would execute pyocd_user.py from the working directory."""


class _ImpatientSocket(ClientSocket):  # type: ignore[misc]
    """pyOCD's own waits for ever, at full speed, for a server that has gone."""

    def set_timeout(self, timeout: float) -> None:
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def read(self, packet_size: int | None = None) -> bytes:
        with contextlib.suppress(TimeoutError):
            if data := super().read(packet_size):
                return bytes(data)
        # Requests that are still to come must fail at once.
        self._socket.close()
        raise exceptions.ProbeDisconnected("the probe server has stopped answering")


@contextlib.contextmanager
def failing_as(stage: str, advice: str) -> Iterator[None]:
    """pyOCD raises more than its own errors: KeyError for a locked chip, USB's and sockets'."""
    try:
        yield
    except HarnessError:
        raise
    except Exception as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise LabError(stage, f"pyOCD reports: {cause}. {advice}") from error


def new_session(probe: DebugProbe | None, target: str = "cortex_m", **options: object) -> Any:
    """A session that is not open yet."""
    # pyOCD changes to the project's directory.
    options = {**_OPTIONS, "project_dir": str(Path.cwd()), "target_override": target, **options}
    try:
        session: Any = _Session(probe, options=options)
    except exceptions.TargetSupportError:
        advice = "`pyocd pack find NAME` looks for more."
        raise FileError(f"{unknown('pyOCD target', target, TARGET)} {advice}") from None
    if probe:
        session.target.load_svd = lambda: None  # Seconds of parsing, for a debugger's views.
    return session


def close_session(session: Any) -> None:
    with contextlib.suppress(Exception):
        session.close()
    # If the target has gone, that stops short of releasing the probe.
    with contextlib.suppress(Exception):
        if session.probe.is_open:
            session.probe.close()


def find_probe(wanted: str | None, target: str) -> DebugProbe:
    """The probe with that id or part of one, or else the only one that is attached."""
    advice = "An id is like 0123ABCD, cmsisdap:0123ABCD or remote:HOST:PORT."
    with failing_as("probe", advice), _discovery_lock(wanted):
        probes = DebugProbeAggregator.get_all_connected_probes(wanted)
    if len(probes) > 1:
        listing = ", ".join(f"{probe.unique_id} ({probe.description})" for probe in probes)
        raise LabError("probe", f"Several probes match: {listing}. Choose with --board-probe ID.")
    if not probes:
        raise LabError("probe", _explain_absence(wanted, target))
    probe: DebugProbe = probes[0]
    if isinstance(probe, TCPClientProbe):
        probe._socket = _ImpatientSocket(*probe._socket._address)
        # The unit is ours alone anyway, and the server would keep the lock of a killed client.
        probe.lock = probe.unlock = lambda: None
    return probe


def is_emulated(probe: DebugProbe) -> bool:
    if not isinstance(probe, TCPClientProbe):
        return bool(probe.vendor_name == VENDOR)
    with failing_as("probe", f"Check that a probe server is running at {probe.unique_id}."):
        probe.open()
        try:
            return bool(probe.vendor_name == VENDOR)
        finally:
            probe.close()


def _discovery_lock(wanted: str | None) -> contextlib.AbstractContextManager[object]:
    """Listing USB probes opens each of them, which upsets another process that does the same."""
    if wanted and wanted.lower().startswith(("virtual:", "remote:")):
        return contextlib.nullcontext()
    from filelock import FileLock

    cache_folder().mkdir(parents=True, exist_ok=True)
    return FileLock(cache_folder() / "probe-discovery.lock", timeout=60)


def _explain_absence(wanted: str | None, target: str) -> str:
    if wanted and wanted.lower().startswith("virtual:"):
        return unknown("twin", wanted.partition(":")[2], TWINS)
    if wanted:
        return f"No debug probe has the id {wanted!r}. `pyocd list` shows those that are attached."
    advice = "Plug one in (on Linux it needs pyOCD's udev rules)"
    twins = [
        f", or try the emulated twin: --board virtual-{n}" for n in TWINS if TWINS[n] == target
    ]
    return f"No debug probe found. {advice}{''.join(twins)}."
