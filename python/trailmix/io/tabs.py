"""Quotes in files of tab-separated values.

Spreadsheets, pandas and R quote cells as in a CSV file. Databases and trackers quote nothing, so a
quote there is text, and it may never close. Hence a cell counts as quoted only if its quotes close
at its end, and do not enclose other rows.
"""

import re
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from trailmix.io.text import BLOCK, open_bytes

# A quote within quotes is written twice or, by R's write.table, after a backslash.
_DOUBLED = r'(?:[^"]++|"")*+'
_ESCAPED = r'(?:[^"\\]++|\\"?)*+'
_CELL = re.compile(
    rf'\t(?: *"(?P<doubled>{_DOUBLED})" *(?=\t|\Z)'
    rf'| *"(?P<escaped>{_ESCAPED})" *(?=\t|\Z)'
    r"|(?P<bare>[^\t]*))"
)
_DOUBTFUL = re.compile(
    r'"(?:(?<=[\t\r\n]")|(?<=[\t\r\n ] "))'  # a quote that may open a cell,
    r'(?!(?:[^"\t\r\n]++|"")*+"[\t\r\n])'  # and is not plainly closed
)
_UNCLOSED = re.compile(rf'(?:^|\t) *"(?:{_DOUBLED}|{_ESCAPED})\Z')
_STILL_OPEN = re.compile(rf'\t *"{_DOUBLED}\Z')
_QUOTED = re.compile(rf'(?:^|\t) *"{_DOUBLED}" *(?:\t|\Z)')
_LINES_IN_A_CELL = 1000


def cells(row: str) -> list[str]:
    """The cells of a row, without the quotes of those that are quoted."""
    return [
        doubled.replace('""', '"') or escaped.replace('\\"', '"') or bare
        for doubled, escaped, bare in _CELL.findall("\t" + row)
    ]


def always_quotes(lines: Sequence[str]) -> bool:
    """Whether each line has a quoted cell, as where the program that wrote them quotes all text.

    A stray quote then meets the next line's first quote, which DuckDB reports.
    """
    return all(_QUOTED.search(line) for line in lines if line.strip())


def has_doubtful_quote(path: Path) -> bool:
    """Whether a quote opens a cell and does not close just before the next tab or line end."""
    search = re.compile(_DOUBTFUL.pattern.encode()).search
    with open_bytes(path) as file:
        while block := file.read(BLOCK) + file.readline(16 * BLOCK):
            if b'"' in block and search(b"\n" + block.removeprefix(BOM_UTF8) + b"\n"):
                return True
    return False


def requoted(lines: Iterable[str], width: int, ragged: bool) -> Iterator[str]:
    """The rows with their quotes as CSV has them. ``lines`` and rows have no line ends."""
    rest = iter(lines)
    ahead: deque[str] = deque()  # lines that were looked at, and are still to be used
    while (line := ahead.popleft() if ahead else next(rest, None)) is not None:
        if '"' not in line or not _DOUBTFUL.search(f"\n{line}\n"):
            yield line
            continue
        row = _row_of_lines(line, ahead, rest, width, ragged) or cells(line)
        if len(row) < width and _is_whole_row(line, width):  # two stray quotes enclosed a tab
            row = [cells(piece)[0] for piece in line.split("\t")]
        yield "\t".join('"{}"'.format(cell.replace('"', '""')) if cell else "" for cell in row)


def _is_whole_row(line: str, width: int) -> bool:
    """Whether tabs alone split the line into a row, perhaps with blank cells after it."""
    return line.rstrip("\t").count("\t") < width <= line.count("\t") + 1


def _row_of_lines(
    first: str, ahead: deque[str], rest: Iterator[str], width: int, ragged: bool
) -> list[str] | None:
    """The cells of a row that goes on past its ``first`` line, if it does. It uses those lines."""
    if not _UNCLOSED.search(first):
        return None
    could_be_row = ragged or _is_whole_row(first, width)
    lines = [first]
    for taken in range(_LINES_IN_A_CELL):
        if taken == len(ahead):
            if (line := next(rest, None)) is None:
                return None
            ahead.append(line)
        line = ahead[taken]
        if could_be_row and _is_whole_row(line, width):
            return None
        lines.append(line)
        if '"' not in line:
            continue
        joined = "\n".join(lines)
        found = list(_CELL.finditer("\t" + joined))
        is_open = _STILL_OPEN.match(found[-1][0]) or any("\n" in (c["bare"] or "") for c in found)
        if len(found) >= width and not is_open:
            for _ in lines[1:]:
                ahead.popleft()
            return cells(joined)
        if not _UNCLOSED.search(joined):
            return None
    return None
