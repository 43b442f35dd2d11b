"""The glue that a kernel set's `adapter` adds to the image."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from harness.errors import HarnessError, unknown
from harness.paths import FIRMWARE


class Adapter(NamedTuple):
    #: Patterns for its sources, under firmware/. They see the kernel set's headers and macros.
    patterns: tuple[str, ...] = ()
    #: More compiler flags for those sources.
    flags: tuple[str, ...] = ()
    #: What the kernel set's keys default to, such as `profile` and `toolchain`.
    defaults: Mapping[str, object] = {}

    @property
    def sources(self) -> list[Path]:
        return [source for pattern in self.patterns for source in sorted(FIRMWARE.glob(pattern))]


ADAPTERS = {
    "none": Adapter(),
    "reference": Adapter(("kernels/*.c",)),
    "cmsis-nn": Adapter(("adapters/cmsis_nn/*.c",)),
}


def find_adapter(name: object) -> Adapter:
    if adapter := ADAPTERS.get(str(name).lower()):
        return adapter
    raise HarnessError(unknown("adapter", name, ADAPTERS))
