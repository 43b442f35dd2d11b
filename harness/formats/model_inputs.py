"""The values fed to a model: the user's, checked against what it declares, or seeded ones."""

from collections.abc import Sequence
from math import prod
from pathlib import Path
from random import Random

import numpy as np

from harness.errors import FileError, InvalidCase
from harness.formats.npz import Archive, read_npy
from harness.formats.tflite_graph import Slot
from harness.ops.recipes import noise
from harness.tensor import QUANTIZED, TYPE_BITS, Array, Tensor

SUFFIXES = (".npz", ".npy")


def seeded(slot: Slot, seed: str) -> Array:
    def codes(dtype: str) -> Array:
        count = prod(slot.static_shape)
        return noise((max(count, 1),), dtype, None, Random(seed).getrandbits(32)).data[:count]

    if slot.type in QUANTIZED:
        values = codes(slot.type)
    elif slot.type in ("int32", "int64"):  # small enough that a sum or product has an answer
        values = codes("int16").astype(slot.type)
    elif slot.type == "float32":  # from -1 to 1, as a model's float inputs usually are
        values = np.multiply(codes("int32"), 2**-31, dtype=np.float32)
    elif slot.type == "bool":
        values = codes("int8") < 0
    else:  # int4, or a type that no layer of ours will read
        values = codes("int8") >> 4
    return values.reshape(slot.static_shape).copy()


def checked(slots: Sequence[Slot], arrays: Sequence[object]) -> list[Array]:
    if len(arrays) != len(slots):
        raise InvalidCase(f"The model takes {_described(slots)}, but got {len(arrays)}.")
    return [_fitting(i, *pair) for i, pair in enumerate(zip(slots, arrays, strict=True))]


def _fitting(position: int, slot: Slot, array: object) -> Array:
    expects = f"Input {position} ({slot.label}) of the model is {slot}"
    if isinstance(array, Tensor):
        if array.quant and slot.scales.any() and array.quant != (wants := slot.quant()):
            raise InvalidCase(f"{expects} with {wants}, not {array.quant}. Quantize it that way.")
        array = array.data
    if not isinstance(array, np.ndarray | np.generic):
        raise InvalidCase(f"{expects}. Give a numpy array, not a {type(array).__name__}.")
    wanted = "int8" if slot.type == "int4" else slot.type
    given = f"{array.dtype.name}{list(array.shape)}"
    if slot.type in TYPE_BITS and array.dtype.name != wanted:
        advice = "Convert it"
        if array.dtype.kind == "f" and slot.scales.size == slot.zero_points.size == 1:
            advice = f"Quantize it with scale {slot.scales[0]!s}, zero point {slot.zero_points[0]}"
        raise InvalidCase(f"{expects}, not {given}. {advice}: nothing is cast for you.")
    if not slot.admits(array.shape):
        raise InvalidCase(f"{expects}, not {given}. Give one sample, in that shape.")
    return np.asarray(array)


def beside(model: Path) -> Path | None:
    """NAME.npz, else NAME.npy, in the model's folder."""
    spellings = (spelling for suffix in SUFFIXES for spelling in (suffix, suffix.upper()))
    return next(filter(Path.exists, map(model.with_suffix, spellings)), None)


def from_file(slots: Sequence[Slot], path: Path) -> list[Array]:
    if path.suffix.lower() not in SUFFIXES:
        raise FileError(f"{path} is not a .npy or .npz file. Save the inputs with np.savez.")
    if path.suffix.lower() == ".npy":
        arrays = [read_npy(path)]
    else:
        archive = Archive(path)
        arrays = [archive.read(_key(archive, path, slots, i)) for i in range(len(slots))]
    try:
        return checked(slots, arrays)
    except InvalidCase as error:
        raise FileError(f"{path}: {error}") from None


def _key(archive: Archive, path: Path, slots: Sequence[Slot], position: int) -> str:
    """One way of naming serves all inputs: Keras calls a model's first input "input_1"."""
    names = [slot.name for slot in slots]
    numbered = ([f"{stem}_{i}" for i in range(len(slots))] for stem in ("input", "arr"))
    for keys in (names, *numbered):
        if len(set(keys) & set(archive.names)) == len(slots):
            return keys[position]
    raise FileError(
        f"The model takes {_described(slots)}, but {path} holds {archive.names[:8]}. "
        "Name the arrays input_0, input_1, ... or as the model does."
    )


def _described(slots: Sequence[Slot]) -> str:
    return f"{len(slots)} input(s) ({', '.join(f'{slot.label}: {slot}' for slot in slots)})"
