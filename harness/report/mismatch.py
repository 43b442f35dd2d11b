"""A kernel's faults, laid out for a terminal."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from harness.errors import printable
from harness.formats.python_source import to_python
from harness.report.text import table_of, to_text
from harness.verify.faults import Failure, Fault, Mismatch

#: A minimal case with more input elements than this is left to its saved file.
_MOST_ELEMENTS_SHOWN = 96


def render(
    mismatch: Mismatch, footnotes: Sequence[Mapping[str, str]] = (), *, colour: bool = False
) -> str:
    """`footnotes` are labelled lines for each failure, such as the command that repeats it."""
    parts: list[RenderableType] = []
    for index, failure in enumerate(mismatch.failures):
        parts += _failure(failure, mismatch)
        for label, line in footnotes[index].items() if footnotes else ():
            parts.append(_labelled(label, line))
        parts.append(Text())
    return to_text(parts[:-1], colour=colour)


def _failure(failure: Failure, mismatch: Mismatch) -> Iterator[RenderableType]:
    share = len(failure.faults)
    alone = len(mismatch.failures) == 1
    reach = mismatch.reach if alone else f"{mismatch.reach}, at least {share} of them in this way"
    yield Text.assemble((failure.title, "bold red"), f" ({reach})")
    yield from _fault("case", failure.first)
    if failure.explanations:
        yield _labelled("pattern", "; ".join(failure.explanations), "yellow")
    minimal = failure.minimal
    if minimal is not failure.first:
        yield from _fault("minimal", minimal)
    if sum(tensor.data.size for tensor in minimal.case.inputs) <= _MOST_ELEMENTS_SHOWN:
        yield _labelled("as a test", to_python(minimal.case).strip(), "cyan")


def _fault(label: str, fault: Fault) -> Iterator[RenderableType]:
    yield _labelled(label, repr(fault.case))
    yield _labelled("", fault.summary, "bold")
    if rows := fault.wrong_elements():
        yield Padding(table_of(rows, "right"), (0, 0, 0, 12), expand=False)
    if fault.log:
        yield _labelled("printed", fault.log.rstrip())


def _labelled(label: str, text: str, style: str = "") -> Text:
    indented = printable(text).replace("\n", "\n" + " " * 12)
    return Text.assemble((f"  {label:10}", "dim"), (indented, style))
