"""What is kept of each kernel test. It crosses from xdist's workers as plain data."""

import msgspec


class LayerRecord(msgspec.Struct):
    model: str
    index: int
    op: str
    name: str


class KernelRecord(msgspec.Struct):
    """How many of a test's cases one kernel got right, and how many a known fault excused."""

    op: str
    dtype: str
    verified: int
    excused: int


class Picture(msgspec.Struct):
    title: str
    #: What its two axes are.
    down: str
    across: str
    height: int
    width: int
    #: The colours in it, by meaning.
    legend: dict[str, str]
    #: In base64.
    png: str


class FaultRecord(msgspec.Struct):
    case: str
    summary: str
    #: A heading, then the first few.
    wrong_elements: list[list[str]]
    log: str


class FailureRecord(msgspec.Struct):
    title: str
    op: str
    dtype: str
    kind: str
    #: How many of the check's cases failed, in words.
    reach: str
    explanations: list[str]
    #: A failing case as the test made it, which is the one in the pictures.
    found: FaultRecord
    pictures: list[Picture]
    minimal: FaultRecord
    #: The minimal case as a test, unless it is too large to quote.
    source: str
    #: The commands that run the minimal case, and the whole test.
    replay: str
    rerun: str


class Measurement(msgspec.Struct):
    """The cost of one call. Baseline files hold these, so any new field needs a default."""

    board: str
    cpu: str
    kernels: str
    op: str
    dtype: str
    #: The case's fingerprint, and the shapes of its inputs.
    case: str
    shapes: str
    #: What `count` is of: cycles or instructions.
    unit: str
    count: int
    stack_bytes: int


class CostRecord(msgspec.Struct):
    op: str
    dtype: str
    measured: Measurement | None = None
    #: If it was not measured.
    why_not: str = ""
    #: What it was compared with, and how it is worse than the threshold allows.
    baseline: Measurement | None = None
    regressions: list[str] = []


class Record(msgspec.Struct, kw_only=True):
    test: str
    board: str
    #: As pytest has it: passed, failed, error, skipped or xfailed.
    outcome: str
    #: Why, unless it passed.
    message: str = ""
    #: From Device.describe. Empty if the board was never reached.
    setup: dict[str, str] = {}
    layer: LayerRecord | None = None
    kernels: list[KernelRecord] = []
    failures: list[FailureRecord] = []
    cost: CostRecord | None = None
    #: Cases that ran and were judged, whatever the verdict.
    judged: int = 0
    verified: int = 0
    elements: int = 0
    declined: dict[str, int] = {}
    #: By known fault: how many cases met its condition, and how many showed it.
    exposed: dict[str, int] = {}
    excused: dict[str, int] = {}
    #: Whether the test ran a whole plan, which reaches every fault that we can find.
    thorough: bool = False
    #: The name of the unit that the test ended on. Empty if it never had one.
    unit: str = ""
    #: How often each step of recovery was taken during the test.
    recoveries: dict[str, int] = {}
    #: The units that were given up during the test, and why.
    set_aside: dict[str, str] = {}

    @property
    def troubled_unit(self) -> str:
        """The steps that failed to save one unit are no mark against the unit that took over."""
        return next(iter(self.set_aside), self.unit)
