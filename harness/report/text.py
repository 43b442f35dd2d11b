"""Tables and colour, through rich. Nothing is read as markup: it may come from a model."""

import io
from collections.abc import Sequence
from typing import Literal

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from harness.errors import printable

_COLUMN_STYLES = {"expected": "green", "actual": "red"}


def table_of(rows: Sequence[Sequence[str]], justify: Literal["left", "right"]) -> Table:
    """The first row is the heading."""
    table = Table(box=None, pad_edge=False)
    for heading in rows[0]:
        table.add_column(Text(heading), justify=justify, style=_COLUMN_STYLES.get(heading))
    for row in rows[1:]:
        table.add_row(*(Text(printable(cell).replace("\n", r"\n")) for cell in row))
    return table


def to_text(renderables: Sequence[RenderableType], *, colour: bool) -> str:
    buffer = io.StringIO()
    console = Console(file=buffer, width=200, color_system="standard" if colour else None)
    for renderable in renderables:
        console.print(renderable, soft_wrap=isinstance(renderable, Text))
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())
