"""Long numbers that lost their last digits, as when a spreadsheet saves 1.71801E+12.

Rounded ids merge people, and rounded times lose the order of events. Neither can be mended.
"""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailmix.data.labels import Codes
from trailmix.io.table import Table
from trailmix.io.time_formats import is_blank, number, trimmed

PROBLEM = (
    "has been rounded and has lost its last digits, as long numbers do in a spreadsheet or a "
    "column of floats; export the data again, and keep the column as text"
)

# At most 8 digits, of a number that has 10 or more, as times since 1970 do.
_SHORT_TIME = r"-?\d([.,]\d{1,7})?[eE]\+?(0?9|1\d)"
# An id such as 12E45 or 1e23 has no plus sign and no decimal mark, and is left alone.
_ROUNDED_ID = re.compile(
    r"""
    -?\d (?=.*[.,+])
    ( ([.,]\d{1,7})? [eE]\+? 1[1-5]       # spreadsheets shorten numbers of 12 digits or more
    | ([.,]\d+)? [eE]\+? (1[6-9]|[2-9]\d)  # no float holds 17 digits, however many it shows
    )
    """,
    re.VERBOSE,
)
_LEAST_SHORTENED = 1e11  # a spreadsheet shortens numbers of 12 digits or more,
_DIGITS_KEPT = 6  # to this many


def is_short_time(cell: str) -> bool:
    return bool(re.fullmatch(_SHORT_TIME, cell))


def is_rounded_time(table: Table, text: str, first: str) -> str:
    """SQL for whether a cell is a rounded time. ``first`` is the column's first cell.

    R and Java write a time that happens to end in zeros as 1.718e+09 or 1.718E9, and lose nothing.
    So those spellings count only if the whole column is as short. A spreadsheet's E+ always counts.
    """
    is_short = f"regexp_full_match({trimmed(text)}, '{_SHORT_TIME}')"
    if is_short_time(first) and not table.first("1", f"NOT ({is_short} OR {is_blank(text)})"):
        return is_short
    has_plus = f"contains({text}, '+')"  # one character is found fastest
    return f"(CASE WHEN {has_plus} THEN contains({text}, 'E') AND {is_short} ELSE false END)"


def refuse_rounded_floats(table: Table, column: int, first: str) -> None:
    """Stop at times since 1970 that are stored as floats, and have plainly been rounded.

    A float of 32 bits cannot hold such a time. In any other, the loss shows only as zeros: every
    time is like 1718010000000, on a grid of nearly three hours, and some have become equal.
    """
    cell, value = f"w{column}::VARCHAR", number(table, column)
    if table.types[column] == "FLOAT":
        table.refuse_any(cell, f"isfinite({value})", PROBLEM)
    holds_floats = not first.isdigit() or table.parts[0].is_sheet
    if not holds_floats:
        return
    shortened = f"try_cast(printf('%.{_DIGITS_KEPT - 1}e', {value}) AS DOUBLE)"
    has_all_digits = f"abs({value}) < {_LEAST_SHORTENED} OR {value} != {shortened}"
    if table.first("1", has_all_digits):
        return
    has_ties = f"SELECT count({value}) > count(DISTINCT {value}) FROM log"
    if table.connection.sql(has_ties).fetchall()[0][0]:
        table.refuse_any(cell, f"isfinite({value})", PROBLEM)


class IdCheck:
    """Tells which rows have a rounded id. It tests each of the distinct ``ids`` once."""

    def __init__(self, ids: list[Any]) -> None:
        self._ids = ids
        self._n_tested = 0
        self._rounded_codes: list[int] = []

    def __call__(self, codes: Codes) -> NDArray[np.bool_]:
        new_ids = self._ids[self._n_tested :]
        self._rounded_codes += [self._n_tested + i for i in _rounded_ids(new_ids)]
        self._n_tested = len(self._ids)
        return np.isin(codes, self._rounded_codes)


def _rounded_ids(ids: list[Any]) -> list[int]:
    """The positions of the ids that were rounded."""
    kinds = set(map(type, ids))
    if kinds <= {int}:
        return []
    texts = ids if kinds == {str} else list(map(str, ids))
    whole = "".join(texts)  # ids come in millions, and one look rules most columns out
    if not ("+" in whole or ("E" in whole and "." in whole)):
        return []
    return [i for i, text in enumerate(texts) if _ROUNDED_ID.fullmatch(text)]
