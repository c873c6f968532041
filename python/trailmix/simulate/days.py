"""Simulated phone days, with planted routines and noise."""

from dataclasses import dataclass

import numpy as np
lazy import pandas as pd

from trailmix.base.arguments import RandomState, generator, real_number, whole_number
from trailmix.base.runtime import require_memory

SLOT_MINUTES = 30
SLOTS = 24 * 60 // SLOT_MINUTES
FIRST_DAY = np.datetime64("2024-04-01")  # a Monday

# Each routine: the hour at which each stay starts, and how likely it is on weekdays and weekends.
_ROUTINES: dict[str, tuple[dict[float, str], tuple[float, float]]] = {
    "office day": (
        {0: "home", 8: "transit", 9: "office", 12: "cafe", 13: "office", 17: "gym", 19: "home"},
        (1.0, 0.02),
    ),
    "night shift": (
        {0: "hospital", 7: "transit", 8: "home", 16: "shops", 17.5: "home", 21: "hospital"},
        (0.6, 0.2),
    ),
    "campus day": (
        {0: "dorm", 9.5: "campus", 15: "library", 20: "cafe", 21.5: "dorm"},
        (0.8, 0.02),
    ),
    "day out": (
        {0: "bar", 2: "friend", 10.5: "park", 14.5: "shops", 17: "cinema", 20: "bar"},
        (0.02, 1.0),
    ),
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class PhoneDays:
    """A simulated log, and the truth behind it."""

    log: pd.DataFrame  # user, time, place: a row for each half hour in which the phone was on
    days: pd.DataFrame  # user, date, routine
    routines: pd.DataFrame  # each routine's place (rows) by time of day (columns)


def phone_days(
    n_users: int = 40,
    n_days: int = 28,
    *,
    noise: float = 0.1,
    missing: float = 0.05,
    random_state: RandomState = None,
) -> PhoneDays:
    """Simulate people who each favour some of four daily routines.

    A day follows one routine, up to half an hour early or late. A share ``noise`` of the readings
    name a random place, and a share ``missing`` are lost. Times are local and have no zone. Read
    the log with ``read_days(simulated.log, user="user", time="time", state="place")``.
    """
    n_users, n_days = whole_number("n_users", n_users, 1), whole_number("n_days", n_days, 1, 36_500)
    noise, missing = real_number("noise", noise, 0, 1), real_number("missing", missing, 0, 1)
    n = n_users * n_days
    require_memory(80 * n * SLOTS, f"simulating {n:,} days", "ask for fewer users or days")
    random = generator(random_state)

    minutes = np.arange(SLOTS) * SLOT_MINUTES
    plans = [
        np.array([*stays.values()])[np.searchsorted([*stays], minutes / 60, side="right") - 1]
        for stays, _ in _ROUTINES.values()
    ]
    places, codes = np.unique(plans, return_inverse=True)

    user, day = np.divmod(np.arange(n), n_days)
    habits = random.dirichlet([0.3, 0.3, 0.3], n_users)
    by_day = np.array([odds for _, odds in _ROUTINES.values()]).T[(day % 7 >= 5).astype(int)]
    odds = np.column_stack([habits, np.full(n_users, 0.5)])[user] * by_day
    routine = np.argmax(odds / random.exponential(size=odds.shape), axis=1)

    slots = np.clip(np.arange(SLOTS) + random.integers(-1, 2, (n, 1)), 0, SLOTS - 1)
    seen = codes.reshape(-1, SLOTS)[routine[:, None], slots]
    wrong = random.random(seen.shape) < noise
    seen[wrong] = random.integers(len(places), size=np.count_nonzero(wrong))
    row, slot = np.nonzero(random.random(seen.shape) >= missing)

    people = pd.array([f"user {i + 1:0{len(str(n_users))}}" for i in range(n_users)], "string")
    dates = (FIRST_DAY + day.astype("timedelta64[D]")).astype("datetime64[s]")
    log = {
        "user": people[user[row]],
        "time": dates[row] + minutes[slot].astype("timedelta64[m]"),
        "place": pd.array(places.tolist(), "string")[seen[row, slot]],
    }
    names = np.array([*_ROUTINES])
    return PhoneDays(
        pd.DataFrame(log),
        pd.DataFrame({"user": people[user], "date": dates, "routine": names[routine]}),
        pd.DataFrame(
            np.array(plans),
            pd.Index(names, name="routine"),
            [f"{m // 60:02}:{m % 60:02}" for m in minutes],
        ),
    )
