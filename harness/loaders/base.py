"""What every way of starting an image provides."""

from abc import ABC, abstractmethod

from harness.boards.model import Board, SerialLink
from harness.build.image import Image
from harness.errors import FileError
from harness.wire.link import Link


class Loader(ABC):
    """Finds its equipment when it is made, so that a missing board is reported before a build.

    Every failure is a LabError that names its stage.
    """

    #: Whether what runs the image is an emulator.
    emulated: bool = False
    #: What identifies the physical unit across processes. None if each loader makes its own.
    identity: str | None = None

    @abstractmethod
    def load(self, image: Image) -> None:
        """Starts the image, whatever the target was doing. Recovery calls this again."""

    @abstractmethod
    def open_link(self, image: Image) -> Link:
        """A fresh link to the runner. Recovery closes the old one and calls this again."""

    def reset(self, image: Image) -> None:
        """Restarts the loaded image."""
        self.load(image)

    def plant(self, address: int, word: int) -> bool:
        """Writes a word by a path other than the link. False if there is none."""
        return False

    def cost_of(self, count: int) -> int:
        """From what the runner counted to cycles or, on an emulator, instructions."""
        return count

    @abstractmethod
    def close(self) -> None:
        """Releases everything. Safe at any stage, and more than once."""


def serial_settings(board: Board) -> SerialLink:
    """For a loader that has no way into the target's memory."""
    if not isinstance(board.link, SerialLink):
        raise FileError(f'{board.name}: this loader needs link.kind = "serial".')
    return board.link
