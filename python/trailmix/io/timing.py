"""What a log's times mean: which columns hold them, and how they become local."""

import re
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailmix.data.times import Locality
from trailmix.data.zones import DAY, MINUTE, Times, ZoneTable
from trailmix.io import clock
from trailmix.io.clock import Moment, Zone
from trailmix.io.columns import Column, as_columns
from trailmix.io.findings import note_options
from trailmix.io.overnight import Overnight
from trailmix.io.spool import Rows
from trailmix.io.table import Table
from trailmix.io.time_columns import refuse_unreadable, step_columns, time_columns
from trailmix.io.time_formats import CLOCK_DAY, MISSING


@dataclass(frozen=True)
class TimeOptions:
    time: Column | list[Column] | None
    end: Column | list[Column] | None
    time_format: str | None
    tz: Zone | None
    offset: Column | None
    utc: bool
    since: Moment | None
    before: Moment | None
    day_start: int = 0
    hold: int = 0  # how long a row with no end lasts
    dates: bool = True  # the reader cuts by the calendar
    diary: bool = False  # clock times will do, each user's being one day
    durations: bool = False  # the reader measures pauses
    steps: bool = False  # only step numbers will do

    def __post_init__(self) -> None:
        if self.tz is not None and self.offset is not None:
            raise ValueError("pass tz= or offset=, not both")
        if self.time is None and self.uses_calendar:
            raise ValueError("days, weeks, since= and before= need time=, the column of times")
        if self.time_format is not None and not (
            isinstance(self.time_format, str)
            and ("%" in self.time_format or self.time_format in ("s", "ms", "us", "ns", "excel"))
        ):
            raise ValueError(
                "time_format must be a strptime format such as '%d/%m/%Y %H:%M', or one of 's', "
                f"'ms', 'us', 'ns' and 'excel', not {self.time_format!r}"
            )
        if re.search(r"%[dYy][-/.]?%M|%M[-/.]%[dYy]", form := self.time_format or ""):
            raise ValueError(f"time_format={form!r} has %M, the minute, where %m is the month")

    @property
    def uses_calendar(self) -> bool:
        return self.dates or self.since is not None or self.before is not None

    @property
    def columns(self) -> dict[str, list[Column]]:
        given = {"time": as_columns("time", self.time), "end": as_columns("end", self.end)}
        return {name: columns for name, columns in given.items() if columns}


class Timing:
    """Reads the times of a table, and turns them into instants and into local time.

    Rows get ``time`` and perhaps ``end``. Where each row has its own offset, they also get
    ``time_shift`` and ``end_shift``, in microseconds.

    If times are ``clock_only``, they lie in the 24 hours from ``CLOCK_DAY + day_start``, so that
    the small hours follow the evening.
    """

    def __init__(self, table: Table, options: TimeOptions) -> None:
        position = iter(range(len(table.labels), len(table.types)))
        places = [[next(position) for _ in parts] for parts in options.columns.values()]
        tz = options.tz or table.parts[0].zones.get(places[0][0])
        self.zone: tzinfo | None = None
        if tz is not None and options.offset is None:
            self.zone = clock.find_zone(tz)
            note_options(tz=tz)
        measured = options.uses_calendar or options.durations
        if options.steps:
            found = step_columns(table, places)
        else:
            found = time_columns(table, places, options.time_format, measured, self.zone)
        self.columns = dict(zip(options.columns, found, strict=True))
        start = found[0]
        self.unit = start.unit
        self.dated = start.dated
        self.clock_only = start.clock_only
        self.day_start = options.day_start
        self.absolute = start.absolute or options.utc
        self.since = clock.moment("since", options.since, options.day_start)
        self.before = clock.moment("before", options.before, options.day_start)
        self.hold = options.hold

        is_diary = options.diary and start.clock_only and (self.since, self.before) == (None, None)
        if options.uses_calendar and not (start.dated or is_diary):
            raise ValueError(
                f"the times in {table.name} are step numbers or clock times, which have no date; "
                "for numbers since 1970 pass time_format='s' or 'ms', and for a spreadsheet's "
                "day numbers 'excel'"
            )
        if options.offset is not None and not self.absolute:
            raise ValueError(
                f"the times in {table.name} have no offset: if they are UTC, pass utc=True with "
                "offset=, and if they are local already, leave offset= out"
            )
        ends = found[-1]
        has_ends = table.first("1", f"{ends.sql} IS NOT NULL") if ends is not start else None
        if has_ends and (ends.absolute or options.utc) != self.absolute:
            raise ValueError(f"in {table.name}, time and end must both have offsets, or neither")
        if has_ends and start.clock_only and ends.dated:
            raise ValueError(f"in {table.name}, end has dates, so time must have them too")
        # With time=["date", "start"] and end=["date", "stop"], the date is only the start's.
        time, end = options.columns["time"], options.columns.get("end", [])
        shares_date = len(time) == len(end) == 2 and time[0] == end[0]
        self._overnight = None
        if end and (ends.clock_only or shares_date) and (start.dated or start.clock_only):
            self._overnight = Overnight(options.day_start, has_dates=start.dated)
        self._as_written = bool(start.shift and tz is None and options.offset is None)
        self.sql = [column.sql for column in found]
        if self._as_written:
            self.sql += [column.shift or "0::BIGINT" for column in found]

    def rows(
        self, table: Table, arrays: list[NDArray[Any]], kept: NDArray[np.bool_], first_row: int
    ) -> Rows:
        """Name the arrays that ``sql`` gave, and stop at a kept row whose time is unreadable."""
        rows = dict(zip(self.columns, arrays, strict=False))
        for name, column in self.columns.items():
            refuse_unreadable(table, column, rows[name], kept, first_row)
        if self._as_written:
            for name, shifts in zip(self.columns, arrays[len(self.columns) :], strict=True):
                rows[f"{name}_shift"] = shifts
        for name, column in self.columns.items():
            if column.clock_only:
                rows[name] = self._within_day(rows[name], rows.get(f"{name}_shift", 0))
        if self._overnight:
            self._overnight.move(rows)
        if "end" in rows:
            ends = rows["end"]
            if (bad := (ends < rows["time"]) & (ends != MISSING) & kept).any():
                problem = "is an end before its start; correct or remove the row"
                raise table.complain(
                    first_row + int(bad.argmax()), self.columns["end"].text, problem
                )
        return rows

    def _within_day(self, times: Times, shifts: Times | int) -> Times:
        """Move the clock times before ``day_start`` to the next morning."""
        is_early = (times != MISSING) & (times + shifts < CLOCK_DAY + self.day_start)
        return np.where(is_early, times + DAY, times)

    @property
    def locality(self) -> Locality:
        """How the times of ``event_columns`` become local."""
        return Locality(self.zone, stored_as_local=not self.absolute)

    def event_columns(self, rows: Rows) -> Rows:
        """What sequences keep of each row's time. Of a time with no date they keep nothing."""
        if not self.dated:
            return {}
        ticks = self.columns["time"].ticks
        micros = rows["time"] if ticks == 1 else rows["time"] // ticks
        columns: Rows = {"times": micros.view("M8[us]")}
        if "time_shift" in rows:
            columns["utc_offsets"] = (rows["time_shift"] // MINUTE).astype(np.int16)
        return columns

    def wall_clock(self, rows: Rows, name: str) -> Times:
        """The local time of a column of instants."""
        times = rows[name]
        if "time_shift" in rows:
            local: Times = times + rows.get(f"{name}_shift", rows["time_shift"])
            return local
        return ZoneTable(self.zone, times).local(times) if self.zone else times

    def local(self, rows: Rows, name: str = "time") -> Times:
        """The local time of a column as it was read."""
        return self.wall_clock(rows, name) if self.absolute else rows[name]

    def instants(self, times: Times) -> Times:
        """Times whose differences are true durations."""
        if self.zone is None or self.absolute or not self.dated:
            return times
        return ZoneTable(self.zone, times).instants(times)

    def in_range(self, rows: Rows) -> NDArray[np.bool_]:
        """Which rows reach into the days from ``since`` to ``before``."""
        starts = self.local(rows)
        lasts = starts + max(self.hold - 1, 0)
        if "end" in rows:
            ends = self.local(rows | {"end": np.maximum(rows["end"], rows["time"] + 1)}, "end")
            lasts = np.where(rows["end"] == MISSING, lasts, ends - 1)
        inside = np.ones(len(starts), bool)
        if self.since is not None:
            inside &= lasts >= self.since
        if self.before is not None:
            inside &= starts < self.before
        return inside
