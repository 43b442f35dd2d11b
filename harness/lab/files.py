"""Lab files: which units there are, or which labgrid coordinator lends them."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from harness.boards.files import load_board
from harness.boards.model import Board, Command, Remoteproc, Uboot
from harness.errors import FileError
from harness.lab.locks import port_key, probe_key
from harness.toml_files import Section, convert, read_table

Text = Annotated[str, msgspec.Meta(min_length=1)]


class LabUnit(Section, frozen=True, kw_only=True):
    name: Text
    #: A board's name, or its file.
    board: Text
    probe: Text | None = None
    port: Text | None = None
    #: For a board that U-Boot or Linux starts: these replace the loader's, in the board file.
    console: Text | None = None
    host: Text | None = None
    #: A program and its arguments. No shell reads them.
    power_cycle: Command | None = None

    @property
    def keys(self) -> set[str]:
        """The locks that stand for its equipment. A twin in this process is nobody else's."""
        keys = {port_key(port) for port in (self.port, self.console) if port}
        if self.host:
            keys.add(f"host {self.host.rpartition('@')[2].lower()}")
        if self.probe and not self.probe.lower().startswith("virtual:"):
            keys.add(probe_key(self.probe))
        return keys


class Labgrid(Section, frozen=True, kw_only=True):
    #: HOST:PORT. By default, what LG_COORDINATOR says.
    coordinator: Text | None = None
    #: The tag that holds a place's board name, and any others that a place must have.
    board_tag: Text = "board"
    tags: dict[str, str] = {}
    #: The NetworkService that is the place's `pyocd server`.
    probe: Text = "pyocd"
    #: The serial port, for places that have several.
    port: Text | None = None


class Lab(Section, frozen=True, kw_only=True):
    format: Literal[1] = 1
    units: tuple[LabUnit, ...] = ()
    labgrid: Labgrid | None = None


def starting_key(board: Board) -> str | None:
    """The key that a unit and the loader share, if the loader has no probe to go through."""
    return {Uboot: "console", Remoteproc: "host"}.get(type(board.loader))


def load_lab(lab: str | PathLike[str] | Lab) -> Lab:
    if isinstance(lab, Lab):
        return lab
    path = Path(lab).expanduser().resolve()
    loaded = convert(read_table(path), Lab, path)
    if not loaded.units and loaded.labgrid is None:
        raise FileError(f"{path} has no units. Add a [[units]] or a [labgrid] table.")
    _check_distinct(loaded.units, path)
    units = tuple(_resolved(unit, path.parent) for unit in loaded.units)
    return msgspec.structs.replace(loaded, units=units)


def _check_distinct(units: tuple[LabUnit, ...], path: Path) -> None:
    """Units of different boards may share equipment, as two cores of one chip do."""
    seen: dict[tuple[str, str], LabUnit] = {}
    for unit in units:
        marks = [("", f"name {unit.name.lower()}"), *((unit.board.lower(), k) for k in unit.keys)]
        for mark in marks:
            if (other := seen.setdefault(mark, unit)) is not unit:
                raise FileError(
                    f"{path}: units {other.name} and {unit.name} both have the {mark[1]}. "
                    "Give each its own."
                )


def _resolved(unit: LabUnit, folder: Path) -> LabUnit:
    board, command = unit.board, unit.power_cycle
    if board.lower().endswith(".toml"):
        board = load_board(board, folder).name
    if command and Path(command[0]).name != command[0]:
        command = (str(folder / Path(command[0]).expanduser()), *command[1:])
    return msgspec.structs.replace(unit, board=board, power_cycle=command)
