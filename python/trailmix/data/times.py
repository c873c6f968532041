"""The times of events: checking those that users give, and telling their local time."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import tzinfo
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from trailmix.data.labels import GAP, Codes
from trailmix.data.zones import Times, ZoneTable

type Datetimes = NDArray[np.datetime64]

# What pandas' infer_dtype calls lists that can be times. Numbers are not: they have no unit.
_KINDS_OF_TIMES = ("datetime", "datetime64", "date", "string", "mixed", "empty")


@dataclass(frozen=True)
class DayClock:
    """The wall clock of sequences that are days: slot i starts at ``start + i * slot`` minutes."""

    slot: float
    start: float = 0.0

    def time(self, step: int) -> str:
        """When a slot starts, such as "07:30"."""
        hours, minutes = divmod(round(self.start + step * self.slot), 60)
        return f"{hours % 24:02}:{minutes:02}"


@dataclass(frozen=True)
class Ties:
    """How many events were read with the time of the one before, and so left to file order."""

    count: int = 0
    newest_first: bool = False  # some file ran newest first, and its ties were reversed


@dataclass(frozen=True)
class Locality:
    """How stored times relate to UTC and to local time.

    Times are stored as they were read, and the other form is worked out when it is asked for.
    """

    zone: tzinfo | None = None
    stored_as_local: bool = False

    def instants(self, stored: Datetimes) -> Datetimes:
        if self.zone is not None and self.stored_as_local:
            return _converted(stored, self.zone, ZoneTable.instants)
        return stored

    def local(self, stored: Datetimes, utc_offsets: NDArray[np.int16] | None) -> Datetimes:
        """``utc_offsets`` are each event's minutes east of UTC, in a log that has no one zone."""
        if utc_offsets is not None:
            local: Datetimes = stored + utc_offsets.astype("m8[m]")
            return local
        if self.zone is not None and not self.stored_as_local:
            return _converted(stored, self.zone, ZoneTable.local)
        return stored


def _converted(
    times: Datetimes, zone: tzinfo, convert: Callable[[ZoneTable, Times], Times]
) -> Datetimes:
    known = ~np.isnat(times)
    micros = times[known].view(np.int64)
    result = times.copy()
    result[known] = convert(ZoneTable(zone, micros), micros).view("M8[us]")
    return result


def flattened_times(rows: Any, offsets: NDArray[np.int64]) -> Any:
    """A list of times for each sequence, end to end."""
    rows = list(rows) if np.iterable(rows) else [rows]
    if not all(hasattr(row, "__len__") and not isinstance(row, str) for row in rows):
        raise ValueError("times must be a list of lists, with a time for each label")
    lengths = np.diff(offsets).tolist()
    if len(rows) != len(lengths):
        raise ValueError(f"there are {len(lengths):,} sequences, but times has {len(rows):,} lists")
    for i, (row, length) in enumerate(zip(rows, lengths, strict=True)):
        if len(row) != length:
            raise ValueError(f"sequence {i} has {length:,} labels, but {len(row):,} times")
    if rows and all(map(is_datetime64, rows)):
        return np.concatenate(rows)
    return list(chain.from_iterable(rows))


def is_datetime64(values: Any) -> bool:
    """Of NumPy's type, which has no zone, and not of a type of pandas that has one."""
    dtype = getattr(values, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind == "M"


def checked_times(
    times: Any, codes: Codes, offsets: NDArray[np.int64]
) -> tuple[Datetimes, Locality]:
    """A copy in microseconds. Times that have a zone become UTC, and the zone is kept."""
    array, zone = (np.array(times, "M8[us]"), None) if is_datetime64(times) else parsed_times(times)
    if array.shape != codes.shape:
        raise ValueError(
            f"times must have one value for each of the {len(codes):,} codes, "
            f"not shape {array.shape}"
        )
    is_missing = np.isnat(array)
    _refuse(np.flatnonzero(is_missing & (codes != GAP)), offsets, "has no time; only a gap may")
    timed = np.flatnonzero(~is_missing)
    sequence = np.searchsorted(offsets, timed, "right")
    goes_back = (array[timed[1:]] < array[timed[:-1]]) & (sequence[1:] == sequence[:-1])
    _refuse(timed[1:][goes_back], offsets, "is earlier than the step before; sort events by time")
    return array, Locality(zone)


def parsed_times(times: Any) -> tuple[Datetimes, tzinfo | None]:
    wanted = "times must be datetimes or text such as '2024-03-01 14:30', in one zone or in none"
    if not pd.api.types.is_list_like(times):
        raise ValueError(f"{wanted}, not {times!r:.60}")
    kind = pd.api.types.infer_dtype(times)
    if kind not in _KINDS_OF_TIMES:
        raise ValueError(f"{wanted}, not {kind} values")
    try:
        index = pd.DatetimeIndex(pd.to_datetime(times, format="ISO8601"))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{wanted} ({str(error).splitlines()[0]})") from None
    in_utc = index if index.tz is None else index.tz_convert(None)
    return np.array(in_utc, "M8[us]"), index.tz


def _refuse(wrong_events: NDArray[np.intp], offsets: NDArray[np.int64], problem: str) -> None:
    if wrong_events.size:
        sequence = np.searchsorted(offsets, wrong_events[0], "right") - 1
        step = wrong_events[0] - offsets[sequence]
        raise ValueError(f"step {step} of sequence {sequence} {problem}")
