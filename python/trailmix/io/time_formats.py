"""What is known of a column of times, and SQL for the cells of any column of times or numbers."""

from dataclasses import dataclass, field

from trailmix.data.zones import DAY, SECOND
from trailmix.io.columns import quoted
from trailmix.io.table import Table

MISSING = -(2**63)
UNREADABLE = MISSING + 1
STEP = 10**8  # step numbers keep eight decimals
CLOCK_DAY = -25_567 * DAY  # 1 January 1900, where strptime puts a time that has no date
NO_VALUE = ("", "na", "n/a", "nan", "nat", "none", "null", "\\n", "#n/a")
YEARS_1000_TO_9999 = (-30_610_224_000 * SECOND, 253_402_300_800 * SECOND)

_PADDING = quoted(" \t\xa0")


@dataclass(frozen=True)
class TimeColumn:
    sql: str  # microseconds, NULL if blank, or else UNREADABLE
    text: str  # SQL for the cell
    expected: str  # completes an error's "... is not"
    span: tuple[int, int] = YEARS_1000_TO_9999  # a time outside it is an error
    remedy: str = "correct it, or pass time_format="  # for a cell that is not as expected
    absolute: bool = False  # instants, not a wall clock
    dated: bool = True
    clock_only: bool = False  # a time of day, read as if on the day that starts at CLOCK_DAY
    unit: float | None = None  # microseconds in one, for a column of numbers
    ticks: int = 1  # of ``sql`` in a microsecond: nanoseconds are kept where they give the order
    shift: str | None = None  # SQL for the microseconds east of UTC, of times that carry an offset
    # Stretches of ``span`` that hold only times written in another unit, which are errors too.
    other_units: list[tuple[float, float]] = field(default_factory=list)


def trimmed(text: str) -> str:
    return f"trim({text}, {_PADDING})"


def is_blank(text: str) -> str:
    words = ", ".join(map(quoted, NO_VALUE))
    return f"coalesce(lower({trimmed(text)}) IN ({words}), true)"


def number(table: Table, column: int) -> str:
    """SQL for a number, which may have a decimal comma."""
    if table.is_number(column):
        return f"w{column}::DOUBLE"
    cell = f"w{column}::VARCHAR"
    plain = f"replace(replace({cell}, ',', '.'), '\N{MINUS SIGN}', '-')"
    return f"coalesce(try_cast({cell} AS DOUBLE), try_cast({plain} AS DOUBLE))"


def or_unreadable(value: str, text: str, mark: object = UNREADABLE) -> str:
    return f"coalesce({value}, CASE WHEN NOT {is_blank(text)} THEN {mark} END)"
