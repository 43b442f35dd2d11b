"""Cases made from a seed, and cases that hold every possible input."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from numbers import Integral
from typing import overload

from numpy.typing import DTypeLike

from harness.case import Case, checked_case
from harness.errors import InvalidCase
from harness.operators import Operator, Sketch, find_operator
from harness.ops.draw import DEFAULT_ROOM, Draw
from harness.ops.recipes import ramp
from harness.tensor import QUANTIZED, TYPE_BITS, type_name


class Generated:
    """Cases that are made as they are needed, and are the same each time they are iterated."""

    def __init__(self, plan: Sequence[Sketch], count: int, seed: str, room: int) -> None:
        self._plan, self._count, self._seed, self._room = plan, count, seed, room

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Case]:
        return islice(self._rounds(), self._count)

    @overload
    def __getitem__(self, index: int) -> Case: ...
    @overload
    def __getitem__(self, index: slice) -> list[Case]: ...
    def __getitem__(self, index: int | slice) -> Case | list[Case]:
        """Makes every case before it too, so iterate to get many."""
        if isinstance(index, slice):
            wanted = range(self._count)[index]
            made = list(islice(self._rounds(), max(wanted, default=-1) + 1))
            return [made[position] for position in wanted]
        return next(islice(self._rounds(), range(self._count)[index], None))

    def _rounds(self) -> Iterator[Case]:
        draw = Draw(self._seed)
        draw.room = self._room
        while True:
            # Shuffled, so that part of a round is a fair sample of it.
            for sketch in draw.sample(self._plan, len(self._plan)):
                yield sketch(draw)


@cache
def plan_of(operator: Operator, dtype: str) -> Sequence[Sketch]:
    if dtype not in operator.types:
        raise InvalidCase(
            f"{operator.name} does not take {dtype}. It takes {', '.join(operator.types)}."
        )
    return operator.plan(dtype)


def generate(
    op: str, dtype: DTypeLike, count: int | None = None, seed: int = 0, *, room: int = DEFAULT_ROOM
) -> Generated:
    """`count` reproducible cases of at most `room` bytes; by default, one round of the plan."""
    operator, name = find_operator(op), type_name(dtype)
    plan = plan_of(operator, name)
    if count is not None and not (isinstance(count, Integral) and count >= 0):
        raise InvalidCase(f"count must be a whole number of cases, not {count!r}.")
    total = len(plan) if count is None else int(count)
    return Generated(plan, total, f"{operator.name} {name} {seed}", room)


def can_exhaust(operator: Operator, dtype: str) -> bool:
    return operator.pointwise and dtype in QUANTIZED and TYPE_BITS[dtype] * operator.required <= 16


def exhaustive(case: Case) -> Case:
    """The same operator and quantization, over every possible input or pair of inputs.

    For a pair, the first input is constant along each of 256 rows, and the second rises.
    """
    if not can_exhaust(checked_case(case).operator, case.dtype):
        raise InvalidCase(
            "exhaustive() takes an elementwise case with two 8-bit inputs, or with one of 8 or 16 "
            f"bits. {case.op} on {case.dtype} is neither: use generate()."
        )
    *first, last = case.inputs
    shape = (256, 256) if first or case.dtype == "int16" else (256,)
    rows = [ramp(shape, tensor.type, tensor.quant, slow=True) for tensor in first]
    return case.replace([*rows, ramp(shape, last.type, last.quant)])
