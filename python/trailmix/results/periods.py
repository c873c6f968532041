"""Dates gathered into days, weeks, months or years, each known by its first day."""

from typing import Literal

import numpy as np

from trailmix.data.times import Datetimes

_MEAN_DAYS = {"day": 1, "week": 7, "month": 365.25 / 12, "year": 365.25}
PERIODS = tuple(_MEAN_DAYS)
# NumPy's unit for the first day of each period.
UNITS: dict[str, Literal["D", "M", "Y"]] = {"day": "D", "week": "D", "month": "M", "year": "Y"}
_A_MONDAY = np.datetime64("1970-01-05")
_WEEK = np.timedelta64(7, "D")


def first_days(dates: Datetimes, period: str) -> Datetimes:
    """The first day of each date's period. Weeks start on Monday. NaT stays NaT."""
    if period != "week":
        return dates.astype(f"M8[{UNITS[period]}]").astype("M8[D]")
    days = dates.astype("M8[D]")
    mondays: Datetimes = days - (days - _A_MONDAY) % _WEEK
    return mondays


def following(days: Datetimes, period: str) -> Datetimes:
    """The first day of the next period, after each period that starts on one of these days."""
    if period == "week":
        return days + _WEEK
    whole = days.astype(f"M8[{UNITS[period]}]")
    one = np.timedelta64(1, UNITS[period])
    return np.asarray(whole + one, "M8[D]")


def shortest_period(dates: Datetimes, most: int) -> str:
    """The shortest period of which the dates span no more than ``most``, or else "year"."""
    known = dates[~np.isnat(dates)]
    if not len(known):
        return PERIODS[0]
    ends = np.array([known.min(), known.max()])
    for period, length in _MEAN_DAYS.items():
        first, last = first_days(ends, period)
        n_periods = round((last - first) / np.timedelta64(1, "D") / length) + 1
        if n_periods <= most:
            return period
    return "year"


def period_of(dates: Datetimes) -> str:
    """The longest period that all of these dates begin, with weeks starting on any one weekday."""
    days = np.unique(dates[~np.isnat(dates)].astype("M8[D]"))
    if len(days) > 1:
        for period in ("year", "month"):
            if (first_days(days, period) == days).all():
                return period
        if not (np.diff(days) % _WEEK).any():
            return "week"
    return "day"
