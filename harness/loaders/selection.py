"""From a board file's loader section to its loader. Each is imported only when it is used."""

from harness.boards.model import Board, Fvp, Pyocd, Qemu, Remoteproc, Running, Uboot, Unicorn, Unit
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
        case Fvp():
            from harness.loaders.fvp import FvpLoader

            return FvpLoader(board, board.loader)
        case Uboot():
            from harness.loaders.uboot import UbootLoader

            return UbootLoader(board, board.loader, unit)
        case Remoteproc():
            from harness.loaders.remoteproc import RemoteprocLoader

            return RemoteprocLoader(board, board.loader, unit)
        case Running():
            from harness.loaders.running import RunningLoader

            return RunningLoader(board, board.loader, unit)
