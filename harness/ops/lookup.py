"""Large elementwise cases, answered from a table that the operator's own model fills."""

from math import prod

import numpy as np

from harness.arithmetic.profiles import Profile
from harness.case import Case
from harness.ops.generation import can_exhaust
from harness.tensor import TYPE_BITS, Array

#: Elements at a time. Widened to 64 bits they stay in cache, and need no fresh pages of memory.
_CHUNK = 1 << 15


def pays_for_table(case: Case, profile: Profile) -> bool:
    size = prod(case.output_shape)
    return (
        size >= 1024
        and size >= 1 << TYPE_BITS[case.dtype] * len(case.inputs)
        and can_exhaust(case.operator, case.dtype)
        and case.operator.tabulates(case, profile)
    )


def look_up(case: Case, profile: Profile) -> Array:
    bits = TYPE_BITS[case.dtype]
    table = _table(case, profile, np.arange(1 << bits, dtype=f"uint{bits}").view(case.dtype))
    inputs = [tensor.data.view(f"uint{bits}") for tensor in case.inputs]
    if table.nbytes == 256:  # from one byte to one byte
        return translated(table, *inputs)
    *first, last = (np.broadcast_to(codes, case.output_shape).ravel() for codes in inputs)
    output = np.empty(last.size, table.dtype)
    for start in range(0, last.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        index = _paired(first[0][part], last[part]) if first else last[part]
        table.take(index, out=output[part], mode="wrap")
    return output.reshape(case.output_shape)


def _table(case: Case, profile: Profile, codes: Array) -> Array:
    """The answers for all these codes, with an axis for each input."""
    if len(case.inputs) == 1:
        return case.operator.compute(case.replace([case.inputs[0].with_data(codes)]), profile)
    a, b = case.inputs
    columns = b.with_data(codes)
    # Whole, its 64-bit temporaries would each need fresh pages of memory.
    halves = (case.replace([a.with_data(rows), columns]) for rows in codes.reshape(2, -1, 1))
    return np.concatenate([case.operator.compute(half, profile) for half in halves])


def _paired(high: Array, low: Array) -> Array:
    index = high.astype(np.uint16)
    index *= np.uint16(256)
    index += low.astype(np.uint16)
    return index


def translated(table: Array, codes: Array) -> Array:
    """Looks 8-bit codes up in 256 bytes. `take` would first widen each of them to 64 bits."""
    return np.ndarray(codes.shape, table.dtype, bytearray(codes.data).translate(table.tobytes()))
