"""The random choices that the case generators share."""

import random
from math import prod

import numpy as np

from harness.ops.recipes import noise
from harness.tensor import LIMITS, QUANTIZED, Array, Quant, Shape, Tensor

#: Every length up to twice the widest vector (16 lanes), plus one.
TAIL_LENGTHS = range(1, 34)
DEFAULT_ROOM = 48 * 1024

_TINY, _HUGE = np.finfo(np.float32).tiny, np.finfo(np.float32).max
_EDGES = np.array([0, 1e-45, _TINY / 2, _TINY, 1, 6, _HUGE, np.inf, np.nan])
#: Zeros, subnormals, the limits of the type and of the activations, infinities and NaN.
FLOAT_CORNERS = np.array([*_EDGES, *-_EDGES, 5.9999995, 6.0000005], np.float32)


class Draw(random.Random):
    """A seeded source of choices. `room` is how many bytes a case's tensors may take together.

    Arrays come from Python's generator too, since numpy's streams may change between releases.
    """

    room = DEFAULT_ROOM

    def between(self, low: int, high: int) -> int:
        """As randint, several times faster."""
        return low + int(self.random() * (high - low + 1))

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.random())

    def zero_point(self, dtype: str) -> int:
        """Either end, the middle, or anywhere. TFLite's int16 tensors are symmetric."""
        if dtype == "int16":
            return 0
        low, high = LIMITS[dtype]
        anywhere = self.between(low, high)
        return (low, high, low + 128, anywhere, anywhere, anywhere)[self.between(0, 5)]

    def ranked_zero_point(self, dtype: str, rank: int) -> int:
        """Ranks 0 to 4, and round again: the lowest code, low, the middle, high, the highest."""
        if dtype not in ("int8", "uint8"):
            return 0
        offset = self.between(1, 126)
        return LIMITS[dtype][0] + 128 + (-128, -offset, 0, offset, 127)[rank % 5]

    def quant(self, dtype: str, scale: float | None = None) -> Quant | None:
        """None for a type that is not quantized."""
        if dtype not in QUANTIZED:
            return None
        if scale is None:
            scale = self.log_uniform(0.002, 0.5) / (256 if dtype == "int16" else 1)
        return Quant(scale, self.zero_point(dtype))

    def codes(self, shape: Shape, dtype: str) -> Array:
        """Integers spread evenly over their whole type."""
        kind = np.dtype(dtype)
        return np.ndarray(shape, kind, self.randbytes(prod(shape) * kind.itemsize))

    def integers(self, shape: Shape, low: int, high: int, dtype: str = "int64") -> Array:
        """Integers from low to high, both included."""
        offsets = self.codes(shape, "uint64") % np.uint64(high - low + 1)
        return np.asarray(offsets.astype(np.int64) + low).astype(dtype)

    def floats(self, shape: Shape, reach: float = 8.0) -> Array:
        """float32 values from -reach to reach."""
        return np.asarray(self.codes(shape, "int32") * (reach / 2**31)).astype(np.float32)

    def among(self, shape: Shape, values: Array) -> Array:
        return np.asarray(values[self.codes(shape, "uint32") % len(values)])

    def values(self, shape: Shape, dtype: str) -> Array:
        """Ordinary values of any type."""
        if dtype == "float32":
            return self.floats(shape)
        return self.integers(shape, 0, 1, dtype) if dtype == "bool" else self.codes(shape, dtype)

    def tensor(self, shape: Shape, dtype: str, quant: Quant | None) -> Tensor:
        """Ordinary values, which travel as a seed where that saves much."""
        if dtype in LIMITS and prod(shape) > 256:
            return noise(shape, dtype, quant, self.getrandbits(32))
        return Tensor(self.values(shape, dtype), quant)
