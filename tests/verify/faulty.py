"""Kernel sets made from faulty_kernels.c."""

from pathlib import Path

import numpy as np

from harness import Case, Quant, Tensor

SOURCE = Path(__file__).with_name("faulty_kernels.c")


def faulty_kernel_set(folder, fault, settings=""):
    path = folder / "faulty.toml"
    path.write_text(f"sources = ['{SOURCE}']\ndefines = {{ FAULT = '{fault}' }}\n{settings}")
    return path


def product_of(length):
    """An int8 MUL. Most of the faults leave one of under five elements alone."""
    a = Tensor(np.arange(length, dtype=np.int8), Quant(0.5, 1))
    return Case("mul", a, a, output=Quant(2.0, -100))
