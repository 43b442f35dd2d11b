"""Operators that users define, with a numpy function as the golden model."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from harness.arithmetic.profiles import Profile
from harness.attributes import Attributes, fields
from harness.case import Case
from harness.errors import InvalidCase
from harness.operators import Operator, Sketch, all_operators, register
from harness.ops.draw import TAIL_LENGTHS, Draw
from harness.tensor import Array, Shape, type_name
from harness.wire.protocol import MAX_INPUTS

Golden = Callable[[Case], Array]


def define_operator(
    name: str,
    *,
    types: Iterable[DTypeLike],
    inputs: Sequence[str] = ("input",),
    attributes: type[Attributes] = Attributes,
    output_type: DTypeLike | None = None,
    pointwise: bool = False,
    cases: Callable[[Draw, str], Case] | None = None,
    tolerance: float | None = None,
) -> Callable[[Golden], Golden]:
    """Decorates a function from a Case to its expected output. See docs/writing-tests.md."""
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name):
        raise InvalidCase(f"An operator's name is a C identifier in lower case, not {name!r}.")
    if isinstance(inputs, str) or not 0 < len(inputs) <= MAX_INPUTS:
        raise InvalidCase(f'`inputs` is a list of 1 to {MAX_INPUTS} names, such as ["a", "b"].')
    fields(attributes)  # refuses a type that cannot reach C

    def define(golden: Golden) -> Golden:
        operator = _Custom(
            golden, None if output_type is None else type_name(output_type), cases, tolerance
        )
        operator.name, operator.attributes, operator.pointwise = name, attributes, pointwise
        operator.types = tuple(map(type_name, [types] if isinstance(types, str) else types))
        operator.inputs, operator.required = tuple(inputs), len(inputs)
        all_operators()  # the built-in names come first
        register(operator)
        return golden

    return define


@dataclass(eq=False)
class _Custom(Operator):
    golden: Golden
    output_type: str | None
    draw_case: Callable[[Draw, str], Case] | None
    allowed_error: float | None

    def tabulates(self, case: Case, profile: Profile) -> bool:
        return False  # the user's function need not broadcast

    def infer(self, case: Case) -> tuple[Shape, str]:
        output = self._output(case)
        return output.shape, output.dtype.name

    def compute(self, case: Case, profile: Profile) -> Array:
        return self._output(case)

    def _output(self, case: Case) -> Array:
        try:
            output = np.asarray(self.golden(case))
        except (ValueError, IndexError) as error:  # numpy's words for shapes that do not fit
            raise InvalidCase(
                f"The golden model of {self.name} fails on this case: {error}"
            ) from error
        wanted = self.output_type or case.dtype
        if output.dtype != wanted:
            raise InvalidCase(
                f"The golden model of {self.name} returned {output.dtype}, not {wanted}. "
                "Convert its result, or give define_operator an output_type."
            )
        return output

    def tolerance(self, case: Case, expected: Array) -> Array | None:
        if self.allowed_error is None or expected.dtype.kind != "f":
            return None
        return np.asarray(self.allowed_error * np.maximum(np.abs(expected.astype(np.float64)), 1))

    def plan(self, dtype: str) -> Sequence[Sketch]:
        if draw_case := self.draw_case:
            return [lambda draw: draw_case(draw, dtype)] * 200
        shapes: list[Shape] = [(length,) for length in (*TAIL_LENGTHS, 64, 127, 256)]
        shapes += [(3, 5, 2, 4)[:rank] for rank in range(5)]
        return [partial(self._same_shapes, dtype, shape) for shape in shapes] * 4

    def _same_shapes(self, dtype: str, shape: Shape, draw: Draw) -> Case:
        inputs = [draw.tensor(shape, dtype, draw.quant(dtype)) for _ in self.inputs]
        return Case(self.name, *inputs, output=draw.quant(self.output_type or dtype))
