"""From the names of a board and a kernel set to a device."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike

from harness.boards.files import load_board
from harness.boards.model import Board, Unit
from harness.build.firmware import build_image
from harness.build.kernel_set import DEFAULT_KERNELS, KernelSet, load_kernel_set
from harness.loaders.selection import make_loader
from harness.verify.device import Device
from harness.verify.target import Target


@contextmanager
def connect(
    board: str | PathLike[str] | Board,
    kernels: str | PathLike[str] | KernelSet = DEFAULT_KERNELS,
    *,
    probe: str | None = None,
    port: str | None = None,
) -> Iterator[Device]:
    """Builds the image, starts it on the board, and greets it."""
    board = load_board(board, probe=probe)
    kernels = load_kernel_set(kernels, board)
    with (
        closing(make_loader(board, Unit(probe=probe, port=port))) as loader,
        closing(Target(board, build_image(board, kernels), loader)) as target,
    ):
        target.start()
        yield Device(target, kernels)
