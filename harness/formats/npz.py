"""numpy's files, read with no pickles, and with no more allocated than a stated limit."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from harness.errors import FileError
from harness.formats.files import MAX_FILE_BYTES, read_bytes
from harness.tensor import Array

# zipfile raises RuntimeError for encryption, and numpy parses its headers as Python.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, OverflowError),
    *(ValueError, TypeError, SyntaxError, TokenError),
)


class Archive:
    """The arrays of a .npz file, each read when it is asked for."""

    def __init__(self, path: Path, kind: str = ".npz file") -> None:
        self._path = path
        self._room = MAX_FILE_BYTES
        content = read_bytes(path, kind, b"PK")
        with _damage_reported(path):
            self._zip = zipfile.ZipFile(io.BytesIO(content))
        self.names = [n.removesuffix(".npy") for n in self._zip.namelist() if n.endswith(".npy")]

    def read(self, name: str, limit: int = MAX_FILE_BYTES) -> Array:
        if name not in self.names:
            raise FileError(f"{self._path} has no array named {name!r}.")
        member = self._zip.getinfo(f"{name}.npy")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FileError(f"{self._path} is compressed in an odd way. Save it with np.savez.")
        with _damage_reported(self._path), self._zip.open(member) as stream:
            array = _read_array(stream, self._path, min(limit, self._room))
        self._room -= array.nbytes
        return array


def read_npy(path: Path) -> Array:
    content = read_bytes(path, ".npy file", npy.MAGIC_PREFIX)
    with _damage_reported(path):
        return _read_array(io.BytesIO(content), path, MAX_FILE_BYTES)


def _read_array(stream: IO[bytes], path: Path, room: int) -> Array:
    """np.load would allocate whatever the header asks for, before reading any of it."""
    old = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
    shape, fortran_order, dtype = read_header(stream)
    if dtype.hasobject:
        raise FileError(f"{path} holds pickled objects, which are never loaded. Save plain arrays.")
    size = prod(shape) * dtype.itemsize
    if size > room:
        raise FileError(f"{path} holds an array of {size:,} bytes. The limit is {room:,}.")
    if min(shape, default=0) < 0:
        raise ValueError("negative dimension")
    # Reading to the end makes zipfile check the member's CRC.
    values = np.frombuffer(stream.read(size + 1), dtype)
    return values.reshape(shape, order="F" if fortran_order else "C")


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise FileError(f"{path} is damaged or cut short. Get a fresh copy.") from None
