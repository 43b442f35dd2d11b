"""The TFLite schema's names and numbers, taken from the `tflite` package."""

from functools import cache

import tflite

IDENTIFIER = b"TFL3"
SCHEMA_VERSION = 3
#: In an operator's list of inputs, an optional one that is left out.
OMITTED = -1

_ENUM_OF_FIELD = {
    "FusedActivationFunction": "ActivationFunctionType",
    "QuantizedBiasType": "TensorType",
    "WeightsFormat": "FullyConnectedOptionsWeightsFormat",
}


@cache
def codes(enum: str) -> dict[str, int]:
    """The members of an enum, by lower-case name. A field's name stands for its enum."""
    members = vars(getattr(tflite, _ENUM_OF_FIELD.get(enum, enum)))
    return {name.lower(): code for name, code in members.items() if not name.startswith("_")}


@cache
def _names(enum: str) -> dict[int, str]:
    return {code: name for name, code in codes(enum).items()}


def name_of(enum: str, code: int) -> str:
    """A model may be newer than our schema, so every code gets a name."""
    return _names(enum).get(code, f"{enum.lower()}_{code}")


@cache
def options_table(code: int) -> tuple[str, tuple[str, ...]]:
    """The name and fields of the options table with this code; none if we do not know it."""
    for table, known in vars(tflite.BuiltinOptions).items():
        if known == code and hasattr(tflite, table):
            adder = f"{table}Add"
            return table, tuple(n.removeprefix(adder) for n in vars(tflite) if n.startswith(adder))
    return "", ()
