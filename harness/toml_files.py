"""Reading our TOML files into checked structs."""

import os
import tomllib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from harness.errors import FileError, unknown

FORMAT = 1
MAX_BYTES = 1 << 20
#: Tables whose keys are the user's own, and keep their case.
_VERBATIM = ("defines", "parameters")

Table = dict[str, Any]


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


def read_table(path: Path) -> Table:
    """The file's contents, with keys in lower case."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise FileError(f"{path} is larger than {MAX_BYTES:,} bytes. Is it the right file?")
        table: Table = _with_lower_keys(tomllib.loads(path.read_text("utf-8-sig")), path)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise FileError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FileError(f"{path} is not valid TOML: {error}.") from None
    version = table.get("format", FORMAT)
    if isinstance(version, int) and version != FORMAT:  # convert() refuses any other type
        raise FileError(
            f"{path} has format {version}, and this release reads format {FORMAT}. "
            "Upgrade pytest-kernel-harness."
        )
    return table


def _with_lower_keys(value: Any, path: Path) -> Any:
    if isinstance(value, list):
        return [_with_lower_keys(item, path) for item in value]
    if isinstance(value, str) and "\0" in value:
        raise FileError(f"{path} has a NUL character in {value!r}. Remove it.")
    if not isinstance(value, dict):
        return value
    lowered: Table = {}
    for key, item in value.items():
        name = key.lower()
        if name in lowered:
            raise FileError(f"{path} gives {name!r} twice, in different cases. Remove one.")
        lowered[name] = item if name in _VERBATIM else _with_lower_keys(item, path)
    return lowered


def convert[T](table: Table, into: type[T], path: Path) -> T:
    def to_path(_: type, text: object) -> Path:
        if not isinstance(text, str):
            raise TypeError("Expected a path in quotes")
        # Backslashes, so that a file written on Windows works everywhere.
        return path.parent / os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111 (it never raises)

    try:
        return msgspec.convert(_spelled(table, inspect.type_info(into), ""), into, dec_hook=to_path)
    except msgspec.ValidationError as error:
        raise FileError(f"{path}: {error}".replace("`$.", "`")) from None


def _spelled(value: Any, expected: inspect.Type, where: str) -> Any:
    """Puts choices in lower case, and suggests the nearest key or choice for a wrong one."""
    if where == "defines." and isinstance(value, dict):
        return {key: int(v) if isinstance(v, bool) else v for key, v in value.items()}
    options = expected.types if isinstance(expected, inspect.UnionType) else (expected,)
    structs = {option.tag: option for option in options if isinstance(option, inspect.StructType)}
    if structs and isinstance(value, dict):
        spelled: Table = {}
        if None not in structs:
            spelled["kind"] = _choice(value.get("kind"), list(structs), f"{where}kind")
        members = {field.name: field.type for field in structs[spelled.get("kind")].fields}
        for key in value.keys() - spelled.keys():
            if key not in members:
                raise msgspec.ValidationError(
                    unknown("key", where + key, [where + m for m in members])
                )
            spelled[key] = _spelled(value[key], members[key], f"{where}{key}.")
        return spelled
    for option in options:
        if isinstance(option, inspect.LiteralType) and isinstance(value, str):
            if not isinstance(option.values[0], str):
                raise msgspec.ValidationError(
                    f"{where.rstrip('.')} is a number. Remove the quotes."
                )
            return _choice(value, option.values, where.rstrip("."))
        if isinstance(option, inspect.VarTupleType) and isinstance(value, list):
            return [_spelled(item, option.item_type, where) for item in value]
    return value


def _choice(value: object, choices: Any, name: str) -> str:
    if str(value).lower() not in choices:
        raise msgspec.ValidationError(unknown(name, value, map(str, choices)))
    return str(value).lower()
