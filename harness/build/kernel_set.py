"""Kernel sets: which kernels go into an image, and what they promise."""

from os import PathLike
from os.path import lexists
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from harness.arithmetic.profiles import Profile, Rounding, find_profile
from harness.boards.model import Board
from harness.build.adapters import find_adapter
from harness.build.known_faults import KnownFault
from harness.case import Case
from harness.errors import FileError, HarnessError, unknown
from harness.toml_files import Section, convert, read_table
from harness.wire.protocol import GUARD_BYTES

DEFAULT_KERNELS = "reference"
CXX_SUFFIXES = (".cc", ".cpp", ".cxx", ".C", ".CC", ".CPP", ".CXX")
_SOURCE_SUFFIXES = (".c", ".s", ".S", *CXX_SUFFIXES)
_PATH_LISTS = ("sources", "archives", "include")


class KernelSet(Section, frozen=True, kw_only=True):
    format: Literal[1] = 1
    name: Annotated[str, msgspec.Meta(min_length=1)]
    adapter: str = "none"
    sources: tuple[Path, ...] = ()
    archives: tuple[Path, ...] = ()
    include: tuple[Path, ...] = ()
    defines: dict[str, int | str] = msgspec.field(default_factory=dict)
    cflags: tuple[str, ...] = ()
    toolchain: Literal["zig", "gcc"] = "zig"
    #: "soft" passes floats in core registers even on a board with an FPU, to suit such archives.
    float_abi: Literal["hard", "soft"] = "hard"
    #: Whether an archive may be for an older architecture that the board's core also runs.
    allow_older_cpu: bool = False
    profile: str = "tflm"
    rounding: Rounding = "double"
    #: The alignment that the kernels may assume of every tensor, in bytes.
    alignment: Literal[1, 2, 4, 8, 16] = 1
    #: How many bytes past an input the kernels may read.
    read_slack: Annotated[int, msgspec.Meta(ge=0, le=GUARD_BYTES)] = 0
    #: Whether float kernels may take subnormal numbers for zero, as MVE instructions do.
    flushes_subnormals: bool = False
    #: For an interpreter: the format in which each case also comes as a model of one operator.
    model: Literal["tflite", "circle"] | None = None
    #: The operators that the "tflm" adapter links, if not all.
    operators: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] | None = None
    known_faults: tuple[KnownFault, ...] = ()

    def known_faults_of(self, case: Case) -> list[int]:
        """The indices of the entries whose condition the case meets."""
        return [index for index, entry in enumerate(self.known_faults) if entry.covers(case)]

    @property
    def arithmetic(self) -> Profile:
        return find_profile(self.profile, self.rounding)


def load_kernel_set(kernels: str | PathLike[str] | KernelSet, board: Board) -> KernelSet:
    """The built-in "reference", or a kernel-set file."""
    if isinstance(kernels, KernelSet):
        return kernels
    if not isinstance(kernels, str | PathLike):
        raise HarnessError(
            f'Kernels are "{DEFAULT_KERNELS}" or the path of a file, not {kernels!r}.'
        )
    if str(kernels).lower() == DEFAULT_KERNELS:
        return KernelSet(name=DEFAULT_KERNELS, adapter="reference")
    path = Path(kernels).expanduser().resolve()
    if not path.is_file() and path.suffix.lower() != ".toml":
        message = unknown("kernel set", str(kernels), [DEFAULT_KERNELS])
        raise HarnessError(f"{message} Or give the path of a kernel-set file.")
    table = read_table(path)
    table["adapter"] = str(table.get("adapter", "none")).lower()
    try:
        table = {"name": path.stem, **find_adapter(table["adapter"]).defaults, **table}
    except HarnessError as error:
        raise FileError(f"{path}: {error}") from None
    for key in (*_PATH_LISTS, "cflags"):
        if isinstance(table.get(key), list):
            table[key] = [_filled(entry, board) for entry in table[key]]
    loaded = convert(table, KernelSet, path)
    try:
        if not (loaded.sources or loaded.archives or loaded.adapter != "none"):
            raise HarnessError("It names no kernels. Add `sources`, `archives` or an `adapter`.")
        find_profile(loaded.profile)
        adapter = find_adapter(loaded.adapter)
        adapter.choosing(loaded.operators)
        if adapter.cxx_flags and loaded.toolchain != "gcc":
            raise HarnessError(f'{loaded.adapter} needs the C++ library of toolchain = "gcc".')
        for known in loaded.known_faults:
            known.check()
        loaded = _with_paths_found(loaded, path.parent)
    except HarnessError as error:
        raise FileError(f"{path}: {error}") from None
    here = {board.name.lower(), board.cpu}
    known_here = (
        k for k in loaded.known_faults if not k.boards or here & {b.lower() for b in k.boards}
    )
    return msgspec.structs.replace(loaded, known_faults=tuple(known_here))


def _with_paths_found(kernels: KernelSet, folder: Path) -> KernelSet:
    found = {key: _matches(key, getattr(kernels, key)) for key in _PATH_LISTS}
    for source in found["sources"]:
        if source.suffix not in _SOURCE_SUFFIXES:
            raise HarnessError(
                f"sources names {source}, which is not a .c, .cc, .cpp, .cxx, .s or .S file. "
                "Libraries go in `archives`, and the folders of headers in `include`."
            )
    cflags = (f"-I{folder / f[2:]}" if f[:2] == "-I" and f[2:] else f for f in kernels.cflags)
    return msgspec.structs.replace(kernels, cflags=tuple(cflags), **found)


def _matches(key: str, entries: tuple[Path, ...]) -> tuple[Path, ...]:
    """Each file or folder once. An entry's last part may be a pattern, such as *.c."""
    found: dict[Path, Path] = {}
    for entry in entries:
        if "**" in entry.name:
            raise HarnessError(f"{key} has {str(entry)!r}. Give a path, or a pattern like src/*.c.")
        paths = [entry] if lexists(entry) else sorted(entry.parent.glob(entry.name))
        if not paths:
            raise HarnessError(f"{key} names {entry}, which does not exist.")
        for path in paths:
            if not (path.is_dir() if key == "include" else path.is_file()):
                wanted = "folder" if key == "include" else "file"
                raise HarnessError(f"{key} names {path}, which is not a {wanted}.")
            found.setdefault(path.resolve(), path)
    return tuple(found.values())


def _filled(entry: object, board: Board) -> object:
    if not isinstance(entry, str):
        return entry
    return entry.replace("{board}", board.name).replace("{cpu}", board.cpu)
