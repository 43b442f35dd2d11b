"""A kernel's failure as plain data, for the JSON report and the page."""

import re

from harness.formats.python_source import to_python
from harness.report.pictures import is_plane, pictures_of
from harness.report.records import FailureRecord, FaultRecord
from harness.verify.faults import Failure, Fault

#: A minimal case with more input elements than this is left to its saved file.
_MOST_ELEMENTS_QUOTED = 1024
_MANY_SCALES = re.compile(r"(Quant\(\[(?:[^],]+, ){3})[^],]+, [^]]+]")


def record_failure(failure: Failure, reach: str, replay: str, rerun: str) -> FailureRecord:
    minimal = failure.minimal.case
    # The explanations are of the first fault, but a whole plane shows more.
    found = next(filter(is_plane, failure.faults), failure.first)
    small = sum(tensor.data.size for tensor in minimal.inputs) <= _MOST_ELEMENTS_QUOTED
    return FailureRecord(
        title=failure.title,
        op=minimal.op,
        dtype=minimal.dtype,
        kind=failure.kind,
        reach=reach,
        explanations=failure.explanations,
        found=_record_fault(found),
        pictures=pictures_of(found),
        minimal=_record_fault(failure.minimal),
        source=to_python(minimal) if small else "",
        replay=replay,
        rerun=rerun,
    )


def _record_fault(fault: Fault) -> FaultRecord:
    case = _MANY_SCALES.sub(r"\1...]", repr(fault.case))
    return FaultRecord(case, fault.summary, fault.wrong_elements(), fault.log)
