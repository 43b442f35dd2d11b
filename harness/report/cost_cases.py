"""The one case on which each kernel's cost is measured.

They are written out here, not drawn from the generators, so that improving a generator does not
end the life of every baseline. A changed case gets a new fingerprint, and is not compared.
"""

import json
import zlib
from collections.abc import Callable

import numpy as np

from harness.case import Case
from harness.ops.generation import generate
from harness.ops.recipes import noise
from harness.tensor import QUANTIZED, Quant, Shape, Tensor

_IMAGE = (1, 8, 8, 8)
#: For an operator of the user's: which generated cases to choose from.
_CANDIDATES, _ROOM = 32, 12 * 1024


def cost_case(op: str, dtype: str) -> Case:
    """Depends on nothing else: not the seed, the effort or the board."""
    if make := _MAKERS.get(op):
        return make(op, dtype)
    cases = generate(op, dtype, _CANDIDATES, seed=0, room=_ROOM)
    return max(cases, key=lambda case: case.operator.work(case))


def fingerprint(case: Case) -> str:
    """Of the case's values, not of how this release prints them."""

    def numbers(quant: Quant | None) -> object:
        return quant and (np.ravel(quant.scale).tolist(), quant.zero_point)

    inputs = [(t.type, t.shape, numbers(t.quant), zlib.crc32(t.tobytes())) for t in case.inputs]
    parts = (case.op, inputs, numbers(case.output), case.attributes.changed())
    return f"{zlib.crc32(json.dumps(parts, sort_keys=True).encode()):08x}"


def _quant(dtype: str, scale: float, zero_point: int = -3) -> Quant | None:
    """Given as for int8, and covering the same real range in the other types."""
    if dtype not in QUANTIZED:
        return None
    if dtype == "int16":
        return Quant(scale / 256, 0)
    return Quant(scale, zero_point + 128 * (dtype == "uint8"))


def _tensor(dtype: str, seed: int, shape: Shape = _IMAGE, quant: Quant | None = None) -> Tensor:
    seed <<= 16  # close seeds give the same noise, shifted
    if dtype in QUANTIZED:
        return noise(shape, dtype, quant or _quant(dtype, 0.05), seed)
    codes = noise(shape, "int16", None, seed).data
    values = {"float32": codes / 8192, "bool": codes > 0}.get(dtype, codes)
    return Tensor(values.astype(dtype), quant)


def _unscaled(**attributes: object) -> Callable[[str, str], Case]:
    return lambda op, dtype: Case(op, _tensor(dtype, 1), output=None, **attributes)


def _rescaling(op: str, dtype: str) -> Case:
    return Case(op, _tensor(dtype, 1), output=_quant(dtype, 0.03, -20))


def _pair(op: str, dtype: str) -> Case:
    return Case(op, _tensor(dtype, 1), _tensor(dtype, 2))


def _arithmetic(op: str, dtype: str) -> Case:
    b = _tensor(dtype, 2, quant=_quant(dtype, 0.03, 7))
    return Case(op, _tensor(dtype, 1), b, output=_quant(dtype, 0.19 if op == "mul" else 0.07))


def _saturating(op: str, dtype: str) -> Case:
    output = _quant(dtype, 1 / 128, 0) if op == "tanh" else _quant(dtype, 1 / 256, -128)
    rows = _tensor(dtype, 1, (8, 16))
    return Case(op, rows, output=Quant(2**-15) if dtype == "int16" else output)


def _quantize(op: str, dtype: str) -> Case:
    source = _tensor(dtype, 1, quant=Quant(0.0001) if dtype == "int32" else None)
    return Case(op, source, output=_quant("int8", 0.07), dtype="int8")


def _weighted(input: Shape, weights: Shape, channels: int) -> Callable[[str, str], Case]:
    def make(op: str, dtype: str) -> Case:
        kind = "int8" if dtype == "int16" else dtype
        quant = _quant(kind, 0.004, 0)
        if kind == "int8" and len(weights) == 4:
            quant = Quant([0.004 + channel / 8192 for channel in range(channels)])
        bias_type = {"float32": "float32", "int16": "int64"}.get(dtype, "int32")
        operands = (
            _tensor(dtype, 1, input),
            _tensor(kind, 2, weights, quant),
            _tensor(bias_type, 3, (channels,)),
        )
        return Case(op, *operands, output=_quant(dtype, 0.3))

    return make


def _matmul(op: str, dtype: str) -> Case:
    a, b = _tensor(dtype, 1, (2, 8, 32)), _tensor(dtype, 2, (2, 32, 8))
    return Case(op, a, b, output=_quant(dtype, 1.9))


_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_MAKERS = {
    **dict.fromkeys(("add", "sub", "mul"), _arithmetic),
    **dict.fromkeys((*_COMPARISONS, "minimum", "maximum", "concatenation"), _pair),
    **dict.fromkeys(("relu", "relu6", "leaky_relu", "mean"), _rescaling),
    **dict.fromkeys(("logistic", "tanh", "softmax"), _saturating),
    **dict.fromkeys(("average_pool_2d", "max_pool_2d"), _unscaled(filter=(2, 2), stride=(2, 2))),
    **dict.fromkeys(("dequantize", "reshape"), _unscaled()),
    **dict.fromkeys(("conv_2d", "transpose_conv"), _weighted((1, 6, 6, 8), (8, 3, 3, 8), 8)),
    "depthwise_conv_2d": _weighted(_IMAGE, (1, 3, 3, 8), 8),
    "fully_connected": _weighted((1, 128), (16, 128), 16),
    "batch_matmul": _matmul,
    "quantize": _quantize,
    "pad": _unscaled(paddings=((0, 0), (1, 1), (1, 1), (0, 0))),
    "transpose": _unscaled(perm=(0, 3, 1, 2)),
}
