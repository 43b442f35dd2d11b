"""MEAN, over any set of axes."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from math import prod

import numpy as np

from harness.arithmetic.activations import to_codes
from harness.arithmetic.fixed_point import require_range
from harness.arithmetic.multipliers import Multiplier, requantize
from harness.arithmetic.profiles import Profile
from harness.attributes import Attributes
from harness.case import Case
from harness.errors import UndefinedCase
from harness.operators import USUAL_VERSIONS, Operator, Sketch, TfliteForm, register
from harness.ops.draw import TAIL_LENGTHS, Draw
from harness.ops.unary import (
    FLOAT,
    ROUNDOFF,
    checked_axis,
    conversion_multiplier,
    named,
    require_quantization,
)
from harness.ops.unary_cases import RATIOS, corner_floats, rescaling, uneven_shape, unsaturated
from harness.tensor import LIMITS, QUANTIZED, Array, Quant, Shape, Tensor


class MeanAttributes(Attributes, frozen=True):
    axes: tuple[int, ...] = (1, 2)
    keep_dims: bool = False


def _axes(case: Case) -> Shape:
    return tuple({checked_axis(case, axis) for axis in case.attributes.axes})


def _count(case: Case) -> int:
    return case.inputs[0].data.size // prod(case.output_shape)


def _sums(values: Array, case: Case, dtype: str) -> Array:
    # Outermost first, so that numpy's inner loops are long even with few channels.
    for axis in sorted(_axes(case)):
        values = values.sum(axis, dtype, keepdims=True)
    return values.astype(dtype, copy=False).reshape(case.output_shape)


def _multiplier(case: Case) -> Multiplier:
    """The division by the count is of the finished mantissa, and rounds down."""
    (mantissa, shift), count = conversion_multiplier(case), _count(case)
    headroom = min(count.bit_length() - 1, 31 + shift)
    return Multiplier((mantissa << headroom) // count, shift - headroom)


class Mean(Operator):
    name = "mean"
    types = (*QUANTIZED, "float32")
    attributes = MeanAttributes
    tflite = TfliteForm(
        "ReducerOptions",
        {"keep_dims": "KeepDims"},
        operands=("input", "axes"),
        versions=USUAL_VERSIONS,
    )

    def infer(self, case: Case) -> tuple[Shape, str]:
        require_quantization(case)
        axes, extents = _axes(case), enumerate(case.inputs[0].shape)
        if case.attributes.keep_dims:
            return tuple(1 if axis in axes else extent for axis, extent in extents), case.dtype
        return tuple(extent for axis, extent in extents if axis not in axes), case.dtype

    def compute(self, case: Case, profile: Profile) -> Array:
        (source,), count = case.inputs, _count(case)
        if case.dtype == "float32":
            return self._in_float(case)
        output = case.output_quant()
        sums = _sums(source.data, case, "int64") - source.zero_point * count
        require_range(sums, "int32", "The sum")
        return to_codes(requantize(sums, _multiplier(case), profile.rounding), case.dtype, output)

    def parameters(self, case: Case, profile: Profile) -> dict[str, int | Array]:
        return {} if case.dtype == "float32" else named("output", _multiplier(case))

    def _in_float(self, case: Case) -> Array:
        values, count = case.inputs[0].data, _count(case)
        safe = float(FLOAT.max) / count
        if not -safe <= values.min() <= values.max() <= safe:
            finite = np.nan_to_num(abs(values), posinf=0)
            if _sums(finite, case, "float64").max() > FLOAT.max:
                raise UndefinedCase(
                    "The sum may overflow float32, depending on its order. Use smaller values."
                )
        with np.errstate(invalid="ignore"):
            return np.asarray(_sums(values, case, "float64") / count, np.float32)

    def tolerance(self, case: Case, expected: Array) -> Array | None:
        """A sum of n in any order rounds n - 1 times, scaling it twice, and `expected` once."""
        if case.dtype != "float32":
            return None
        count = _count(case)
        magnitude = _sums(np.nan_to_num(abs(case.inputs[0].data), posinf=0), case, "float64")
        relative = np.expm1((count + 2) * ROUNDOFF)
        return np.asarray(magnitude / count * relative + count * float(FLOAT.smallest_subnormal))

    def plan(self, dtype: str) -> Sequence[Sketch]:
        layouts: list[tuple[Shape | int, Shape]] = [
            (rank, axes)
            for rank in range(1, 5)
            for count in range(1, rank + 1)
            for axes in combinations(range(rank), count)
        ]
        layouts += [(3, (-1, 0)), (4, (2, 1)), (4, (1, -3, 3)), (2, (-2,)), (5, (0, 2, 4)), (2, ())]
        layouts += [((2, 3, 2, 2, 2, 3), axes) for axes in ((0, 2, 4), (1, 3, 5))]
        layouts += [((1 + n % 3, n), (1,)) for n in TAIL_LENGTHS]
        layouts += [((1 + n % 3, 1 + n % 2, 1 + n % 5 // 2, n), (1, 2)) for n in TAIL_LENGTHS]
        sketches = [partial(self._spread, dtype, *at, turn) for turn, at in enumerate(layouts)]
        if dtype == "float32":
            return [*sketches, self._corners, partial(self._spread, dtype, (513, 2), (0,), 0)]
        sketches += [partial(self._ties, dtype, count) for count in (2, 4, 6, 10, 16)]
        sketches += [partial(self._vanishing, dtype)]
        return sketches + [partial(self._full_scale, dtype, n) for n in (3, 257, 511, 512, 513)]

    def _spread(self, dtype: str, layout: Shape | int, axes: Shape, turn: int, draw: Draw) -> Case:
        shape = uneven_shape(draw, layout) if isinstance(layout, int) else layout
        keep_dims = turn % 4 < 2
        if dtype == "float32":
            values = draw.floats(shape, draw.log_uniform(1e-3, 1e3))
            return Case(self.name, Tensor(values), axes=axes, keep_dims=keep_dims)
        types, ratio = (dtype, dtype), (*RATIOS, "far above")[turn % 7]
        source, output = rescaling(draw, types, ratio, turn)
        if ratio == "one" and turn % 2:
            output = source
        tensor = unsaturated(draw, shape, types, (source, output))
        return Case(self.name, tensor, output=output, axes=axes, keep_dims=keep_dims)

    def _ties(self, dtype: str, count: int, draw: Draw) -> Case:
        """Means that are whole numbers and a half, on both sides of the zero point."""
        quant = Quant(draw.log_uniform(1e-4, 1), 128 if dtype == "uint8" else 0)
        codes = np.repeat(np.arange(-4, 4)[:, None] * draw.between(1, 25), count, axis=1)
        codes[:, ::2] += 1
        tensor = Tensor((codes + quant.zero_point).astype(dtype), quant)
        return Case(self.name, tensor, output=quant, axes=-1)

    def _full_scale(self, dtype: str, count: int, draw: Draw) -> Case:
        """Sums that wrap a narrow accumulator. A short row is scaled up, to clamp at both ends."""
        low, high = LIMITS[dtype]
        codes = np.array([low, high - 3]) + draw.integers((count, 2), 0, 3)
        source = Quant(2.5 if count < 16 else draw.uniform(0.3, 0.49), (low + high + 1) // 2)
        if count % 2 == 0 and dtype != "int16":
            source = Quant(source.scale, draw.choice((low, high)))
        output = Quant(1.0, (low + high + 1) // 2)
        return Case(self.name, Tensor(codes.astype(dtype), source), output=output, axes=0)

    def _vanishing(self, dtype: str, draw: Draw) -> Case:
        """A factor so small that, over the count, it would need a shift of more than 31."""
        tensor = Tensor(draw.codes((2, 64), dtype), draw.quant(dtype, draw.uniform(1, 4) * 2**-30))
        return Case(self.name, tensor, output=draw.quant(dtype, 1.0), axes=1)

    def _corners(self, draw: Draw) -> Case:
        corners = corner_floats(draw, (20,))
        values = np.stack([corners, np.where(np.isfinite(corners), 0, corners)])
        return Case(self.name, Tensor(values), axes=0)


register(Mean())
