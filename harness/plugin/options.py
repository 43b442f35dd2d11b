"""The command-line options, each with the ini setting that it overrides."""

from typing import NamedTuple

import pytest


class Option(NamedTuple):
    flag: str | None
    ini: str
    metavar: str
    help: str
    repeats: bool = False


OPTIONS = (
    Option("--board", "board", "NAME_OR_FILE", "the board to test on (default: virtual-m4)", True),
    Option("--board-probe", "board_probe", "ID", "the debug probe, if there are several"),
    Option("--board-port", "board_port", "PORT", "the serial port's path or URL"),
    Option("--lab", "lab", "FILE", "the lab file, which lists the units to choose from"),
    Option("--lab-wait", "lab_wait", "SECONDS", "how long to wait for a unit (default: 600)"),
    Option("--kernels", "kernels", "NAME_OR_FILE", "the kernel set (default: reference)"),
    Option("--effort", "effort", "LEVEL", "quick, default or nightly"),
    Option("--case-seed", "case_seed", "N", "the seed of generated cases and model inputs"),
    Option("--model-input", "model_input", "FILE", "a .npy or .npz of inputs for the models"),
    Option("--allow-operator", "allow_operators", "OP", "let such layers go unverified", True),
    Option("--kernel-failures", "kernel_failures", "DIR", "where failing cases are saved"),
    Option("--kernel-report", "kernel_report", "DIR", "write report.html and report.json there"),
    Option("--cost-save", "cost_save", "FILE", "add each kernel's cost to this baseline"),
    Option("--cost-baseline", "cost_baseline", "FILE", "fail kernels that cost more than it says"),
    Option("--cost-threshold", "cost_threshold", "PERCENT", "by how much (default: 5)"),
    Option(None, "kernel_suite", "BOOL", "whether a bare pytest also runs the built-in suite"),
    Option(None, "kernel_files", "GLOB", "models and saved cases for a bare pytest to run", True),
)


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("kernel-harness", "kernel verification on Cortex-M")
    for option in OPTIONS:
        parser.addini(option.ini, option.help, default=None)
        if option.flag:
            group.addoption(
                option.flag,
                dest=f"harness_{option.ini}",
                metavar=option.metavar,
                action="append",
                help=option.help + "; may be repeated" * option.repeats,
            )


def given_options(config: pytest.Config) -> dict[str, list[str]]:
    """What the command line and `addopts` say, by ini name."""
    values = {o.ini: getattr(config.option, f"harness_{o.ini}", None) for o in OPTIONS}
    return {name: value for name, value in values.items() if value}


def is_configured(config: pytest.Config) -> bool:
    return bool(given_options(config)) or any(o.ini in config._inicfg for o in OPTIONS)
