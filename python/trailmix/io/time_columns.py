"""How to read each column of times, by its type and its first cell, and which cells to refuse."""

from dataclasses import replace
from datetime import tzinfo

import numpy as np
from numpy.typing import NDArray

from trailmix.data.zones import DAY, SECOND, Times
from trailmix.io import rounding
from trailmix.io.number_times import NUMBER, UNITS, mixed_units, number_times
from trailmix.io.table import Table
from trailmix.io.text_times import text_times
from trailmix.io.time_formats import (
    CLOCK_DAY,
    MISSING,
    TimeColumn,
    is_blank,
    or_unreadable,
    trimmed,
)
from trailmix.io.time_patterns import digit_format

WHOLE_STEP = "a whole step number"
NUMBER_THE_STEPS = "number the steps, or for dates use read_days"

_ANY_DATE = "2000-01-01"  # stands in for the first cell of a column that is all blank


def time_columns(
    table: Table, columns: list[list[int]], given: str | None, measured: bool, tz: tzinfo | None
) -> list[TimeColumn]:
    """How to read each time, such as a start and an end. A time may be a date and a clock.

    Unless times are ``measured``, only their order matters, and numbers need no unit.
    """
    texts = [_text(table, parts) for parts in columns]
    found = []
    for parts, text in zip(columns, texts, strict=True):
        if len(parts) == 1 and table.types[parts[0]].startswith(("TIMESTAMP", "DATE")):
            found.append(_typed_times(table, parts[0], text))
            continue
        if len(parts) == 1 and table.types[parts[0]] == "INTERVAL":
            found.append(_durations(table, parts[0], text))
            continue
        first = _first_cell(table, text) or _ANY_DATE
        # 2012100914 may be a date, or seconds since 1970. Either way it gives the same order.
        may_be_date = given is None and digit_format(first) is not None
        is_number = given is None and NUMBER.fullmatch(first) and not (may_be_date and measured)
        if is_number or given in UNITS:
            column = number_times(table, parts[0], text, first, given, measured)
            found.append(replace(column, dated=False) if may_be_date else column)
        else:
            found.append(text_times(table, text, texts, first, given, tz))
    return found


def step_columns(table: Table, columns: list[list[int]]) -> list[TimeColumn]:
    """How to read columns that can hold only step numbers."""
    found = []
    for [column] in columns:
        text = _text(table, [column])
        steps = number_times(table, column, text, _first_cell(table, text), None, measured=False)
        found.append(replace(steps, expected=WHOLE_STEP, remedy=NUMBER_THE_STEPS))
    return found


def _first_cell(table: Table, text: str) -> str:
    """The first cell that is not blank, or "" if all are."""
    [first] = table.first(trimmed(text), f"NOT {is_blank(text)}") or [""]
    return str(first)


def _typed_times(table: Table, column: int, text: str) -> TimeColumn:
    """The ``epoch_us`` of infinity is NULL, which makes it unreadable."""
    has_zone = "TZ" in table.types[column] or "ZONE" in table.types[column]
    micros = f"epoch_us(w{column}::{'TIMESTAMPTZ' if has_zone else 'TIMESTAMP'})"
    return TimeColumn(or_unreadable(micros, text), text, "a time", absolute=has_zone)


def _durations(table: Table, column: int, text: str) -> TimeColumn:
    """Durations that are all under a day pass for clock times, and others cannot."""
    micros = f"epoch_us(w{column})"
    within_day = table.first("1", f"{micros} NOT BETWEEN 0 AND {DAY - 1}") is None
    sql = f"{CLOCK_DAY} + {micros}"
    return TimeColumn(sql, text, "a duration", dated=False, clock_only=within_day, unit=SECOND)


def _text(table: Table, parts: list[int]) -> str:
    """SQL for a cell, or for a date's and a clock's as one."""
    if len(parts) == 1:
        return f"w{parts[0]}::VARCHAR"
    cells = [f"w{i}" for i in parts]
    if table.types[parts[0]].startswith("TIMESTAMP"):  # pandas holds a date as its midnight
        cells[0] += "::DATE"
    texts = [f"trim({cell}::VARCHAR)" for cell in cells]
    if len(parts) == 2:
        texts[1] = _with_leading_zeros(table, texts[1])
    return " || ' ' || ".join(texts)


def _with_leading_zeros(table: Table, clock: str) -> str:
    """A clock that was kept as a number has lost them: 130 is 01:30, and not 13:00."""
    if not _first_cell(table, clock).isdigit():
        return clock
    for width in (len("HHMMSS"), len("HHMM")):
        if table.first("1", f"regexp_full_match({clock}, '\\d{{{width - 1},{width}}}')"):
            is_short = f"regexp_full_match({clock}, '\\d{{1,{width}}}')"
            return f"(CASE WHEN {is_short} THEN lpad({clock}, {width}, '0') ELSE {clock} END)"
    return clock


def refuse_unreadable(
    table: Table, column: TimeColumn, times: Times, kept: NDArray[np.bool_], first_row: int
) -> None:
    """Stop at the first kept row of a batch whose cell is neither blank nor a time."""
    least, most = int(times.min()), int(times.max())
    low, high = column.span
    other_units = [
        (start, end) for start, end in column.other_units if start <= most and least < end
    ]
    if low <= least and most < high and not other_units:
        return
    is_wrong = (times < low) | (times >= high)
    for start, end in other_units:
        is_wrong |= (times >= start) & (times < end)
    is_wrong &= kept & (times != MISSING)
    if is_wrong.any():
        row = first_row + int(is_wrong.argmax())
        cells = table.connection.sql(f"SELECT {column.text} FROM log LIMIT 1 OFFSET {row}")
        [(cell,)] = cells.fetchall()
        raise table.complain(row, column.text, _problem(cell.strip(), column))


def _problem(cell: str, column: TimeColumn) -> str:
    if rounding.is_short_time(cell):
        return rounding.PROBLEM
    if cell.lower().lstrip("+-") in ("inf", "infinity"):
        return "is not a time; leave the cell blank if the time is unknown"
    return mixed_units(cell, column) or f"is not {column.expected}; {column.remedy}"
