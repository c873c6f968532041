"""The layout of a CSV or TSV file: its separator, its header and where its rows start.

DuckDB's own sniffer stays off, as it guesses types and skips rows without saying so.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Self

from trailmix.io import tabs
from trailmix.io.columns import Column, folded, listing
from trailmix.io.text import BLOCK, blocks

_SEPARATORS = "\t;,| "
_TITLE_LINES = 100
_HEADER_LINES = 10


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Sequence[object]  # positions, where the file has no names
    skip: int  # lines before the first row
    aligned: bool  # runs of separators count as one
    plain: bool  # DuckDB can skip the lines before the first row
    loose_quotes: bool  # a TSV file in which a quote may be mere text

    def below(self, lines: Sequence[str]) -> Self:
        """The layout of a file that has these lines before the table."""
        plain = self.plain and not any('"' in line for line in lines)
        return replace(self, skip=self.skip + len(lines), plain=plain)


def _cells(lines: Sequence[str], separator: str) -> list[list[str]]:
    """Each line's cells. A line that is blank, or is not CSV, has none."""
    rows = []
    for line in lines:
        try:
            line = line.strip() if separator == " " else line
            reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
            row = tabs.cells(line) if separator == "\t" else next(reader, [])
        except csv.Error:
            row = []
        cells = [cell.strip() for cell in row]
        rows.append(cells if any(cells) else [])
    return rows


def _filled(row: Sequence[str]) -> int:
    """The width of a row, up to its last cell that is not blank."""
    return next((width for width in range(len(row), 0, -1) if row[width - 1]), 0)


def find_layout(
    start: str,
    rest: IO[str],
    wanted: Sequence[Column],
    header: bool | None,
    ragged: bool,
    name: str,
) -> Layout:
    """The header is the first line that holds the wanted names. Without names there is none."""
    head = start + rest.read(BLOCK // 4) + rest.readline(16 * BLOCK)
    lines = head.split("\n", 2 * _TITLE_LINES)[: 2 * _TITLE_LINES]
    if not any(line.strip() for line in lines):
        raise ValueError(f"{name} is empty")
    tables = {sep: _cells(lines, sep) for sep in _SEPARATORS if any(sep in line for line in lines)}
    tables.setdefault(",", _cells(lines, ","))
    if names := {folded(column) for column in wanted if isinstance(column, str)}:
        if header is False:
            raise ValueError(f"with header=False, columns are positions from 0, not {min(names)!r}")
        separator, first = _line_with_names(tables, names)
    else:
        separator, first = _first_row(tables)
    rows = tables[separator][first:]
    width = max(map(_filled, rows))
    loose_quotes = separator == "\t" and not tabs.always_quotes(lines[first:])
    if not names and not header:
        if header is None:
            _refuse_header(rows, [int(column) for column in wanted], name)
        width = max(map(len, rows)) if ragged else min(_usual_width(rows), len(rows[0]))
        return Layout(separator, range(width), first, separator == " ", first == 0, loose_quotes)
    cells = rows[0][: max(width, 1)]
    last = _end_of_header(lines, first, rows)
    if last > first:
        cells = _cells([" ".join(lines[first : last + 1])], separator)[0]
    aligned = separator == " " or (separator == "\t" and _is_aligned(rows))
    cells = [cell for cell in cells if cell or not aligned]
    plain = last == first and not any('"' in line for line in lines[:first])
    return Layout(separator, cells, last + 1, aligned, plain, loose_quotes)


def _end_of_header(lines: list[str], first: int, rows: list[list[str]]) -> int:
    """The header's last line. A quoted name may span lines, as spreadsheets write wrapped text."""
    widths = {len(row) for row in [row for row in rows if row][:3]}
    if widths == {_usual_width(rows)}:
        return first  # whole rows follow, so an odd quote is a stray one
    for last in range(first, min(first + _HEADER_LINES, len(lines) - 1)):
        if "".join(lines[first : last + 1]).count('"') % 2 == 0:
            return last
    return first


def _is_aligned(rows: list[list[str]]) -> bool:
    """Whether runs of tabs line the columns up, so that cells stand under blank names."""
    header = rows[0][: _filled(rows[0])]
    blank = [i for i, cell in enumerate(header) if not cell and any(header[:i])]
    counts = {sum(map(bool, row)) for row in rows if row}
    shifted = any(_filled(row) != len(header) for row in rows if row)
    return bool(blank) and len(counts) == 1 and shifted


def _line_with_names(tables: dict[str, list[list[str]]], names: set[str]) -> tuple[str, int]:
    """The separator and line that give most of the names. Failing any, the table's first line."""
    widths = {separator: _usual_width(rows) for separator, rows in tables.items()}
    scores = {
        (separator, line): (found, len(row) > 1, -line, separator != " ", len(row))
        for separator, rows in tables.items()
        for line, row in enumerate(rows[:_TITLE_LINES])
        if (found := len(names.intersection(map(folded, row))))
        and (separator != " " or len(row) == widths[separator])
    }
    return max(scores, key=scores.__getitem__) if scores else _first_row(tables)


def _usual_width(rows: list[list[str]]) -> int:
    widths = sorted(len(row) for row in rows if row)
    return widths[len(widths) // 2] if widths else 0


def _first_row(tables: dict[str, list[list[str]]]) -> tuple[str, int]:
    """The first separator that splits most lines, and the first line that it splits."""
    separator = next((sep for sep, rows in tables.items() if _usual_width(rows) > 1), ",")
    rows = tables[separator]
    least = min(_usual_width(rows), 2)
    return separator, next(line for line, row in enumerate(rows) if len(row) >= least)


def _refuse_header(rows: list[list[str]], wanted: list[int], name: str) -> None:
    """Stop if the first row has words that the rows below never repeat, or counts the columns."""
    first, below = rows[0], {cell for row in rows[1:] for cell in row}
    cells = [first[position] for position in wanted if 0 <= position < len(first)]
    words = cells and all(cell[:1].isalpha() and cell not in below for cell in cells)
    counts = any(first == [str(i + start) for i in range(len(first))] for start in (0, 1))
    if len(rows) > 3 and (words or (counts and len(first) > 1 and first[-1] not in below)):
        raise ValueError(
            f"the first row of {name} ({listing(first)}) looks like a header; name the columns, "
            "or pass header=True or header=False"
        )


def _tidied(block: str, layout: Layout) -> str:
    """Lines without white space at their ends, and empty if they have nothing else."""
    separator = layout.separator
    block = re.sub(rf"\n[ \t{separator}\x1a]+(?=\n|\Z)", "\n", "\n" + block)
    if layout.aligned:
        run = rf'("[^"]*")|(?<=\n){separator}+|{separator}(?={separator}|\n|\Z)'
        block = re.sub(run, r"\1", block)
    elif " \n" in block or block.endswith(" "):
        block = re.sub(r"(?<! ) +(?=\n|\Z)", "", block)
    return block[1:]


def write_tidy(text: IO[str], layout: Layout, target: Path, *, requote: bool, ragged: bool) -> None:
    """Copy the rows as UTF-8 with no stray white space. Each line keeps its number.

    With ``requote``, the copy of a TSV file has its quotes as CSV has them.
    """
    with target.open("w", encoding="utf-8", newline="\n") as copy:
        copy.write("\n" * sum(1 for _ in islice(text, layout.skip)))
        pieces = (_tidied(block, layout) for block in blocks(text))
        if requote:
            lines = (line for piece in pieces for line in piece.removesuffix("\n").split("\n"))
            pieces = (row + "\n" for row in tabs.requoted(lines, len(layout.header), ragged))
        copy.writelines(pieces)


def records(text: IO[str], layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line on which it starts. It is slow, and serves only to place an error."""
    reader = csv.reader(
        islice(text, layout.skip, None), delimiter=layout.separator, skipinitialspace=True
    )
    line = layout.skip + 1
    try:
        for row in reader:
            yield line, row
            line = layout.skip + reader.line_num + 1
    except csv.Error:
        yield line, [""]
