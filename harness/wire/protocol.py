"""The numbers and layouts that host and runner share. The runner's header is made from these."""

import struct
from collections.abc import Iterator
from enum import IntEnum, IntFlag, auto
from types import SimpleNamespace

VERSION = 1
MAX_INPUTS = 10
#: The runner's clock ticks once in this many cycles.
TICK_CYCLES = 1 << 20
LOG_BYTES = 256
#: Each buffer lies in a slot that is this much larger, and aligned to SLOT_ALIGNMENT.
SLOT_MARGIN = 160
SLOT_ALIGNMENT = 32
#: At least this many bytes of a slot lie on each side of its buffer, and are checked.
GUARD_BYTES = 64


class Kind(IntEnum):
    """Of a frame. Requests and replies differ, so an echo is never taken for an answer."""

    HELLO = 1
    #: Stores bytes in the arena, and then runs the number of trials given.
    PUT = auto()
    GET = auto()
    RESTART = auto()
    #: Asks for the last reply once more. Nothing is ever run twice.
    AGAIN = auto()
    ANSWER = auto()
    #: An answer to PUT that ends in a log and a REPORT record.
    REPORT = auto()
    #: The request that AGAIN asked about never arrived.
    MISSED = auto()
    #: The runner has not been greeted by this run: it must have rebooted.
    STRANGER = auto()


class Feature(IntFlag):
    DSP = auto()
    FPU = auto()
    MVE = auto()
    MVE_FLOAT = auto()
    MPU = auto()
    #: A read past an input can be made to trap.
    FENCES = auto()


class Do(IntFlag):
    """What a trial asks for."""

    #: A pass with every buffer aligned to 16 bytes.
    ALIGNED = auto()
    #: A pass with each tensor at its own offset, and the fills inverted.
    MISALIGNED = auto()
    #: A pass with the inputs right up against memory that traps, if the board has any.
    FENCED = auto()
    #: Replies with a report, which says where the output is.
    INSPECT = auto()
    #: Measures the kernel's cost and stack.
    MEASURE = auto()


class Source(IntEnum):
    """Of a tensor's data."""

    KERNEL = 0
    BYTES = auto()
    NOISE = auto()
    RAMP = auto()
    SLOW_RAMP = auto()


class Finding(IntEnum):
    NOTHING = 0
    PASSES_DIFFER = auto()
    STRAY_WRITE = auto()
    INPUT_CHANGED = auto()
    ERROR_STATUS = auto()
    STACK_OVERFLOW = auto()
    CRASH = auto()
    HANG = auto()
    ABORT = auto()
    NO_ROOM = auto()
    RUNNER_CRASH = auto()


class Record:
    """A packed, little-endian C struct."""

    def __init__(self, name: str, **members: str) -> None:
        self.name, self.members = name, members
        self.layout = layout = struct.Struct("<" + "".join(members.values()))
        self.size, self.pack = layout.size, layout.pack

    def read(self, data: bytes, offset: int = 0) -> SimpleNamespace:
        return SimpleNamespace(
            **dict(zip(self.members, self.layout.unpack_from(data, offset), strict=True))
        )

    def c_declaration(self) -> str:
        members = " ".join(
            f"{'u' * code.isupper()}int{8 * struct.calcsize('<' + code)}_t {member};"
            for member, code in self.members.items()
        )
        return f"typedef struct __attribute__((packed)) {{ {members} }} {self.name}_record;"


HEADER = Record("header", run="H", sequence="H", kind="B")
HELLO = Record("hello", first_kernel="H")
#: Followed by as many kernels as fit: for each, a byte of types and a C string.
GREETING = Record(
    "greeting",
    version="H",
    identity="Q",
    checksum="I",
    nonce="I",
    features="H",
    arena="I",
    frame="H",
    kernels="H",
)
PUT = Record("put", offset="I", trials="H")
GET = Record("get", offset="I", size="H")
#: Followed by a TENSOR for each input and the output, the attributes, and the inputs' bytes.
TRIAL = Record(
    "trial",
    kernel="H",
    inputs="B",
    steps="B",
    around="B",
    in_output="B",
    in_scratch="B",
    slack="B",
    ticks="H",
    pieces_log2="B",
    attribute_words="B",
)
#: Followed by a word for each extent and each scale, and one for a recipe.
TENSOR = Record("tensor", type="B", rank="B", source="B", offset="B", zero_point="h", scales="H")
#: `value` is the output's CRC-32, or the address of the reason for declining.
OUTCOME = Record("outcome", declined="B", value="I")
#: `subject` counts the inputs, then the output, then the scratch buffers. `during` is the pass.
REPORT = Record(
    "report",
    finding="B",
    subject="B",
    during="B",
    log="H",
    first="i",
    last="i",
    amount="i",
    pc="I",
    lr="I",
    fault_status="I",
    fault_address="I",
    output="I",
    stack="I",
    cost="I",
)


def c_declarations() -> Iterator[str]:
    for name, value in globals().items():
        if isinstance(value, Record):
            yield value.c_declaration()
        elif isinstance(value, int):
            yield f"#define WIRE_{name} {value}"
    for group in (Kind, Feature, Do, Source, Finding):
        members = (f"{group.__name__.upper()}_{n} = {v:d}" for n, v in group.__members__.items())
        yield f"enum {{ {', '.join(members)} }};"
