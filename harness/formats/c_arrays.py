"""A case as a C header for a Unity test, named in the manner of CMSIS-NN's test data."""

import re
import textwrap
from collections.abc import Iterator
from math import prod

import numpy as np

from harness.arithmetic.activations import activation_range
from harness.arithmetic.profiles import Profile, find_profile
from harness.attributes import fields
from harness.case import Case
from harness.ops.reference import golden
from harness.tensor import LIMITS, Array, Quant, Shape

_C_TYPES = {"float32": "float", "bool": "bool"}


def to_c_header(case: Case, profile: str | Profile = "tflm", name: str = "test_case") -> str:
    """Macros start with `name` in upper case, and arrays with it in lower case."""
    chosen = find_profile(profile)
    header = _Header(name)
    for role, tensor in zip(_roles(case), case.inputs, strict=False):
        header.shape(role, tensor.shape)
        # Kernels add the offset to an input, so it is the negated zero point.
        header.quantization(role, tensor.quant, offset_sign=-1)
        header.array(
            role, np.frombuffer(tensor.tobytes(), np.int8) if tensor.type == "int4" else tensor.data
        )
    expected = golden(case, chosen)
    header.shape("output", case.output_shape)
    header.define("dst_size", expected.size)
    header.quantization("output", case.output, offset_sign=1)
    if case.output_type in LIMITS:
        activation = getattr(case.attributes, "activation", "none")
        low, high = activation_range(activation, case.output_type, case.output)
        header.define("out_activation_min", low)
        header.define("out_activation_max", high)
    _attributes(header, case)
    for parameter, value in case.operator.parameters(case, chosen).items():
        if np.ndim(value):
            header.array(parameter, _narrowed(np.asarray(value)))
        else:
            header.define(parameter, int(value))
    header.array("output_ref", expected)
    if (tolerance := case.operator.tolerance(case, expected)) is not None:
        header.array("output_tolerance", np.broadcast_to(tolerance, expected.shape).astype("f4"))
    return header.text(f"{case.op} on {case.dtype}, with the arithmetic of {chosen}")


def _roles(case: Case) -> Iterator[str]:
    """input, or input1 and input2; constants keep their names."""
    operator = case.operator
    variables = [name for name in operator.inputs if name not in operator.constants]
    for name in operator.inputs:
        if name in operator.constants:
            yield name
        else:
            yield f"input{variables.index(name) + 1}" if len(variables) > 1 else "input"


def _attributes(header: _Header, case: Case) -> None:
    for name, field in fields(case.operator.attributes).items():
        value = getattr(case.attributes, name)
        if field.kind == "choice":
            header.define(f"{name}_{value}", 1)
        elif field.kind == "pair":
            header.define(f"{name}_y", value[0])
            header.define(f"{name}_x", value[1])
        elif field.kind == "list":
            header.initialiser(name, np.ravel(value).tolist())
        else:
            header.define(name, value if field.kind == "float" else int(value))


def _narrowed(values: Array) -> Array:
    """The golden model holds int32 values in int64 arrays."""
    return values.astype(np.int32) if values.dtype == np.int64 else values


class _Header:
    def __init__(self, name: str) -> None:
        self._prefix = re.sub(r"^(?![A-Za-z])", "case_", _identifier(name))
        self._macros: dict[str, str] = {}
        self._arrays: list[str] = []

    def define(self, name: str, value: float) -> None:
        literal = _literal(value)
        self._macros[name] = f"({literal})" if literal.startswith("-") else literal

    def initialiser(self, name: str, values: Shape) -> None:
        """An initialiser. C has no empty one, so a zero stands in for no values."""
        self.define(f"{name}_count", len(values))
        self._macros[name] = f"{{{', '.join(map(_literal, values or (0,)))}}}"

    def shape(self, role: str, shape: Shape) -> None:
        self.initialiser(f"{role}_shape", shape)
        self.define(f"{role}_size", prod(shape))
        if len(shape) <= 4:  # as cmsis_nn_dims has them
            for axis, extent in zip("nhwc", (1, 1, 1, 1, *shape)[-4:], strict=True):
                self.define(f"{role}_{axis}", extent)

    def quantization(self, role: str, quant: Quant | None, offset_sign: int) -> None:
        if quant is None:
            return
        self.define(f"{role}_offset", offset_sign * quant.zero_point)
        if quant.per_channel:
            self.array(f"{role}_scales", quant.scale)
        else:
            self.define(f"{role}_scale", float(quant.scale))

    def array(self, name: str, values: Array) -> None:
        c_type = _C_TYPES.get(values.dtype.name, f"{values.dtype.name}_t")
        items = ", ".join(map(_literal, values.ravel().tolist()))
        body = textwrap.fill(
            items, 100, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False
        )
        self._arrays.append(
            f"static const {c_type} {self._symbol(name).lower()}[{values.size}] = {{\n{body}\n}};"
        )

    def text(self, description: str) -> str:
        comment = re.sub(r"[^\w ,.-]", "_", description, flags=re.ASCII)
        macros = (f"#define {self._symbol(k).upper()} {v}" for k, v in self._macros.items())
        arrays = "\n\n".join(self._arrays)
        headers = ["math.h"] * bool(re.search(r"\b(NAN|INFINITY)\b", arrays))
        includes = (f"#include <{header}>" for header in (*headers, "stdbool.h", "stdint.h"))
        sections = (f"/* {comment}. */\n#pragma once", "\n".join(includes), "\n".join(macros))
        return "\n\n".join((*sections, arrays)) + "\n"

    def _symbol(self, name: str) -> str:
        return f"{self._prefix}_{_identifier(name)}"


def _identifier(text: str) -> str:
    return re.sub(r"\W", "_", text, flags=re.ASCII)


def _literal(value: float) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        # C reads this as the negation of a number that is too large.
        return "INT64_MIN" if value == LIMITS["int64"][0] else str(value)
    if not np.isfinite(value):
        return str(value).replace("nan", "NAN").replace("inf", "INFINITY")
    return f"{np.float32(value)!s}f"
