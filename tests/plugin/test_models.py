import re
import shutil

import numpy as np
import pytest

from harness import Case, Quant, Tensor
from harness.formats.tflite_writer import to_tflite
from harness.paths import FIRMWARE
from tests.plugin.running import run_pytest
from tests.verify.faulty import faulty_kernel_set, product_of


def test_inputs_come_from_beside_the_model_or_from_an_option(tmp_path):
    (tmp_path / "Mul.TFLITE").write_bytes(to_tflite(product_of(1)))
    arguments = ("Mul.TFLITE", "--kernels", faulty_kernel_set(tmp_path, "ONE_PAIR"))
    assert run_pytest(tmp_path, *arguments).status == 0
    np.savez(tmp_path / "Mul.npz", np.int8([77]), np.int8([-93]))
    assert "<- first wrong layer" in run_pytest(tmp_path, *arguments).text
    np.savez(tmp_path / "other.npz", np.int8([1, 2]), np.int8([1]))
    result = run_pytest(tmp_path, *arguments, "--model-input", "other.npz")
    assert result.status and "[1]" in result.text and "Traceback" not in result.text, result


def test_an_unverified_layer_fails_unless_it_is_allowed(tmp_path):
    wide = Tensor(np.zeros(100_000, np.int8), Quant(1.0))
    (tmp_path / "wide.tflite").write_bytes(to_tflite(Case("maximum", wide, wide)))
    (tmp_path / "mul.tflite").write_bytes(to_tflite(product_of(3)))
    files = ("wide.tflite", "mul.tflite")
    too_large = run_pytest(tmp_path, *files, "--board", "virtual-evkmimx8mq")
    assert too_large.status == 1 and "bytes of RAM" in too_large.text, too_large
    kernels = ("--kernels", faulty_kernel_set(tmp_path, "NONE"))
    missing = run_pytest(tmp_path, *files, *kernels)
    assert missing.status == 1 and "--allow-operator maximum" in missing.text, missing
    allowed = run_pytest(tmp_path, *files, *kernels, "--allow-operator", "MAXIMUM")
    assert allowed.status == 0 and "not verified (allowed)" in allowed.text, allowed


@pytest.mark.parametrize("board", ["virtual-m4", "virtual-evkmimx8mq"])
def test_public_models_pass(tmp_path, reference_data, board):
    models = sorted(reference_data.glob("models/*.tflite"))
    result = run_pytest(tmp_path, *models, "--board", board)
    assert len(models) == 8 and result.status == 0 and "skipped" not in result.text, result


def test_a_depthwise_fault_fails_exactly_the_depthwise_layers(tmp_path, reference_data):
    sources = shutil.copytree(FIRMWARE / "kernels", tmp_path / "kernels")
    depthwise = sources / "depthwise_conv_2d.c"
    depthwise.write_text(
        depthwise.read_text().replace("KH_KERNEL(", "#define IGNORED(...)\nIGNORED(")
        + """
static kh_status faulty(const kh_case *c) {
    kh_status status = depthwise_conv_2d(c);
    ((int8_t *)c->output->data)[c->output->count - 1] ^= 1;
    return status;
}
KH_KERNEL(depthwise_conv_2d, KH_TYPE(INT8), faulty);
"""
    )
    (tmp_path / "mine.toml").write_text(f"sources = {[str(s) for s in sources.glob('*.c')]}")
    model = reference_data / "models" / "kws_ref_model.tflite"
    result = run_pytest(tmp_path, model, "--kernels", "mine.toml")
    rows = re.findall(r"^(\d+) +(\w+) .* (ok|WRONG VALUE)(.*)$", result.text, re.MULTILINE)
    assert len(rows) == 13, result
    assert all((op == "depthwise_conv_2d") == (verdict != "ok") for _, op, verdict, _ in rows)
    assert [index for index, _, _, mark in rows if "first wrong layer" in mark] == ["1"]
