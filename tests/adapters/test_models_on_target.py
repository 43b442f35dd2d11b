"""The way of a case to an interpreter, with a small one of our own in place of a library."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import harness
from harness import Case, Quant, Tensor, exhaustive, generate
from harness.boards.files import load_board
from harness.build.kernel_set import load_kernel_set
from harness.errors import FileError
from harness.formats.tflite_writer import to_hollow_model, to_tflite
from harness.verify.faults import Mismatch


@pytest.fixture(scope="module")
def interpreter(tmp_path_factory):
    if not shutil.which("arm-none-eabi-g++"):
        pytest.skip("arm-none-eabi-g++ is not on PATH")
    file = tmp_path_factory.mktemp("kernels") / "interpreter.toml"
    file.write_text(f"""
        sources = ['{Path(__file__).with_name("interpreter.cc")}']
        toolchain = "gcc"
        cflags = ["-fno-exceptions"]
        model = "circle"
        defines = {{ IDENTIFIER = '"CIR0"' }}
    """)
    with harness.connect("virtual-m4", kernels=file) as device:
        yield device


def dense(units, depth, **attributes):
    values = np.random.default_rng(units).integers(-8, 8, (units + 1, depth)).astype(np.float32)
    return Case("fully_connected", Tensor(values[:1]), Tensor(values[1:]), **attributes)


def test_each_case_of_a_batch_comes_with_its_own_model(interpreter):
    before = interpreter.ledger.verified
    interpreter.check_all(generate("maximum", "int8", count=400, seed=1))
    assert interpreter.ledger.verified - before > 20
    assert interpreter.ledger.declined["no broadcasting"] > 20


@pytest.mark.parametrize("activation", ["none", "relu"])
def test_weights_travel_once(interpreter, activation):
    case = dense(32, 64, activation=activation)
    before = interpreter.bytes_sent
    interpreter.check(case)
    assert interpreter.bytes_sent - before < 1.2 * case.inputs[1].data.nbytes


def test_an_exhaustive_case_still_travels_as_a_recipe(interpreter):
    operand = Tensor(np.int8([0]), Quant(0.5, 0))
    before = interpreter.bytes_sent
    interpreter.check(exhaustive(Case("maximum", operand, operand)))
    assert interpreter.bytes_sent - before < 1024


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (dense(2, 3, activation="relu6"), r"(?s)aborted in .*interpreter\.cc.*activation <= RELU"),
        (dense(33, 1), r"(?s)aborted in .*abort\(\) was called"),
    ],
    ids=["assert", "libstdc++"],
)
def test_an_abort_is_reported_and_the_next_case_runs(interpreter, case, message):
    with pytest.raises(Mismatch, match=message):
        interpreter.run(case)
    interpreter.check(dense(2, 3))


def test_a_hollow_model_lacks_only_the_data_of_its_constants():
    case = dense(32, 64)
    assert to_hollow_model(case, "tflite")[4:8] == b"TFL3"
    assert len(to_hollow_model(case, "tflite")) == len(to_hollow_model(dense(1, 1), "tflite"))
    operand = Tensor(np.float32([1]))
    plain = Case("add", operand, operand)
    assert to_hollow_model(plain, "tflite") == to_tflite(plain)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('adapter = "tflm"\noperators = ["conv2d"]', "conv_2d"),
        ('adapter = "tflm"\noperators = []', "operators"),
        ('adapter = "reference"\noperators = ["add"]', 'Only adapter = "tflm"'),
        ('adapter = "tflm"\ntoolchain = "zig"', "gcc"),
    ],
)
def test_a_kernel_set_that_cannot_be_honoured_is_refused(tmp_path, text, message):
    (tmp_path / "set.toml").write_text(text)
    with pytest.raises(FileError, match=message):
        load_kernel_set(tmp_path / "set.toml", load_board("virtual-m4"))
