"""The entry point that pyOCD loads on import, in every program that uses it: keep it light."""

import sys

from pyocd.core.plugin import Plugin


class VirtualProbePlugin(Plugin):  # type: ignore[misc]
    @property
    def name(self) -> str:
        return "virtual"

    @property
    def description(self) -> str:
        return "Emulated boards of pytest-kernel-harness"

    def should_load(self) -> bool:
        # If it is that module which is importing pyOCD, it registers itself when it is complete.
        return "harness.virtual.probe" not in sys.modules

    def load(self) -> type:
        # Not at the top: pyOCD is still being imported when it loads this module.
        from harness.virtual.probe import VirtualProbe

        return VirtualProbe
