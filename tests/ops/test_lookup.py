"""Large cases take shortcuts, which must give what the same values give in small cases."""

import numpy as np
import pytest

from harness import Case, Quant, Tensor, exhaustive, generate, golden
from harness.operators import all_operators
from harness.ops.generation import can_exhaust

EXHAUSTIBLE = [
    (op, dtype)
    for op, operator in all_operators().items()
    for dtype in operator.types
    if can_exhaust(operator, dtype)
]
COMPARISONS = ["equal", "not_equal", "greater", "greater_equal", "less", "less_equal"]


def piecemeal(case, *arithmetic):
    columns = [np.broadcast_to(tensor.data, case.output_shape).ravel() for tensor in case.inputs]
    pieces = (
        case.replace(
            [t.with_data(c[at : at + 1000]) for t, c in zip(case.inputs, columns, strict=True)]
        )
        for at in range(0, columns[0].size, 1000)
    )
    outputs = [golden(piece, *arithmetic) for piece in pieces]
    return np.concatenate(outputs).reshape(case.output_shape)


@pytest.mark.parametrize(("op", "dtype"), EXHAUSTIBLE)
@pytest.mark.parametrize("arithmetic", [("tflm", "double"), ("litert", "single")])
def test_every_input_in_any_order(op, dtype, arithmetic):
    random = np.random.default_rng(0)
    for case in map(exhaustive, generate(op, dtype, 3)):
        size = case.inputs[0].data.size
        order = random.permutation(size + 4001) % size
        large = case.replace([t.with_data(t.data.ravel()[order]) for t in case.inputs])
        output = golden(large, *arithmetic)
        assert output.dtype == large.output_type
        assert output.tobytes() == piecemeal(large, *arithmetic).tobytes()


@pytest.mark.parametrize("op", COMPARISONS)
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (Quant(0.9, -128), Quant(0.9, 127)),  # they meet only at zero
        (Quant(0.9, 127), Quant(0.9, -128)),
        (Quant(0.5, 3), Quant(0.01, -7)),  # most of the first is out of the second's reach
        (Quant(0.0004, 3), Quant(0.0007, -7)),  # neighbouring codes round to one value
        (Quant(1e-12), Quant(1e-12)),  # all do
    ],
)
def test_comparisons_of_ranges_that_hardly_overlap(op, first, second):
    codes = np.arange(-128, 128).astype(np.int8)
    case = exhaustive(Case(op, Tensor(codes, first), Tensor(codes, second)))
    assert np.array_equal(golden(case), piecemeal(case))


@pytest.mark.parametrize("op", ["sub", *COMPARISONS])
@pytest.mark.parametrize("shapes", [((), (70_000,)), ((70_000,), ()), ((9000, 1), (1, 8))])
def test_broadcasts(op, shapes):
    random = np.random.default_rng(0)
    a, b = (Tensor(random.integers(99, 140, s, np.uint8), Quant(0.1, 120)) for s in shapes)
    case = Case(op, a, b, output=Quant(0.2, 100) if op == "sub" else None)
    assert np.array_equal(golden(case), piecemeal(case))
