"""The golden model against the installed runtimes, on generated cases."""

import os

import numpy as np
import pytest

from harness import generate, golden
from harness.formats.python_source import to_python
from tests.formats.samples import OPERATOR_TYPES
from tests.oracles import agrees, departs_from_tflm, has_kernel, run_litert, run_tflm

COUNT = int(os.environ.get("KERNEL_HARNESS_ORACLE_CASES", "20"))
RUNTIMES = {"tflm": run_tflm, "litert": run_litert}


def is_known_bug(runtime, case):
    if runtime == "tflm":
        return departs_from_tflm(case)
    if case.output_type == "bool" and case.dtype == "int16":
        # LiteRT compares real values only to within 2**-14 of the larger scale.
        a, b = (tensor.data * np.float64(tensor.scale) for tensor in case.inputs)
        return np.any((a != b) & (abs(a - b) < max(t.scale for t in case.inputs) * 2**-14))
    return False


@pytest.mark.parametrize(
    ("runtime", "op", "dtype"),
    [(name, *kind) for name in RUNTIMES for kind in OPERATOR_TYPES if has_kernel(name, *kind)],
)
def test_golden_equals_the_runtime(runtime, op, dtype):
    run, compared = RUNTIMES[runtime], 0
    for case in generate(op, dtype, COUNT, seed=11, room=8192):
        if is_known_bug(runtime, case) or (answer := run(case)) is None:
            continue
        expected = golden(case, runtime)
        assert agrees(case, answer, expected), f"{to_python(case)}\n{answer=}\n{expected=}"
        compared += 1
    assert compared >= COUNT // 4, f"{runtime} ran too few cases. Last: {run.refusal}"
