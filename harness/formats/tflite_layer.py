"""One operator of a model as a case: the inverse of tflite_writer."""

from collections.abc import Callable
from math import prod
from typing import Any, get_type_hints

import numpy as np

from harness.attributes import MAX_LIST, fields
from harness.case import Case
from harness.errors import InvalidCase, Unsupported
from harness.formats.tflite_graph import Graph, Node, Slot
from harness.formats.tflite_schema import OMITTED, codes, name_of
from harness.operators import Operator, TfliteForm, all_operators
from harness.tensor import QUANTIZED, TYPE_BITS, Array, Quant, Tensor


def layer_case(graph: Graph, node: Node, value_of: Callable[[int], Array]) -> Case:
    """`value_of` gives the data of a tensor that is not constant, by its index."""
    operator, form = _operator(node)
    names = form.operands or operator.inputs
    if any(index != OMITTED for index in node.inputs[len(names) :]) or len(node.outputs) != 1:
        raise Unsupported(
            f"{node.op} is modelled with up to {len(names)} input(s) and one output. "
            f"This one has {len(node.inputs)} and {len(node.outputs)}."
        )
    wired = {name: i for name, i in zip(names, node.inputs, strict=False) if i != OMITTED}
    for name in operator.inputs[: operator.required]:
        if name not in wired:
            raise InvalidCase(f"This {node.op} lacks its input {name!r}. Convert the model again.")
    slots = {name: graph.slots[index] for name, index in wired.items()}
    output = graph.slots[node.outputs[0]]
    _check_storage(node, slots | {"output": output})

    inputs: list[Tensor | None] = []
    for name in operator.inputs:
        if slot := slots.get(name):
            data = _constant(slot) if slot.constant.size else value_of(wired[name])
            quant = _quant(operator, name, slot)
            inputs.append(Tensor(data, quant, bits=TYPE_BITS[slot.type]))
        else:
            inputs.append(None)
    attributes = _options(operator, form, node) | _operand_attributes(operator, form, slots, output)
    case = Case(node.op, *inputs, output=_quant(operator, "output", output), **attributes)
    if case.output_type != output.type or not output.admits(case.output_shape):
        raise InvalidCase(
            f"The model declares the output of {node.op} as {output}, but its inputs give "
            f"{case.output_type}{list(case.output_shape)}. Convert it with static shapes."
        )
    _check_derived(case, form, node, slots)
    return case


def first_input(node: Node) -> int:
    """The tensor that a case has first, which a model may not: TRANSPOSE_CONV has it third."""
    operator = all_operators().get(node.op)
    operands = operator.tflite.operands if operator and operator.tflite else ()
    position = operands.index(operator.inputs[0]) if operator and operands else 0
    return node.inputs[position] if position < len(node.inputs) else OMITTED


def _operator(node: Node) -> tuple[Operator, TfliteForm]:
    operator = all_operators().get(node.op)
    # A custom operator may borrow a built-in one's name, and mean something else by it.
    borrowed = node.custom and node.op in codes("BuiltinOperator")
    if operator is None or operator.tflite is None or borrowed:
        raise Unsupported(
            f"There is no golden model of {'custom ' * node.custom}operator {node.op!r}. "
            "Add one with harness.define_operator."
        )
    return operator, operator.tflite


def _check_storage(node: Node, slots: dict[str, Slot]) -> None:
    for name, slot in slots.items():
        if slot.encoding or slot.type not in TYPE_BITS:
            raise Unsupported(
                f"Tensor {name!r} of {node.op} is {slot.encoding or slot.type}, "
                "which is not modelled."
            )
    if "weights" in slots and slots["output"].type == "float32" != slots["weights"].type:
        raise Unsupported(
            f"This {node.op} is hybrid: float32 with {slots['weights'].type} weights. "
            "Convert the model with full integer quantization, or with none."
        )


def _constant(slot: Slot) -> Array:
    count = prod(slot.static_shape)
    values: Array
    if slot.type == "int4":
        packed = slot.constant[: (count + 1) // 2].view(np.int8)
        values = np.stack([packed << 4 >> 4, packed >> 4], axis=-1).ravel()[:count]
    elif slot.type == "bool":
        values = slot.constant[:count] != 0
    else:
        values = np.frombuffer(slot.constant, np.dtype(slot.type).newbyteorder("<"), count)
    return values.reshape(slot.static_shape)


def _quant(operator: Operator, name: str, slot: Slot) -> Quant | None:
    """Only a conversion uses an int32's scale. Old files give those of a bias a wrong axis."""
    converted = slot.type == "int32" and "dtype" in fields(operator.attributes)
    if not (slot.type in (*QUANTIZED, "int4") or converted) or not slot.scales.any():
        return None
    channel_axis = operator.channel_axis if name == "weights" else None
    if slot.scales.size > 1 and len(slot.shape) > 1 and slot.quantized_axis != channel_axis:
        raise Unsupported(
            f"Tensor {slot.label} has a scale for each index of axis {slot.quantized_axis}, "
            "which this operator does not take."
        )
    return slot.quant()


def _options(operator: Operator, form: TfliteForm, node: Node) -> dict[str, Any]:
    # Where the table is missing, the runtimes take every field as zero.
    stored = node.options if node.table == form.table else {}
    for field, honoured in form.fixed.items():
        if stored.get(field, honoured) != honoured:
            raise Unsupported(f"{node.op} with {field} = {stored[field]} is not modelled.")
    declared = fields(operator.attributes)
    attributes: dict[str, Any] = {}
    for name, source in form.fields.items():
        if isinstance(source, tuple):
            attributes[name] = tuple(stored.get(field, 0) for field in source)
        elif choices := declared[name].choices:
            attributes[name] = choice = name_of(source, stored.get(source, 0))
            if choice not in choices:
                raise Unsupported(f"{node.op} with {name} {choice.upper()} is not modelled.")
        elif declared[name].kind == "list":
            attributes[name] = _list(node.op, name, stored.get(source, np.empty(0, np.int32)))
        else:
            is_flag = get_type_hints(operator.attributes)[name] is bool
            value = stored.get(source, 0)
            attributes[name] = bool(value) if is_flag else value
    return attributes


def _operand_attributes(
    operator: Operator, form: TfliteForm, slots: dict[str, Slot], output: Slot
) -> dict[str, Any]:
    attributes: dict[str, Any] = {}
    for name in fields(operator.attributes):
        slot = slots.get(name)
        constant = slot is not None and (slot.constant.size or not prod(slot.shape))
        if name == "dtype":
            attributes[name] = output.type
        elif name in ("shape", "output_shape"):
            stated = _list(operator.name, name, _constant(slot)) if slot and constant else [-1]
            explicit = isinstance(stated, list) and -1 not in stated
            attributes[name] = stated if explicit else _stretched(output, slots[operator.inputs[0]])
        elif slot and constant:
            attributes[name] = _list(operator.name, name, _constant(slot))
        elif name in form.operands:
            raise Unsupported(f"{operator.name} is modelled only with constant {name}.")
    return attributes


def _check_derived(case: Case, form: TfliteForm, node: Node, slots: dict[str, Slot]) -> None:
    for name, derive in form.derived.items():
        slot = slots.get(name)
        stated = _constant(slot) if slot and slot.constant.size else node.options.get(name, 0)
        # Zero leaves a field unstated, and -1 a dimension.
        if not np.any(stated) or -1 in np.ravel(stated):
            continue
        if not np.array_equal(stated, derive(case)):
            raise InvalidCase(
                f"The model's {name} for {node.op} is {stated}, but its tensors give "
                f"{derive(case)}. Convert the model again."
            )


def _stretched(output: Slot, source: Slot) -> list[int]:
    """The output's shape, in which a -1 takes up the rest of the source's elements."""
    rest = prod(source.static_shape) // max(prod(output.static_shape), 1)
    return [rest if size == -1 else size for size in output.shape]


def _list(op: str, name: str, values: Array) -> Any:
    if values.size > MAX_LIST:
        raise Unsupported(f"{op} is modelled with up to {MAX_LIST} numbers in {name}.")
    return values.tolist()
