"""The glue that a kernel set's `adapter` adds to the image."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.errors import HarnessError, unknown
from harness.operators import find_operator
from harness.paths import FIRMWARE


class Adapter(NamedTuple):
    #: Patterns for its sources, under firmware/. They see the kernel set's headers and macros.
    patterns: tuple[str, ...] = ()
    #: More compiler flags for those of them that are C++.
    cxx_flags: tuple[str, ...] = ()
    #: What the kernel set's keys default to, such as `profile` and `toolchain`.
    defaults: Mapping[str, object] = {}
    link_flags: tuple[str, ...] = ()
    #: Whether it heeds the kernel set's `operators`.
    selective: bool = False

    @property
    def sources(self) -> list[Path]:
        return [source for pattern in self.patterns for source in sorted(FIRMWARE.glob(pattern))]

    def choosing(self, operators: Sequence[str] | None) -> list[str]:
        """The compiler flags with which it links only these operators."""
        if operators is None:
            return []
        if not self.selective:
            raise HarnessError('Only adapter = "tflm" takes `operators`. Remove that key.')
        return [f'-DKH_OPERATORS=" {" ".join(find_operator(op).name for op in operators)} "']


_CXX = ("-std=gnu++17", "-Os", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics")

ADAPTERS = {
    "none": Adapter(),
    "reference": Adapter(("kernels/*.c",)),
    "cmsis-nn": Adapter(("adapters/cmsis_nn/*.c",)),
    "tflm": Adapter(
        ("adapters/tflm/*.cc",),
        (*_CXX, "-DTF_LITE_STATIC_MEMORY", "-DTF_LITE_MCU_DEBUG_LOG"),
        {"toolchain": "gcc", "model": "tflite", "alignment": 16},
        link_flags=("-Wl,--wrap=_Z11MicroPrintfPKcz",),
        selective=True,
    ),
    "onert-micro": Adapter(
        ("adapters/onert_micro/*.cc",),
        _CXX,
        {"toolchain": "gcc", "model": "circle", "alignment": 8, "profile": "onert-micro"},
    ),
}


def find_adapter(name: object) -> Adapter:
    if adapter := ADAPTERS.get(str(name).lower()):
        return adapter
    raise HarnessError(unknown("adapter", name, ADAPTERS))
