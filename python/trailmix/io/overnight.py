"""Clock times that run past midnight, with no date to say so."""

import numpy as np
from numpy.typing import NDArray

from trailmix.data.zones import DAY, HOUR
from trailmix.io.spool import Rows
from trailmix.io.time_formats import MISSING

SEVERAL_DAYS = (
    "has no date, but its user's rows fill several days; pass a date column too, as in "
    "time=['date', 'start'], or a user= that has one diary day each"
)

_LEAST_WRAP = 3 * HOUR  # a clock that goes back by less is a stray row, not a new day
_LONGEST_DAY = 1.5 * DAY  # room for a diary that runs into the next morning
_RISES_PER_FALL = 2  # of rows in order of time; shuffled rows do each about as often


def starts_another_day(rows: Rows) -> NDArray[np.bool_]:
    """Where the clock wraps round, for users or sessions whose clock times cover several days.

    ``rows`` are in the order of the source, which is all that shows it.
    """
    groups = [rows[name] for name in ("session", "owner") if name in rows]
    order = np.lexsort(groups)
    is_new_group = np.any([np.diff(group[order], prepend=-1) != 0 for group in groups], axis=0)
    moves = np.where(is_new_group, 0, np.diff(rows["time"][order], prepend=0))
    if np.count_nonzero(moves < 0) > np.count_nonzero(moves > 0):  # newest first
        moves = -moves
    found = np.zeros(len(order), bool)
    if np.count_nonzero(moves > 0) >= _RISES_PER_FALL * np.count_nonzero(moves < 0):
        wraps = moves <= -_LEAST_WRAP
        group_of_row = np.cumsum(is_new_group) - 1
        elapsed = np.bincount(group_of_row, moves + wraps * DAY)
        found[order] = wraps & (elapsed >= _LONGEST_DAY)[group_of_row]
    return found


class Overnight:
    """Moves times to the next day, batch after batch, in the order of the file.

    A diary whose day starts at 04:00 may date 01:00 by the calendar, or by the evening before.
    It does the second if a row of the small hours has the date of the row above, and starts just
    as that one ends after midnight.
    """

    def __init__(self, day_start: int, *, has_dates: bool) -> None:
        self._day_start = day_start
        self._has_dates = has_dates
        self._dated_by_evening = False

    def move(self, rows: Rows) -> None:
        starts, has_end = rows["time"], (rows["time"] != MISSING) & (rows["end"] != MISSING)
        # An end is the first moment, from its start on, at which the clock shows that time.
        lengths = np.where(has_end, (rows["end"] - starts) % DAY, 0)
        if self._has_dates:
            clocks = (starts + rows.get("time_shift", 0)) % DAY
            is_early = (starts != MISSING) & (clocks < self._day_start)
            ends = starts + lengths
            follows_on = has_end[:-1] & (starts[1:] + DAY == ends[:-1]) & (ends[1:] != starts[:-1])
            self._dated_by_evening |= bool((is_early[1:] & follows_on).any())
            if self._dated_by_evening:
                starts = rows["time"] = np.where(is_early, starts + DAY, starts)
        rows["end"] = np.where(has_end, starts + lengths, MISSING)
