"""The golden model against the runtimes that it models."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from math import prod
from statistics import median

import numpy as np

from benchmarks.speed.runtimes import (
    build_and_run_tflite_micro,
    prepared_litert,
    prepared_tflite_micro,
    run_tflite_micro,
)
from benchmarks.speed.timing import Inputs, Row, faster, in_turns
from harness import Case, HarnessError, Quant, Tensor, generate, golden, read_tflite
from harness.operators import all_operators
from harness.ops.draw import Draw
from tests.oracles import has_kernel, run_tflm

_LARGE = 200_000


def against_litert(inputs: Inputs) -> Iterator[Row]:
    draw = Draw(inputs.seed)

    def tensor(*shape: int) -> Tensor:
        return Tensor(draw.codes(shape, "int8"), draw.quant("int8", draw.uniform(0.02, 0.1)))

    a, b = tensor(1000, 1000), tensor(1000, 1000)
    cases = {
        f"{op}, a million int8 elements": Case(op, a, b, output=Quant(draw.uniform(0.1, 0.3), 3))
        for op in ("add", "sub", "mul")
    }
    cases["greater, a million int8 elements"] = Case("greater", a, b)
    scales = [draw.uniform(0.001, 0.002) for _ in range(32)]
    weights = Tensor(draw.integers((32, 3, 3, 32), -127, 127, "int8"), Quant(scales))
    bias = Tensor(draw.integers((32,), -9999, 9999, "int32"))
    cases["96x96x32 3x3 int8 convolution"] = Case(
        "conv_2d", tensor(1, 96, 96, 32), weights, bias, output=Quant(0.4, -7)
    )
    for name, case in cases.items():
        times = in_turns(partial(golden, case), prepared_litert(case), rounds=21)
        yield faster(f"`golden`: {name}", *times, "LiteRT's reference kernel")


def against_tflite_micro(inputs: Inputs) -> Iterator[Row]:
    for size, enlarge in (("small", lambda case: case), ("large", _enlarged)):
        timings = {}
        for op, operator in sorted(all_operators().items()):
            for dtype in (t for t in operator.types if has_kernel("tflm", op, t)):
                generated = map(enlarge, generate(op, dtype, 12, inputs.seed))
                # In a child process first, since the runtime aborts on some cases.
                cases = [c for c in generated if c and run_tflm(c) is not None][:6]
                if cases:
                    runs = list(map(prepared_tflite_micro, cases))
                    timings[f"{op} {dtype}"] = in_turns(
                        lambda cases=cases: [golden(case) for case in cases],
                        lambda cases=cases: [build_and_run_tflite_micro(case) for case in cases],
                        lambda runs=runs: [run() for run in runs],
                        rounds=3,
                    )
        baselines = ("writing each .tflite and running it", "tflite-micro given those files")
        for column, baseline in enumerate(baselines, start=1):
            ratios = {name: times[column] / times[0] for name, times in timings.items()}
            ranked = sorted(ratios, key=ratios.get)
            slower = [f"{name} {ratios[name]:.2f}x" for name in ranked if ratios[name] < 1]
            yield Row(
                f"`golden`: {size} cases of {len(ratios)} operators and types",
                f"slower on {len(slower)}{': ' * bool(slower)}{', '.join(slower)}",
                baseline,
                f"median {median(ratios.values()):.1f}x, least {min(ratios.values()):.2f}x",
            )


def _enlarged(case: Case) -> Case | None:
    """The case with its batch repeated, if that is still a case."""
    times = _LARGE // max(prod(case.output_shape), case.inputs[0].data.size)
    names = zip(case.operator.inputs, case.inputs, strict=False)
    with suppress(HarnessError):
        tensors = []
        for name, tensor in names:
            data = tensor.data
            if case.operator.pointwise:
                data = np.broadcast_to(data, case.output_shape)
            if name not in case.operator.constants:
                data = np.concatenate([np.atleast_1d(data)] * times)
            tensors.append(tensor.with_data(data))
        larger = case.replace(tensors)
        golden(larger)
        return larger
    return None


def whole_models(inputs: Inputs) -> Iterator[Row]:
    for path in inputs.models:
        model = read_tflite(path)
        arrays = model.inputs_for(inputs.seed)
        cases = model.cases(*arrays)
        ours, from_file, theirs = in_turns(
            lambda cases=cases: [golden(case) for case in cases],
            lambda path=path, arrays=arrays: read_tflite(path).cases(*arrays),
            lambda path=path, arrays=arrays: run_tflite_micro(path.read_bytes(), arrays, 1 << 20),
        )
        yield faster(f"`golden`: every layer of {path.name}", ours, theirs, "tflite-micro")
        yield faster("The same, with reading the file", from_file, theirs, "tflite-micro")
