"""A library's accepted bugs, each with a condition on the cases that may show it."""

import ast
from functools import cache
from math import prod
from types import CodeType, SimpleNamespace

from harness.attributes import fields
from harness.case import Case
from harness.errors import FileError, unknown
from harness.fault_kinds import FaultKind
from harness.operators import Operator, find_operator
from harness.tensor import Quant, Shape
from harness.toml_files import Section

#: Comparisons, logic, arithmetic and indexing. There are no calls, so a condition runs no code.
_SYNTAX = (
    *(ast.Expression, ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare, ast.boolop, ast.unaryop),
    *(ast.cmpop, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Constant),
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Slice, ast.Tuple, ast.List, ast.Load),
)
_TENSOR_FACTS = ("type", "shape", "rank", "size", "scale", "zero_point", "per_channel")


class KnownFault(Section, frozen=True, kw_only=True):
    op: str
    kind: FaultKind | tuple[FaultKind, ...]
    when: str
    reason: str = ""
    #: The boards or cores that have the fault, if not all do.
    boards: tuple[str, ...] = ()

    @property
    def kinds(self) -> tuple[FaultKind, ...]:
        return (self.kind,) if isinstance(self.kind, str) else self.kind

    def check(self) -> None:
        _compiled(self.when, find_operator(self.op))

    def covers(self, case: Case) -> bool:
        if case.op != self.op.lower():
            return False
        try:
            return bool(
                eval(_compiled(self.when, case.operator), {"__builtins__": {}}, _facts(case))
            )
        except IndexError, AttributeError:
            return False  # it speaks of an axis or an input that this case lacks
        except (TypeError, ArithmeticError) as error:
            raise FileError(f"The condition {self.when!r} cannot be worked out: {error}.") from None

    def __str__(self) -> str:
        reason = f" ({self.reason})" if self.reason else ""
        return f"{self.op}: {' or '.join(self.kinds)} when {self.when}{reason}"


@cache
def _compiled(condition: str, operator: Operator) -> CodeType:
    names = ("dtype", "broadcast", "output", *operator.inputs, *fields(operator.attributes))
    try:
        tree = ast.parse(" ".join(condition.split()), mode="eval")
    except (SyntaxError, ValueError, RecursionError) as error:
        raise FileError(f"The condition {condition!r} is not an expression: {error}.") from None
    for node in ast.walk(tree):
        if not isinstance(node, _SYNTAX):
            raise FileError(
                f"The condition {condition!r} may only compare, index and do arithmetic, "
                f"not use {type(node).__name__}."
            )
        if isinstance(node, ast.Name) and node.id not in names:
            raise FileError(unknown(f"name in a condition on {operator.name}:", node.id, names))
        if isinstance(node, ast.Attribute) and node.attr not in _TENSOR_FACTS:
            raise FileError(unknown("fact about a tensor:", node.attr, _TENSOR_FACTS))
    return compile(tree, "<condition>", "eval")


def _facts(case: Case) -> dict[str, object]:
    facts: dict[str, object] = dict.fromkeys(case.operator.inputs) | case.attributes.as_dict()
    for name, tensor in zip(case.operator.inputs, case.inputs, strict=False):
        facts[name] = _tensor_facts(tensor.type, tensor.shape, tensor.quant)
    return facts | {
        "output": _tensor_facts(case.output_type, case.output_shape, case.output),
        "dtype": case.dtype,
        "broadcast": case.operator.pointwise and len({t.shape for t in case.inputs}) > 1,
    }


def _tensor_facts(type: str, shape: Shape, quant: Quant | None) -> SimpleNamespace:
    return SimpleNamespace(
        type=type,
        shape=shape,
        rank=len(shape),
        size=prod(shape),
        scale=float(quant.scale.max()) if quant else 0.0,
        zero_point=quant.zero_point if quant else 0,
        per_channel=bool(quant and quant.per_channel),
    )
