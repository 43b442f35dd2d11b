"""What is kept of each kernel test. It crosses from xdist's workers as plain data."""

import msgspec


class LayerRecord(msgspec.Struct):
    model: str
    index: int
    op: str
    name: str


class FailureRecord(msgspec.Struct):
    title: str
    summary: str
    replay: str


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
    failures: list[FailureRecord] = []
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
