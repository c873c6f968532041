"""Time in the mixture: the bands of a clock, and the bins of the waits between events."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from trailmix.data.sequences import Sequences

CLOCKS = ("step", "day", "week")
MAX_BANDS = 10_080  # the minutes of a week

_DAY = 24 * 60  # minutes
_CYCLE = {"day": _DAY, "week": 7 * _DAY}
_FIRST_MONDAY = 4 * _DAY  # times count from Thursday 1 January 1970
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")

# Three hours, and a quarter of a day: they tell night from morning, with data for each.
_USUAL_BANDS = {"day": 8, "week": 28}
# A clock of steps has a band for each, up to the length that nearly all sequences end by. A few
# very long ones would otherwise bring thousands of bands with one sequence each.
_NEARLY_ALL = 0.99
_MOST_USUAL_STEPS = 500

WAIT_BINS = 8  # enough to show the shape of a distribution, few enough for each state to fill
_WAITS_SAMPLED = 1_000_000  # for the quantiles


@dataclass(frozen=True)
class Clock:
    """Equal bands of the steps of a sequence, of the day, or of the week from Monday."""

    kind: str
    n_bands: int
    steps_per_band: int = 0  # for a clock of steps; its last band takes all later ones

    @classmethod
    def of(cls, kind: str, n_bands: int | None, sequences: Sequences) -> Self:
        if kind != "step":
            return cls(kind, n_bands or _USUAL_BANDS[kind])
        n_ended = np.bincount(sequences.lengths, sequences.counts).cumsum()  # by each step
        span = max(1, int(np.searchsorted(n_ended, _NEARLY_ALL * n_ended[-1], side="right")))
        if n_bands is None:
            return cls(kind, min(span, _MOST_USUAL_STEPS), math.ceil(span / _MOST_USUAL_STEPS))
        return cls(kind, n_bands, math.ceil(span / n_bands))

    def bands(self, sequences: Sequences) -> NDArray[np.int16]:
        """Each event's band, or -1 where its time is unknown. The core counts steps itself."""
        if self.kind == "step":
            return np.zeros(0, np.int16)
        cycle = _CYCLE[self.kind]
        times = sequences.local_times
        if times is not None:
            minutes = times.astype("M8[m]").view(np.int64) - _FIRST_MONDAY
            return np.where(np.isnat(times), -1, minutes % cycle * self.n_bands // cycle).astype(
                np.int16
            )
        if sequences.clock is not None and self.kind == "day":
            slot = np.arange(len(sequences.codes)) - sequences.offsets[:-1].repeat(
                sequences.lengths
            )
            since_midnight = (sequences.clock.start + slot * sequences.clock.slot) % cycle
            return np.asarray(since_midnight * self.n_bands // cycle, np.int16)
        return _without_times(sequences, f"clock={self.kind!r}", np.int16)

    @property
    def names(self) -> list[str]:
        """Where each band begins: "step 1", "06:00" or "Mon 06:00"."""
        if self.kind == "step":
            return [f"step {1 + band * self.steps_per_band}" for band in range(self.n_bands)]
        starts = (band * _CYCLE[self.kind] // self.n_bands for band in range(self.n_bands))
        days = _WEEKDAYS if self.kind == "week" else ("",)
        return [f"{days[m // _DAY]} {m % _DAY // 60:02}:{m % 60:02}".strip() for m in starts]


@dataclass(frozen=True)
class Waits:
    """Bins of the time between events. Bin i holds waits above edge i - 1, up to edge i."""

    edges: tuple[float, ...]  # seconds, rising

    @classmethod
    def of(cls, sequences: Sequences, most_bins: int) -> Self:
        """At quantiles, so that bins are about equally full, whatever the scale of time."""
        if sequences.times is None:
            _without_times(sequences, "waits=True", np.int8)
        seconds = _seconds_waited(sequences)
        known = np.flatnonzero(~np.isnan(seconds))
        sampled = known[:: len(known) // _WAITS_SAMPLED + 1]
        seconds = seconds[sampled]
        n_bins = min(WAIT_BINS, most_bins)
        if n_bins < 2:
            raise ValueError("waits=True needs at least two states, or end_state=True")
        if not len(seconds) or seconds.min() == seconds.max():
            raise ValueError("waits=True needs waits that differ, and here they are all the same")
        copies = None  # which spares a sort
        if (sequences.counts > 1).any():
            copies = sequences.counts.repeat(sequences.lengths)[sampled]
        levels = np.arange(1, n_bins) / n_bins
        edges = np.unique(np.quantile(seconds, levels, method="inverted_cdf", weights=copies))
        if edges[-1] == seconds.max():  # the last bin would be empty
            edges = np.unique([*edges[:-1], seconds[seconds < edges[-1]].max()])
        return cls(tuple(edges.tolist()))

    @property
    def n_bins(self) -> int:
        return len(self.edges) + 1

    def bins(self, sequences: Sequences) -> NDArray[np.int8]:
        """The bin of the wait that led to each event, or -1 where there is none."""
        if sequences.times is None:
            return _without_times(sequences, "waits=True", np.int8)
        seconds = _seconds_waited(sequences)
        bins = np.zeros(len(seconds), np.int8)
        for edge in self.edges:  # for so few edges, this is faster than a binary search
            bins += seconds > edge
        bins[np.isnan(seconds)] = -1
        return bins


def _seconds_waited(sequences: Sequences) -> NDArray[np.float64]:
    """Before each event; NaN before a sequence's first."""
    seconds = np.full(len(sequences.codes), np.nan)
    if sequences.times is not None and len(seconds):
        seconds[1:] = np.diff(sequences.times) / np.timedelta64(1, "s")
        seconds[sequences.offsets[:-1][sequences.lengths > 0]] = np.nan
    return seconds


def _without_times[T: np.generic](sequences: Sequences, option: str, dtype: type[T]) -> NDArray[T]:
    """Nothing, if there are no events to have times; otherwise an error."""
    if len(sequences.codes):
        raise ValueError(
            f"{option} needs the events' times, and these sequences have none; "
            "pass time= to the reader, or times= to Sequences"
        )
    return np.zeros(0, dtype)
