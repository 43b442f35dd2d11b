from types import SimpleNamespace

import numpy as np
import pytest

from harness import Case, Quant, Tensor
from harness.formats.python_source import to_python
from tests.formats.samples import OPERATORS, int4_case, odd_floats, sample_cases


def checked_by(source):
    """The cases that the pasted test hands to its device."""
    module, cases = {}, []
    exec(source, module)
    (test,) = (value for name, value in module.items() if name.startswith("test_"))
    test(SimpleNamespace(check=cases.append))
    return cases


@pytest.mark.parametrize("op", OPERATORS)
def test_the_pasted_test_checks_the_same_case(op):
    for case in sample_cases(op, 2):
        source = to_python(case)
        assert checked_by(source) == [case]
        assert max(map(len, source.splitlines())) <= 100


def test_every_bit_survives():
    limits = np.finfo(np.float32)
    tensors = [
        Tensor(odd_floats()),
        Tensor(np.delete(odd_floats(), [1, 2])),
        Tensor(odd_floats()[1]),
        Tensor(np.uint32(0x15AE43FD).view(np.float32)),  # 7.038531e-26 rounds twice, wrongly
        Tensor(np.int64([-(1 << 63), (1 << 63) - 1])),
        *(Tensor(np.int8(1), Quant(scale)) for scale in (limits.smallest_subnormal, limits.max)),
    ]
    for case in (*(Case("maximum", tensor, tensor) for tensor in tensors), int4_case()):
        assert checked_by(to_python(case)) == [case]


def test_a_small_case_reads_as_if_written_by_hand():
    a, b = Tensor(np.int8([[-20, 7]]), Quant(0.55)), Tensor(np.int8(-1), Quant(0.42, 3))
    source = to_python(Case("sub", a, b, output=Quant(0.92, -5), activation="relu6"))
    assert [line.strip() for line in source.splitlines()[5:]] == [
        "def test_sub_int8(device):",
        "case = Case(",
        "'sub',",
        "Tensor(np.int8([-20, 7]).reshape(1, 2), Quant(0.55, 0)),",
        "Tensor(np.int8(-1), Quant(0.42, 3)),",
        "output=Quant(0.92, -5),",
        "activation='relu6',",
        ")",
        "device.check(case)",
    ]
