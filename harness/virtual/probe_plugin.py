"""The entry point that pyOCD loads on import, in every program that uses it: keep it light."""

from pyocd.core.plugin import Plugin


class VirtualProbePlugin(Plugin):  # type: ignore[misc]
    def should_load(self) -> bool:
        return False
