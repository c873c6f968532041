"""From GPS fixes, or from ids of places or cell towers, to stays at home, at work and so on."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from trailmix import _core
from trailmix.base.arguments import real_number, whole_number
from trailmix.data.labels import GAP
from trailmix.data.zones import DAY, HOUR, Times
from trailmix.io import clock
from trailmix.io.clock import Duration, Moment, Zone
from trailmix.io.columns import Column
from trailmix.io.coordinates import coordinate_columns, in_degrees, refuse_swapped
from trailmix.io.days import HOLD
from trailmix.io.intervals import LongestInterval, spans
from trailmix.io.log import Log, NoEventsError, Query, Where, ranked, read_log
from trailmix.io.recording import recorded
from trailmix.io.sources import FileOptions
from trailmix.io.spool import Rows, take
from trailmix.io.states import OTHER
from trailmix.io.table import Source
from trailmix.io.timing import TimeOptions

type Stays = pd.DataFrame  # an alias, so that reading a signature does not import pandas

_NIGHT = (0, 6 * HOUR)
_OFFICE_HOURS = (9 * HOUR, 17 * HOUR)
_WORKDAYS = 5
_NAMES_OF_UTC = ("UTC", "Etc/UTC")


@recorded
def find_places(
    source: Source,
    *,
    time: Column | list[Column],
    lat: Column,
    lon: Column,
    user: Column | None = None,
    accuracy: Column | None = None,
    radius: float = 100,
    min_duration: Duration = "10min",
    max_gap: Duration = "3h",
    max_accuracy: float = 200,
    n_places: int = 3,
    tz: Zone | None = None,
    offset: Column | None = None,
    utc: bool = False,
    time_format: str | None = None,
    where: Where | None = None,
    since: Moment | None = None,
    before: Moment | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    skip: int | None = None,
    memory_limit: str | float | None = None,
) -> Stays:
    """Turn GPS fixes into a table of stays, which ``read_days`` takes as it is.

    Its columns are user, start, end, place, place_id, lat and lon. ``place`` is "home" (most time
    from 00:00 to 06:00), "work" (most from 09:00 to 17:00 on weekdays, home aside), "place 1" to
    "place <n_places>" (by time spent) or "other". ``place_id`` numbers each user's places.

    Args:
        lat, lon: The columns of coordinates, in degrees, or in ten-millionths of a degree if
            their names end in E7.
        accuracy, max_accuracy: A column of errors in metres, and the largest to keep. A negative
            error means that there was no fix.
        radius: Metres from the centre of a stay within which it goes on, and from the centre of
            a place within which a stay is there.
        min_duration: The shortest stay.
        n_places: The places to name beside home and work.
        max_gap: The longest silence that a stay lasts through.

    The other arguments are those of ``read_events``.

    Returns:
        The stays, in order of user and time.

    Example:
        >>> stays = find_places("gps.csv", time="at", lat="lat", lon="lon", tz="Europe/Paris")
        >>> days = read_days(stays)
    """
    rule = (
        real_number("radius", radius, 1, 1_000_000),
        clock.duration("min_duration", min_duration),
        clock.duration("max_gap", max_gap),
    )
    real_number("max_accuracy", max_accuracy, 0)
    whole_number("n_places", n_places, 0, 1000)
    numbers = coordinate_columns(lat, lon)
    if accuracy is not None:
        numbers["accuracy"] = (accuracy, 1e12)
    query = Query(
        user=user,
        numbers=numbers,
        times=TimeOptions(time, None, time_format, tz, offset, utc, since, before),
        where=where,
        files=FileOptions(encoding, header, sheet, skip),
        memory_limit=memory_limit,
    )
    log = read_log(source, query)

    def scan(rows: Rows, offsets: NDArray[np.int64], left_out: Counter[str]) -> Rows:
        assert log.timing
        rows |= {name: in_degrees(rows[name]) for name in ("lat", "lon")}
        fixes = _good_fixes(rows, max_accuracy, left_out)
        offsets = np.append(np.flatnonzero(np.diff(fixes["owner"], prepend=-1)), len(fixes["lat"]))
        times = log.timing.instants(fixes["time"])
        first, last, place, *centre = _core.find_stays(
            offsets, times, fixes["lat"], fixes["lon"], *rule
        )
        left_out["fixes outside any stay"] += len(times) - int((last - first + 1).sum())
        stays: Rows = {"owner": fixes["owner"][first], "time": times[first], "end": times[last]}
        if "time_shift" in fixes:
            stays |= {
                "time_shift": fixes["time_shift"][first],
                "end_shift": fixes["time_shift"][last],
            }
        return stays | {"place_id": place, "lat": centre[0], "lon": centre[1]}

    stays = log.map_parts(scan)
    assert log.timing
    if not len(stays["time"]):
        reasons = ", ".join(f"{n:,} {reason}" for reason, n in log.left_out.items() if n)
        raise NoEventsError(
            f"there are no stays ({reasons}); check lat= and lon=, or raise radius= or max_gap="
        )
    _require_local_time(stays, log, query.times)
    refuse_swapped(stays["lat"], stays["lon"], log.timing.zone)
    return _table(stays, log, n_places).assign(
        place_id=stays["place_id"], lat=stays["lat"], lon=stays["lon"]
    )


@recorded
def name_places(
    source: Source,
    *,
    time: Column | list[Column],
    place: Column,
    user: Column | None = None,
    end: Column | list[Column] | None = None,
    hold: Duration = HOLD,
    n_places: int = 3,
    tz: Zone | None = None,
    offset: Column | None = None,
    utc: bool = False,
    time_format: str | None = None,
    where: Where | None = None,
    since: Moment | None = None,
    before: Moment | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    skip: int | None = None,
    memory_limit: str | float | None = None,
) -> Stays:
    """Give the names of ``find_places`` to a log that has ids of places or cell towers.

    The table of stays has user, start, end, place and place_id (the log's own id).

    Args:
        place: The column of ids.

    The other arguments are those of ``read_days``.
    """
    held = clock.duration("hold", hold)
    whole_number("n_places", n_places, 0, 1000)
    query = Query(
        user=user,
        extras=[place],
        extras_are_ids=True,
        times=TimeOptions(time, end, time_format, tz, offset, utc, since, before, hold=held),
        where=where,
        files=FileOptions(encoding, header, sheet, skip),
        memory_limit=memory_limit,
    )
    log = read_log(source, query)
    ranks, ids = ranked(log.cells["extra0"])
    longest = LongestInterval(log)

    def resolve(rows: Rows, offsets: NDArray[np.int64], left_out: Counter[str]) -> Rows:
        assert log.timing
        longest.watch(rows)
        rows["place_id"] = ranks[rows.pop("extra0")]
        left_out["rows with no place"] += int(np.count_nonzero(rows["place_id"] == GAP))
        row, starts, ends = _core.resolve_overlaps(offsets, *spans(rows, log.timing))
        pieces = take(rows, row)
        if "end_shift" in pieces:  # it holds only for the end that was written
            is_written = pieces["end"] == ends
            pieces["end_shift"] = np.where(is_written, pieces["end_shift"], pieces["time_shift"])
        return take(pieces | {"time": starts, "end": ends}, pieces["place_id"] != GAP)

    stays = log.map_parts(resolve)
    longest.refuse()
    if not len(stays["time"]):
        raise NoEventsError(f"column {place!r} holds no places")
    _require_local_time(stays, log, query.times)
    return _table(stays, log, n_places).assign(place_id=_column(ids, stays["place_id"]))


def _require_local_time(stays: Rows, log: Log, options: TimeOptions) -> None:
    """Homes are told by the night, and UTC does not say when that is."""
    assert log.timing
    if options.tz is not None or options.offset is not None or not log.timing.absolute:
        return
    zone = log.timing.zone  # that of a data frame's own column, if any
    has_zone = zone is not None and clock.zone_name(zone) not in _NAMES_OF_UTC
    if not (has_zone or np.any(stays.get("time_shift", 0))):
        raise ValueError(
            "the times are UTC, so nights and working hours are unknown; pass tz=, a zone such as "
            "'America/New_York', or 'UTC' if that is the local time"
        )


def _good_fixes(rows: Rows, max_accuracy: float, left_out: Counter[str]) -> Rows:
    """With no position, phones write 0, 0, or a stale one with a negative accuracy."""
    lat, lon = rows["lat"], rows["lon"]
    accuracy = rows.get("accuracy", np.zeros(1))
    located = ~np.isnan(lat + lon) & ((lat != 0) | (lon != 0)) & ~(accuracy < 0)
    vague = located & (accuracy > max_accuracy)
    left_out["fixes with no position"] += int(np.count_nonzero(~located))
    left_out[f"fixes less accurate than {max_accuracy:g} m"] += int(np.count_nonzero(vague))
    return take(rows, located & ~vague)


def _time_within(local: Times, hours: tuple[int, int], days_a_week: int) -> Times:
    """The time up to ``local`` that lies in these hours of the first days of each week."""
    opens, closes = hours
    weeks, in_week = np.divmod(local + clock.EPOCH_WEEKDAY * DAY, 7 * DAY)
    weekday, in_day = np.divmod(in_week, DAY)
    whole_days = weeks * days_a_week + np.minimum(weekday, days_a_week)
    today = np.where(weekday < days_a_week, np.clip(in_day - opens, 0, closes - opens), 0)
    total: Times = whole_days * (closes - opens) + today
    return total


def _names(stays: Rows, starts: Times, ends: Times, n_places: int) -> NDArray[Any]:
    """Each stay's position in home, work, place 1, ..., other. Times are local."""
    place, first_stays = _core.number_pairs(stays["owner"], stays["place_id"])
    owner = stays["owner"][first_stays]
    spent = np.bincount(place, stays["end"] - stays["time"])
    names = np.full(len(owner), -1)

    def ranks(score: NDArray[Any]) -> NDArray[np.int64]:
        """Of each place among its user's, with those that have a name last."""
        order = np.lexsort((-spent, -score, names >= 0, owner))
        rank = np.empty(len(order), np.int64)
        owners = owner[order]
        first_of_owner = np.searchsorted(owners, owners)
        places = np.arange(len(order))
        rank[order] = places - first_of_owner
        return rank

    for name, window in enumerate([(_NIGHT, 7), (_OFFICE_HOURS, _WORKDAYS)]):
        score = np.bincount(place, _time_within(ends, *window) - _time_within(starts, *window))
        names[(ranks(score) == 0) & (score > 0) & (names < 0)] = name
    names = np.where(names < 0, 2 + np.minimum(ranks(spent), n_places), names)
    return np.asarray(names[place])


def _column(labels: NDArray[Any], codes: NDArray[Any]) -> Any:
    """``labels[codes]`` for a data frame. pandas converts each label once, and not once a row."""
    return pd.Series(labels).array.take(codes)


def _table(stays: Rows, log: Log, n_places: int) -> pd.DataFrame:
    """Times carry their zone where there is one, and are otherwise the local wall clock."""
    assert log.timing
    zone = log.timing.zone
    local = [log.timing.wall_clock(stays, name) for name in ("time", "end")]
    if zone is None:
        start, end = (pd.DatetimeIndex(t.view("M8[us]")) for t in (local[0], np.maximum(*local)))
    else:
        instants = (pd.DatetimeIndex(stays[n].view("M8[us]"), tz="UTC") for n in ("time", "end"))
        start, end = (times.tz_convert(zone) for times in instants)
    names = ["home", "work", *(f"place {i + 1}" for i in range(n_places)), OTHER]
    place = _column(np.array(names, object), _names(stays, local[0], local[1], n_places))
    user = _column(log.owners, stays["owner"])
    table = pd.DataFrame({"user": user, "start": start, "end": end, "place": place})
    table.attrs["left_out"] = dict(+log.left_out)
    return table
