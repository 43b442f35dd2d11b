"""The devices of one pytest process, each connected when a test first needs it."""

import tempfile
from collections import Counter
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.boards.files import load_board
from harness.boards.model import Board, Unit
from harness.build.kernel_set import KernelSet, load_kernel_set
from harness.errors import HarnessError, LabError
from harness.lab.files import load_lab
from harness.lab.notes import Notes
from harness.lab.pool import Pool
from harness.plugin.progress import Progress
from harness.plugin.settings import Settings
from harness.verify.check import Ledger
from harness.verify.device import Device
from harness.verify.pooled import PooledTarget

_TRAFFIC = ("bytes sent", "bytes received")


class Health(NamedTuple):
    unit: str
    recoveries: dict[str, int]
    set_aside: dict[str, str]


class Devices:
    """Holds one shared unit at a time, so processes cannot wait for each other in a ring."""

    def __init__(self, settings: Settings, progress: Progress, folder: Path | None) -> None:
        """`folder` is a worker's copy of its controller's `folder_for_workers`."""
        self._progress, self._notes = progress, Notes(folder)
        self.boards: dict[str, Board] = {}
        self.kernels: dict[str, KernelSet] = {}
        #: How each board was named to us.
        self.arguments: dict[str, str] = {}
        self._pools: dict[str, Pool] = {}
        lab = load_lab(settings.lab) if settings.lab else None
        asked = Unit(probe=settings.probe, port=settings.port)
        for argument in settings.boards:
            board = load_board(argument, probe=settings.probe)
            if self.boards.setdefault(board.name, board) != board:
                raise HarnessError(f"Two different boards are named {board.name}. Rename one.")
            self.kernels[board.name] = load_kernel_set(settings.kernels, board)
            self.arguments[board.name] = argument
            pool = self._pools[board.name] = Pool(board, asked, lab, settings.lab_wait, self._notes)
            pool.say, pool.make_room = progress.say, self.release
        self.connected: dict[str, Device] = {}
        self.ledger = Ledger()
        self._targets: dict[str, PooledTarget] = {}
        self._unreached: dict[str, HarnessError] = {}
        self._reported: dict[str, Counter[str]] = {name: Counter() for name in self.boards}
        self._connections = ExitStack()

    @cached_property
    def folder_for_workers(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="kernel-harness-")
        return Path(self._connections.enter_context(folder))

    def get(self, name: str) -> Device:
        if error := self._lost().get(name):
            raise error
        if name not in self.connected:
            self._progress.show(f"building and starting {name}")
            try:
                target = PooledTarget(self._pools[name], self.kernels[name])
                self._targets[name] = self._connections.enter_context(closing(target))
                device = Device(target, self.kernels[name])
            except HarnessError as error:
                self._unreached[name] = error
                raise
            device.ledger, device.progress = self.ledger, self._progress.count
            self.connected[name] = device
        return self.connected[name]

    def release(self, keep: str | None = None) -> None:
        """The devices stay valid: each takes a unit again when it is next used."""
        for name, target in self._targets.items():
            if name != keep:
                target.release()

    def start_ledger(self) -> None:
        """Whatever the devices do from now on goes to the account of a new test."""
        self.ledger = Ledger()
        for device in self.connected.values():
            device.ledger = self.ledger

    def health(self, name: str) -> Health:
        """What has befallen a board's units since this was last asked."""
        pool, target = self._pools[name], self._targets.get(name)
        steps = pool.tally - self._reported[name]
        set_aside = {unit: str(reason) for unit, reason in pool.set_aside.items()}
        self._reported[name] = pool.tally.copy()
        pool.set_aside.clear()
        recoveries = {step: count for step, count in steps.items() if step not in _TRAFFIC}
        return Health(target.unit if target else "", recoveries, set_aside)

    def retell(self, error: HarnessError) -> HarnessError:
        """The loss of a board is explained once in a run, however many tests it stops."""
        for name, loss in self._lost().items():
            if loss is error and isinstance(loss, LabError) and not self._notes.add("told", name):
                return LabError(
                    loss.stage, f"Not run. Another test's error says why {name} is out."
                )
        return error

    def all_lost(self) -> bool:
        return self._lost().keys() == self.boards.keys()

    def close(self) -> None:
        self._connections.close()

    def _lost(self) -> dict[str, HarnessError]:
        lost = {name: target.lost for name, target in self._targets.items() if target.lost}
        return self._unreached | lost
