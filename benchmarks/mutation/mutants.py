"""Every one-line change that a few rules can make to the reference kernels."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

SOURCES = (
    "kernels/*.[ch]",
    "arithmetic/*.c",
    "include/kh_arithmetic.h",
    "include/kh_linear.h",
    "include/kh_nonlinear.h",
)

#: Where a change starts and ends in its line, and what takes that place.
Edit = tuple[int, int, str]

_OPERATORS = {
    "+": "-",
    "-": "+",
    "*": "+",
    "/": "*",
    "%": "/",
    "<<": ">>",
    ">>": "<<",
    "<": "<= >",
    "<=": "<",
    ">": ">= <",
    ">=": ">",
    "==": "!=",
    "!=": "==",
    "&&": "||",
    "||": "&&",
    "&": "|",
    "|": "&",
    "^": "|",
    "+=": "-= =",
    "-=": "+=",
    "*=": "=",
    "/=": "*=",
    ">>=": "<<=",
}
_LOOKALIKES = (
    "height width, rows columns, row column, min max, a b, x y, i j, true false, stride dilation, "
    "a_zero b_zero, a_step b_step, a_shift b_shift, x_zero w_zero, adj_x adj_y, kept reduced, "
    "above below, input_step weight_step, row_step column_step, extents strides, int8_t uint8_t"
)
_WORDS = {
    word: other
    for pair in map(str.split, _LOOKALIKES.split(","))
    for word, other in (pair, pair[::-1])
}
_SPELLINGS = {
    "++": "--",
    "--": "++",
    "(double)": "(float)",
    "(int64_t)": "(int32_t)",
    "inputs->scale": "output->scale",
    "output->scale": "inputs->scale",
    "inputs->zero_point": "output->zero_point",
    "output->zero_point": "inputs->zero_point",
}

#: Comments, and what only declares a kernel or its types. The suite skips a kernel that is absent.
_NOT_CODE = re.compile(
    r"/\*(?s:.*?)\*/|^#(?!define).*|^extern .*|^ *KH_KERNEL\(.*|^#define \w+_TYPES(?:.*\\\n)*.*"
    r"|\| KH_TYPE\(\w+\)|^typedef \w+ \{(?s:.*?)^\}.*",
    re.MULTILINE,
)
_DEFINITION = re.compile(r"(?:#define |ROW\(|COMPARISON\(|(?!enum)\w.*?\b(?!__))(\w+)[(,]")
_NESTED = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_OPERAND = rf"(?:[\w.]+|{_NESTED})(?:->|[\w.]|{_NESTED}|\[[^][]*\])*+"


class Mutant(NamedTuple):
    #: Under firmware/.
    file: str
    #: The function or macro that the line is in, or "".
    scope: str
    line: int
    edit: Edit
    #: Names the change by its text, so that edits elsewhere in the file leave it alone.
    key: str

    def apply(self, source: str) -> str:
        lines = source.split("\n")
        start, end, new = self.edit
        old = lines[self.line - 1]
        lines[self.line - 1] = old[:start] + new + old[end:]
        return "\n".join(lines)


def _swapped_operators(line: str) -> Iterator[Edit]:
    """The sources put spaces round a binary operator, and round no pointer's star."""
    for found in re.finditer(r"(?<=\S )[-+*/%<>=!&|^]+(?= |$)", line):
        yield from ((*found.span(), new) for new in _OPERATORS.get(found[0], "").split())


def _changed_constants(line: str) -> Iterator[Edit]:
    for found in re.finditer(r"(?<![\w.])\d(?:p-|[\w.])*", line):
        if whole := re.fullmatch(r"(\d+)(u?)", found[0]):
            yield from ((*found.span(), f"{int(whole[1]) + step}{whole[2]}") for step in (1, -1))
        else:
            yield from ((*found.span(), f"({found[0]} {how} 2)") for how in "*/")
    for found in re.finditer(r"\bU?INT\d+_M(AX|IN)\b", line):
        yield *found.span(), f"({found[0]} {'-' if found[1] == 'AX' else '+'} 1)"


def _dropped_terms(line: str) -> Iterator[Edit]:
    for found in re.finditer(rf"(?<=\S)(?=( (?:[-+*/%]|<<|>>) {_OPERAND}))", line):
        yield *found.span(1), ""
    for found in re.finditer(r"(?<=[ ({])[-!~](?=[\w(])", line):
        yield *found.span(), ""


def _dropped_statement(line: str) -> Iterator[Edit]:
    """An assignment, an increment or a call. A declaration has two words before its first sign."""
    if found := re.fullmatch(rf" +(\*?{_OPERAND}(?:\+\+)?(?: \S*= .*)?);[ \\]*", line):
        yield *found.span(1), ""


def _swapped_names(line: str) -> Iterator[Edit]:
    for found in re.finditer(r"\w+", line):
        if found[0] in _WORDS and not _is_declared(line[: found.start()]):
            yield *found.span(), _WORDS[found[0]]
    for old, new in _SPELLINGS.items():
        yield from ((*found.span(), new) for found in re.finditer(re.escape(old), line))


def _is_declared(before: str) -> bool:
    return bool(re.search(r"\w(?<!return)(?<!const)(?<!else) \*?$", before))


_RULES: tuple[Callable[[str], Iterator[Edit]], ...] = (
    _swapped_operators,
    _changed_constants,
    _dropped_terms,
    _dropped_statement,
    _swapped_names,
)


def mutants_of(file: str, source: str) -> Iterator[Mutant]:
    code = _NOT_CODE.sub(lambda found: re.sub(".", " ", found[0]), source)
    words, scope = set(re.findall(r"\w+", code)), ""
    seen: Counter[str] = Counter()
    for number, line in enumerate(code.split("\n"), 1):
        if re.match(r"[\w#]", line):
            scope = found[1] if (found := _DEFINITION.match(line)) else ""
        for start, end, new in (edit for rule in _RULES for edit in rule(line)):
            if new in _WORDS and new not in words:
                continue
            marked = f"{line[:start]}«{line[start:end].strip()}→{new}»{line[end:]}".rstrip(" \\")
            key = " ".join(f"{file} {scope}: {marked}".split())
            seen[key] += 1
            repeat = f" #{seen[key]}" if seen[key] > 1 else ""
            yield Mutant(file, scope, number, (start, end, new), key + repeat)


def all_mutants(firmware: Path) -> list[Mutant]:
    return [
        mutant
        for pattern in SOURCES
        for path in sorted(firmware.glob(pattern))
        for mutant in mutants_of(path.relative_to(firmware).as_posix(), path.read_text("utf-8"))
    ]


def shuffled(mutants: Iterable[Mutant], seed: int) -> list[Mutant]:
    """Three from each file come first. An edit to the C does not reorder the other mutants."""
    ordered = sorted(mutants, key=lambda m: hashlib.sha256(f"{seed} {m.key}".encode()).digest())
    taken: Counter[str] = Counter()
    early = set()
    for mutant in ordered:
        taken[mutant.file] += 1
        if taken[mutant.file] <= 3:
            early.add(mutant)
    return sorted(ordered, key=lambda mutant: mutant not in early)
