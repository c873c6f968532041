"""Who was in which state when, as stretches of local time that no later start covers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.runtime import LimitError
from trailmix.data.zones import DAY, Times, ZoneTable
from trailmix.io.spool import Rows
from trailmix.io.time_formats import MISSING
from trailmix.io.timing import Timing

MAX_INTERVAL_YEARS = 20


class Stretches(NamedTuple):
    """In order of owner and start. Those in a repeated hour overlap."""

    offsets: NDArray[np.int64]
    starts: Times
    ends: Times
    rows: NDArray[np.int64]  # the row of the log that each is part of


def spans(rows: Rows, timing: Timing) -> tuple[Times, Times]:
    """The instants at which rows start and end."""
    starts = timing.instants(rows["time"])
    ends = starts + timing.hold
    if "end" in rows:
        known = rows["end"] != MISSING
        ends[known] = timing.instants(rows["end"][known])
    if (lengths := ends - starts).max() > MAX_INTERVAL_YEARS * 366 * DAY:
        start, end = (
            np.datetime64(int(t[lengths.argmax()]), "us").astype("M8[D]") for t in (starts, ends)
        )
        raise LimitError(
            f"an interval runs from {start} to {end}, and the limit is {MAX_INTERVAL_YEARS} years; "
            "correct it, or leave an unknown end blank"
        )
    return starts, np.maximum(ends, starts + 1)  # a stay of no length still marks its slot


def local_stretches(rows: Rows, offsets: NDArray[np.int64], timing: Timing) -> Stretches:
    row_starts, row_ends = spans(rows, timing)
    row, starts, ends = _core.resolve_overlaps(offsets, row_starts, row_ends)
    if timing.zone is not None:  # cut wherever the clocks change
        zone = ZoneTable(timing.zone, starts, years_after=MAX_INTERVAL_YEARS + 1)
        first = zone.stretch(starts)
        counts = zone.stretch(ends - 1) - first + 1
        piece = np.repeat(np.arange(len(row)), counts)
        stretch = np.arange(len(piece)) + (first + counts - np.cumsum(counts))[piece]
        bounds = np.concatenate([[MISSING], zone.changes, [-MISSING - 1]])
        row, shifts = row[piece], zone.offsets[stretch]
        starts = np.maximum(starts[piece], bounds[stretch]) + shifts
        ends = np.minimum(ends[piece], bounds[stretch + 1]) + shifts
    elif "time_shift" in rows:
        shifts = end_shifts = rows["time_shift"][row]
        if "end_shift" in rows:
            is_written = (rows["end"][row] == ends) & (rows["end"][row] > rows["time"][row])
            end_shifts = np.where(is_written, rows["end_shift"][row], shifts)
        starts, ends = starts + shifts, np.maximum(ends + end_shifts, starts + shifts + 1)
    if timing.since is not None:
        starts = np.maximum(starts, timing.since)
    if timing.before is not None:
        ends = np.minimum(ends, timing.before)
    if not (left := starts < ends).all():
        row, starts, ends = row[left], starts[left], ends[left]
    owners = rows["owner"][row] - rows["owner"][0]
    order, offsets = _core.order_rows(owners, owners.max(initial=0) + 1, starts)
    return Stretches(offsets, starts[order], ends[order], row[order])
