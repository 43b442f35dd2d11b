"""The programs that some tests run."""

import shutil

from tests import needs

QEMU, GCC = "qemu-system-arm", "arm-none-eabi-gcc"


def need(*programs):
    for program in programs:
        needs.need(shutil.which(program), program)
