"""Whole checks, from generating a case to its verdict."""

import shutil
import tempfile
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path
from statistics import median

from benchmarks.speed.runtimes import build_and_run_tflite_micro, prepared_tflite_micro
from benchmarks.speed.timing import Inputs, Row, duration, faster, in_turns, seconds
from harness import Case, Quant, Tensor, connect, exhaustive, generate
from harness.boards.files import built_in_boards
from harness.build.kernel_set import KernelSet
from harness.formats.c_arrays import to_c_header
from harness.operators import all_operators
from harness.ops.draw import Draw
from harness.ops.generation import can_exhaust
from harness.suite.test_kernels import EFFORTS, exhaustive_cases, planned_cases
from tests.virtual.served import serve_twin

_OPS = ("add", "sub", "mul", "maximum", "greater")
_EACH = 1000
#: Three int8 tensors of 256 elements.
_ROOM = 768
_LINE_BYTES_PER_SECOND = 115200 / 10


def _small(seed: int, each: int = _EACH) -> Iterator[Case]:
    return chain.from_iterable(generate(op, "int8", each, seed, room=_ROOM) for op in _OPS)


def small_cases(inputs: Inputs) -> Iterator[Row]:
    seeds = count(inputs.seed)
    ours, theirs, bare = [], [], []
    with connect("virtual-m4") as device:
        for seed in (next(seeds) for _ in range(5)):
            ours.append(seconds(lambda seed=seed: device.check_all(_small(seed))))
            cases = list(_small(seed))
            theirs.append(seconds(lambda c=cases: list(map(build_and_run_tflite_micro, c))))
            runs = list(map(prepared_tflite_micro, cases))
            bare.append(seconds(lambda runs=runs: [run() for run in runs]))
    each, baseline, ready = (median(times) / len(cases) for times in (ours, theirs, bare))
    work = f"A fresh small int8 case on `virtual-m4`, all checks on ({1 / each:,.0f} a second)"
    yield faster(work, each, baseline, "writing a .tflite and running it in tflite-micro")
    yield faster("The same", each, ready, "tflite-micro given that .tflite")
    (rebuilt,) = in_turns(lambda: _compile_and_boot(next(_small(next(seeds)))), rounds=5)
    yield faster("The same", each, rebuilt, "one compile, link and boot per case")


def _compile_and_boot(case: Case) -> None:
    """As a flow with stored cases does. Only the case's own file is compiled."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "case.c")
        source.write_text(to_c_header(case))
        kernels = KernelSet(name="one case", adapter="reference", sources=(source,))
        with connect("virtual-m4", kernels) as device:
            device.check(case)


def paced_uart(inputs: Inputs) -> Iterator[Row]:
    draw = Draw(inputs.seed)
    with (
        serve_twin("evkmimx8mq", "--paced") as twin,
        connect("evkmimx8mq", probe=twin.probe, port=twin.port) as device,
    ):
        cases = generate("add", "int8", 48, inputs.seed)
        (together,) = in_turns(lambda: device.check_all(map(exhaustive, cases)), rounds=3)
        singly = iter(cases)
        (alone,) = in_turns(lambda: device.check(exhaustive(next(singly))), rounds=15)
        streaming = 3 * 65536 / _LINE_BYTES_PER_SECOND
        work = "Exhaustive int8 add on the EVK twin at 115200 baud"
        yield faster(f"{work}, in a batch", together / len(cases), streaming, "the streaming limit")
        yield faster("The same, one case alone", alone, streaming, "the streaming limit")

        a, b = (Tensor(draw.codes((16_000,), "int8"), Quant(0.1)) for _ in "ab")
        rate = 48_000 / seconds(lambda: device.run(Case("add", a, b, output=Quant(0.2))))
        yield Row(
            "Streamed tensors on that UART",
            f"{rate:,.0f} bytes a second",
            f"{_LINE_BYTES_PER_SECOND:,.0f}, the line rate",
            f"{rate / _LINE_BYTES_PER_SECOND:.0%}",
        )


def line_times(inputs: Inputs) -> Iterator[Row]:
    """The suite's traffic on the EVK's twin, as time on a UART with ten bits to a byte."""
    for name in ("quick", "default"):
        with connect("virtual-evkmimx8mq") as device:
            for op, operator in all_operators().items():
                for dtype in operator.types:
                    chosen = (op, dtype, EFFORTS[name], inputs.seed)
                    device.check_all(planned_cases(*chosen, device.room))
                    if can_exhaust(operator, dtype):
                        device.check_all(exhaustive_cases(*chosen))
            size = device.bytes_sent + device.bytes_received
            work = f"`--effort {name}`: {device.ledger.verified:,} cases, {size:,} bytes"
        times = (f"{duration(10 * size / baud)} at {baud} baud" for baud in (115200, 921600))
        yield Row(work, ", ".join(times))


def each_board(inputs: Inputs) -> Iterator[Row]:
    qemu = shutil.which("qemu-system-arm")
    for name in built_in_boards():
        if not (name.startswith("virtual") or (qemu and name.endswith("qemu"))):
            continue
        (start,) = in_turns(lambda name=name: _connect_and_close(name), rounds=3)
        with connect(name) as device:
            small = seconds(lambda: device.check_all(_small(inputs.seed, 400))) / 2000
            whole = map(exhaustive, generate("mul", "int8", 20, inputs.seed))
            large = seconds(lambda whole=whole: device.check_all(whole)) / 20
        times = f"connect {duration(start)}, small case {duration(small)}"
        yield Row(f"`{name}`", f"{times}, exhaustive case {duration(large)}")


def _connect_and_close(board: str) -> None:
    with connect(board):
        pass
