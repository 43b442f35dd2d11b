"""Finding, reading and checking board files."""

from itertools import combinations
from os import PathLike
from pathlib import Path

from harness.boards.model import Board
from harness.errors import FileError, HarnessError, unknown
from harness.paths import BOARDS, FIRMWARE
from harness.toml_files import Table, convert, read_table

DEFAULT_BOARD = "virtual-m4"
#: A vector table must be aligned to its size, and some cores have room for 496 interrupts.
_VECTOR_ALIGNMENT = 256


def built_in_boards() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BOARDS.glob("*.toml"))}


def load_board(
    board: str | PathLike[str] | Board, folder: Path = Path(), probe: str | None = None
) -> Board:
    """A built-in board by name, `pyocd:TARGET`, or a board file relative to `folder`."""
    if isinstance(board, Board):
        return board
    scheme, _, target = str(board).partition(":")
    if scheme.lower() == "pyocd":
        from harness.boards.pyocd_targets import board_for_target

        return board_for_target(target, probe)
    path = _find(str(board), folder)
    loaded = convert(_inherited(path, ()), Board, path)
    _check(loaded, path)
    return loaded


def _find(name: str, folder: Path) -> Path:
    built_in = built_in_boards()
    if name.lower() in built_in:
        return built_in[name.lower()]
    path = folder / Path(name).expanduser()
    if path.is_file() or path.suffix.lower() == ".toml":
        return path.resolve()
    raise HarnessError(f"{unknown('board', name, built_in)} `kernel-harness boards` lists them.")


def _inherited(path: Path, descendants: tuple[Path, ...]) -> Table:
    if path in descendants:
        raise FileError(f"{path} extends itself. Remove an `extends`.")
    table = {"name": path.stem} | read_table(path)
    link = table.get("link")
    if isinstance(link, dict) and isinstance(driver := link.get("driver"), str):
        places = [folder / driver for folder in (path.parent, FIRMWARE / "drivers")]
        link["driver"] = str(next((place for place in places if place.is_file()), places[0]))
    match table.get("loader"):
        # A program that is given by its path lies beside this file, not in the working directory.
        case {"command": [str(program), *_] as command} if Path(program).name != program:
            command[0] = str(path.parent / Path(program).expanduser())
    if "extends" not in table:
        return table
    parent = _find(str(table.pop("extends")), path.parent)
    return _merged(_inherited(parent, (*descendants, path)), table)


def _merged(base: Table, changes: Table) -> Table:
    """Tables merge key by key, unless their `kind` differs."""
    if str(changes.get("kind", base.get("kind"))).lower() != str(base.get("kind")).lower():
        return changes
    merged = base | changes
    for key in base.keys() & changes.keys():
        if isinstance(base[key], dict) and isinstance(changes[key], dict):
            merged[key] = _merged(base[key], changes[key])
    return merged


def _check(board: Board, path: Path) -> None:
    memory = board.memory
    regions = [("code", memory.code), ("data", memory.data)]
    regions += [("islands", island) for island in memory.islands]
    for name, region in regions:
        alignment = _VECTOR_ALIGNMENT if name == "code" else 32
        if region.start % alignment or region.size % 32 or region.end > 1 << 32:
            raise FileError(
                f"{path}: memory.{name} must start at a multiple of {alignment}, have a size that "
                "is a multiple of 32, and end within 4 GiB."
            )
    for (first, a), (second, b) in combinations(regions, 2):
        if a.start < b.end and b.start < a.end:
            raise FileError(f"{path}: memory.{first} and memory.{second} overlap. Move one.")
    if board.link.driver and not board.link.driver.is_file():
        raise FileError(f"{path}: the UART driver {board.link.driver} does not exist.")
