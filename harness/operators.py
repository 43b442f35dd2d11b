"""What an operator must supply, and the register of those that exist."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from math import prod
from typing import TYPE_CHECKING

from harness.attributes import Attributes
from harness.errors import InvalidCase, unknown

if TYPE_CHECKING:
    from harness.arithmetic.profiles import Profile
    from harness.case import Case
    from harness.ops.draw import Draw
    from harness.tensor import Array, Shape

#: Fixes what a case must cover, and draws the rest.
Sketch = Callable[["Draw"], "Case"]


@dataclass(frozen=True)
class TfliteForm:
    """How an operator is stored in a TFLite model."""

    #: The name of its options table in the schema.
    table: str | None = None
    #: For each attribute in that table, the schema's field; for a Pair, those of height and width.
    fields: Mapping[str, str | tuple[str, str]] = field(default_factory=dict)
    #: Schema fields that we do not model, with the only value that we can honour.
    fixed: Mapping[str, int] = field(default_factory=dict)
    #: The model's operands, in order, if they are not just the operator's inputs. Each is the
    #: name of an input, or of an attribute that the model keeps in a constant int32 tensor.
    operands: tuple[str, ...] = ()
    #: Schema fields and constant operands whose value follows from the case. They are always
    #: written from here. A model may leave such a field at 0, but may not contradict it.
    derived: Mapping[str, Callable[[Case], int | Shape]] = field(default_factory=dict)
    #: The operator version that each trait of a case calls for; the highest is written. A trait is
    #: the first input's type ("int16"), an input ("bias", "no bias", "int4 weights"), the name of
    #: an attribute that is not at its default, "rank 5" (or more), or a test of the case.
    versions: Mapping[str | Callable[[Case], bool], int] = field(default_factory=dict)


#: The versions in which most operators gained these types.
USUAL_VERSIONS: Mapping[str | Callable[[Case], bool], int] = {"int8": 2, "int16": 3}


class Operator(ABC):
    #: TFLite's name, in lower case.
    name: str
    #: The types that its first input can have.
    types: tuple[str, ...]
    #: The names of its inputs, of which the first `required` must be given.
    inputs: tuple[str, ...] = ("input",)
    required: int = 1
    #: The inputs that a model holds as constants.
    constants: tuple[str, ...] = ()
    #: The axis of the input named "weights" along which it may have a scale per channel.
    channel_axis: int | None = None
    attributes: type[Attributes] = Attributes
    #: Whether each output element depends only on the input elements at the same place.
    pointwise: bool = False
    #: Whether values pass through unscaled, so that the output takes the input's quantization.
    keeps_quantization: bool = False
    tflite: TfliteForm | None = TfliteForm()

    @abstractmethod
    def infer(self, case: Case) -> tuple[Shape, str]:
        """The output's shape and type. Raises InvalidCase if the case's parts do not fit."""

    @abstractmethod
    def compute(self, case: Case, profile: Profile) -> Array:
        """The golden output. Raises UndefinedCase if these values have none."""

    @abstractmethod
    def plan(self, dtype: str) -> Sequence[Sketch]:
        """One round of cases, which between them reach every kind of fault that we know."""

    def tabulates(self, case: Case, profile: Profile) -> bool:
        """Whether large cases use a table, which `compute` fills from inputs that broadcast."""
        return True

    def tolerance(self, case: Case, expected: Array) -> Array | None:
        """How far each element may be from `expected`, or None if it must match exactly."""
        return None

    def parameters(self, case: Case, profile: Profile) -> dict[str, int | Array]:
        """The multipliers and shifts that a runtime would derive, for export to a C test."""
        return {}

    def work(self, case: Case) -> int:
        """About how many multiplications a plain kernel needs. Deadlines grow with it."""
        return max(prod(case.output_shape), case.inputs[0].data.size)


_operators: dict[str, Operator] = {}


def register(*operators: Operator) -> None:
    for operator in operators:
        if operator.name in _operators:
            raise InvalidCase(f"There is already an operator {operator.name!r}. Pick another name.")
        _operators[operator.name] = operator


@cache
def all_operators() -> Mapping[str, Operator]:
    """A live view: operators registered later appear in it."""
    for module in pkgutil.iter_modules(import_module("harness.ops").__path__):
        import_module(f"harness.ops.{module.name}")
    return _operators


def find_operator(name: str) -> Operator:
    operators = all_operators()
    if operator := operators.get(str(name).lower()):
        return operator
    raise InvalidCase(unknown("operator", name, operators))
