"""The end of a run: what was verified, on what, and whether that is enough to be green."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from harness.errors import counted
from harness.report.records import LayerRecord, Record

#: A known fault that so many cases could have shown, and none did, is taken to be mended.
_TELLING_EXPOSURE = 200
_MOST_REASONS = 8


def objections(records: Sequence[Record]) -> list[str]:
    """Why the run must fail even if no test did."""
    found = []
    for board, tests in _by_board(records).items():
        if not any(test.judged for test in tests):
            found.append(f"No case was verified on {board}, so the run fails.")
        exposed = sum((Counter(test.exposed) for test in tests), Counter[str]())
        telling = {fault for test in tests if test.thorough for fault in test.exposed}
        seen = {fault for test in tests for fault in test.excused}
        found += [
            f"A known fault seems mended on {board}: none of {count:,} cases showed it. "
            f"Remove it from known_faults: {fault}"
            for fault, count in exposed.items()
            if fault not in seen and (fault in telling or count >= _TELLING_EXPOSURE)
        ]
    return found if records else ["No kernel test ran, so the run fails."]


def model_tables(records: Sequence[Record]) -> Iterator[tuple[str, list[list[str]]]]:
    """For each model and board, a title, and a row for each layer under a heading."""
    models: dict[str, list[tuple[LayerRecord, Record]]] = defaultdict(list)
    for record in records:
        if record.layer:
            models[f"{record.layer.model} on {record.board}"].append((record.layer, record))
    for title, layers in models.items():
        layers.sort(key=lambda pair: pair[0].index)
        first_wrong = next((layer for layer, record in layers if record.failures), None)
        rows = [["layer", "operator", "output", "result"]]
        for layer, record in layers:
            mark = "  <- first wrong layer" if layer is first_wrong else ""
            name = layer.name if len(layer.name) <= 48 else f"...{layer.name[-45:]}"
            rows.append([str(layer.index), layer.op, name, layer_result(record) + mark])
        yield title, rows


def layer_result(record: Record) -> str:
    if record.failures:
        return record.failures[0].title.partition(": ")[2].upper()
    results = {"passed": "ok", "xfailed": "known fault", "skipped": "not verified (allowed)"}
    return results.get(record.outcome, "NOT VERIFIED")


def totals(records: Sequence[Record]) -> Iterator[str]:
    for board, tests in _by_board(records).items():
        yield from _health(board, tests)
        declined = sum((Counter(test.declined) for test in tests), Counter[str]())
        for reason, count in declined.most_common(_MOST_REASONS):
            yield f"declined, {counted(count, 'case')}: {reason}"
        if (more := len(declined) - _MOST_REASONS) > 0:
            yield f"declined for {counted(more, 'more reason')}, which -rs lists"
        for fault, count in sum((Counter(test.excused) for test in tests), Counter[str]()).items():
            yield f"known fault, {counted(count, 'case')}: {fault}"
        verified = sum(test.verified for test in tests)
        elements = sum(test.elements for test in tests)
        counts = f"{counted(verified, 'case')} verified ({counted(elements, 'element')})"
        counts += f", {declined.total():,} declined" * bool(declined)
        if skipped := sum(test.outcome == "skipped" for test in tests):
            counts += f", {counted(skipped, 'test')} skipped (-rs names them)"
        setup = next((test.setup for test in tests if test.setup), None)
        if setup is None:
            yield f"{board} was not reached"
            continue
        yield "image {image}, {compiler}, {cpu}, profile {profile}, seed {seed}".format(**setup)
        emulated = " (emulated)" * (setup["emulated"] == "yes")
        yield f"{counts} on {board}{emulated}, kernels {setup['kernels']}"


def _health(board: str, tests: Sequence[Record]) -> Iterator[str]:
    steps: dict[str, Counter[str]] = defaultdict(Counter)
    for test in tests:
        steps[test.troubled_unit or board].update(test.recoveries)
    for unit, taken in sorted(steps.items()):
        if taken:
            yield f"recoveries on {unit}: {', '.join(f'{s} {n:,}' for s, n in taken.items())}"
    set_aside = {unit: reason for test in tests for unit, reason in test.set_aside.items()}
    for unit, reason in set_aside.items():
        if not any(reason in test.message for test in tests):
            yield f"{unit} was set aside: {reason}"
        elif unit != board:
            yield f"{unit} was set aside, for the reason above"


def _by_board(records: Sequence[Record]) -> dict[str, list[Record]]:
    boards = defaultdict(list)
    for record in records:
        boards[record.board].append(record)
    return boards
