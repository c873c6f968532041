"""Whether a text file's 1.200 or 1,200 is one and a fifth, or twelve hundred."""

import re
from itertools import islice
from typing import Any

from trailmix.io import delimited, text
from trailmix.io.attributes import DOUBTFUL_COMMA, doubtful_comma
from trailmix.io.columns import quoted
from trailmix.io.parts import Part
from trailmix.io.table import Table
from trailmix.io.time_formats import NO_VALUE

_EITHER = r"[+-]?[1-9]\d?\d?\.\d{3}"
_WHOLE = r"[+-]?\d+"
_WITH_POINT = r"[+-]?\d*\.\d+"
_WITH_COMMA = r"[+-]?(\d+|\d{1,3}(\.\d{3})+),\d+"
_COMMA_OF_THOUSANDS = r"[+-]?[1-9]\d?\d?,\d{3}"
_STRAY_WORDS = 2  # such as a unit and a repeated header, in rows that are left out
_ROWS_FOR_MARKS = 1000
_PROBLEM = (
    "has a point that may mark thousands, as the file is written with decimal commas or "
    "semicolons; save the numbers with no grouping, and with one decimal mark"
)


def settle_labels(table: Table, column: int) -> None:
    """Drop the points of thousands from a scanned column of quantities, or stop if in doubt.

    A column that shows its own decimal mark, as in 1.200,5 or 0.25, needs no help.
    """
    labels: list[Any] = table.labels[column]
    if example := doubtful_comma(labels):
        cell = table.cell(column)
        table.refuse_any(cell, f"trim({cell}) = {quoted(example)}", DOUBTFUL_COMMA)
    if not table.parts[0].layout or not any("." in label for label in map(str, labels)):
        return
    is_either = re.compile(_EITHER).fullmatch
    is_unclear = re.compile(f"{_WHOLE}|{_EITHER}").fullmatch
    others = [x for x in map(str, labels) if not (is_unclear(x) or x.lower() in NO_VALUE)]
    shows_its_mark = any(re.search(r"[.,]\d", label) for label in others)
    if shows_its_mark or len(others) > _STRAY_WORDS or not any(map(is_either, map(str, labels))):
        return
    mark = _decimal_mark(table.parts[0])
    if mark is None:
        _refuse_first(table, column)
    elif mark == ",":
        labels[:] = [x.replace(".", "") if is_either(x) else x for x in map(str, labels)]


def refuse_thousands(table: Table, column: int) -> None:
    """Stop at 1.200 in a column that SQL reads as numbers, unless the point marks decimals."""
    if table.parts[0].layout and _decimal_mark(table.parts[0]) != ".":
        _refuse_first(table, column)


def _refuse_first(table: Table, column: int) -> None:
    cell = f"w{column}::VARCHAR"
    table.refuse_any(cell, f"regexp_full_match(trim({cell}), {quoted(_EITHER)})", _PROBLEM)


def _decimal_mark(part: Part) -> str | None:
    """What the first rows show in all their columns, wanted or not. None if it is in doubt."""
    assert part.path
    assert part.layout
    with text.open_text(part.path, "latin-1") as lines:  # digits are the same in any 8-bit text
        rows = islice(delimited.records(lines, part.layout), _ROWS_FOR_MARKS)
        cells = {cell.strip() for _, row in rows for cell in row}
    has_points = _any_plainly(cells, _WITH_POINT, unless=_EITHER)
    has_commas = _any_plainly(cells, _WITH_COMMA, unless=_COMMA_OF_THOUSANDS)
    # Programs put semicolons between cells where the comma is taken for decimals.
    has_semicolons = part.layout.separator == ";"
    if has_points:
        return None if has_commas and has_semicolons else "."
    if has_commas and has_semicolons:
        return ","
    return None if has_commas or has_semicolons else "."


def _any_plainly(cells: set[str], pattern: str, unless: str) -> bool:
    return any(map(re.compile(f"(?!{unless}$){pattern}").fullmatch, cells))
