"""The golden model's front door."""

from contextlib import suppress
from math import prod

import numpy as np

from harness.arithmetic.profiles import Profile, find_profile
from harness.case import Case, checked_case
from harness.errors import UndefinedCase
from harness.ops.generation import can_exhaust
from harness.tensor import TYPE_BITS, Array, Tensor

#: Elements at a time. Widened to 64 bits they stay in cache, and need no fresh pages of memory.
_CHUNK = 1 << 15


def golden(case: Case, profile: str | Profile = "tflm", rounding: str | None = None) -> Array:
    """The expected output. `rounding` is "single" or "double"."""
    chosen = find_profile(profile, rounding)
    size = prod(checked_case(case).output_shape)
    table_size = 1 << TYPE_BITS[case.dtype] * len(case.inputs)
    operator = case.operator
    if size >= max(table_size, 1024) and operator.tabulates and can_exhaust(operator, case.dtype):
        # The table may hold a value that has no answer, and that the case does not use.
        with suppress(UndefinedCase):
            return _look_up(_table(case, chosen), case)
    return np.asarray(operator.compute(case, chosen))


def _table(case: Case, profile: Profile) -> Array:
    """The answer for every possible input, indexed by its bits."""
    bits = TYPE_BITS[case.dtype]
    codes = np.arange(1 << bits, dtype=f"uint{bits}").view(case.dtype)
    first, *others = np.ix_(*[codes] * len(case.inputs))
    strips = []
    for rows in np.split(first, 4 if others else 1):
        inputs = list(map(Tensor.with_data, case.inputs, (rows, *others), strict=True))
        strips.append(case.operator.compute(case.replace(inputs), profile))
    return np.concatenate(strips, axis=None)


def _look_up(table: Array, case: Case) -> Array:
    bits = f"uint{TYPE_BITS[case.dtype]}"
    *first, last = (
        np.broadcast_to(t.data, case.output_shape).ravel().view(bits) for t in case.inputs
    )
    output = np.empty(last.size, table.dtype)
    for start in range(0, last.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        index = first[0][part] * np.uint16(256) + last[part] if first else last[part]
        table.take(index, out=output[part], mode="wrap")
    return output.reshape(case.output_shape)
