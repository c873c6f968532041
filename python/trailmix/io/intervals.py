"""Who was in which state when, as stretches of local time that no later start covers."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.runtime import LimitError
from trailmix.data.zones import DAY, Times, ZoneTable
from trailmix.io.log import Log
from trailmix.io.overnight import SEVERAL_DAYS
from trailmix.io.spool import Rows, take
from trailmix.io.time_formats import CLOCK_DAY, MISSING
from trailmix.io.timing import Timing

MAX_INTERVAL_YEARS = 20

# A slip in a date's month adds at least 28 days to an interval, and one in its year 365.
_A_WRONG_MONTH = 27 * DAY
_A_WRONG_YEAR = 360 * DAY
_TIMES_THE_USUAL_LENGTH = 30  # beyond this, an interval is of another kind than its log's others
_ROWS_RUN_OVER = 3  # a true stay may hold a visit or two, and then go on for weeks
_MOST_IN_A_DIARY = 1.75 * DAY  # room for second activities, but not for a second day


class Stretches(NamedTuple):
    """In order of owner and start. Those in a repeated hour overlap."""

    offsets: NDArray[np.int64]
    starts: Times
    ends: Times
    rows: NDArray[np.int64]  # the row of the log that each is part of


class LongestInterval:
    """Finds an interval that is longer than all the others together, by a slip in its date."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._totals: list[float] = []  # one for each part of the log
        self._suspects: list[tuple[int, Rows]] = []  # each with its length

    def watch(self, rows: Rows) -> None:
        """Take note of a part of the log. One interval past the limit is judged at once."""
        timing = self._log.timing
        assert timing
        if "end" not in rows or None not in (timing.since, timing.before):
            return
        starts = rows["time"]
        ends = np.where(rows["end"] == MISSING, starts + timing.hold, rows["end"])
        starts, ends = (np.clip(times, timing.since, timing.before) for times in (starts, ends))
        lengths = ends - starts
        self._totals.append(lengths.sum(dtype=float))
        longest = int(lengths.argmax())
        length = int(lengths[longest])
        if length < _A_WRONG_MONTH or len(lengths) == 1:
            return
        if length < _TIMES_THE_USUAL_LENGTH * np.median(np.delete(lengths, longest)):
            return

        is_later = (rows["owner"] == rows["owner"][longest]) & (starts > starts[longest])
        runs_over_rows = np.count_nonzero(is_later & (ends < ends[longest])) >= _ROWS_RUN_OVER
        if runs_over_rows:  # unlike a stay that is the background of the rows within it
            runs_over_rows = ends[longest] - ends[is_later].max() >= _A_WRONG_MONTH / 2
        if length >= _A_WRONG_YEAR or runs_over_rows:
            self._suspects.append((length, take(rows, np.array([longest]))))
        if length > MAX_INTERVAL_YEARS * 366 * DAY:
            self.refuse()

    def refuse(self) -> None:
        for length, row in self._suspects:
            problem = (
                f"ends an interval of {length // DAY:,} days, longer than all the others together; "
                "correct its start or its end or, if both are right, pass since= and before="
            )
            self._log.refuse(row, np.array([2 * length > sum(self._totals)]), "end", problem)


def spans(rows: Rows, timing: Timing) -> tuple[Times, Times]:
    """The instants at which rows start and end."""
    starts = timing.instants(rows["time"])
    ends = starts + timing.hold
    if "end" in rows:
        known = rows["end"] != MISSING
        ends[known] = timing.instants(rows["end"][known])
    if (lengths := ends - starts).max() > MAX_INTERVAL_YEARS * 366 * DAY:
        start, end = (
            np.datetime64(int(t[lengths.argmax()]), "us").astype("M8[D]") for t in (starts, ends)
        )
        raise LimitError(
            f"an interval runs from {start} to {end}, and the limit is {MAX_INTERVAL_YEARS} years; "
            "correct it, or leave an unknown end blank"
        )
    return starts, np.maximum(ends, starts + 1)  # a stay of no length still marks its slot


def within_diary_day(
    rows: Rows, offsets: NDArray[np.int64], log: Log, left_out: Counter[str]
) -> Rows:
    """Rows of clock times with no date, each user's being one day, with no end past that day's."""
    assert log.timing
    day_end = CLOCK_DAY + log.timing.day_start + DAY - rows.get("time_shift", 0)
    starts = rows["time"]
    ends = starts + log.timing.hold
    if "end" in rows:
        has_end = rows["end"] != MISSING
        ends = np.where(has_end, rows["end"], ends)
        rows_of_user = np.diff(offsets)
        is_alone = np.repeat(rows_of_user == 1, rows_of_user)
        ends[is_alone & (ends == starts)] += DAY  # from 04:00 to 04:00
        n_cut = int(np.count_nonzero(has_end & (ends > day_end)))
        left_out["ends past the diary's day (now cut there)"] += n_cut

        filled = np.add.reduceat(has_end * (np.minimum(ends, day_end) - starts), offsets[:-1])
        log.refuse(rows, np.repeat(filled >= _MOST_IN_A_DIARY, rows_of_user), "time", SEVERAL_DAYS)
    return rows | {"end": np.minimum(ends, day_end)}


def local_stretches(rows: Rows, offsets: NDArray[np.int64], timing: Timing) -> Stretches:
    row_starts, row_ends = spans(rows, timing)
    row, starts, ends = _core.resolve_overlaps(offsets, row_starts, row_ends)
    is_bare_clock = timing.clock_only and not timing.absolute  # local in any zone
    if timing.zone is not None and not is_bare_clock:  # cut wherever the clocks change
        zone = ZoneTable(timing.zone, starts, years_after=MAX_INTERVAL_YEARS + 1)
        first = zone.stretch(starts)
        counts = zone.stretch(ends - 1) - first + 1
        piece = np.repeat(np.arange(len(row)), counts)
        stretch = np.arange(len(piece)) + (first + counts - np.cumsum(counts))[piece]
        bounds = np.concatenate([[MISSING], zone.changes, [-MISSING - 1]])
        row, shifts = row[piece], zone.offsets[stretch]
        starts = np.maximum(starts[piece], bounds[stretch]) + shifts
        ends = np.minimum(ends[piece], bounds[stretch + 1]) + shifts
    elif "time_shift" in rows:
        shifts = end_shifts = rows["time_shift"][row]
        if "end_shift" in rows:
            is_written = (rows["end"][row] == ends) & (rows["end"][row] > rows["time"][row])
            end_shifts = np.where(is_written, rows["end_shift"][row], shifts)
        starts, ends = starts + shifts, np.maximum(ends + end_shifts, starts + shifts + 1)
    if timing.since is not None:
        starts = np.maximum(starts, timing.since)
    if timing.before is not None:
        ends = np.minimum(ends, timing.before)
    if not (left := starts < ends).all():
        row, starts, ends = row[left], starts[left], ends[left]
    owners = rows["owner"][row] - rows["owner"][0]
    order, offsets = _core.order_rows(owners, owners.max(initial=0) + 1, starts)
    return Stretches(offsets, starts[order], ends[order], row[order])
