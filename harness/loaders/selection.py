"""From a board file's loader section to its loader. Each is imported only when it is used."""

from harness.boards.model import Board, Pyocd, Qemu, Unicorn, Unit
from harness.loaders.base import Loader


def make_loader(board: Board, unit: Unit) -> Loader:
    match board.loader:
        case Unicorn():
            from harness.loaders.unicorn import UnicornLoader

            return UnicornLoader(board)
        case Pyocd():
            from harness.loaders.pyocd import PyocdLoader

            return PyocdLoader(board, unit)
        case Qemu():
            from harness.loaders.qemu import QemuLoader

            return QemuLoader(board, board.loader)
