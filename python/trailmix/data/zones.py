"""Between instants and a zone's local time, for whole arrays of microseconds since 1970."""

from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

type Times = NDArray[np.int64]

SECOND = 10**6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)

_ERA = 365 * DAY  # a zone's changes are looked up, and cached, for this much time at once
_LAST_ERA = 8033  # Python's dates end soon after
_MOST_ERAS_TO_FILL = 100  # over a longer span, only the eras that hold a time are looked up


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
        utc = EPOCH.replace(tzinfo=UTC) + instant * MICROSECOND
        return (utc.astimezone(key.zone).utcoffset() or timedelta()) // MICROSECOND

    changes = [(era * _ERA, offset(era * _ERA))]
    for day in range(era * _ERA, (era + 1) * _ERA, DAY):
        after = offset(day + DAY)
        if after != changes[-1][1]:
            low, high = 0, DAY // SECOND  # bisect the day for the second of the change
            while high - low > 1:
                middle = (low + high) // 2
                if offset(day + middle * SECOND) == after:
                    high = middle
                else:
                    low = middle
            changes.append((day + high * SECOND, after))
    return changes


class ZoneTable:
    """A zone's offsets in the years around some times: ``offsets[i]`` ends at ``changes[i]``."""

    def __init__(self, zone: tzinfo, times: Times, years_after: int = 1) -> None:
        first, last = (times.min() // _ERA, times.max() // _ERA) if len(times) else (0, 0)
        is_short = last - first < _MOST_ERAS_TO_FILL
        eras = np.arange(first, last + 1) if is_short else np.unique(times // _ERA)
        neighbours = eras[:, None] + np.arange(-1, years_after + 1)
        neighbours = np.minimum(neighbours, _LAST_ERA)
        eras = np.unique(neighbours)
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
        before, after = self.offsets[:-1], self.offsets[1:]
        larger = np.maximum(before, after)
        ends = self.changes + larger
        stretch = np.searchsorted(ends, local, "right")
        latest = np.append(self.changes, np.iinfo(np.int64).max)
        offset, limit = self.offsets[stretch], latest[stretch]
        unlimited = local - offset
        instants: Times = np.minimum(unlimited, limit)
        return instants
