"""An operator's attributes: declared once, then checked in Python and read as a struct in C."""

import re
import struct
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from harness.errors import InvalidCase, unknown

MAX_LIST = 12

Activation = Literal["none", "relu", "relu_n1_to_1", "relu6"]
Padding = Literal["same", "valid"]
Positive = Annotated[int, msgspec.Meta(ge=1, lt=1 << 31)]
#: Height, then width. One number stands for both.
Pair = tuple[Positive, Positive]


class Field(NamedTuple):
    name: str
    kind: Literal["int", "float", "choice", "pair", "list"]
    choices: tuple[str, ...] = ()


class Attributes(msgspec.Struct, frozen=True, kw_only=True):
    """Fields may be int, bool, float, a Literal of strings, a Pair, or a tuple[..., ...] of ints.

    The last reaches C as a flat `kh_list`, even if its items are tuples themselves.
    """

    @classmethod
    def parse(cls, op: str, given: Mapping[str, object]) -> Self:
        declared = fields(cls)
        values = {}
        for name, value in given.items():
            if name not in declared:
                raise InvalidCase(unknown(f"attribute of {op}", name, declared))
            values[name] = _normalised(declared[name], value)
        try:
            return msgspec.convert(values, cls)
        except msgspec.ValidationError as error:
            raise InvalidCase(f"Bad attribute of {op}: {error}".replace("`$.", "`")) from None

    def as_dict(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)

    def changed(self) -> dict[str, Any]:
        """The attributes that differ from their defaults."""
        defaults = {field.name: field.default for field in msgspec.structs.fields(self)}
        return {name: value for name, value in self.as_dict().items() if value != defaults[name]}


@cache
def fields(declaration: type[Attributes]) -> dict[str, Field]:
    hints = get_type_hints(declaration)
    return {name: _field(name, hints[name]) for name in declaration.__struct_fields__}


def _field(name: str, hint: Any) -> Field:
    if get_origin(hint) is Literal:
        return Field(name, "choice", get_args(hint))
    if hint == tuple[int, int]:
        return Field(name, "pair")
    if get_origin(hint) is tuple and get_args(hint)[-1] is ...:
        return Field(name, "list")
    if hint in (int, bool, float):
        return Field(name, "float" if hint is float else "int")
    raise InvalidCase(
        f"Attribute {name!r} has a type that cannot reach C. "
        "Use int, bool, float, a Literal of strings, tuple[int, int] or tuple[int, ...]."
    )


def _normalised(field: Field, value: object) -> object:
    if field.kind == "choice":
        # str(None) is "none", and a numpy type has its name in __name__.
        choice = str(getattr(value, "__name__", value)).lower()
        if choice not in field.choices:
            raise InvalidCase(unknown(field.name, value, field.choices))
        return choice
    value = _builtin(value)
    if field.kind == "float":
        if isinstance(value, int | float) and not abs(value) <= float(np.finfo(np.float32).max):
            raise InvalidCase(f"Attribute {field.name!r} must be a finite float32, not {value}.")
        return float(np.float32(value)) if isinstance(value, int | float) else value
    numbers = _flat(value)
    if len(numbers) > MAX_LIST or any(isinstance(n, int) and abs(n) >> 31 for n in numbers):
        raise InvalidCase(f"Attribute {field.name!r} takes up to {MAX_LIST} 32-bit integers.")
    if isinstance(value, int) and field.kind != "int":
        return (value, value) if field.kind == "pair" else (value,)
    return value


def _builtin(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [_builtin(item) for item in value] if isinstance(value, list | tuple) else value


def _flat(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [number for item in value for number in _flat(item)]
    return [value]


@lru_cache(maxsize=1024)
def pack(attributes: Attributes) -> bytes:
    """The bytes of the C struct that `c_declarations` declares."""
    packed = b""
    for field in fields(type(attributes)).values():
        value = getattr(attributes, field.name)
        numbers = [field.choices.index(value)] if field.kind == "choice" else _flat(value)
        if field.kind == "list":
            numbers = [len(numbers), *numbers] + [0] * (MAX_LIST - len(numbers))
        packed += struct.pack(f"<{len(numbers)}{'f' if field.kind == 'float' else 'i'}", *numbers)
    return packed


def c_declarations(declaration: type[Attributes]) -> list[str]:
    """`class FullyConnected` gives `kh_fully_connected_attributes`, and a constant per choice."""
    forms = {"float": "float {};", "pair": "kh_pair {};", "list": "kh_list {};"}
    declared = fields(declaration).values()
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", declaration.__name__).lower()
    members = " ".join(
        forms.get(field.kind, "int32_t {};").format(field.name) for field in declared
    )
    constants = [
        f"enum {{ {', '.join(f'KH_{field.name}_{choice}'.upper() for choice in field.choices)} }};"
        for field in declared
        if field.choices
    ]
    typedef = f"typedef struct {{ {members} }} kh_{name.removesuffix('_attributes')}_attributes;"
    return [*constants, typedef] if declared else []
