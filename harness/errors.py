"""Everything that can go wrong, other than a fault of the kernel under test."""

import re
from collections.abc import Iterable


class HarnessError(Exception):
    """Bad input, a failed build or a lab fault. The message gives the cause and the next step."""


class InvalidCase(HarnessError):
    """The tensors or attributes do not make a case of this operator."""


class UndefinedCase(InvalidCase):
    """The reference runtimes give this case no defined answer."""


class CaseTooLarge(HarnessError):
    """The case does not fit the board's RAM."""


class Unsupported(HarnessError):
    """The kernel set has no kernel for the cases, or declined them all."""


class FileError(HarnessError):
    """A model, saved case or settings file cannot be used."""


class BuildError(HarnessError):
    """The firmware could not be built."""


class LabError(HarnessError):
    """The equipment failed, at the stage named: "probe", "port", "load", "link", ..."""

    def __init__(self, stage: str, message: str) -> None:
        super().__init__(stage, message)
        self.stage = stage
        self.message = message

    def __str__(self) -> str:
        return f"{self.stage}: {self.message}"


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that is not one of `known`, with the nearest that is."""
    from difflib import get_close_matches

    choices = sorted(known)
    if nearest := get_close_matches(str(name).lower(), choices, n=1):
        return f"Unknown {kind} {name!r}. Did you mean {nearest[0]!r}?"
    return f"Unknown {kind} {name!r}. Choose from: {', '.join(choices) or '(none)'}."


def printable(text: str) -> str:
    """Spells out control characters, for text that came from a target or a file."""
    return re.sub(r"[^\n\t -~\xa0-\ud7ff]", lambda match: ascii(match[0])[1:-1], text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
