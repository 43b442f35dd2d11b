"""From the names of a board and a kernel set to a device."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike

from harness.boards.files import load_board
from harness.boards.model import Board, Unit
from harness.build.kernel_set import DEFAULT_KERNELS, KernelSet, load_kernel_set
from harness.lab.files import Lab, load_lab
from harness.lab.pool import DEFAULT_WAIT, Pool
from harness.verify.device import Device
from harness.verify.pooled import PooledTarget


@contextmanager
def connect(
    board: str | PathLike[str] | Board,
    kernels: str | PathLike[str] | KernelSet = DEFAULT_KERNELS,
    *,
    probe: str | None = None,
    port: str | None = None,
    lab: str | PathLike[str] | Lab | None = None,
    wait: float = DEFAULT_WAIT,
) -> Iterator[Device]:
    """Locks a unit, waiting up to `wait` seconds for one, and starts a fresh image on it."""
    board = load_board(board, probe=probe)
    kernels = load_kernel_set(kernels, board)
    pool = Pool(board, Unit(probe=probe, port=port), load_lab(lab) if lab else None, wait)
    with closing(PooledTarget(pool, kernels)) as target:
        yield Device(target, kernels)
