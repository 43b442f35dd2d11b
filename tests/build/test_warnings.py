"""Our own C compiles without a warning, for the smallest core and the largest."""

import pytest

from harness.boards.files import load_board
from harness.build.firmware import list_compilations
from harness.build.kernel_set import load_kernel_set
from harness.build.objects import ObjectCache
from harness.build.toolchains import find_toolchain
from tests.programs import GCC, need


@pytest.mark.parametrize(
    ("name", "toolchain"),
    [("virtual-m0", "zig"), ("evkmimx8mq", "zig"), ("corstone300-fvp", "gcc")],
)
def test_no_warnings(tmp_path, name, toolchain):
    if toolchain == "gcc":
        need(GCC)
    board = load_board(name)
    kernels = load_kernel_set("reference", board)
    tools = find_toolchain(toolchain, board, kernels.float_abi)
    strict = [
        compilation._replace(flags=[*compilation.flags, "-Wall", "-Wextra", "-Werror"])
        for compilation in list_compilations(board, kernels, tools)
    ]
    assert len(ObjectCache(tmp_path, tools).compile_all(strict)) > 30
