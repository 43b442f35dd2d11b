"""Who holds each unit of a lab."""

from collections.abc import Iterator

from harness.errors import printable
from harness.lab.files import Lab, Labgrid
from harness.lab.local import listed_keys
from harness.lab.locks import holder_of, user_name


def status_lines(lab: Lab) -> Iterator[str]:
    rows = [("UNIT", "BOARD", "HOLDER")]
    for unit in lab.units:
        holder = holder_of(listed_keys(unit))
        rows.append((unit.name, unit.board, holder.text if holder else "free"))
    if lab.labgrid is not None:
        rows += _places(lab.labgrid)
    names, boards = (max(len(row[column]) for row in rows) for column in (0, 1))
    for name, board, state in rows:
        yield printable(f"{name:{names}}  {board:{boards}}  {state}")


def _places(settings: Labgrid) -> Iterator[tuple[str, str, str]]:
    from harness.lab.coordinator import Coordinator
    from harness.lab.labgrid import places_of

    for place in places_of(Coordinator(settings.coordinator, user_name()), settings):
        state = place.acquired or ("reserved" if place.reservation else "free")
        yield place.name, place.tags[settings.board_tag], state
