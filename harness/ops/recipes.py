"""Tensors that travel as four bytes, because the target can make them too (runner/recipes.c)."""

from math import prod

import numpy as np

from harness.case import Case
from harness.tensor import LIMITS, Quant, Recipe, Shape, Tensor


def noise(shape: Shape, dtype: str, quant: Quant | None, seed: int) -> Tensor:
    """Integers spread evenly over their whole type."""
    count = prod(shape)
    words = np.arange((count * np.dtype(dtype).itemsize + 3) // 4, dtype=np.uint32)
    words += np.uint32(seed)
    for multiplier in (0x9E3779B1, 0x85EBCA6B):
        words *= np.uint32(multiplier)
        words ^= words >> 15
    tensor = Tensor(words.view(dtype)[:count].reshape(shape), quant)
    tensor.recipe = Recipe("noise", seed)
    return tensor


def ramp(shape: Shape, dtype: str, quant: Quant | None, *, slow: bool = False) -> Tensor:
    """Every value of the type, rising, over and over. A slow ramp steps every 256 elements."""
    shift = 8 if slow else 0
    first = LIMITS[dtype][0] << shift
    counter = np.arange(first, first + prod(shape), dtype=np.int32)
    tensor = Tensor((counter >> shift).astype(dtype).reshape(shape), quant)
    tensor.recipe = Recipe("slow_ramp" if slow else "ramp", first % (1 << 32))
    return tensor


def rows_of(case: Case, piece: int, pieces: int) -> Case:
    """One of several equal pieces of a case whose inputs are ramps."""
    inputs = []
    for whole in case.inputs:
        rows = len(whole.data) // pieces
        tensor = whole.with_data(whole.data[piece * rows : (piece + 1) * rows])
        if whole.recipe:
            first = (whole.recipe.first + piece * tensor.data.size) % (1 << 32)
            tensor.recipe = whole.recipe._replace(first=first)
        inputs.append(tensor)
    return case.replace(inputs)
