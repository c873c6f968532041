"""Local time: zones, offsets and durations. All times are microseconds since 1970."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from numbers import Real
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

Times: TypeAlias = NDArray[np.int64]
Duration: TypeAlias = str | timedelta | np.timedelta64
Moment: TypeAlias = str | date | np.datetime64
Zone: TypeAlias = str | tzinfo

SECOND = 10**6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_ERA = 365 * DAY
_LAST_ERA = 8033  # Python's dates end soon after


def duration(name: str, value: object) -> int:
    import pandas as pd

    has_unit = isinstance(value, str) and re.search("[a-zA-Z]|:", value)
    if has_unit or isinstance(value, timedelta | np.timedelta64):
        text: Any = value
        if isinstance(value, str):  # pandas takes only some spellings of days, hours and weeks
            text = re.sub(r"(?<![a-zA-Z])[dHw]\b", lambda unit: unit[0].swapcase(), value)
        try:
            if 0 <= (micros := pd.Timedelta(text).to_pytimedelta() // _MICROSECOND) < 200 * _ERA:
                return int(micros)
        except (ValueError, OverflowError, AttributeError):
            pass
    raise ValueError(f"{name} must be a duration such as '30min', '2h' or '1 day', not {value!r}")


def time_of_day(name: str, value: object) -> int:
    """An hour such as 4, 4.5 or "04:30"."""
    hours = value
    if isinstance(value, str) and (clock := re.fullmatch(r"(\d\d?)(?::([0-5]\d)|h)?", value)):
        hours = int(clock[1]) + int(clock[2] or 0) / 60
    if not isinstance(hours, Real) or not 0 <= float(hours) < 24:
        raise ValueError(f"{name} must be an hour such as 4 or '04:30', not {value!r}")
    return round(float(hours) * 3600) * SECOND


def moment(name: str, value: object, day_start: int) -> int | None:
    """A local time, or the start of a local day."""
    if value is None:
        return None
    try:
        parsed = datetime.fromisoformat(str(value))
        return (parsed - _EPOCH) // _MICROSECOND + (0 if ":" in str(value) else day_start)
    except (ValueError, TypeError):
        raise ValueError(
            f"{name} must be a local date or time such as '2012-10-09' or '2012-10-09 14:30', "
            f"not {value!r}"
        ) from None


def offset_minutes(value: object) -> int | None:
    """Minutes east of UTC, from a number of minutes or from "+05:30"."""
    text = str(value)
    if clock := re.fullmatch(
        r"(?:UTC|GMT)?([+-])(\d\d?):(\d\d)|([+-])(0\d|1[0-4])([034][05])", text
    ):
        sign, hours, minutes = filter(None, clock.groups())
        return int(f"{sign}1") * (60 * int(hours) + int(minutes))
    if whole := re.fullmatch(r"([+-]?\d{1,3})([.,]0*)?", text):
        return int(whole[1]) if int(whole[1]) % 15 == 0 else None
    return None


def find_zone(tz: object) -> tzinfo:
    if isinstance(tz, tzinfo):
        return tz
    if ":" in str(tz) and (minutes := offset_minutes(tz)) is not None and abs(minutes) < 1440:
        return timezone(timedelta(minutes=minutes))
    try:
        return ZoneInfo("UTC" if tz == "utc" else tz)  # type: ignore[arg-type]
    except (KeyError, ValueError, TypeError, OSError):
        raise ValueError(f"tz must be a time zone such as 'Europe/London', not {tz!r}") from None


def zone_name(zone: tzinfo) -> str | None:
    """The text from which ``find_zone`` makes the same zone, if there is any."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)  # of zoneinfo, or of pytz
    if name:
        return str(name)
    fixed_offset = zone.utcoffset(None)
    if fixed_offset is None or fixed_offset % timedelta(minutes=1):
        return None
    return timezone(fixed_offset).tzname(None)  # "UTC", or such as "UTC+05:30"


class _Same:
    """Lets a zone be a cache's key even if, like dateutil's, it has no hash."""

    def __init__(self, zone: tzinfo) -> None:
        self.zone = zone

    def __hash__(self) -> int:
        return id(self.zone)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.zone is self.zone


@lru_cache(maxsize=1024)
def _offsets_in_era(key: _Same, era: int) -> list[tuple[int, int]]:
    """(instant, offset from then on) at the era's start and at each change in it."""

    def offset(instant: int) -> int:
        utc = _EPOCH.replace(tzinfo=UTC) + instant * _MICROSECOND
        return (utc.astimezone(key.zone).utcoffset() or timedelta()) // _MICROSECOND

    changes = [(era * _ERA, offset(era * _ERA))]
    for day in range(era * _ERA, (era + 1) * _ERA, DAY):
        if (after := offset(day + DAY)) != changes[-1][1]:
            low, high = 0, DAY // SECOND
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (
                    (low, middle) if offset(day + middle * SECOND) == after else (middle, high)
                )
            changes.append((day + high * SECOND, after))
    return changes


class ZoneTable:
    """A zone's offsets in the years around some times: ``offsets[i]`` ends at ``changes[i]``."""

    def __init__(self, zone: tzinfo, times: Times, years_after: int = 1) -> None:
        eras = np.array([times.min(), times.max()]) // _ERA if len(times) else np.zeros(2, int)
        eras = np.arange(eras[0], eras[1] + 1) if np.ptp(eras) < 100 else np.unique(times // _ERA)
        eras = np.unique(np.minimum(eras[:, None] + np.arange(-1, years_after + 1), _LAST_ERA))
        entries = [entry for era in eras.tolist() for entry in _offsets_in_era(_Same(zone), era)]
        instants, offsets = np.array(entries, np.int64).T
        changed = np.flatnonzero(np.diff(offsets)) + 1
        self.changes: Times = instants[changed]
        self.offsets: Times = offsets[[0, *changed]]

    def stretch(self, instants: Times) -> NDArray[np.intp]:
        """Which offset is in force at each instant."""
        return np.searchsorted(self.changes, instants, "right")

    def local(self, instants: Times) -> Times:
        local: Times = self.offsets[self.stretch(instants)]
        local += instants
        return local

    def instants(self, local: Times) -> Times:
        """A repeated time is taken as the first, and a skipped one as the moment of the change."""
        ends = self.changes + np.maximum(self.offsets[:-1], self.offsets[1:])
        stretch = np.searchsorted(ends, local, "right")
        latest = np.append(self.changes, np.iinfo(np.int64).max)
        instants: Times = np.minimum(local - self.offsets[stretch], latest[stretch])
        return instants
