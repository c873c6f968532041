"""Intervals that run past midnight, in diaries whose ends have no date of their own."""

import numpy as np

from trailmix.data.zones import DAY
from trailmix.io.spool import Rows
from trailmix.io.time_formats import MISSING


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
