"""Kernel sets: which kernels go into an image, and what they promise."""

from os import PathLike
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
_PATH_LISTS = ("sources", "archives", "include")


class KernelSet(Section, frozen=True, kw_only=True):
    format: Literal[1] = 1
    name: str
    adapter: str = "none"
    sources: tuple[Path, ...] = ()
    archives: tuple[Path, ...] = ()
    include: tuple[Path, ...] = ()
    defines: dict[str, int | str] = msgspec.field(default_factory=dict)
    cflags: tuple[str, ...] = ()
    toolchain: Literal["zig", "gcc"] = "zig"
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
    if str(kernels).lower() == DEFAULT_KERNELS:
        return KernelSet(name=DEFAULT_KERNELS, adapter="reference")
    path = Path(kernels).expanduser().resolve()
    if not path.is_file() and path.suffix.lower() != ".toml":
        message = unknown("kernel set", str(kernels), [DEFAULT_KERNELS])
        raise HarnessError(f"{message} Or give the path of a kernel-set file.")
    table = read_table(path)
    try:
        table = {"name": path.stem, **find_adapter(table.get("adapter", "none")).defaults, **table}
    except HarnessError as error:
        raise FileError(f"{path}: {error}") from None
    for key in _PATH_LISTS:
        if isinstance(table.get(key), list):
            table[key] = [_filled(entry, board) for entry in table[key]]
    loaded = convert(table, KernelSet, path)
    try:
        find_profile(loaded.profile)
        adapter = find_adapter(loaded.adapter)
        adapter.choosing(loaded.operators)
        if adapter.cxx_flags and loaded.toolchain != "gcc":
            raise HarnessError(f'{loaded.adapter} needs the C++ library of toolchain = "gcc".')
        for known in loaded.known_faults:
            known.check()
    except HarnessError as error:
        raise FileError(f"{path}: {error}") from None
    for key in _PATH_LISTS:
        for entry in getattr(loaded, key):
            if not entry.exists():
                raise FileError(f"{path}: {key} names {entry}, which does not exist.")
    here = {board.name.lower(), board.cpu}
    known_here = (
        k for k in loaded.known_faults if not k.boards or here & {b.lower() for b in k.boards}
    )
    return msgspec.structs.replace(loaded, known_faults=tuple(known_here))


def _filled(entry: object, board: Board) -> object:
    if not isinstance(entry, str):
        return entry
    return entry.replace("{board}", board.name).replace("{cpu}", board.cpu)
