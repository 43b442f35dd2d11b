"""A kernel's faults, laid out for a terminal."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from harness.formats.python_source import to_python
from harness.verify.faults import Failure, Fault, Mismatch

#: A minimal case with more input elements than this is left to its saved file.
_MOST_ELEMENTS_SHOWN = 96


def printable(text: str) -> str:
    """Text from a target or a model, with its control characters spelled out."""
    return re.sub(r"[^\n\t -~\xa0-\ud7ff]", lambda match: ascii(match[0])[1:-1], text)


def to_text(renderables: Sequence[RenderableType], *, colour: bool) -> str:
    buffer = io.StringIO()
    console = Console(
        file=buffer, force_terminal=colour, width=200, color_system="standard" if colour else None
    )
    for renderable in renderables:
        console.print(renderable, soft_wrap=isinstance(renderable, Text))
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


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
        table = Table(box=None, pad_edge=False)
        for heading in rows[0]:
            style = {"expected": "green", "actual": "red"}.get(heading)
            table.add_column(Text(heading), justify="right", style=style)
        for row in rows[1:]:
            table.add_row(*map(Text, row))
        yield Padding(table, (0, 0, 0, 12), expand=False)
    if fault.log:
        yield _labelled("printed", fault.log.rstrip())


def _labelled(label: str, text: str, style: str = "") -> Text:
    indented = printable(text).replace("\n", "\n" + " " * 12)
    return Text.assemble((f"  {label:10}", "dim"), (indented, style))
