"""Walks from the compiler to the link, and stops at the first step that fails."""

import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from harness.boards.files import load_board
from harness.boards.model import Board, Pyocd, SerialLink, Unit
from harness.build.firmware import build_image
from harness.build.kernel_set import load_kernel_set
from harness.errors import HarnessError, LabError
from harness.lab.leases import Lease
from harness.lab.pool import Pool
from harness.loaders.base import Loader
from harness.verify.device import Device
from harness.verify.target import Target
from harness.wire.serial_link import open_serial
from harness.wire.serial_ports import find_port

_USB_DEVICES = Path("/sys/bus/usb/devices")
_USB_NODES = Path("/dev/bus/usb")
_PROBE_NAMES = ("cmsis-dap", "daplink", "j-link", "stlink", "st-link")
_LINK_TEST_FRAMES = 2


def examine(board_name: str, kernel_set: str, unit: Unit) -> None:
    """Prints a line for each step. The first failure is raised, with how to mend it."""
    with _step("files") as passed:
        board = load_board(board_name, probe=unit.probe)
        kernels = load_kernel_set(kernel_set, board)
        passed(f"board {board.name}, kernels {kernels.name}")
    with _step("compiler") as passed:
        image = build_image(board, kernels)
        passed(f"{image.compiler}: {len(image.binary):,} of {board.memory.code.size:,} bytes")
    with ExitStack() as held:
        with _step("probe" if isinstance(board.loader, Pyocd) else "loader") as passed:
            lease, loader = _find_equipment(board, unit)
            held.callback(lease.release)
            held.enter_context(closing(loader))
            passed(loader.identity or "emulated")
        # An emulator that we start has no port until then.
        if isinstance(board.link, SerialLink) and loader.identity:
            probe = loader.identity.removeprefix("probe ")
            _check_port(board.link, Unit(probe=probe, port=unit.port))
        with _step("load") as passed:
            loader.load(image)
            passed(f"image {image.identity} at {image.start:#010x}")
        with _step("handshake") as passed:
            target = held.enter_context(closing(Target(board, image, loader)))
            target.start()
            cpu = Device(target, kernels).describe()["cpu"] + ", emulated" * loader.emulated
            passed(f"{cpu}; {target.greeting.arena:,} bytes for tensors")
        with _step("link") as passed:
            passed(_test_link(target))


@contextmanager
def _step(name: str) -> Iterator[Callable[[str], None]]:
    try:
        yield lambda result: print(f"ok      {name:12} {result}", flush=True)
    except HarnessError as error:
        print(f"FAILED  {error.stage if isinstance(error, LabError) else name}", flush=True)
        raise


def _find_equipment(board: Board, unit: Unit) -> tuple[Lease, Loader]:
    try:
        return Pool(board, unit, wait=0).take()
    except LabError as error:
        # To pyOCD, a probe that it may not open is simply not there.
        if error.stage == "probe" and (forbidden := next(_forbidden_probes(), None)):
            raise LabError(
                "permissions",
                f"You may not open {forbidden}. Install pyOCD's udev rules, then plug it in again.",
            ) from error
        raise


def _forbidden_probes() -> Iterator[str]:
    for product in _USB_DEVICES.glob("*/product"):
        name = product.read_text(errors="replace").strip()
        if any(known in name.lower() for known in _PROBE_NAMES):
            bus, device = (int(product.with_name(f).read_text()) for f in ("busnum", "devnum"))
            node = _USB_NODES / f"{bus:03}" / f"{device:03}"
            if not os.access(node, os.R_OK | os.W_OK):
                yield f"the {name} at {node}"


def _check_port(link: SerialLink, unit: Unit) -> None:
    with _step("permissions") as passed:
        port = find_port(link, unit)
        if Path(port).exists() and not os.access(port, os.R_OK | os.W_OK):
            raise LabError(
                "permissions",
                f"You may not open {port}. Join the group {Path(port).group()}, and log in again.",
            )
        passed("nothing is denied")
    with _step("port") as passed:
        open_serial(link, port).close()
        passed(f"{port} at {link.baud} baud")


def _test_link(target: Target) -> str:
    size = min(_LINK_TEST_FRAMES * target.greeting.frame, target.greeting.arena)
    sent = (bytes(range(256)) + random.Random(0).randbytes(size))[:size]
    target.tally.clear()
    began = time.perf_counter()
    received = target.echo(sent)
    rate = 2 * size / (time.perf_counter() - began)
    if received != sent:
        raise LabError("link", "The target's RAM lost what it was sent. Check memory.data.")
    if damaged := target.tally["resend"] + target.tally["damaged reply"]:
        raise LabError(
            "link",
            f"Frames had to be repeated ({damaged} in {2 * size:,} bytes), which slows tests. "
            "Check the cable, or lower link.baud or link.chunk in the board file.",
        )
    return f"{size:,} bytes there and back, at {rate:,.0f} bytes a second"
