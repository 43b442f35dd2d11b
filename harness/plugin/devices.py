"""The devices of one pytest process, each connected when a test first needs it."""

from contextlib import ExitStack

from harness.boards.files import load_board
from harness.boards.model import Board
from harness.build.kernel_set import KernelSet, load_kernel_set
from harness.errors import HarnessError
from harness.plugin.progress import Progress
from harness.plugin.settings import Settings
from harness.verify.check import Ledger
from harness.verify.connection import connect
from harness.verify.device import Device


class Devices:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._settings, self._progress = settings, progress
        self.boards: dict[str, Board] = {}
        self.kernels: dict[str, KernelSet] = {}
        #: How each board was named to us.
        self.arguments: dict[str, str] = {}
        for argument in settings.boards:
            board = load_board(argument)
            if self.boards.setdefault(board.name, board) != board:
                raise HarnessError(f"Two different boards are named {board.name}. Rename one.")
            self.kernels[board.name] = load_kernel_set(settings.kernels, board)
            self.arguments[board.name] = argument
        self.connected: dict[str, Device] = {}
        #: The boards that could not be reached, or were lost, and why.
        self.lost: dict[str, HarnessError] = {}
        self.ledger = Ledger()
        self._connections = ExitStack()

    def get(self, name: str) -> Device:
        if name in self.lost:
            raise self.lost[name]
        if name not in self.connected:
            self._progress.show(f"building and starting {name}")
            unit = {"probe": self._settings.probe, "port": self._settings.port}
            try:
                device = self._connections.enter_context(
                    connect(self.boards[name], self.kernels[name], **unit)
                )
            except HarnessError as error:
                self.lost[name] = error
                raise
            device.ledger, device.progress = self.ledger, self._progress.count
            self.connected[name] = device
        return self.connected[name]

    def start_ledger(self) -> None:
        """Whatever the devices do from now on goes to the account of a new test."""
        self.ledger = Ledger()
        for device in self.connected.values():
            device.ledger = self.ledger

    def all_lost(self) -> bool:
        lost = {name for name, device in self.connected.items() if device.target.lost}
        return self.boards.keys() == lost | self.lost.keys()

    def close(self) -> None:
        self._connections.close()
