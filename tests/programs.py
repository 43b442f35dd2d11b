"""Programs that some tests need, and that CI must have."""

import os
import shutil

import pytest

QEMU, GCC = "qemu-system-arm", "arm-none-eabi-gcc"


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not on PATH")
