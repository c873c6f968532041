"""Logs with one row an event, cut into sequences."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.arguments import one_of, real_number
from trailmix.data.labels import Label
from trailmix.data.sequences import Sequences
from trailmix.data.times import Ties
from trailmix.data.zones import DAY, SECOND, Times
from trailmix.io import clock
from trailmix.io.attributes import Descriptors
from trailmix.io.clock import Duration, Moment, Zone
from trailmix.io.columns import Column, as_columns
from trailmix.io.endings import Endings
from trailmix.io.log import Log, NoEventsError, Query, Where, ranked, read_log
from trailmix.io.ordering import ordered_categories
from trailmix.io.recording import recorded
from trailmix.io.sources import FileOptions
from trailmix.io.spool import NO_TIMES, Rows, take
from trailmix.io.states import StateMap, StateRules, first_of_runs, state_columns
from trailmix.io.table import Source
from trailmix.io.ties import count_ties
from trailmix.io.time_formats import STEP
from trailmix.io.timing import TimeOptions, Timing

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
PERIODS = ("day", "week", "month")
# Process logs are read with a column such as "case:concept:name" or "Ticket ID" as the user.
_NAME_OF_CASES = r"(?i)(?<![a-z])(case|session|ticket|trace)"


@recorded
def read_events(
    source: Source,
    *,
    state: Column | Sequence[Column],
    user: Column | None = None,
    time: Column | list[Column] | None = None,
    then_by: Column | list[Column] | None = None,
    session: Column | None = None,
    period: Literal["day", "week", "month"] | None = None,
    gap: Duration | float | None = None,
    tz: Zone | None = None,
    offset: Column | None = None,
    utc: bool = False,
    week_start: str = "monday",
    day_start: float | str = 0,
    time_format: str | None = None,
    where: Where | None = None,
    since: Moment | None = None,
    before: Moment | None = None,
    whole_starts: bool | None = None,
    state_map: StateMap | None = None,
    min_state_count: int = 0,
    states: Sequence[Label] | None = None,
    collapse_repeats: bool = False,
    attributes: Sequence[Column] | None = None,
    weights: Column | None = None,
    counts: Column | None = None,
    unfinished: Column | None = None,
    final_states: Sequence[Label] | None = None,
    open_states: Sequence[Label] | None = None,
    open_within: Duration | float | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    skip: int | None = None,
    memory_limit: str | float | None = None,
) -> Sequences:
    """Read a log with one row an event. Each user is one sequence, unless something cuts it.

    Args:
        source: A path, folder, glob or list of them (CSV, TSV, Parquet, JSON, Excel, Stata, XES,
            GPX), or a pandas, polars or Arrow table. Columns are names, or positions from 0. A
            name with dots, such as "properties.time", reaches inside a nested column.
        state: The column of labels. Several give one alphabet of their observed combinations.
        user: The column of users. "<file>", or None with several files, makes each file a user.
        time: The column of times or step numbers, or a date and a clock column. Without it,
            file order holds.
        then_by: Columns that order events of the same time, such as a counter. Other ties keep
            the order of the file, which is reversed if the file runs newest first.
        session, period, gap: Cut by a column, at each local day, week or month, or after a pause
            longer than this, such as "30min". They set the attributes "session", "date", "start".
        tz, offset: The zone of local time, or a column of zones or of minutes east of UTC. With
            neither, the clock as written is local.
        utc: Times written with no offset are UTC. Otherwise they are local already.
        week_start, day_start: The week's first day, and the day's first hour.
        time_format: A strptime format, or "s", "ms", "us", "ns" or "excel" for numbers.
        where: Keep rows whose cell is a value, is in a list, or passes a function, by column.
        since, before: Keep local times from ``since`` up to, but not including, ``before``. A
            sequence that goes on past ``before`` is unfinished.
        whole_starts: Leave out the sequences that began before ``since``. By default, cases and
            sessions are left out, while users' histories and periods stay, with no start to score.
        state_map: A dict or function that renames states. None makes a gap.
        min_state_count: States with fewer events become "other".
        states: The order of the states, for models, tables and pictures. Any others follow.
        collapse_repeats: Keep only the first event of a run of one state.
        attributes: Columns whose first value in each sequence is kept.
        weights: The column of sampling weights, as in a survey. Only their ratios matter.
        counts: The column that says how many times each sequence was observed.
        unfinished: A column whose last value in a sequence is true if that is still under way.
        final_states: A sequence that stops in any other state is unfinished.
        open_states: A sequence that stops in one of these is unfinished.
        open_within: A sequence that stops this near to the log's last event is unfinished.
        encoding, header, sheet: For files where these cannot be told from the contents.
        skip: The number of lines before the table, for a file whose columns have no names.
        memory_limit: Rows beyond this, such as "500MB", wait in a temporary file.

    Returns:
        The sequences, with their ``recipe``, and with ``times`` if the log's times have dates.

    Example:
        >>> weeks = read_events("log.csv", user="id", time="at", state="page", period="week")
    """
    one_of("period", period, (None, *PERIODS))
    weekday = WEEKDAYS.index(one_of("week_start", str(week_start).lower(), WEEKDAYS))
    start = clock.time_of_day("day_start", day_start)
    calendar = period and _Calendar(period, weekday, start)
    for name, duration in (("gap", gap), ("open_within", open_within)):
        if duration is not None and time is None:
            raise ValueError(f"{name}= needs time=, the column of times")
    if one_of("whole_starts", whole_starts, (None, False, True)) is None:
        signs_of_cases = (session, gap, unfinished, final_states, open_states, open_within)
        is_named_so = re.search(_NAME_OF_CASES, str(user)) is not None
        whole_starts = is_named_so or any(sign is not None for sign in signs_of_cases)
    descriptors = Descriptors.of(attributes, weights, counts, unfinished)
    endings = Endings.of(final_states, open_states)
    channels = state_columns(state)
    categories = ordered_categories(source, channels) if len(channels) == 1 else []
    needs_edges = (since, before, open_within) != (None, None, None)
    query = Query(
        user=user,
        session=session,
        states=channels,
        then_by=as_columns("then_by", then_by),
        rules=StateRules(state_map, min_state_count, states, categories, endings),
        times=TimeOptions(
            time,
            None,
            time_format,
            tz,
            offset,
            utc,
            since,
            before,
            start,
            dates=period is not None,
            durations=gap is not None or open_within is not None,
        ),
        extras=descriptors.columns,
        where=where,
        files=FileOptions(encoding, header, sheet, skip),
        memory_limit=memory_limit,
        watch_window=needs_edges,
    )
    log = read_log(source, query)
    pause = None if gap is None or log.timing is None else _span("gap", gap, log.timing)
    has_both = log.users is not None and session is not None
    session_ranks, sessions = ranked(log.cells["session"] if has_both else [])

    def cut_part(rows: Rows, offsets: NDArray[np.int64], left_out: Counter[str]) -> Rows:
        if has_both:
            rows["session"] = session_ranks[rows["session"]]
            rows, offsets = _by_session(rows)
        rows, offsets, part = _cut(rows, offsets, log, calendar, pause)
        part["ties"] = count_ties(rows, offsets)
        starts = offsets[:-1]
        part |= {name: rows[name][starts] for name in ("owner", "session") if name in rows}
        part |= descriptors.of_sequences(rows, offsets)
        if needs_edges:
            part |= {"first_time": rows["time"][starts], "last_time": rows["time"][offsets[1:] - 1]}
        events = {"codes": rows["state"]} | (log.timing.event_columns(rows) if log.timing else {})
        if collapse_repeats:
            kept, offsets = first_of_runs(events["codes"], offsets, left_out)
            events = take(events, kept)
        return part | events | {"lengths": np.diff(offsets)}

    whole = log.map_parts(cut_part)
    owners = log.owners[whole["owner"]]
    own: Rows = {name: whole[name] for name in ("date", "start") if name in whole}
    if session is not None:
        own["session"] = sessions[whole["session"]] if has_both else owners
    extras = [(whole[f"extra{i}"], log.cells[f"extra{i}"]) for i in range(len(query.extras))]
    sequences = Sequences.from_codes(
        whole["codes"],
        np.append(0, np.cumsum(whole["lengths"])),
        log.states,
        **descriptors.describe(extras, own),
        left_out=log.left_out,
    )._with(_ties=Ties(int(whole["ties"].sum()), log.newest_first))
    if log.timing and log.timing.dated:
        event_columns = {"times": whole["times"]}
        if "utc_offsets" in whole and whole["utc_offsets"].any():
            event_columns["utc_offsets"] = whole["utc_offsets"]
        sequences = sequences._with(_event_columns=event_columns, _locality=log.timing.locality)
    if log.users is not None:  # they are labels already, and checking millions takes a while
        sequences = sequences._with(users=owners)
    if needs_edges:
        ranks = {"owner": log.ranks} | ({"session": session_ranks} if has_both else {})
        sequences = _mark_edges(sequences, whole, ranks, log, calendar, pause, open_within)
    sequences = endings.mark(sequences)
    return _with_whole_starts(sequences) if whole_starts else sequences


@dataclass(frozen=True)
class _Calendar:
    period: str
    first_weekday: int
    day_start: int

    def first_days(self, local: Times) -> Times:
        """The first day, since 1970, of the period of each local time."""
        days = (local - self.day_start) // DAY
        if self.period == "week":
            shift = clock.EPOCH_WEEKDAY - self.first_weekday
            return (days + shift) // 7 * 7 - shift
        if self.period == "month":
            return days.view("M8[D]").astype("M8[M]").astype("M8[D]").view(np.int64)
        return days


def _mark_edges(
    sequences: Sequences,
    whole: Rows,
    ranks: Rows,
    log: Log,
    calendar: _Calendar | None,
    pause: float | None,
    open_within: object,
) -> Sequences:
    """Mark the sequences that the window cut, and those that stop near the end of the log."""
    window, timing = log.window, log.timing
    assert window
    assert timing
    cuts = ranks, pause, calendar.first_days if calendar else None
    began_earlier = window.earlier.continues(whole | {"time": whole["first_time"]}, *cuts)
    goes_on = window.later.continues(whole | {"time": whole["last_time"]}, *cuts)
    if open_within is not None:
        last_times = whole["last_time"]
        end_of_log = np.array([max(window.latest_time, last_times.max())])
        idle = timing.instants(end_of_log) - timing.instants(last_times)
        goes_on |= idle <= _span("open_within", open_within, timing)
    return sequences._with(unfinished=sequences.unfinished | goes_on, _began_earlier=began_earlier)


def _with_whole_starts(sequences: Sequences) -> Sequences:
    if not sequences._began_earlier.any():
        return sequences
    if sequences._began_earlier.all():
        raise NoEventsError(
            f"all {len(sequences):,} sequences began before since=; move it back, or pass "
            "whole_starts=False to keep their later parts"
        )
    return sequences._without({"sequences that began before since": sequences._began_earlier})


def _span(name: str, value: object, timing: Timing) -> float:
    """A bare number counts steps or seconds. Beside times in another unit, it is unclear."""
    is_number = isinstance(value, Real) and not isinstance(value, np.timedelta64)
    if is_number and timing.unit and timing.unit in (STEP, SECOND):
        return real_number(name, value, 0) * timing.unit
    if timing.unit == STEP:
        raise ValueError(
            f"the times are step numbers, so {name} must be a number, not {value!r}; "
            "if they count seconds, pass time_format='s'"
        )
    return clock.duration(name, value)


def _by_session(rows: Rows) -> tuple[Rows, NDArray[np.int64]]:
    """Gather each user's sessions, in the order in which they start."""
    pair, first_rows = _core.number_pairs(rows["owner"], rows["session"])
    if "time" in rows:  # those that start together go by name, whatever the file's order
        order = np.lexsort([rows[name][first_rows] for name in ("session", "time", "owner")])
        pair = np.argsort(order).astype(np.int32)[pair]
    order, offsets = _core.order_rows(pair, len(first_rows), NO_TIMES)
    return take(rows, order), offsets


def _cut(
    rows: Rows,
    offsets: NDArray[np.int64],
    log: Log,
    calendar: _Calendar | None,
    pause: float | None,
) -> tuple[Rows, NDArray[np.int64], dict[str, NDArray[Any]]]:
    """Cut the groups further, and give the date or the time at which each sequence starts."""
    if log.timing is None:
        return rows, offsets, {}
    cuts = np.zeros(offsets[-1] + 1, bool)
    cuts[offsets] = True
    if calendar:
        days = calendar.first_days(log.timing.local(rows))
        if ((days[1:] < days[:-1]) & ~cuts[1:-1]).any():  # a traveller went back a day
            groups = np.cumsum(cuts[:-1], dtype=np.int32)
            order = _core.order_rows(groups, len(offsets), days)[0]
            rows, days = take(rows, order), days[order]
        cuts[1:-1] |= days[1:] != days[:-1]
    if pause is not None:
        cuts[1:-1] |= np.diff(log.timing.instants(rows["time"])) > pause
    offsets = np.flatnonzero(cuts)
    starts: dict[str, NDArray[Any]] = {}
    if calendar:
        starts["date"] = days[offsets[:-1]].view("M8[D]")
    if pause is not None and log.timing.dated:
        starts["start"] = log.timing.local(take(rows, offsets[:-1])).view("M8[us]")
    return rows, offsets, starts
