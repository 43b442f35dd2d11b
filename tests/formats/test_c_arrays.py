import re
import shutil
import subprocess

import numpy as np
import pytest

from harness import Case, Quant, Tensor, generate, golden
from harness.formats.c_arrays import to_c_header
from tests.formats.samples import OPERATORS, int4_case, odd_floats, sample_cases

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]

# What a user's test would do with the macros, in the arithmetic of TFLite.
SCALE = """
static int32_t scale(int32_t x, int32_t multiplier, int shift) {
    int64_t high = ((int64_t)x * (1 << (shift > 0 ? shift : 0)) * multiplier + (1 << 30)) >> 31;
    return shift >= 0 ? high : (high + (1LL << (-shift - 1)) - (high < 0)) >> -shift;
}
#define EMIT(x) putchar((x) < T_OUT_ACTIVATION_MIN ? T_OUT_ACTIVATION_MIN : \\
                        (x) > T_OUT_ACTIVATION_MAX ? T_OUT_ACTIVATION_MAX : (x))
"""


@pytest.fixture
def run_c(tmp_path):
    compiler = shutil.which("cc") or pytest.skip("there is no C compiler for this machine")

    def run(headers, body, helpers=""):
        for number, header in enumerate(headers):
            (tmp_path / f"{number}.h").write_text(header)
        includes = "".join(f'#include "{number}.h"\n' for number in range(len(headers)))
        source = f"{includes}#include <stdio.h>\n{helpers}\nint main(void) {{ {body} }}\n"
        (tmp_path / "main.c").write_text(source)
        subprocess.run([compiler, *STRICT, "main.c", "-o", "main"], cwd=tmp_path, check=True)
        return subprocess.run([tmp_path / "main"], capture_output=True, check=True).stdout

    return run


def test_the_arrays_of_every_operator_compile_to_the_same_bytes(run_c):
    floats = Tensor(np.delete(odd_floats(), [1, 2]))
    wide = Tensor(np.int64([-(1 << 63), (1 << 63) - 1]))
    cases = [case for op in OPERATORS for case in sample_cases(op, 1)]
    cases += [int4_case(), Case("maximum", floats, floats), Case("minimum", wide, wide)]
    headers, body, expected = [], "", []
    for number, case in enumerate(cases):
        headers.append(to_c_header(case, "tflm", f"t{number}"))
        arrays = re.findall(r"(\w+_(?:input\d*|weights|bias|output_ref))\[", headers[-1])
        body += "".join(f"fwrite({array}, sizeof {array}, 1, stdout);\n" for array in arrays)
        expected += [*case.inputs, Tensor(golden(case))]
    written = memoryview(run_c(headers, body))
    for tensor in expected:
        size = len(tensor.tobytes())
        part, written = written[:size], written[size:]
        if tensor.type == "float32":  # C cannot spell a NaN's sign and payload
            values = np.frombuffer(part, np.float32)
            part = np.where(np.isnan(values), tensor.data.ravel(), values)
            assert np.array_equal(np.isnan(values), np.isnan(tensor.data.ravel()))
        assert part.tobytes() == tensor.tobytes()
    assert not written


@pytest.mark.parametrize(("profile", "first"), [("tflm", -12), ("tflm-2021", -11)])
def test_the_macros_are_enough_to_compute_a_subtraction(run_c, profile, first):
    a = Tensor(np.int8([-23, 7, 127]), Quant(0.55, -3))
    b = Tensor(np.int8([4, -128, 9]), Quant(0.42, 5))
    case = Case("sub", a, b, output=Quant(0.92, 10))
    body = """
    for (int i = 0; i < T_DST_SIZE; i++) {
        int32_t a = (t_input1[i] + T_INPUT1_OFFSET) * (1 << T_LEFT_SHIFT);
        int32_t b = (t_input2[i] + T_INPUT2_OFFSET) * (1 << T_LEFT_SHIFT);
        a = scale(a, T_INPUT1_MULT, T_INPUT1_SHIFT) - scale(b, T_INPUT2_MULT, T_INPUT2_SHIFT);
        EMIT(scale(a, T_OUTPUT_MULT, T_OUTPUT_SHIFT) + T_OUTPUT_OFFSET);
    }"""
    output = np.frombuffer(run_c([to_c_header(case, profile, "t")], body, SCALE), np.int8)
    assert output.tolist() == golden(case, profile).tolist() and output[0] == first + 10


def test_the_macros_are_enough_to_compute_a_convolution(run_c):
    case = next(
        case
        for case in generate("conv_2d", "int8", 200, seed=1, room=4096)
        if len(case.inputs) == 3
        and case.attributes.padding == "same"
        and min(case.inputs[1].shape) > 1
        and (case.inputs[1].type, case.inputs[1].shape[3]) == ("int8", case.inputs[0].shape[3])
    )
    body = """
    for (int n = 0; n < T_OUTPUT_N; n++) for (int y = 0; y < T_OUTPUT_H; y++)
    for (int x = 0; x < T_OUTPUT_W; x++) for (int c = 0; c < T_OUTPUT_C; c++) {
        int32_t sum = t_bias[c];
        const int8_t *weight = t_weights + c * (T_WEIGHTS_SIZE / T_WEIGHTS_N);
        for (int i = 0; i < T_WEIGHTS_H; i++) for (int j = 0; j < T_WEIGHTS_W; j++)
        for (int k = 0; k < T_WEIGHTS_C; k++, weight++) {
            int row = y * T_STRIDE_Y + i * T_DILATION_Y - T_PAD_Y;
            int column = x * T_STRIDE_X + j * T_DILATION_X - T_PAD_X;
            if (row < 0 || row >= T_INPUT_H || column < 0 || column >= T_INPUT_W) continue;
            int at = ((n * T_INPUT_H + row) * T_INPUT_W + column) * T_INPUT_C + k;
            sum += (t_input[at] + T_INPUT_OFFSET) * *weight;
        }
        EMIT(scale(sum, t_output_mult[c], t_output_shift[c]) + T_OUTPUT_OFFSET);
    }"""
    assert run_c([to_c_header(case, "tflm", "t")], body, SCALE) == golden(case).tobytes()


def test_any_name_becomes_an_identifier(run_c):
    header = to_c_header(int4_case(), "tflm", '2 layers */ "é"\n#error')
    assert run_c([header], 'printf("%d", CASE_2_LAYERS_________ERROR_DST_SIZE);') == b"3"
