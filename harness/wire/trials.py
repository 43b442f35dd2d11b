"""A trial is a case as the runner reads it, with the places and fills of its buffers."""

import random
import struct
import zlib
from math import prod
from types import SimpleNamespace
from typing import NamedTuple

from harness import attributes
from harness.case import Case
from harness.errors import InvalidCase
from harness.tensor import TYPE_BITS, Quant, Shape
from harness.wire import protocol
from harness.wire.protocol import OUTCOME, REPORT, TENSOR, TRIAL, Do, Finding, Kind, Source

#: A kernel may take this many cycles, and as many more for each unit of its case's work, before
#: it is taken to hang. That is some ten times what software floating point needs on a Cortex-M0.
BASE_CYCLES = 16 * protocol.TICK_CYCLES
CYCLES_PER_WORK = 2000

ALL_PASSES = int(Do.ALIGNED | Do.MISALIGNED | Do.FENCED)
_TYPE_CODES = {name: code for code, name in enumerate(TYPE_BITS)}
_SOURCES = {name.lower(): int(source) for name, source in Source.__members__.items()}
_WORDS = [struct.Struct(f"<{count}I") for count in range(8)]


class Placement(NamedTuple):
    #: For each tensor, how many elements it lies off alignment in the misaligned pass.
    offsets: tuple[int, ...]
    #: The bytes that surround each buffer, and that output and scratch hold beforehand.
    around: int
    in_output: int
    in_scratch: int
    steps: int = ALL_PASSES
    #: The bytes between each input and its fence.
    slack: int = 0


def _placements() -> list[Placement]:
    draw = random.Random(0)
    # An odd offset breaks every assumption about alignment; the others test code that peels loops.
    offsets = [*range(1, 16, 2)] * 4 + [*range(2, 16, 2)]
    # The inverse of 0x7F is 0x80, so a stray byte wins any maximum in one pass or the other.
    return [
        Placement(
            tuple(draw.choices(offsets, k=protocol.MAX_INPUTS + 1)), *draw.choices(fills, k=3)
        )
        for fills in [(0x7F, 0x7F, 0x80, 0x00, 0xA5)] * 64
    ]


_PLACEMENTS = _placements()


def placement_of(case: Case) -> Placement:
    """Varies from case to case, but depends on nothing else, so that any failure replays."""
    return _PLACEMENTS[zlib.crc32(case.inputs[0].data.data) % len(_PLACEMENTS)]


class Trial(NamedTuple):
    record: bytes
    #: The arena that it needs if it is sent alone, not counting scratch.
    room: int
    work: int


def encode_trial(
    kernel: int,
    case: Case,
    model: bytes,
    placement: Placement,
    alignment: int,
    pieces: int = 1,
) -> Trial:
    """`model` is empty unless the image wants one. With `pieces`, the target continues recipes."""
    inputs = case.inputs
    if len(inputs) > protocol.MAX_INPUTS:
        raise InvalidCase(f"The runner takes at most {protocol.MAX_INPUTS} inputs.")
    work = case.operator.work(case)
    packed = attributes.pack(case.attributes)
    ticks = min((BASE_CYCLES + CYCLES_PER_WORK * work) // protocol.TICK_CYCLES, 0xFFFF)
    offsets, around, in_output, in_scratch, steps, slack = placement
    parts = [
        TRIAL.pack(
            *(kernel, len(inputs), steps, around, in_output, in_scratch, slack, ticks),
            *(pieces.bit_length() - 1, len(packed) // 4),
        )
    ]
    payloads: list[bytes] = []
    slots = _slot_size(case.output_shape, case.output_type)
    for tensor, offset in zip(inputs, offsets, strict=False):
        recipe, shape = tensor.recipe, tensor.data.shape
        source = _SOURCES[recipe.kind if recipe else "bytes"]
        parts.append(_describe(tensor.type, shape, tensor.quant, source, offset, alignment))
        slots += _slot_size(shape, tensor.type)
        if recipe:
            parts.append(_WORDS[1].pack(recipe.first))
        else:
            data = tensor.tobytes()
            payloads += (data, bytes(-len(data) % 4))
    output = (case.output_type, case.output_shape, case.output)
    parts += (_describe(*output, _SOURCES["kernel"], offsets[-1], alignment), packed)
    if model:
        parts += (_WORDS[1].pack(len(model)), model, bytes(-len(model) % 4))
    head = b"".join(parts)
    room = len(head) + protocol.SLOT_ALIGNMENT + slots
    return Trial(b"".join((head, *payloads)), room, work * pieces)


def _describe(
    type: str, shape: Shape, quant: Quant | None, source: int, offset: int, alignment: int
) -> bytes:
    step = max(TYPE_BITS[type] // 8, alignment)
    offset_bytes = offset * step % 16 or step % 16
    zero_point, scales = (quant.zero_point, quant.scale.tobytes()) if quant else (0, b"")
    if len(scales) >> 18:
        raise InvalidCase("The runner takes at most 65,535 scales for a tensor.")
    head = TENSOR.pack(
        _TYPE_CODES[type], len(shape), source, offset_bytes, zero_point, len(scales) // 4
    )
    return head + _WORDS[len(shape)].pack(*shape) + scales


def _slot_size(shape: Shape, type: str) -> int:
    size = (prod(shape) * TYPE_BITS[type] + 7) // 8
    return size + -size % protocol.SLOT_ALIGNMENT + protocol.SLOT_MARGIN


def most_trials(frame: int) -> int:
    """How many outcomes fit in a reply, with a report after them."""
    return (frame - protocol.HEADER.size - protocol.LOG_BYTES - REPORT.size) // OUTCOME.size


class Reply(NamedTuple):
    #: For each trial that ended with no finding: whether it was declined, and the OUTCOME's value.
    outcomes: list[tuple[int, int]]
    #: About the last trial run, if that had a finding or was to be inspected.
    report: SimpleNamespace | None
    log: str = ""

    @property
    def finding(self) -> Finding:
        return Finding(self.report.finding) if self.report else Finding.NOTHING


def decode_reply(kind: Kind, body: bytes) -> Reply:
    if kind is not Kind.REPORT:
        return Reply(list(OUTCOME.layout.iter_unpack(body)), None)
    end = len(body) - REPORT.size
    report = REPORT.read(body, end)
    log = body[end - report.log : end].decode(errors="replace")
    return Reply(list(OUTCOME.layout.iter_unpack(body[: end - report.log])), report, log)
