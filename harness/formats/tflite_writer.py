"""A case as a TFLite model of one operator."""

from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
import tflite

from harness.case import Case
from harness.errors import Unsupported
from harness.formats.tflite_schema import IDENTIFIER, OMITTED, SCHEMA_VERSION, codes
from harness.operators import TfliteForm
from harness.tensor import Shape, Tensor

_BUFFER_ALIGNMENT = 16
#: Circle is a fork of TFLite's schema, and still the same in all that our operators use.
_IDENTIFIERS = {"tflite": IDENTIFIER, "circle": b"CIR0"}


class _Operand(NamedTuple):
    name: str
    type: str
    shape: Shape
    scale: Any = None
    zero_point: int = 0
    axis: int = 0
    constant: bytes = b""


def fed_inputs(case: Case) -> list[Tensor]:
    """The tensors that the case's model takes as inputs, in order. It holds the others."""
    operator = case.operator
    named = zip(operator.inputs, case.inputs, strict=False)
    return [tensor for name, tensor in named if name not in operator.constants]


def to_tflite(case: Case) -> bytes:
    """The model, without the data of `fed_inputs(case)`."""
    return _model(case, Tensor.tobytes, IDENTIFIER)


def to_hollow_model(case: Case, format: str) -> bytes:
    """The model for a target that has the inputs' data already, and binds it to the first tensors.

    A constant input keeps one byte, by which a runtime knows that it is constant.
    """
    return _model(case, lambda tensor: b"\0", _IDENTIFIERS[format])


def _model(case: Case, data_of: Callable[[Tensor], bytes], identifier: bytes) -> bytes:
    form = _form(case)
    operands = [*_inputs(case, data_of), *_attribute_operands(case, form), _output(case)]
    index = {operand.name: position for position, operand in enumerate(operands)}
    wiring = [index.get(name, OMITTED) for name in form.operands or case.operator.inputs]
    while wiring[-1] == OMITTED:
        wiring.pop()
    given = case.operator.inputs[: len(case.inputs)]
    fed = [index[name] for name in given if name not in case.operator.constants]

    builder = flatbuffers.Builder(1024 + sum(len(operand.constant) for operand in operands))
    buffers = [_buffer(builder, b"")]  # by convention, for every tensor that is not constant
    tensors = []
    for operand in operands:
        tensors.append(_tensor(builder, operand, len(buffers) if operand.constant else 0))
        if operand.constant:
            buffers.append(_buffer(builder, operand.constant))
    outputs = _ints(builder, [len(operands) - 1])
    operator = _table(
        builder,
        "Operator",
        Inputs=_ints(builder, wiring),
        Outputs=outputs,
        **_options(builder, case, form),
    )
    subgraph = _table(
        builder,
        "SubGraph",
        Tensors=_tables(builder, tensors),
        Inputs=_ints(builder, fed),
        Outputs=outputs,
        Operators=_tables(builder, [operator]),
    )
    model = _table(
        builder,
        "Model",
        Version=SCHEMA_VERSION,
        OperatorCodes=_tables(builder, [_operator_code(builder, case, form)]),
        Subgraphs=_tables(builder, [subgraph]),
        Buffers=_tables(builder, buffers),
    )
    builder.Finish(model, identifier)
    return bytes(builder.Output())


def _form(case: Case) -> TfliteForm:
    form = case.operator.tflite
    if form is None:
        raise Unsupported(f"{case.op} has no TFLite form, so it cannot be written as a model.")
    stored = {*form.fields, *form.operands, "dtype", "shape", "output_shape"}
    if not stored.issuperset(case.attributes.__struct_fields__):
        for name in case.attributes.changed().keys() - stored:
            raise Unsupported(f"A TFLite model has no place for attribute {name!r} of {case.op}.")
    return form


def _inputs(case: Case, data_of: Callable[[Tensor], bytes]) -> Iterator[_Operand]:
    operator = case.operator
    named = dict(zip(operator.inputs, case.inputs, strict=False))
    for name, tensor in named.items():
        scale, zero_point = (tensor.scale, tensor.zero_point) if tensor.quant else (None, 0)
        if name == "bias" and scale is None and case.inputs[0].quant and named["weights"].quant:
            # No kernel uses a bias's scale, but the runtimes check it.
            with np.errstate(over="ignore", under="ignore"):
                scale = case.inputs[0].scale * named["weights"].scale
        axis = (operator.channel_axis or 0) if name == "weights" else 0
        constant = data_of(tensor) if name in operator.constants else b""
        yield _Operand(name, tensor.type, tensor.shape, scale, zero_point, axis, constant)


def _attribute_operands(case: Case, form: TfliteForm) -> Iterator[_Operand]:
    for name in form.operands:
        if name not in case.operator.inputs:
            derive = form.derived.get(name)
            value = np.array(derive(case) if derive else getattr(case.attributes, name), "<i4")
            yield _Operand(name, "int32", value.shape, constant=value.tobytes())


def _output(case: Case) -> _Operand:
    quant = (case.output.scale, case.output.zero_point) if case.output else (None, 0)
    return _Operand("output", case.output_type, case.output_shape, *quant)


def _version(case: Case, form: TfliteForm) -> int:
    traits = {case.dtype, *case.attributes.changed()}
    for name, tensor in zip_longest(case.operator.inputs, case.inputs):
        traits.update((name, f"{tensor.type} {name}") if tensor else (f"no {name}",))
    if len(case.output_shape) >= 5:
        traits.add("rank 5")
    needs = form.versions.items()
    return max((v for t, v in needs if (t(case) if callable(t) else t in traits)), default=1)


def _operator_code(builder: Any, case: Case, form: TfliteForm) -> int:
    builtins = codes("BuiltinOperator")
    code = builtins.get(case.op, builtins["custom"])
    custom = {} if case.op in builtins else {"CustomCode": builder.CreateString(case.op)}
    return _table(
        builder,
        "OperatorCode",
        # Runtimes from before late 2020 read only this byte.
        DeprecatedBuiltinCode=min(code, builtins["placeholder_for_greater_op_codes"]),
        BuiltinCode=code,
        Version=_version(case, form),
        **custom,
    )


def _options(builder: Any, case: Case, form: TfliteForm) -> dict[str, int]:
    if form.table is None:
        return {}
    given = {field: getattr(case.attributes, name) for name, field in form.fields.items()}
    given |= {field: get(case) for field, get in form.derived.items() if field not in form.operands}
    values: dict[str, Any] = dict(form.fixed)
    for field, value in given.items():
        if isinstance(field, tuple):
            values.update(zip(field, value, strict=True))
        elif isinstance(value, tuple):
            values[field] = _ints(builder, value)
        else:
            values[field] = codes(field)[value] if isinstance(value, str) else value
    return {
        "BuiltinOptionsType": getattr(tflite.BuiltinOptions, form.table),
        "BuiltinOptions": _table(builder, form.table, **values),
    }


def _tensor(builder: Any, operand: _Operand, buffer: int) -> int:
    quantization = 0
    if operand.scale is not None:
        scales = np.array(operand.scale, np.float32, ndmin=1)
        quantization = _table(
            builder,
            "QuantizationParameters",
            Scale=builder.CreateNumpyVector(scales),
            ZeroPoint=builder.CreateNumpyVector(np.full(scales.size, operand.zero_point, np.int64)),
            QuantizedDimension=operand.axis if scales.size > 1 else 0,
        )
    return _table(
        builder,
        "Tensor",
        Shape=_ints(builder, operand.shape),
        Buffer=buffer,
        Name=builder.CreateString(operand.name),
        Quantization=quantization,
        Type=codes("TensorType")[operand.type],
    )


def _buffer(builder: Any, data: bytes) -> int:
    if not data:
        return _table(builder, "Buffer")
    builder.Prep(_BUFFER_ALIGNMENT, len(data))
    return _table(builder, "Buffer", Data=builder.CreateByteVector(data))


def _table(builder: Any, table: str, /, **fields: Any) -> int:
    """What the fields point to must be built first, which evaluating the arguments sees to."""
    getattr(tflite, f"{table}Start")(builder)
    for field, value in fields.items():
        getattr(tflite, f"{table}Add{field}")(builder, value)
    return int(builder.EndObject())


def _ints(builder: Any, values: Sequence[int]) -> int:
    return int(builder.CreateNumpyVector(np.array(values, np.int32)))


def _tables(builder: Any, offsets: Sequence[int]) -> int:
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return int(builder.EndVector())
