import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from harness import Case, HarnessError, Quant, Tensor, connect
from tests.programs import QEMU, need
from tests.verify.faulty import faulty_kernel_set, product_of

STAND_IN = Path(__file__).parents[1] / "stand_ins/fvp.py"


def install(path):
    need(QEMU)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'#!/bin/sh\n{shlex.join([sys.executable, str(STAND_IN)])} "$@"\n')
    path.chmod(0o755)


@pytest.fixture
def kernels(tmp_path):
    return faulty_kernel_set(tmp_path, "NONE")


@pytest.fixture
def wrapped(tmp_path):
    """Makes a board file that names a wrapper, by a path relative to itself."""
    install(tmp_path / "my tools/fvp")

    def board(settings=""):
        path = tmp_path / "wrapped.toml"
        path.write_text(
            f"extends = 'corstone300-fvp'\n[loader]\ncommand = ['my tools/fvp']\n{settings}"
        )
        return path

    return board


@pytest.mark.parametrize(
    ("board", "program"),
    [
        ("corstone300-fvp", "FVP_Corstone_SSE-300_Ethos-U55"),
        ("corstone310-fvp", "FVP_Corstone_SSE-310"),
    ],
)
def test_every_byte_value_passes_both_ways(tmp_path, monkeypatch, kernels, board, program):
    install(tmp_path / program)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    unit = Quant(1.0, 0)
    every = Tensor(np.arange(256).astype(np.int8), unit)
    with connect(board, kernels) as device:
        result = device.run(Case("mul", every, Tensor(np.int8([1]), unit), output=unit))
        assert result.output.tobytes() == bytes(range(256))
        assert device.describe()["emulated"] == "yes"
        assert "MVE_FLOAT" in device.describe()["cpu"]


def test_a_model_that_has_ended_is_started_again(wrapped, kernels):
    settings = "parameters = { 'mps3_board.uart0.rx_overrun_mode' = true }"
    with connect(wrapped(settings), kernels) as device:
        device.target.loader._fvp.close()
        device.check(product_of(8))
        assert device.target.tally["reset"] == 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("parameters = { 'cpu0.Typo' = 1 }", "(?s)^load: .*parameter not found: 'cpu0.Typo'"),
        (
            "timeout = 0.5\nparameters = { 'mps3_board.telnetterminal0.quiet' = 1 }",
            "did not print the port of UART0 within 0.5 s",
        ),
    ],
)
def test_a_model_that_does_not_start_is_quoted(wrapped, kernels, settings, words):
    with pytest.raises(HarnessError, match=words), connect(wrapped(settings), kernels):
        pass


def test_shutdown_on_eot_would_end_the_model(wrapped, kernels):
    board = wrapped("parameters = { 'mps3_board.uart0.shutdown_on_eot' = 1 }")
    with pytest.raises(HarnessError, match=r"^link: Lost"), connect(board, kernels) as device:
        device.target.echo(b"\4")


def test_a_missing_model_points_to_arm_and_to_qemu(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    words = "SSE-300 is not on PATH.*developer.arm.com.*--board corstone300-qemu"
    with pytest.raises(HarnessError, match=words), connect("corstone300-fvp"):
        pass
