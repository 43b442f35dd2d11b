"""What every way of lending units provides."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Container

from harness.errors import LabError
from harness.lab.locks import Holder
from harness.loaders.base import Loader

#: The longest that a power-cycle command may take.
POWER_SECONDS = 60
#: How long USB equipment may take to come back, after a power cycle or a pulled cable.
RETURNS_WITHIN = 5.0
_PAUSE = 0.1


def persist[T](attempt: Callable[[], T], stages: Container[str]) -> T:
    """Tries again after errors at these stages, for as long as equipment may take to return."""
    deadline = time.monotonic() + RETURNS_WITHIN
    while True:
        try:
            return attempt()
        except LabError as error:
            if error.stage not in stages or time.monotonic() > deadline:
                raise
        time.sleep(_PAUSE)


class Lease(ABC):
    """The sole use of one unit."""

    name: str
    power_cycle: Callable[[], None] | None = None
    #: False for an emulator that nobody else could want.
    shared: bool = True

    @abstractmethod
    def open(self) -> Loader | None:
        """Finds the equipment. None if it turns out to be someone else's."""

    def confirm(self, *, afresh: bool = False) -> None:  # noqa: B027 (a local lock cannot be lost)
        """Raises LabError if the unit has been taken from us."""

    @abstractmethod
    def release(self) -> None:
        """Safe more than once."""


class Lender(ABC):
    """Of the units of one board."""

    @abstractmethod
    def ask(self, excluded: Container[str]) -> Lease | dict[str, Holder]:
        """A free unit, or else who holds each. Never waits, but may keep our place in a queue."""

    def withdraw(self) -> None:  # noqa: B027 (not every lender has a queue)
        """Gives up our place in the queue."""
