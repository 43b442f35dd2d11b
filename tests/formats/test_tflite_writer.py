import numpy as np
import pytest
import tflite

from harness import Case, Quant, Tensor, golden, read_tflite
from harness.formats.tflite_writer import fed_inputs, to_tflite
from tests.formats.samples import OPERATORS, int4_case, sample_cases
from tests.oracles import run_tflm


def read_back(case, folder):
    path = folder / "one.tflite"
    path.write_bytes(to_tflite(case))
    (read,) = read_tflite(path).cases(*fed_inputs(case))
    return read


def as_read(case):
    """Reading drops a bias's scales, and spells out a shape."""
    named = zip(case.operator.inputs, case.inputs, strict=False)
    inputs = [tensor.with_quant(None) if name == "bias" else tensor for name, tensor in named]
    shapes = case.attributes.as_dict().keys() & {"shape", "output_shape"}
    return case.replace(inputs, **dict.fromkeys(shapes, case.output_shape))


@pytest.mark.parametrize("op", OPERATORS)
def test_a_written_case_reads_back(op, tmp_path):
    for case in sample_cases(op, 6):
        assert read_back(case, tmp_path) == as_read(case)


@pytest.mark.parametrize("op", OPERATORS)
def test_constants_are_aligned_for_vector_loads(op):
    for case in sample_cases(op, 2):
        content = to_tflite(case)
        start = np.frombuffer(content, np.uint8).ctypes.data
        model = tflite.Model.GetRootAs(content)
        buffers = [model.Buffers(i).DataAsNumpy() for i in range(1, model.BuffersLength())]
        assert len(buffers) >= len(case.inputs) - len(fed_inputs(case))
        assert all((buffer.ctypes.data - start) % 16 == 0 for buffer in buffers)


def test_the_fields_that_the_reader_checks_are_in_the_schema():
    """A misspelt one would never be found in a model, and so would always pass."""
    checked = [(op.tflite.table, field) for op in OPERATORS.values() for field in op.tflite.fixed]
    assert checked and all(hasattr(getattr(tflite, table), field) for table, field in checked)


def test_int4_weights_are_packed_as_the_runtime_reads_them(tmp_path):
    case = int4_case()
    assert read_back(case, tmp_path) == case
    assert run_tflm(case).tolist() == golden(case).tolist()


def test_a_bias_gets_the_scale_that_the_runtimes_check():
    graph = tflite.Model.GetRootAs(to_tflite(int4_case())).Subgraphs(0)
    bias = graph.Tensors(graph.Operators(0).Inputs(2))
    assert bias.Quantization().ScaleAsNumpy().tolist() == [0.5 * 0.25]


def version_of(case):
    return tflite.Model.GetRootAs(to_tflite(case)).OperatorCodes(0).Version()


def test_the_version_follows_the_types():
    floats, codes = Tensor(np.float32([1])), Tensor(np.int8([1]), Quant(0.5))
    assert version_of(Case("add", floats, floats)) == 1
    assert version_of(Case("add", codes, codes, output=Quant(1.0))) == 2
    assert version_of(int4_case()) == 10
