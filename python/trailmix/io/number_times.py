"""Times written as numbers: counts since 1970, a spreadsheet's days, or steps."""

import re
from dataclasses import replace

from trailmix.data.zones import DAY, SECOND
from trailmix.io import rounding
from trailmix.io.table import Table
from trailmix.io.time_formats import (
    STEP,
    UNREADABLE,
    YEARS_1000_TO_9999,
    TimeColumn,
    number,
    or_unreadable,
)

_EPOCH_UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}  # in microseconds
_UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
UNITS = _EPOCH_UNITS | {"excel": float(DAY)}
NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?")

_EXCEL_EPOCH = 25569  # a spreadsheet's number for 1 January 1970
# Each unit is 1000 times the next, so a number falls in these years in only one of them.
_YEARS_1973_TO_5138 = (10**8 * SECOND, 10**11 * SECOND)
# A number that falls in these years is surely a time, and hardly a step or an id.
_YEARS_1990_TO_2100 = (631_152_000 * SECOND, 4_102_444_800 * SECOND)
_ANY_NUMBER = (UNREADABLE + 1, 2**63 - 1)
_TOO_LONG_FOR_FLOATS = 1e14  # sums of floats are exact to about 15 digits
_MAYBE_THOUSANDS = r" *[1-9]\d?\d?,\d{3} *"  # 1,234 may be a thousand or one


def number_times(
    table: Table, column: int, text: str, first: str, given: str | None, measured: bool
) -> TimeColumn:
    """Read numbers in the unit ``given``, or else in that of the ``first`` of them.

    Unless times are ``measured``, only their order matters, and any number will do.
    """
    unit = given or _epoch_unit(first, _YEARS_1973_TO_5138)
    scale = UNITS[unit] if unit else STEP
    value = number(table, column)
    if unit in _EPOCH_UNITS:
        rounding.refuse_rounded_floats(table, column, first)
    micros, ticks = f"{value} * {scale}::DOUBLE", 1
    if unit is None:
        micros = f"CASE WHEN NOT regexp_full_match({text}, '{_MAYBE_THOUSANDS}') THEN {micros} END"
    elif unit == "excel":  # its fractions of a day are good to a millisecond
        micros = f"round(({value} - {_EXCEL_EPOCH}) * {scale}, -3)"
    elif not (given or measured) and first.isdigit() and int(first) >= _TOO_LONG_FOR_FLOATS:
        micros, ticks = text, 1000 if unit == "ns" else 1
    micros = f"try_cast({micros} AS BIGINT)"
    if not table.is_number(column):
        micros = f"CASE WHEN NOT {rounding.is_rounded_time(table, text, first)} THEN {micros} END"

    span = _ANY_NUMBER
    if measured and unit:  # where size tells the unit, a 0 for "unknown" is refused too
        span = YEARS_1000_TO_9999 if given else _YEARS_1973_TO_5138
    found = TimeColumn(
        or_unreadable(micros, text),
        text,
        f"a time in the column's unit, {unit!r}" if unit else "a plain step number under 9e10",
        span,
        absolute=unit in _EPOCH_UNITS,
        dated=unit is not None,
        unit=scale,
        ticks=ticks,
    )
    if unit and unit == _epoch_unit(first, _YEARS_1990_TO_2100):
        low, high = _YEARS_1990_TO_2100
        stretches = [scale * ticks / size for size in _EPOCH_UNITS.values() if size != scale]
        return replace(found, other_units=[(low * s, high * s) for s in stretches])
    return found


def _epoch_unit(cell: str, years: tuple[int, int]) -> str | None:
    """The unit in which a number counts from 1970 to some time in these years."""
    if not NUMBER.fullmatch(cell):
        return None
    count = abs(float(cell.replace(",", ".")))
    low, high = years
    return next((unit for unit, size in _EPOCH_UNITS.items() if low <= count * size < high), None)


def mixed_units(cell: str, column: TimeColumn) -> str | None:
    """What is wrong with a cell, if it counts from 1970 in another unit than its column does."""
    own = next((unit for unit, size in _EPOCH_UNITS.items() if size == column.unit), None)
    other = _epoch_unit(cell, _YEARS_1990_TO_2100)
    if own is None or other in (None, own):
        return None
    return (
        f"is not a time in the column's unit: it counts {_UNIT_NAMES[str(other)]} since 1970, and "
        f"the column is read as {_UNIT_NAMES[own]}; write every time in one unit"
    )
