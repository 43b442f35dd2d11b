"""Tensors and their quantization."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from harness.errors import InvalidCase, unknown

Array = NDArray[Any]
Shape = tuple[int, ...]

MAX_RANK = 6
MAX_ELEMENTS = 1 << 26

#: The element types, with their widths in bits. The order is that of `kh_type` in C.
TYPE_BITS = {
    "int8": 8,
    "uint8": 8,
    "int16": 16,
    "int32": 32,
    "int64": 64,
    "float32": 32,
    "bool": 8,
    "int4": 4,
}
#: The lowest and highest value of each integer type.
LIMITS = {
    name: (0, 255) if name == "uint8" else (-(1 << bits - 1), (1 << bits - 1) - 1)
    for name, bits in TYPE_BITS.items()
    if "int" in name
}
#: The types whose values stand for real numbers, through a scale and a zero point.
QUANTIZED = ("int8", "uint8", "int16")

_NAMES = {np.dtype(name): name for name in TYPE_BITS if name != "int4"}
_SMALLEST_SCALE = float(np.finfo(np.float32).smallest_subnormal)
_LARGEST_SCALE = float(np.finfo(np.float32).max)


def type_name(dtype: DTypeLike) -> str:
    """The name of an element type that was given by name or as a numpy type."""
    if isinstance(dtype, str):
        name = dtype.lower()
    else:
        try:
            name = np.dtype(dtype).name
        except TypeError:
            name = str(dtype)
    if name not in TYPE_BITS:
        raise InvalidCase(unknown("type", name, TYPE_BITS))
    return name


class Quant:
    """real = scale * (code - zero_point). An array of scales gives one to each channel."""

    __slots__ = ("scale", "zero_point")
    scale: Any  # np.float32, or an array of them
    zero_point: int

    def __init__(self, scale: ArrayLike, zero_point: ArrayLike = 0) -> None:
        if type(scale) is float and _SMALLEST_SCALE <= scale <= _LARGEST_SCALE:
            self.scale = np.float32(scale)
        else:
            self.scale = _checked_scales(scale)
        self.zero_point = zero_point if type(zero_point) is int else _one_zero_point(zero_point)

    @property
    def per_channel(self) -> bool:
        return isinstance(self.scale, np.ndarray)

    def check_fits(self, type: str) -> None:
        if type not in LIMITS:
            raise InvalidCase(f"A {type} tensor takes no quantization. Leave its Quant out.")
        low, high = LIMITS[type] if type in QUANTIZED else (0, 0)
        if not low <= self.zero_point <= high:
            usable = f"{low} to {high}" if high else "0"
            raise InvalidCase(
                f"Zero point {self.zero_point} is out of range for {type}. Use {usable}."
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quant) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[bytes, int]:
        return self.scale.tobytes(), self.zero_point

    def __repr__(self) -> str:
        scale = f"[{', '.join(map(str, self.scale))}]" if self.per_channel else str(self.scale)
        return f"Quant({scale}, {self.zero_point})"


def _checked_scales(given: Any) -> Any:
    scales = np.asarray(given)
    if scales.dtype.kind not in "fiu" or scales.ndim > 1 or not scales.size:
        raise InvalidCase(f"A scale is a number, or a list with one per channel, not {given!r}.")
    wide = scales.astype(np.float64).ravel()
    usable = (wide >= _SMALLEST_SCALE) & (wide <= _LARGEST_SCALE)
    if not usable.all():
        raise InvalidCase(f"A scale must be a positive, finite float32, not {wide[~usable][0]}.")
    narrow = wide.astype(np.float32)
    narrow.flags.writeable = False
    return narrow if narrow.size > 1 else narrow[0]


def _one_zero_point(given: Any) -> int:
    values = set(np.ravel(given).tolist())
    if not all(isinstance(value, Integral) and not isinstance(value, bool) for value in values):
        raise InvalidCase(f"A zero point must be an integer, not {given!r}.")
    if len(values) != 1:
        raise InvalidCase("All channels of a tensor must share one zero point, as in TFLite.")
    return int(values.pop())


class Recipe(NamedTuple):
    """A rule from which the target can make a tensor's data, so that it need not be sent."""

    kind: str
    first: int


class Tensor:
    """An array and its quantization. `bits=4` marks int8 values that are stored two to a byte."""

    __slots__ = ("data", "quant", "recipe", "type")

    def __init__(self, data: Any, quant: Quant | None = None, *, bits: int | None = None) -> None:
        self.data = _plain(data)
        self.quant = quant
        self.type = _NAMES[self.data.dtype]
        self.recipe: Recipe | None = None
        if bits is not None and bits != TYPE_BITS[self.type]:
            if (bits, self.type) != (4, "int8") or self.data.min() < -8 or self.data.max() > 7:
                raise InvalidCase("The only narrow type is bits=4, for int8 values from -8 to 7.")
            self.type = "int4"
        if quant is not None:
            checked_quant(quant).check_fits(self.type)

    @property
    def shape(self) -> Shape:
        return self.data.shape

    @property
    def scale(self) -> Any:
        return self.required_quant().scale

    @property
    def zero_point(self) -> int:
        return self.required_quant().zero_point

    def required_quant(self) -> Quant:
        if self.quant is None:
            raise InvalidCase(f"This operator needs a Quant on its {self.type} inputs. Add one.")
        return self.quant

    def with_data(self, data: Array) -> Tensor:
        return Tensor(data, self.quant, bits=TYPE_BITS[self.type])

    def with_quant(self, quant: Quant | None) -> Tensor:
        return Tensor(self.data, quant, bits=TYPE_BITS[self.type])

    def tobytes(self) -> bytes:
        """The data as TFLite stores it: int4 has the earlier element in the low half of a byte."""
        if self.type != "int4":
            return self.data.tobytes()
        nibbles = np.append(self.data.ravel(), np.int8(0)).view(np.uint8) & 15
        return bytes((nibbles[:-1:2] | nibbles[1::2] << 4).tobytes())

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Tensor)
            and (self.type, self.shape, self.quant) == (other.type, other.shape, other.quant)
            and self.data.tobytes() == other.data.tobytes()
        )

    def __repr__(self) -> str:
        quant = f", {self.quant}" if self.quant else ""
        return f"Tensor({self.type}{list(self.shape)}{quant})"


def checked_quant(quant: object) -> Quant:
    if not isinstance(quant, Quant):
        example = f"Quant({quant})" if isinstance(quant, Real) else "Quant(scale, zero_point)"
        raise InvalidCase(f"Quantization is given as {example}, not as {type(quant).__name__}.")
    return quant


def _plain(data: Any) -> Array:
    """The values as a read-only array in C order and native byte order."""
    if not isinstance(data, np.ndarray | np.generic):
        raise InvalidCase(
            f"Tensor data must be a numpy array, not {type(data).__name__}, so that its type "
            "is not guessed. Write, for example, np.int8([1, 2])."
        )
    dtype = data.dtype if data.dtype.isnative else data.dtype.newbyteorder()
    if dtype not in _NAMES:
        raise InvalidCase(
            f"There are no {dtype} tensors. Convert to one of {', '.join(_NAMES.values())}."
        )
    if data.ndim > MAX_RANK or not 0 < data.size <= MAX_ELEMENTS:
        raise InvalidCase(
            f"A tensor has at most {MAX_RANK} dimensions and 1 to {MAX_ELEMENTS:,} elements. "
            f"This one has shape {list(data.shape)}."
        )
    # A copy, so that a caller who refills the array does not change a case that is in flight.
    plain = np.array(data, dtype, order="C")
    plain.flags.writeable = False
    return plain
