"""Units that are shared through this machine's locks."""

from collections.abc import Container, Sequence
from functools import partial

from msgspec.structs import replace

from harness.boards.model import Board, SerialLink, Unit
from harness.lab.files import LabUnit, starting_key
from harness.lab.leases import POWER_SECONDS, Lease, Lender
from harness.lab.locks import Holder, Locks, port_key, probe_key
from harness.loaders.base import Loader
from harness.loaders.selection import make_loader


def listed_keys(unit: LabUnit) -> set[str]:
    """The locks of a unit in a lab file. One with no equipment named has just its name."""
    return unit.keys or {f"unit {unit.board.lower()} {unit.name.lower()}"}


class LocalLender(Lender):
    def __init__(self, board: Board, units: Sequence[LabUnit], run: str, *, listed: bool) -> None:
        self._board, self._run = board, run
        self._keys = [(unit, listed_keys(unit) if listed else unit.keys) for unit in units]

    def ask(self, excluded: Container[str]) -> Lease | dict[str, Holder]:
        holders = {}
        for unit, keys in self._keys:
            if unit.name not in excluded:
                locks = Locks(self._run)
                holder = locks.take(keys)
                if holder is None:
                    return _LocalLease(self._board, unit, keys, locks)
                holders[unit.name] = holder
        return holders


class _LocalLease(Lease):
    def __init__(self, board: Board, unit: LabUnit, keys: set[str], locks: Locks) -> None:
        self.name = unit.name
        if key := starting_key(board):
            board = replace(board, loader=replace(board.loader, **{key: getattr(unit, key)}))
        self._board, self._unit, self._keys, self._locks = board, unit, keys, locks
        if unit.power_cycle:
            self.power_cycle = partial(_run_power_command, unit.power_cycle)

    def open(self) -> Loader | None:
        """A probe that is named in part, or not at all, has to be found before it can be locked."""
        loader = make_loader(self._board, Unit(probe=self._unit.probe, port=self._unit.port))
        try:
            # The lender shares this set, so that it waits without searching again.
            self._keys |= self._keys_of(loader.identity)
            taken = self._locks.take(self._keys)
        except BaseException:
            loader.close()
            raise
        if taken:
            loader.close()
            return None
        self.shared = bool(self._locks)
        return loader

    def release(self) -> None:
        self._locks.release()

    def _keys_of(self, identity: str | None) -> set[str]:
        if identity is None:
            return set()
        kind, _, name = identity.partition(" ")
        keys = {probe_key(name)} if kind == "probe" else set()
        if isinstance(self._board.link, SerialLink):
            from harness.wire.serial_ports import find_port

            found = Unit(probe=name if kind == "probe" else self._unit.probe, port=self._unit.port)
            keys.add(port_key(find_port(self._board.link, found)))
        return keys


def _run_power_command(command: Sequence[str]) -> None:
    from harness.processes import run

    run(command, "power", POWER_SECONDS)
