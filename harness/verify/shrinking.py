"""Reduces a failing case of any operator.

Nothing here knows an operator. Each simplification is proposed blindly, `Case` refuses those
that make no sense, and the target says whether the fault is still there.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, islice
from typing import Any

import numpy as np

from harness.case import Case
from harness.errors import CaseTooLarge, InvalidCase, Unsupported
from harness.ops.draw import TAIL_LENGTHS
from harness.tensor import Array, Quant, Tensor
from harness.verify.faults import Fault

#: Makes a candidate, or raises InvalidCase.
Proposal = Callable[[], Case]
#: An input's index or a list attribute's name, and a position in its shape or list.
Extent = tuple[int | str, int]


def shrink(fault: Fault, examine: Callable[[Case], Fault | None], seconds: float) -> Fault:
    """The simplest case found in time that shows the same kind of fault."""
    deadline = time.monotonic() + seconds

    def improve(proposals: Iterator[Proposal], start: int) -> tuple[int, Fault] | None:
        complexity = _complexity(fault.case)
        for position, propose in islice(enumerate(proposals), start, None):
            if time.monotonic() > deadline:
                break
            try:
                case = propose()
            except Exception:  # a user's golden model may object in any way to a blind change
                continue
            try:
                found = examine(case) if _complexity(case) < complexity else None
            except InvalidCase, CaseTooLarge, Unsupported:
                continue
            if found and found.kind == fault.kind:
                return position, found
        return None

    before = None
    while fault is not before:
        before = fault
        for simplify in (_one_element, _cuts, _fewer_axes, _attributes, _quantization, _values):
            # What has just worked may work again. What failed before it waits for the next round.
            position = 0
            while improved := improve(simplify(fault), position):
                position, fault = improved
    return fault


def _complexity(case: Case) -> tuple[float, ...]:
    quants = [tensor.quant for tensor in case.inputs] + [case.output]
    return (
        math.prod(case.output_shape),
        sum(tensor.data.size for tensor in case.inputs),
        sum(tensor.data.ndim for tensor in case.inputs),
        len(case.attributes.changed()),
        sum(np.abs(v).sum() for v in case.attributes.as_dict().values() if not isinstance(v, str)),
        sum(
            len(repr(quant)) + bool(quant.zero_point) + (quant.scale != 1).sum()
            for quant in quants
            if quant
        ),
        sum(_value_complexity(tensor) for tensor in case.inputs),
    )


def _value_complexity(tensor: Tensor) -> float:
    with np.errstate(invalid="ignore"):
        sizes = np.nan_to_num(np.abs(tensor.data.astype(np.float64) - _zero(tensor)), nan=1e300)
    return float(np.log1p(sizes).sum() + 10 * np.count_nonzero(sizes % 1))


def _zero(tensor: Tensor) -> int:
    return tensor.quant.zero_point if tensor.quant else 0


def _with_data(case: Case, data: dict[int, Array]) -> Case:
    return case.replace(
        [t.with_data(data[n]) if n in data else t for n, t in enumerate(case.inputs)]
    )


def _one_element(fault: Fault) -> Iterator[Proposal]:
    """A wrong element alone, then repeated, in case only a vector loop gets it wrong."""
    case = fault.case
    if not case.operator.pointwise:
        return
    flat = [np.broadcast_to(tensor.data, case.output_shape).ravel() for tensor in case.inputs]
    first = int(np.argmax(fault.difference.wrong)) if fault.difference else 0
    for length in TAIL_LENGTHS[: flat[0].size - 1]:
        yield partial(_with_data, case, {n: v[first].repeat(length) for n, v in enumerate(flat)})
    yield partial(_with_data, case, dict(enumerate(flat)))


def _cuts(fault: Fault) -> Iterator[Proposal]:
    """Extents that are equal may be so by rule, so they are cut together as well as apart."""
    case = fault.case
    equal: dict[int, list[Extent]] = defaultdict(list)
    lists = {name: v for name, v in case.attributes.as_dict().items() if isinstance(v, tuple)}
    for owner, extents in (*enumerate(tensor.shape for tensor in case.inputs), *lists.items()):
        for position, extent in enumerate(extents):
            if isinstance(extent, int) and extent > 1:
                equal[extent].append((owner, position))
    for extent, members in sorted(equal.items(), reverse=True):
        sizes = {len(members), 3, 2, 1} if len(members) < 8 else {len(members), 1}
        groups = [
            group for size in sorted(sizes, reverse=True) for group in combinations(members, size)
        ]
        # Taking off a power of two keeps a vector loop's tail as it was.
        shortened = (extent - (1 << bits) for bits in range(extent.bit_length()))
        lengths = {*TAIL_LENGTHS, extent // 4, extent // 2, *shortened}
        for length in sorted(n for n in lengths if 0 < n < extent):
            for start in sorted({0, (extent - length) // 2, extent - length}):
                for group in groups:
                    yield partial(_cut, case, group, slice(start, start + length))


def _cut(case: Case, group: tuple[Extent, ...], kept: slice) -> Case:
    inputs, changes = list(case.inputs), case.attributes.as_dict()
    for owner, axis in group:
        if isinstance(owner, str):
            values = changes[owner]
            changes[owner] = (*values[:axis], kept.stop - kept.start, *values[axis + 1 :])
            continue
        tensor = inputs[owner].with_data(inputs[owner].data[(slice(None),) * axis + (kept,)])
        channel_axis = case.operator.channel_axis if tensor.data.ndim > 1 else 0
        if tensor.quant and tensor.quant.per_channel and axis == channel_axis:
            tensor = tensor.with_quant(Quant(tensor.scale[kept], tensor.zero_point))
        inputs[owner] = tensor
    return case.replace(inputs, **changes)


def _fewer_axes(fault: Fault) -> Iterator[Proposal]:
    case = fault.case
    arrays = dict(enumerate(tensor.data for tensor in case.inputs))
    yield partial(case.replace, case.inputs[:-1])
    for depth in range(1, max(data.ndim for data in arrays.values()) + 1):
        unit = {n: d for n, d in arrays.items() if d.ndim >= max(depth, 2) and d.shape[-depth] == 1}
        squeezed = {n: data.squeeze(-depth) for n, data in unit.items()}
        yield partial(_with_data, case, squeezed)
        yield from (partial(_with_data, case, {n: data}) for n, data in squeezed.items())


def _attributes(fault: Fault) -> Iterator[Proposal]:
    case = fault.case
    changed = case.attributes.changed()
    for name, value in changed.items():
        others = {key: other for key, other in changed.items() if key != name}
        yield partial(Case, case.op, *case.inputs, output=case.output, **others)
        yield from (partial(case.replace, **{name: lower}) for lower in _lowered(value))


def _lowered(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for at, item in enumerate(value):
            yield from ((*value[:at], lower, *value[at + 1 :]) for lower in _lowered(item))
    elif type(value) is int:
        yield from sorted({0, 1, value // 2, value - 1})


def _quantization(fault: Fault) -> Iterator[Proposal]:
    case = fault.case
    quants = [tensor.quant for tensor in case.inputs] + [case.output]

    def requantized(indices: list[int], quant: Quant, recentre: bool) -> Case:
        inputs = list(case.inputs)
        for n in indices:
            if n < len(inputs):
                data = inputs[n].data
                moved = (data.astype(np.int64) - _zero(inputs[n]) + quant.zero_point).astype(
                    data.dtype
                )
                inputs[n] = inputs[n].with_data(moved if recentre else data).with_quant(quant)
        return case.replace(inputs, output=quant if len(inputs) in indices else case.output)

    for index, quant in enumerate(quants):
        if quant is None:
            continue
        sharing = [n for n, other in enumerate(quants) if other == quant]
        scale = float(np.max(quant.scale))
        rounder = [1.0, 0.5]
        if quant.per_channel or math.frexp(scale)[0] != 0.5:  # 1/256 is simpler than 0.00391
            rounder += [float(f"{scale:.{digits}g}") for digits in range(1, 6)]
        for indices in (sharing, [index]) if len(sharing) > 1 else (sharing,):
            yield partial(requantized, indices, Quant(quant.scale, 0), True)
            yield partial(requantized, indices, Quant(quant.scale, 0), False)
            for simple in rounder:
                yield partial(
                    requantized, indices, Quant(min(simple, 1e38), quant.zero_point), False
                )


def _values(fault: Fault) -> Iterator[Proposal]:
    """Whole tensors first, then ever smaller parts of them."""
    case = fault.case
    for index, tensor in enumerate(case.inputs):
        data, zero = tensor.data.ravel(), _zero(tensor)
        with np.errstate(invalid="ignore"):
            offsets = np.nan_to_num(data.astype(np.float64) - zero, posinf=0, neginf=0)
        simpler = [0 * offsets, np.sign(offsets), np.trunc(offsets / 16), np.trunc(offsets / 2)]
        width = data.size
        while width >= max(1, data.size // 32):
            for start in range(0, data.size, width):
                for replacement in simpler:
                    values = data.copy()
                    values[start : start + width] = replacement[start : start + width] + zero
                    yield partial(_with_data, case, {index: values.reshape(tensor.shape)})
            width //= 2
