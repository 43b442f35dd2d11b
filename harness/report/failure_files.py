"""A failing case on disk: to replay, and to take to another test framework."""

import io
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from harness.arithmetic.profiles import Profile
from harness.errors import Unsupported
from harness.formats.c_arrays import to_c_header
from harness.formats.files import write_atomically
from harness.formats.python_source import to_python
from harness.formats.saved import SUFFIX, save_case
from harness.formats.tflite_writer import fed_inputs, to_tflite
from harness.verify.faults import Fault


def save_fault(
    folder: Path, fault: Fault, profile: Profile, notes: Mapping[str, str]
) -> list[Path]:
    """The saved case, then its exports. The name comes from the case, so nothing else is lost."""
    case = fault.case
    source = to_python(case).encode()
    stem = f"{case.op}-{case.dtype}-{fault.kind}-{zlib.crc32(source):08x}"
    exports = {".py": source, ".h": to_c_header(case, profile, f"{case.op}_{case.dtype}").encode()}
    with suppress(Unsupported):
        exports[".tflite"] = to_tflite(case)
        inputs = io.BytesIO()
        arrays: dict[str, Any] = {f"input_{n}": fed.data for n, fed in enumerate(fed_inputs(case))}
        np.savez(inputs, **arrays)
        exports[".npz"] = inputs.getvalue()
    paths = [folder / (stem + suffix) for suffix in (SUFFIX, *exports)]
    save_case(paths[0], case, {**notes, "fault": fault.kind, "summary": fault.summary})
    for path, content in zip(paths[1:], exports.values(), strict=True):
        write_atomically(path, content)
    return paths
