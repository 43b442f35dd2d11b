"""A case as a test to paste."""

import re
import textwrap

import numpy as np

from harness.case import Case
from harness.tensor import Array, Quant, Tensor

_WIDTH = 100
_STEP = " " * 4
_FLOAT32 = np.finfo(np.float32)

_TEMPLATE = """\
import numpy as np

from harness import Case, Quant, Tensor


def test_{name}(device):
    case = Case(
{arguments}
    )
    device.check(case)
"""


def to_python(case: Case) -> str:
    """A module with one test, which checks a case equal to this one bit for bit."""
    arguments = [repr(case.op), *map(_tensor, case.inputs)]
    if case.output:
        arguments.append(f"output={_quant(case.output)}")
    arguments += [f"{name}={value!r}" for name, value in case.attributes.changed().items()]
    return _TEMPLATE.format(
        name=re.sub(r"\W", "_", f"{case.op}_{case.dtype}", flags=re.ASCII),
        arguments="\n".join(map(_wrapped, arguments)),
    )


def _wrapped(argument: str) -> str:
    """Breaks only after commas, so that a number or a string is never split."""
    glued = re.sub(r"(?<!,) ", "\0", f"{argument},")
    lines = textwrap.fill(
        glued,
        _WIDTH,
        initial_indent=_STEP * 2,
        subsequent_indent=_STEP * 3,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines.replace("\0", " ")


def _tensor(tensor: Tensor) -> str:
    arguments = [_array(tensor.data)]
    if tensor.quant:
        arguments.append(_quant(tensor.quant))
    if tensor.type == "int4":
        arguments.append("bits=4")
    return f"Tensor({', '.join(arguments)})"


def _array(data: Array) -> str:
    values, kind, view = data.ravel(), data.dtype.name, ""
    if kind != "float32":
        items = list(map(str, values.tolist()))
    elif np.all(values[np.isnan(values)].view(np.uint32) == np.float32(np.nan).view(np.uint32)):
        items = list(map(_float, values))
    else:  # only bits can spell a NaN's sign and payload
        items = [f"0x{bits:08X}" for bits in values.view(np.uint32).tolist()]
        kind, view = "uint32", ".view(np.float32)"
    literal = f"[{', '.join(items)}]" if data.ndim else items[0]
    return f"np.{kind}({literal}){view}" + (f".reshape{data.shape}" if data.ndim > 1 else "")


def _quant(quant: Quant) -> str:
    scales = ", ".join(map(_float, np.ravel(quant.scale)))
    return f"Quant({f'[{scales}]' if quant.per_channel else scales}, {quant.zero_point})"


def _float(value: np.float32) -> str:
    """The shortest decimal, unless reading it as a float64 first would lead somewhere else."""
    if not np.isfinite(value):
        return str(value).replace("nan", "np.nan").replace("inf", "np.inf")
    short = np.format_float_scientific(value)
    in_range = float(_FLOAT32.smallest_subnormal) <= abs(float(short)) <= float(_FLOAT32.max)
    return repr(float(short) if in_range and np.float32(float(short)) == value else float(value))
