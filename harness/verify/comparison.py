"""What counts as the right output."""

import zlib
from functools import cached_property

import numpy as np

from harness.arithmetic.profiles import Profile
from harness.case import Case
from harness.ops.reference import golden
from harness.tensor import Array

_SMALLEST_NORMAL = np.finfo(np.float32).smallest_normal


class Expectation:
    def __init__(self, case: Case, profile: Profile, flushes_subnormals: bool = False) -> None:
        self.case, self.profile = case, profile
        self.output = golden(case, profile)
        self.digest = zlib.crc32(np.ascontiguousarray(self.output).data)
        self._tolerance = case.operator.tolerance(case, self.output)
        self._flushes = flushes_subnormals and "float32" in (case.dtype, case.output_type)

    @property
    def has_one_form(self) -> bool:
        """False if a right output may well have other bytes, so that a digest is of no use."""
        has_nan = self.case.output_type == "float32" and np.isnan(self.output).any()
        return self._tolerance is None and not has_nan

    def wrong(self, actual: Array) -> Array:
        """Which elements are wrong."""
        wrong = differing(self.output, actual, self._tolerance)
        if self._flushes and wrong.any():
            # Element by element, since a vector loop may leave its tail to exact scalar code.
            wrong = wrong & differing(self._flushed_output, actual, self._tolerance)
        return np.asarray(wrong)

    @cached_property
    def _flushed_output(self) -> Array:
        inputs = [tensor.with_data(_flushed(tensor.data)) for tensor in self.case.inputs]
        return _flushed(golden(self.case.replace(inputs), self.profile))


def differing(expected: Array, actual: Array, tolerance: Array | None = None) -> Array:
    """Compares bits, so that -0 is not 0 and a bool of 2 is not True. All NaNs are equal."""
    bits = f"u{expected.itemsize}"
    wrong = expected.view(bits) != actual.view(bits)
    if expected.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            wrong = wrong & ~(np.isnan(expected) & np.isnan(actual))
            if tolerance is not None:
                wrong = wrong & ~(np.abs(expected.astype(np.float64) - actual) <= tolerance)
    return np.asarray(wrong)


def _flushed(values: Array) -> Array:
    if values.dtype.kind != "f":
        return values
    with np.errstate(invalid="ignore"):
        return np.where(
            np.abs(values) < _SMALLEST_NORMAL, np.copysign(np.float32(0), values), values
        )
