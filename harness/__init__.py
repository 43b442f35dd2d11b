"""Verify quantized neural-network kernels on Cortex-M, bit for bit.

The names load on first use, so that a pytest run that ignores the plugin does not pay for numpy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.attributes import Attributes as Attributes
    from harness.case import Case as Case
    from harness.errors import HarnessError as HarnessError
    from harness.formats.model import read_tflite as read_tflite
    from harness.ops.custom import define_operator as define_operator
    from harness.ops.generation import exhaustive as exhaustive
    from harness.ops.generation import generate as generate
    from harness.ops.reference import golden as golden
    from harness.tensor import Quant as Quant
    from harness.tensor import Tensor as Tensor
    from harness.verify.connection import connect as connect
    from harness.verify.device import Device as Device
    from harness.verify.faults import Mismatch as Mismatch

_HOMES = {
    "Attributes": "attributes",
    "Case": "case",
    "Device": "verify.device",
    "HarnessError": "errors",
    "Mismatch": "verify.faults",
    "Quant": "tensor",
    "Tensor": "tensor",
    "connect": "verify.connection",
    "define_operator": "ops.custom",
    "exhaustive": "ops.generation",
    "generate": "ops.generation",
    "golden": "ops.reference",
    "read_tflite": "formats.model",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"harness.{_HOMES[name]}"), name)
    return value
