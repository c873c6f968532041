"""The zones, offsets, dates and durations that users write. Times are microseconds since 1970."""

import re
from datetime import date, datetime, timedelta, timezone, tzinfo
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
lazy import pandas as pd

from trailmix.data.zones import DAY, EPOCH, MICROSECOND, SECOND

type Duration = str | timedelta | np.timedelta64
type Moment = str | date | np.datetime64
type Zone = str | tzinfo

EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday

_LONGEST_DURATION = 200 * 365 * DAY  # pandas' durations end at 292 years


def duration(name: str, value: object) -> int:
    has_unit = isinstance(value, str) and re.search("[a-zA-Z]|:", value)
    if has_unit or isinstance(value, timedelta | np.timedelta64):
        text: Any = value
        if isinstance(value, str):  # pandas takes only some spellings of days, hours and weeks
            text = re.sub(r"(?<![a-zA-Z])[dHw]\b", lambda unit: unit[0].swapcase(), value)
        try:
            micros = pd.Timedelta(text).to_pytimedelta() // MICROSECOND
            if 0 <= micros < _LONGEST_DURATION:
                return int(micros)
        except ValueError, OverflowError, AttributeError:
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
        return (parsed - EPOCH) // MICROSECOND + (0 if ":" in str(value) else day_start)
    except ValueError, TypeError:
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
    except KeyError, ValueError, TypeError, OSError:
        raise ValueError(
            f"tz must be a time zone such as 'Europe/London', not {tz!r}; "
            "for a column of zones, use offset="
        ) from None


def zone_name(zone: tzinfo) -> str | None:
    """The text from which ``find_zone`` makes the same zone, if there is any."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)  # of zoneinfo, or of pytz
    if name:
        return str(name)
    fixed_offset = zone.utcoffset(None)
    if fixed_offset is None or fixed_offset % timedelta(minutes=1):
        return None
    return timezone(fixed_offset).tzname(None)  # "UTC", or such as "UTC+05:30"
