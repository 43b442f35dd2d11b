"""MAXIMUM and MINIMUM. They compare codes, and ignore quantization."""

import numpy as np

from harness.arithmetic.profiles import Profile
from harness.case import Case
from harness.operators import TfliteForm, register
from harness.ops.binary import Binary, Focus, corner_values
from harness.ops.draw import Draw
from harness.tensor import Array, Shape, Tensor


class Extreme(Binary):
    keeps_quantization = True
    tflite = TfliteForm("MaximumMinimumOptions", versions={"int8": 2, "rank 5": 3, "int16": 4})

    def __init__(self, name: str, beats: np.ufunc, of_integers: np.ufunc) -> None:
        self.name, self.beats, self.of_integers = name, beats, of_integers

    def infer(self, case: Case) -> tuple[Shape, str]:
        return self.broadcast_shape(case), case.dtype

    def tabulates(self, case: Case, profile: Profile) -> bool:
        return False  # `compute` is quicker at any size

    def compute(self, case: Case, profile: Profile) -> Array:
        a, b = (tensor.data for tensor in case.inputs)
        if case.dtype != "float32":
            return np.asarray(self.of_integers(a, b))
        # The second operand wins unless the first strictly does, which settles NaN and -0.
        return np.where(self.beats(a, b), a, b)

    def draw_case(self, draw: Draw, shapes: tuple[Shape, Shape], focus: Focus) -> Case:
        dtype = focus.dtype
        quant = draw.quant(dtype)
        if focus.flavour in ("corners", "lopsided"):
            return Case(self.name, *(Tensor(corner_values(draw, s, dtype), quant) for s in shapes))
        if focus.flavour == "narrow" and dtype != "float32":
            return Case(self.name, *(Tensor(draw.integers(s, 0, 99, dtype), quant) for s in shapes))
        return Case(self.name, *(draw.tensor(shape, dtype, quant) for shape in shapes))


register(Extreme("maximum", np.greater, np.maximum), Extreme("minimum", np.less, np.minimum))
