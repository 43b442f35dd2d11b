"""The units of one board: waiting for a free one, and setting aside those that are dead."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from harness.boards.model import Board, Fvp, Pyocd, Qemu, SerialLink, Unicorn, Unit
from harness.errors import HarnessError, LabError
from harness.lab.files import Lab, LabUnit, starting_key
from harness.lab.leases import Lease, Lender, persist
from harness.lab.local import LocalLender
from harness.lab.locks import POLL_SECONDS, Holder, this_thread
from harness.lab.notes import Notes
from harness.loaders.base import Loader

DEFAULT_WAIT = 600.0


class Pool:
    def __init__(
        self,
        board: Board,
        unit: Unit,
        lab: Lab | None = None,
        wait: float = DEFAULT_WAIT,
        notes: Notes | None = None,
    ) -> None:
        """`unit` is the probe and port that were asked for, if any."""
        self.board, self._wait, self._notes = board, wait, notes or Notes()
        self._lender = _lender_of(board, unit, lab, self._notes.run)
        self._topic = f"set aside {board.name}"
        #: Bytes moved, and how often each step of recovery was taken, on all units together.
        self.tally: Counter[str] = Counter()
        #: The units that this process gave up, and why.
        self.set_aside: dict[str, LabError] = {}
        #: Tells the user what we are waiting for.
        self.say: Callable[[str], None] = lambda text: print(text, file=sys.stderr, flush=True)
        #: Called before a unit is asked for: to wait while holding another could deadlock.
        self.make_room: Callable[[], None] = lambda: None

    def take(self) -> tuple[Lease, Loader]:
        self.make_room()
        while True:
            lease, loader = self._wait_for_lease(), None
            try:
                # Another worker may have given it up a moment ago.
                if lease.name not in self._notes.on(self._topic):
                    loader = self._open(lease)
            except LabError as error:
                self.give_up(lease.name, error)
            finally:
                if loader is None:
                    lease.release()
            if loader:
                return lease, loader

    def give_up(self, name: str, reason: LabError) -> None:
        self.set_aside[name] = reason
        self._notes.add(self._topic, name, str(reason))

    def _wait_for_lease(self) -> Lease:
        deadline = time.monotonic() + self._wait
        told: Mapping[str, Holder] = {}
        try:
            while not isinstance(found := self._lender.ask(self._notes.on(self._topic)), Lease):
                if not found:
                    raise self._none_left()
                if all(holder.thread == this_thread() for holder in found.values()):
                    raise LabError(
                        "lock", f"This process is using {' and '.join(found)}. Close that device."
                    )
                if any(holder.run == self._notes.run for holder in found.values()):
                    # The run is not held up, and a worker lets go when its tests are done.
                    deadline = time.monotonic() + self._wait
                elif time.monotonic() >= deadline:
                    raise self._all_busy(found)
                elif found != told:
                    told, left = found, deadline - time.monotonic()
                    self.say(f"Waiting up to {left:.0f} s for {self.board.name}: {_listing(found)}")
                time.sleep(POLL_SECONDS)
            return found
        finally:
            self._lender.withdraw()

    def _open(self, lease: Lease) -> Loader | None:
        try:
            return lease.open()
        except LabError:
            if lease.power_cycle is None:
                raise
        self.tally["power cycle"] += 1
        lease.power_cycle()
        return persist(lease.open, ("probe", "port"))

    def _all_busy(self, holders: Mapping[str, Holder]) -> LabError:
        if not self._wait:
            return LabError("lock", f"{_listing(holders)}. Try again later.")
        return LabError(
            "lock",
            f"No {self.board.name} came free within {self._wait:g} s: {_listing(holders)}. "
            "Try again later, or raise --lab-wait.",
        )

    def _none_left(self) -> LabError:
        reasons = self._notes.on(self._topic)
        if list(reasons) == [self.board.name]:  # there is no lab, so no more to say
            return LabError(*reasons[self.board.name].split(": ", 1))
        listing = "".join(f"\n  {name}: {reason}" for name, reason in sorted(reasons.items()))
        return LabError("lab", f"No working {self.board.name} is left.{listing}")


def _listing(holders: Mapping[str, Holder]) -> str:
    return "; ".join(f"{name} is held by {holder.text}" for name, holder in holders.items())


def _lender_of(board: Board, asked: Unit, lab: Lab | None, run: str) -> Lender:
    lab = lab or Lab()
    listed = [unit for unit in lab.units if unit.board.lower() == board.name.lower()]
    units = [
        unit
        for unit in _with_starters(board, listed)
        if asked.probe in (None, unit.probe) and asked.port in (None, unit.port)
    ]
    if units:
        return LocalLender(board, units, run, listed=True)
    if lab == Lab() or asked != Unit() or _is_emulator(board):
        probe = board.loader.probe if isinstance(board.loader, Pyocd) else None
        port = board.link.port if isinstance(board.link, SerialLink) else None
        only = LabUnit(
            name=board.name, board=board.name, probe=asked.probe or probe, port=asked.port or port
        )
        return LocalLender(board, _with_starters(board, [only]), run, listed=False)
    if lab.labgrid is not None:
        from harness.lab.labgrid import LabgridLender

        return LabgridLender(board, lab.labgrid, run)
    boards = ", ".join(sorted({unit.board for unit in lab.units}))
    raise HarnessError(f"The lab has no {board.name}, only {boards}. Choose with --board.")


def _with_starters(board: Board, units: list[LabUnit]) -> list[LabUnit]:
    """The board file's console or host starts one unit. For another, it would stop that one."""
    if not (key := starting_key(board)):
        return units
    if len(units) > 1 and not all(getattr(unit, key) for unit in units):
        raise HarnessError(f"The lab has several units of {board.name}. Give each its own `{key}`.")
    usual = getattr(board.loader, key)
    return [replace(unit, **{key: getattr(unit, key) or usual}) for unit in units]


def _is_emulator(board: Board) -> bool:
    if isinstance(board.loader, Pyocd):
        return (board.loader.probe or "").lower().startswith("virtual:")
    return isinstance(board.loader, Unicorn | Qemu | Fvp)
