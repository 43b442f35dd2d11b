"""A .tflite file as plain data. Every offset is followed here, so damage shows at once."""

import struct
from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tflite

from harness.errors import FileError
from harness.formats.files import read_bytes
from harness.formats.tflite_schema import (
    IDENTIFIER,
    OMITTED,
    SCHEMA_VERSION,
    codes,
    name_of,
    options_table,
)
from harness.tensor import MAX_ELEMENTS, TYPE_BITS, Array, Quant, Shape

MAX_TENSORS = 10_000
MAX_OPERATORS = 10_000
MAX_OPERANDS = 1_000
MAX_DIMENSIONS = 32
MAX_NAME_BYTES = 1 << 16
#: Lower than for a constant, whose size the file's own length vouches for.
MAX_ACTIVATION_ELEMENTS = 1 << 24
#: The inputs and outputs of all layers together: each is held in memory while a model is tested.
MAX_TOTAL_ELEMENTS = 1 << 28
_NAME_BYTES_KEPT = 1024

# What the flatbuffers library and numpy raise for an offset or a length that leaves the file.
_DAMAGE = (struct.error, ValueError, TypeError, IndexError, OverflowError)


class Slot(NamedTuple):
    """A tensor as the model declares it."""

    name: str
    type: str
    #: The shape for which a runtime allocates. A dynamic dimension is 1 here, or rarely -1.
    shape: Shape
    scales: Array
    zero_points: Array
    quantized_axis: int
    #: The stored bytes of a constant; empty for any other tensor.
    constant: Array
    #: How it is stored, if not as plain values: "sparse", ...
    encoding: str | None
    #: Whether it holds state from one run to the next, as an LSTM's cell does.
    variable: bool

    @property
    def static_shape(self) -> Shape:
        return tuple(map(abs, self.shape))

    @property
    def label(self) -> str:
        """For messages. A converter joins the names of all the nodes that it has fused."""
        return repr(self.name if len(self.name) <= 64 else f"...{self.name[-61:]}")

    def quant(self) -> Quant:
        return Quant(self.scales, self.zero_points if self.zero_points.size else 0)

    def admits(self, shape: Shape) -> bool:
        pairs = zip(self.shape, shape, strict=False)
        return len(shape) == len(self.shape) and all(ours in (-1, given) for ours, given in pairs)

    def __str__(self) -> str:
        return f"{self.type}{list(self.shape)}"


class Node(NamedTuple):
    op: str
    custom: bool
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    table: str
    options: dict[str, Any]


class Graph(NamedTuple):
    """The main subgraph. Others run only through operators, such as WHILE, that we lack."""

    slots: Sequence[Slot]
    nodes: Sequence[Node]
    inputs: tuple[int, ...]


def read_graph(path: Path) -> Graph:
    content = read_bytes(path, "TFLite model", IDENTIFIER, at=4)
    try:
        return _Reader(path, content).graph()
    except _DAMAGE:
        raise FileError(f"{path} is damaged or cut short. Get a fresh copy.") from None


class _Reader:
    def __init__(self, path: Path, content: bytes) -> None:
        self._path = path
        self._content = content
        self._model = tflite.Model.GetRootAs(content)

    def graph(self) -> Graph:
        if (version := self._model.Version()) != SCHEMA_VERSION:
            raise FileError(
                f"{self._path} has schema version {version}, not {SCHEMA_VERSION}. "
                "Convert the model again."
            )
        main = _entry(self._model, "Subgraphs", 0)
        tensors = self._limited(main.TensorsLength(), MAX_TENSORS, "tensors")
        operators = self._limited(main.OperatorsLength(), MAX_OPERATORS, "operators")
        if not operators:
            raise FileError(f"{self._path} has no operators, so there is nothing to verify.")
        slots = [self._slot(main.Tensors(index)) for index in range(tensors)]
        nodes = [self._node(main.Operators(index), tensors) for index in range(operators)]
        inputs = self._indices(main, "Inputs", tensors)
        self._indices(main, "Outputs", tensors)  # unused, but damage there counts too
        sizes = [prod(slot.static_shape) for slot in slots]
        operands = (i for node in nodes for i in node.inputs + node.outputs if i != OMITTED)
        total = sum(sizes[index] for index in operands) + sum(sizes[index] for index in inputs)
        self._limited(total, MAX_TOTAL_ELEMENTS, "elements in all its layers' tensors")
        graph = Graph(slots, nodes, inputs)
        self._check_order(graph)
        return graph

    def _check_order(self, graph: Graph) -> None:
        """Otherwise, weights that went missing would be made up from the seed, and pass."""
        known = {OMITTED, *graph.inputs}
        for position, node in enumerate(graph.nodes):
            for slot in (graph.slots[index] for index in node.inputs if index not in known):
                stateful = slot.variable or slot.type == "resource"
                if prod(slot.shape) and not (slot.constant.size or slot.encoding or stateful):
                    raise FileError(
                        f"In {self._path}, layer {position} reads tensor {slot.label} before "
                        "anything gives it a value. Convert the model again."
                    )
            known.update(node.outputs)

    def _limited(self, count: int, limit: int, what: str) -> int:
        if count > limit:
            raise FileError(
                f"{self._path} has {count:,} {what}, and the limit is {limit:,}. "
                "It is damaged, or too large for a microcontroller."
            )
        return count

    def _slot(self, tensor: Any) -> Slot:
        name = self._text(tensor.Name())
        type = name_of("TensorType", tensor.Type())
        self._limited(tensor.ShapeLength(), MAX_DIMENSIONS, f"dimensions in tensor {name!r}")
        shape = tuple(_vector(tensor, "Shape").tolist())
        if min(shape, default=0) < -1:
            raise ValueError("negative dimension")
        quant = tensor.Quantization()
        encoding = "sparse" if tensor.Sparsity() else None
        if quant and quant.DetailsType():
            encoding = "quantized in a custom way"
        constant = self._buffer(tensor.Buffer())
        limit = MAX_ELEMENTS if constant.size else MAX_ACTIVATION_ELEMENTS
        self._limited(abs(prod(filter(None, shape))), limit, f"elements in tensor {name!r}")
        if not encoding and 0 < constant.size * 8 < abs(prod(shape)) * TYPE_BITS.get(type, 0):
            raise FileError(
                f"In {self._path}, tensor {name!r} has {constant.size:,} bytes, too few for "
                f"{type}{list(shape)}. The file is damaged, or its weights are compressed."
            )
        scales, zero_points = _vector(quant, "Scale"), _vector(quant, "ZeroPoint")
        axis = quant.QuantizedDimension() if quant else 0
        return Slot(
            name, type, shape, scales, zero_points, axis, constant, encoding, tensor.IsVariable()
        )

    def _buffer(self, index: int) -> Array:
        if index == 0 and not self._model.BuffersLength():
            return np.empty(0, np.uint8)
        buffer = _entry(self._model, "Buffers", index)
        if buffer.Offset() > 1:  # stored after the flatbuffer; 1 is the converter's placeholder
            return np.frombuffer(self._content, np.uint8, buffer.Size(), buffer.Offset())
        return _vector(buffer, "Data")

    def _node(self, operator: Any, tensors: int) -> Node:
        entry = _entry(self._model, "OperatorCodes", operator.OpcodeIndex())
        code = _builtin_code(entry)
        custom = code == codes("BuiltinOperator")["custom"]
        op = self._text(entry.CustomCode()).lower() if custom else name_of("BuiltinOperator", code)
        inputs = self._indices(operator, "Inputs", tensors, lowest=OMITTED)
        outputs = self._indices(operator, "Outputs", tensors)
        return Node(op or "custom", custom, inputs, outputs, *self._options(operator))

    def _options(self, operator: Any) -> tuple[str, dict[str, Any]]:
        table, fields = options_table(operator.BuiltinOptionsType())
        stored = operator.BuiltinOptions()
        if not table or stored is None:
            return "", {}
        options = getattr(tflite, table)()
        options.Init(stored.Bytes, stored.Pos)
        values: dict[str, Any] = {}
        for field in fields:
            if hasattr(options, f"{field}AsNumpy"):
                values[field] = _vector(options, field)
            elif isinstance(value := getattr(options, field)(), int | float):
                values[field] = value
        return table, values

    def _indices(self, table: Any, field: str, tensors: int, lowest: int = 0) -> tuple[int, ...]:
        vector = _vector(table, field)
        self._limited(vector.size, MAX_OPERANDS, f"{field.lower()} in one list")
        indices = tuple(vector.tolist())
        if not all(lowest <= index < tensors for index in indices):
            raise IndexError(field)
        return indices

    def _text(self, stored: bytes | None) -> str:
        self._limited(len(stored or b""), MAX_NAME_BYTES, "bytes in a name")
        return (stored or b"")[:_NAME_BYTES_KEPT].decode(errors="replace")


def _builtin_code(entry: Any) -> int:
    """Old files have only the first field, and some tools write only the second.

    The package's BuiltinCode() answers with the first whenever the second is small.
    """
    second = entry._tab.Offset(10)
    newer = struct.unpack_from("<i", entry._tab.Bytes, entry._tab.Pos + second)[0] if second else 0
    return int(max(entry.DeprecatedBuiltinCode(), newer))


def _entry(table: Any, field: str, index: int) -> Any:
    """The generated accessors do not check an index."""
    if index >= getattr(table, f"{field}Length")():
        raise IndexError(field)
    return getattr(table, field)(index)


def _vector(table: Any, field: str) -> Array:
    """A view into the file, which numpy checks against its end."""
    values = getattr(table, f"{field}AsNumpy")() if table else None
    return values if isinstance(values, np.ndarray) else np.empty(0, np.uint8)
