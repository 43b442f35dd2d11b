"""Cases of every registered operator, and models as other tools would write them."""

import flatbuffers
import numpy as np
import pytest

from harness import Case, Quant, Tensor, generate
from harness.operators import all_operators

#: Taken on import, before any test can register an operator of its own.
OPERATORS = {
    name: operator
    for name, operator in sorted(all_operators().items())
    if type(operator).__module__.startswith("harness.") and operator.tflite
}
OPERATOR_TYPES = [(name, dtype) for name, op in OPERATORS.items() for dtype in op.types]


def sample_cases(op, count):
    """`count` small cases of each of the operator's types."""
    types = OPERATORS[op].types
    return [case for dtype in types for case in generate(op, dtype, count, seed=3, room=4096)]


def int4_case():
    """Nine weights, so that the last byte is half used."""
    weights = np.int8([[-8, 7, 0], [1, -1, 2], [3, -4, 5]])
    return Case(
        "fully_connected",
        Tensor(np.int8([[10, -20, 30]]), Quant(0.5, -3)),
        Tensor(weights, Quant(0.25), bits=4),
        Tensor(np.int32([5, -6, 7])),
        output=Quant(0.7, 2),
    )


def odd_floats():
    """NaNs with a sign and payloads, both zeros and infinities, and the ends of the range."""
    bits = [0x7FC00000, 0xFFC00001, 0x7F800001, 0, 1 << 31, 0x7F800000, 0xFF800000, 1, 0x7F7FFFFF]
    return np.uint32(bits).view(np.float32)


class Draft:
    """A model made with LiteRT's own object API, which shares no code with our writer."""

    def __init__(self):
        self.schema = schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model = schema.ModelT(
            version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()]
        )

    def tensor(self, name, type, shape, scale=None, zero_point=0, axis=0, data=None, **fields):
        schema = self.schema
        tensor = schema.TensorT(shape, getattr(schema.TensorType, type.upper()), 0, name, **fields)
        if scale is not None:
            scales = np.ravel(scale).tolist()
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=[zero_point] * len(scales), quantizedDimension=axis
            )
        if data is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(np.frombuffer(data.tobytes(), np.uint8)))
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, name, data, scale=None, axis=0):
        return self.tensor(name, data.dtype.name, list(data.shape), scale, axis=axis, data=data)

    def input(self, *declaration, **fields):
        self.graph.inputs.append(self.tensor(*declaration, **fields))
        return self.graph.inputs[-1]

    def layer(self, op, inputs, output, table=None, **options):
        """An `op` that the schema lacks is a custom one."""
        schema = self.schema
        code = getattr(schema.BuiltinOperator, op, schema.BuiltinOperator.CUSTOM)
        custom = None if hasattr(schema.BuiltinOperator, op) else op
        operator = schema.OperatorT(len(self.model.operatorCodes), inputs, [output])
        if table:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            operator.builtinOptions = getattr(schema, f"{table}T")(**options)
        self.model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), custom, 1, code))
        self.graph.operators.append(operator)
        self.graph.outputs = [output]
        return output

    def to_bytes(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self, path):
        path.write_bytes(self.to_bytes())
        return path


def chain(middle="MAXIMUM"):
    """x + k, then `middle` of that and y, then times x."""
    draft = Draft()
    x = draft.input("x", "int8", [2, 3], 0.5, -1)
    y = draft.input("y", "int8", [2, 3], 0.75, 4)
    k = draft.constant("k", np.int8([5, -6, 7]), 0.25)
    total = draft.layer("ADD", [x, k], draft.tensor("sum", "int8", [2, 3], 0.75, 4), "AddOptions")
    best = draft.layer(middle, [total, y], draft.tensor("best", "int8", [2, 3], 0.75, 4))
    draft.layer("MUL", [best, x], draft.tensor("product", "int8", [2, 3], 40.0), "MulOptions")
    return draft


def network():
    """A convolution with a scale per channel, a reshape, and a dense layer with no bias."""
    draft = Draft()
    random = np.random.default_rng(0)
    image = draft.input("image", "int8", [1, 4, 5, 2], 0.1, -5, shapeSignature=[-1, 4, 5, 2])
    scales = np.float32([0.01, 0.02, 0.03])
    kernel = draft.constant("kernel", random.integers(-127, 128, (3, 2, 3, 2), np.int8), scales)
    bias = draft.constant("bias", np.int32([100, -200, 300]), scales * np.float32(0.1))
    maps = draft.tensor("maps", "int8", [1, 2, 5, 3], 0.6, 3, shapeSignature=[-1, 2, 5, 3])
    draft.layer("CONV_2D", [image, kernel, bias], maps, "Conv2DOptions", strideH=2, strideW=1)
    flat = draft.tensor("flat", "int8", [1, 30], 0.6, 3)
    draft.layer("RESHAPE", [maps, draft.constant("shape", np.int32([-1, 30]))], flat)
    weights = draft.constant("weights", random.integers(-127, 128, (4, 30), np.int8), 0.01)
    scores = draft.tensor("scores", "int8", [1, 4], 3.0)
    draft.layer("FULLY_CONNECTED", [flat, weights, -1], scores, "FullyConnectedOptions")
    return draft
