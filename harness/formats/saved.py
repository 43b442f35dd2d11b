"""Saved cases: a .npz of plain arrays, one of which holds JSON. See docs/saved-cases.md."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from harness.case import Case
from harness.errors import FileError, InvalidCase
from harness.formats.files import MAX_FILE_BYTES, write_atomically
from harness.formats.npz import Archive
from harness.tensor import TYPE_BITS, Array, Quant, Tensor

SUFFIX = ".case.npz"
#: Raise this only with a reader for every earlier version: saved cases outlive releases.
VERSION = 1
MAX_HEADER_BYTES = 1 << 20

Notes = dict[str, str | int]


class _Versioned(msgspec.Struct):
    version: int


class _Input(msgspec.Struct):
    type: str
    #: None for a tensor that is not quantized.
    zero_point: int | None


class _Header(_Versioned):
    op: str
    inputs: list[_Input]
    output_zero_point: int | None
    #: All of them, so that a later change to a default cannot change a saved case.
    attributes: dict[str, Any]
    notes: Notes


def save_case(
    path: str | os.PathLike[str], case: Case, notes: Mapping[str, str | int] | None = None
) -> None:
    """Replaces the file in one step, so that a reader never finds half of it."""
    arrays: dict[str, Any] = {}
    for position, tensor in enumerate(case.inputs):
        arrays[f"input_{position}"] = tensor.data
        if tensor.quant:
            arrays[f"scale_{position}"] = tensor.scale
    if case.output:
        arrays["output_scale"] = case.output.scale
    header = _Header(
        VERSION,
        case.op,
        [_Input(tensor.type, _zero_point(tensor.quant)) for tensor in case.inputs],
        _zero_point(case.output),
        case.attributes.as_dict(),
        _checked_notes(notes or {}),
    )
    arrays["case"] = text = np.frombuffer(msgspec.json.encode(header), np.uint8)
    size = sum(array.nbytes for array in arrays.values())
    # Deflate can grow data a little, and a file that cannot be loaded is no use to anyone.
    if text.size > MAX_HEADER_BYTES or size * 1.01 > MAX_FILE_BYTES:
        raise FileError(
            f"Cannot save {path}: a case may have {MAX_FILE_BYTES:,} bytes, and its notes "
            f"{MAX_HEADER_BYTES:,}."
        )
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)
    write_atomically(Path(path), content.getvalue())


def load_case(path: str | os.PathLike[str]) -> tuple[Case, Notes]:
    archive = Archive(Path(path), "saved case")
    header = _read_header(archive, Path(path))
    try:
        inputs = [_tensor(archive, *numbered) for numbered in enumerate(header.inputs)]
        output = _quant(archive, "output_scale", header.output_zero_point)
        for name in header.attributes.keys() & {"self", "op", "output"}:
            raise InvalidCase(f"{name!r} is not an attribute.")
        return Case(header.op, *inputs, output=output, **header.attributes), header.notes
    except InvalidCase as error:
        raise FileError(f"{path} does not hold a valid case. {error}") from None


def _zero_point(quant: Quant | None) -> int | None:
    return quant.zero_point if quant else None


def _checked_notes(notes: Mapping[str, object]) -> Notes:
    try:
        checked = msgspec.convert(notes, Notes)
    except msgspec.ValidationError as error:
        raise FileError(f"A saved case's notes are text or integers, by name. {error}") from None
    # A note may quote a file name that is not valid UTF-8.
    return {
        name: value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
        for name, value in checked.items()
    }


def _read_header(archive: Archive, path: Path) -> _Header:
    if "case" not in archive.names:
        raise FileError(f"{path} holds arrays, but is not a saved case.")
    text = archive.read("case", MAX_HEADER_BYTES)
    version = _decoded(text, _Versioned, path).version
    if not 1 <= version <= VERSION:
        raise FileError(
            f"{path} is a saved case of version {version}, and this release reads up to version "
            f"{VERSION}. Upgrade pytest-kernel-harness."
        )
    return _decoded(text, _Header, path)


def _decoded[T](text: Array, layout: type[T], path: Path) -> T:
    try:
        return msgspec.json.decode(text.tobytes(), type=layout)
    except (ValueError, RecursionError) as error:
        raise FileError(f"{path} does not hold a valid case. {error}") from None


def _tensor(archive: Archive, position: int, declared: _Input) -> Tensor:
    quant = _quant(archive, f"scale_{position}", declared.zero_point)
    tensor = Tensor(archive.read(f"input_{position}"), quant, bits=TYPE_BITS.get(declared.type))
    if tensor.type != declared.type:
        raise InvalidCase(f"Input {position} is {tensor.type}, but is declared {declared.type!r}.")
    return tensor


def _quant(archive: Archive, name: str, zero_point: int | None) -> Quant | None:
    return None if zero_point is None else Quant(archive.read(name), zero_point)
