"""Patterns in wrong values. Each is stated only if it was checked, and holds."""

from collections.abc import Iterator, Sequence

import numpy as np

from harness.arithmetic.activations import activation_range
from harness.arithmetic.profiles import Profile, alternatives
from harness.case import Case
from harness.errors import InvalidCase
from harness.tensor import LIMITS
from harness.verify.comparison import Expectation
from harness.verify.faults import Difference, Fault

_WIDEST_VECTOR = 16

Evidence = Sequence[tuple[Case, Difference]]


def explain(faults: Sequence[Fault], profile: Profile) -> list[str]:
    """What all the faults share, and then where the first is wrong."""
    evidence = [(fault.case, fault.difference) for fault in faults if fault.difference]
    if not evidence or faults[0].difference is None:
        return []
    shared = [*_other_arithmetic(evidence, profile), *_lost_clamps(evidence)]
    return [*shared, *_places(faults[0].difference)]


def _other_arithmetic(evidence: Evidence, profile: Profile) -> Iterator[str]:
    def fits(case: Case, difference: Difference, other: Profile) -> bool:
        try:
            return not Expectation(case, other).wrong(difference.actual).any()
        except InvalidCase:
            return False

    for name, other in alternatives(profile):
        if all(fits(case, difference, other) for case, difference in evidence):
            yield f"matches {name}"


def _lost_clamps(evidence: Evidence) -> Iterator[str]:
    """Every wrong element should have been at a limit, and is outside it or has wrapped."""
    above = below = False
    for case, (expected, actual, wrong) in evidence:
        if case.output_type not in LIMITS:
            return
        lowest, highest = LIMITS[case.output_type]
        activation = getattr(case.attributes, "activation", "none")
        low, high = activation_range(activation, case.output_type, case.output)
        wanted, got = expected[wrong], actual[wrong]
        middle = (lowest + highest) // 2
        over = (wanted == high) & ((got > high) | (got < middle))
        under = (wanted == low) & ((got < low) | (got > middle))
        if not (over | under).all():
            return
        above, below = above or bool(over.any()), below or bool(under.any())
    yield "not clamped " + " or ".join(["above"] * above + ["below"] * below)


def _places(difference: Difference) -> Iterator[str]:
    wrong = difference.wrong
    tail = wrong.size - int(np.argmax(wrong))
    if tail < _WIDEST_VECTOR and tail <= wrong.size // 2 and 2 * np.count_nonzero(wrong) > tail:
        yield f"only the last {tail} of {wrong.size:,} elements"
        return
    if wrong.ndim < 2 or np.count_nonzero(wrong) < 2:
        return
    for axis, indices in enumerate(np.nonzero(wrong)):
        low, high, extent = int(indices.min()), int(indices.max()), wrong.shape[axis]
        last = axis == wrong.ndim - 1
        if low == high and extent > 1:
            yield f"only channel {low}" if last else f"only index {low} of axis {axis}"
        elif (
            last
            and high == extent - 1
            and low > 0
            and extent - low < min(_WIDEST_VECTOR, len(indices))
        ):
            yield f"only the last {extent - low} of {extent} channels"
