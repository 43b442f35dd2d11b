"""The kinds of fault that a kernel can have, as reports and kernel sets name them."""

from typing import Literal

FaultKind = Literal[
    "wrong-value",
    "unwritten-output",
    "stray-write",
    "modified-input",
    "over-read",
    "depends-on-surroundings",
    "depends-on-scratch",
    "depends-on-alignment",
    "stack-overflow",
    "crash",
    "abort",
    "hang",
    "error-status",
    "intermittent",
]
