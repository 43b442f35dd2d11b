"""Every operator and type, against the golden model."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import NamedTuple

import pytest

from harness.case import Case
from harness.errors import BuildError, Unsupported
from harness.operators import all_operators, find_operator
from harness.ops.generation import can_exhaust, exhaustive, generate, plan_of
from harness.plugin import activate
from harness.plugin.run import THOROUGH
from harness.verify.device import Device


class Effort(NamedTuple):
    #: How many cases to run, given how many the operator's plan has.
    cases: Callable[[int], int]
    #: For how many quantizations to try every input.
    quantizations: int


EFFORTS = {
    "quick": Effort(lambda planned: min(planned, 16), 1),
    "default": Effort(lambda planned: planned, 48),
    "nightly": Effort(lambda planned: 10 * planned, 240),
}


def planned_cases(op: str, dtype: str, effort: Effort, seed: int, room: int) -> Iterable[Case]:
    count = effort.cases(len(plan_of(find_operator(op), dtype)))
    return generate(op, dtype, count, seed, room=room)


def exhaustive_cases(op: str, dtype: str, effort: Effort, seed: int) -> Iterable[Case]:
    count = 1 if find_operator(op).keeps_quantization else effort.quantizations
    if dtype == "int16":  # 65,536 values of a unary operator, some of them dear
        count = -(-count // 8)
    return map(exhaustive, generate(op, dtype, count, seed + 1))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Late, so that the operators that a conftest.py defines are among them."""
    kernels = [
        (name, dtype)
        for name, operator in sorted(all_operators().items())
        for dtype in operator.types
        if metafunc.function is test_planned or can_exhaust(operator, dtype)
    ]
    metafunc.parametrize(("op", "dtype"), kernels)


@pytest.fixture
def effort(request: pytest.FixtureRequest, device: Device, op: str, dtype: str) -> Effort:
    if not device.offers(op, dtype):
        # A misspelt kernel would otherwise be skipped for ever.
        for name in get_close_matches(
            op, device.kernel_names() - all_operators().keys(), cutoff=0.8
        ):
            raise BuildError(f"KH_KERNEL({name}, ...) names no operator. Did you mean {op}?")
        raise Unsupported(f"{device.kernels.name} has no kernel for {op} {dtype}")
    return EFFORTS[activate(request.config).settings.effort]


def test_planned(
    request: pytest.FixtureRequest,
    device: Device,
    op: str,
    dtype: str,
    effort: Effort,
    case_seed: int,
) -> None:
    planned = len(plan_of(find_operator(op), dtype))
    request.node.stash[THOROUGH] = effort.cases(planned) >= planned
    device.check_all(planned_cases(op, dtype, effort, case_seed, device.room))
    if costs := activate(request.config).costs:
        costs.measure(request.node, device, op, dtype)


def test_exhaustive(device: Device, op: str, dtype: str, effort: Effort, case_seed: int) -> None:
    device.check_all(exhaustive_cases(op, dtype, effort, case_seed))
