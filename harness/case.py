"""A case: one operator, with its inputs and attributes."""

from collections.abc import Sequence
from math import prod
from typing import Any

from harness.errors import InvalidCase
from harness.operators import find_operator
from harness.tensor import MAX_ELEMENTS, MAX_RANK, TYPE_BITS, Quant, Tensor, checked_quant


class Case:
    """What a TFLite operator is: tensors, the output's quantization, and attributes."""

    __slots__ = ("attributes", "inputs", "operator", "output", "output_shape", "output_type")

    def __init__(
        self, op: str, *inputs: Tensor | None, output: Quant | None = None, **attributes: object
    ) -> None:
        self.operator = operator = find_operator(op)
        while inputs and inputs[-1] is None:
            inputs = inputs[:-1]
        self.inputs = self._checked(inputs)
        self.attributes: Any = operator.attributes.parse(operator.name, attributes)
        if output is None and operator.keeps_quantization:
            output = self.inputs[0].quant
        self.output = output
        if output is not None and checked_quant(output).per_channel:
            raise InvalidCase(f"The output of {self.op} has one scale, not one per channel.")
        self.output_shape, self.output_type = operator.infer(self)
        if len(self.output_shape) > MAX_RANK or not 0 < prod(self.output_shape) <= MAX_ELEMENTS:
            raise InvalidCase(
                f"The output of {self.op} would have shape {list(self.output_shape)}. A tensor "
                f"has at most {MAX_RANK} dimensions and 1 to {MAX_ELEMENTS:,} elements."
            )
        if output is not None:
            output.check_fits(self.output_type)

    def _checked(self, inputs: Sequence[Any]) -> tuple[Tensor, ...]:
        operator = self.operator
        most = len(operator.inputs)
        if not operator.required <= len(inputs) <= most:
            count = most if most == operator.required else f"{operator.required} to {most}"
            raise InvalidCase(f"{self.op} takes {count} input(s), not {len(inputs)}.")
        for name, tensor in zip(operator.inputs, inputs, strict=False):
            if not isinstance(tensor, Tensor):
                raise InvalidCase(
                    f"Input {name!r} of {self.op} is a {type(tensor).__name__}. Wrap it in Tensor."
                )
            if tensor.quant is not None and tensor.quant.per_channel:
                self._check_channels(name, tensor)
        if inputs[0].type not in operator.types:
            raise InvalidCase(
                f"{self.op} does not take {inputs[0].type}. It takes {', '.join(operator.types)}."
            )
        return tuple(inputs)

    def _check_channels(self, name: str, tensor: Tensor) -> None:
        axis = {"weights": self.operator.channel_axis, "bias": 0}.get(name)
        if axis is None or axis >= tensor.data.ndim:
            raise InvalidCase(f"Input {name!r} of {self.op} has one scale, not one per channel.")
        if tensor.scale.size != tensor.shape[axis]:
            raise InvalidCase(
                f"Input {name!r} of {self.op} has {tensor.shape[axis]} channels along axis "
                f"{axis}, but {tensor.scale.size} scales. Give one scale, or one per channel."
            )

    @property
    def op(self) -> str:
        return self.operator.name

    @property
    def dtype(self) -> str:
        """The type of the first input, by which a kernel is chosen."""
        return self.inputs[0].type

    @property
    def output_bytes(self) -> int:
        return prod(self.output_shape) * TYPE_BITS[self.output_type] // 8

    def output_quant(self) -> Quant:
        if self.output is None:
            raise InvalidCase(f"{self.op} on {self.dtype} needs output=Quant(scale, zero_point).")
        return self.output

    def replace(self, inputs: Sequence[Tensor] | None = None, **changes: Any) -> Case:
        """A copy with other inputs, another `output`, or other attributes."""
        keywords = {"output": self.output, **self.attributes.as_dict(), **changes}
        return Case(self.op, *(self.inputs if inputs is None else inputs), **keywords)

    def __eq__(self, other: object) -> bool:
        parts = ("op", "inputs", "output", "attributes")
        return isinstance(other, Case) and all(getattr(self, p) == getattr(other, p) for p in parts)

    def __repr__(self) -> str:
        keywords = ({"output": self.output} if self.output else {}) | self.attributes.changed()
        arguments = [repr(self.op), *map(repr, self.inputs)]
        return f"Case({', '.join(arguments + [f'{k}={v!r}' for k, v in keywords.items()])})"


def checked_case(case: object) -> Case:
    if not isinstance(case, Case):
        raise InvalidCase(f"Expected a Case, not a {type(case).__name__}.")
    return case
