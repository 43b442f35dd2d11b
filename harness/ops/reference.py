"""The golden model's front door."""

from contextlib import suppress

import numpy as np

from harness.arithmetic.profiles import Profile, find_profile
from harness.case import Case, checked_case
from harness.errors import UndefinedCase
from harness.ops.lookup import look_up, pays_for_table
from harness.tensor import Array


def golden(case: Case, profile: str | Profile = "tflm", rounding: str | None = None) -> Array:
    """The expected output. `rounding` is "single" or "double"."""
    chosen = find_profile(profile, rounding)
    if pays_for_table(checked_case(case), chosen):
        # The table may hold a value that has no answer, and that the case does not use.
        with suppress(UndefinedCase):
            return look_up(case, chosen)
    return np.asarray(case.operator.compute(case, chosen))
