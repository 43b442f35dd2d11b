"""The twins by name. Unicorn is imported only when one is made."""

from typing import TYPE_CHECKING

from harness.errors import LabError, unknown

if TYPE_CHECKING:
    from harness.virtual.host_port import HostPort
    from harness.virtual.twin import Twin

#: Each twin's name, and the pyOCD target that it is.
TWINS = {"evkmimx8mq": "mimx8mq_m4", "nrf52840dk": "nrf52840"}
DEFAULT_BAUD = 115200


def make_twin(name: str, port: HostPort | None = None, *, paced: bool = False) -> Twin:
    if name not in TWINS:
        raise LabError("probe", unknown("twin", name, TWINS))
    from harness.virtual.host_port import DefaultPort
    from harness.virtual.imx8mq import Imx8mqEvk
    from harness.virtual.nrf52840 import Nrf52840Dk

    kind = {"evkmimx8mq": Imx8mqEvk, "nrf52840dk": Nrf52840Dk}[name]
    return kind(port or DefaultPort(DEFAULT_BAUD), paced=paced)
