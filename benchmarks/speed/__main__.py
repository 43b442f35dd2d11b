"""Times the harness and each baseline in one run, on fresh seeded inputs. See docs/speed.md."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads: the baselines have one thread

import argparse
import secrets
from pathlib import Path

from benchmarks.speed import golden_model, interfaces, on_target
from benchmarks.speed.timing import Inputs

GROUPS = {
    "cases": on_target.small_cases,
    "wire": on_target.paced_uart,
    "efforts": on_target.line_times,
    "golden": golden_model.against_litert,
    "operators": golden_model.against_tflite_micro,
    "models": golden_model.whole_models,
    "start": interfaces.start_up,
    "interfaces": interfaces.each_interface,
    "boards": on_target.each_board,
    "scaling": interfaces.scaling,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--models", type=Path, nargs="*", default=[], help=".tflite files")
    options = parser.parse_args()
    print(f"seed {options.seed}, {os.cpu_count()} cores\n")
    print("| Work | Harness | Baseline | Ratio |\n|---|---|---|---|")
    for name in options.only:
        for row in GROUPS[name](Inputs(options.seed, [m.resolve() for m in options.models])):
            print(f"| {' | '.join(row)} |", flush=True)


main()
