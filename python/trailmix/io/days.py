"""Point events or intervals to days of fixed slots of local time."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.runtime import LimitError, require_memory
from trailmix.data.labels import Label
from trailmix.data.sequences import DayClock, Sequences
from trailmix.data.times import Ties
from trailmix.data.zones import DAY, MINUTE
from trailmix.io import clock
from trailmix.io.attributes import Descriptors, first_values
from trailmix.io.clock import Duration, Moment, Zone
from trailmix.io.columns import Column, as_columns
from trailmix.io.findings import note_options
from trailmix.io.intervals import LongestInterval, local_stretches, within_diary_day
from trailmix.io.log import Query, Where, read_log
from trailmix.io.ordering import ordered_categories
from trailmix.io.recording import recorded
from trailmix.io.sources import FileOptions
from trailmix.io.spool import Rows
from trailmix.io.states import StateMap, StateRules, state_columns
from trailmix.io.table import Source
from trailmix.io.ties import count_ties
from trailmix.io.timing import TimeOptions

MAX_SLOTS = 1_000_000_000
HOLD = "2h"


@recorded
def read_days(
    source: Source,
    *,
    user: Column | None = None,
    time: Column | list[Column] | None = None,
    state: Column | Sequence[Column] | None = None,
    end: Column | list[Column] | None = None,
    then_by: Column | list[Column] | None = None,
    slot: Duration = "30min",
    hold: Duration = HOLD,
    tz: Zone | None = None,
    offset: Column | None = None,
    utc: bool = False,
    day_start: float | str = 0,
    time_format: str | None = None,
    where: Where | None = None,
    since: Moment | None = None,
    before: Moment | None = None,
    state_map: StateMap | None = None,
    min_state_count: int = 0,
    states: Sequence[Label] | None = None,
    attributes: Sequence[Column] | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    skip: int | None = None,
    memory_limit: str | float | None = None,
) -> Sequences:
    """Read a log as one sequence for each day of each user, with one label for each slot.

    A slot takes the state that fills most of it, and is a gap if none reaches it. Where rows
    overlap, the later start takes over. Slots follow the wall clock: a skipped hour is a gap, and
    a repeated hour shares its slots. Days with no row are not made. The attribute "date" holds
    each day. A table from ``find_places`` or ``name_places`` supplies the columns not named.

    Clock times with no date make one day for each user, which starts at ``day_start``. An end
    whose clock is earlier than its start's, on the same date, is on the next day.

    Args:
        end: The column at which each row ends. Without it, or where it is blank, a row holds
            until the user's next one, for at most ``hold``.
        hold: The longest that a row with no end holds.
        slot: The length of a slot, which must divide 24 hours.

    The other arguments are those of ``read_events``.

    Returns:
        The days, with their ``clock`` and ``recipe``.

    Example:
        >>> days = read_days("log.csv", user="id", time="at", state="activity", slot="1h")
    """
    if (time is None and state is None) or holds_stays(source):
        user = "user" if user is None else user
        time = "start" if time is None else time
        end = "end" if end is None else end
        state = "place" if state is None else state
        note_options(user=user, time=time, end=end, state=state)
    slot_length, held = clock.duration("slot", slot), clock.duration("hold", hold)
    if not slot_length or DAY % slot_length:
        raise ValueError(f"slot must divide 24 hours, as '30min' does, not {slot!r}")
    start = clock.time_of_day("day_start", day_start)
    descriptors = Descriptors.of(attributes, weights=None, counts=None)
    channels = state_columns(state)
    categories = ordered_categories(source, channels) if len(channels) == 1 else []
    query = Query(
        user=user,
        states=channels,
        then_by=as_columns("then_by", then_by),
        rules=StateRules(state_map, min_state_count, states, categories),
        times=TimeOptions(
            time,
            end,
            time_format,
            tz,
            offset,
            utc,
            since,
            before,
            day_start=start,
            hold=held,
            diary=True,
        ),
        extras=descriptors.columns,
        where=where,
        files=FileOptions(encoding, header, sheet, skip),
        memory_limit=memory_limit,
    )
    log = read_log(source, query)
    earlier = getattr(source, "attrs", {}).get("left_out")  # from find_places
    per_day, days_so_far = DAY // slot_length, []
    longest = LongestInterval(log)

    def fill_part(rows: Rows, offsets: NDArray[np.int64], left_out: Counter[str]) -> Rows:
        assert log.timing
        ties = count_ties(rows, offsets)
        longest.watch(rows)
        if log.timing.clock_only:
            rows = within_diary_day(rows, offsets, log, left_out)
        offsets, starts, ends, row = local_stretches(rows, offsets, log.timing)
        intervals = offsets, starts - start, ends - start
        days_so_far.append(_core.count_days(*intervals, DAY))
        _refuse_too_many(sum(days_so_far), per_day)
        codes, dates, first, last = _core.fill_slots(
            *intervals, rows["state"][row], len(log.states), slot_length, per_day
        )
        part = {"codes": codes, "date": dates.view("M8[D]"), "owner": rows["owner"][row[first]]}
        for i in range(len(query.extras)):
            part[f"extra{i}"] = first_values(rows[f"extra{i}"][row], first, last + 1)
        return part | {"ties": ties}

    whole = log.map_parts(fill_part)
    longest.refuse()
    assert log.timing
    dates = {"date": whole["date"]} if log.timing.dated else {}
    extras = [(whole[f"extra{i}"], log.cells[f"extra{i}"]) for i in range(len(query.extras))]
    return Sequences.from_codes(
        whole["codes"],
        np.arange(sum(days_so_far) + 1) * per_day,
        log.states,
        None if log.users is None else log.users[whole["owner"]],
        **descriptors.describe(extras, dates),
        clock=DayClock(slot_length / MINUTE, start / MINUTE),
        left_out=Counter(earlier) + log.left_out,
    )._with(_ties=Ties(int(whole["ties"].sum()), log.newest_first))


def holds_stays(source: Source) -> bool:
    """Whether this is a table such as ``find_places`` and ``name_places`` return."""
    names = {name for name in getattr(source, "columns", ()) if isinstance(name, str)}
    return names >= {"user", "start", "end", "place", "place_id"}


def _refuse_too_many(n_days: int, per_day: int) -> None:
    what = f"{n_days:,} days of {per_day:,} slots"
    remedy = "use a longer slot, or fewer days with since= and before="
    if n_days * per_day > MAX_SLOTS:
        raise LimitError(f"{what} are past the limit of {MAX_SLOTS:,} slots; {remedy}")
    require_memory(8 * n_days * per_day, f"making {what}", remedy)
