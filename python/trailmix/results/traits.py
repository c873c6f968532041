"""How clusters that visit the same states can still differ: in length, pace and timing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trailmix.data.labels import GAP, Label
from trailmix.mixture.states import Floats, Indices
from trailmix.results.arrivals import Arrivals
from trailmix.results.tallies import Members, ratio
from trailmix.results.waits import durations
from trailmix.results.wording import counted, duration, percent

# A trait tells two clusters apart if some threshold has this much more of one than of the other
# below it (the Kolmogorov-Smirnov distance).
_APART = 0.35
_CHANCE = 1.95  # that distance, times the root of the sample size, by chance once in a thousand
_BINS_PER_DOUBLING = 4
_MOST = 0.5
_HOURS = 24
_FOCUSED = 0.3  # the length of the mean of clock times, as unit vectors, if they have a usual one
_PARTS_OF_DAY = ("nights", "mornings", "afternoons", "evenings")
_WEEKEND = 2 / 7


@dataclass(frozen=True, eq=False)
class Trait:
    """Something that is measured of members.

    Attributes:
        shares: (K, bins) Each cluster's distribution over bins in rising order. A row of zeros
            stands for a cluster to which the trait does not apply.
        words: From a cluster and its rivals, a few words for its name and a clause with the fact.
        is_circular: Whether the first bin follows the last.
    """

    shares: Floats
    words: Callable[[int, Indices], tuple[str, str]]
    is_circular: bool = False

    def distances(self, k: int, sizes: Indices) -> Floats:
        """(K,) How far each cluster lies from k, or 0 where that is small or may be chance."""
        gaps = np.cumsum(self.shares - self.shares[k], axis=1)
        # On a circle, the threshold is an arc (Kuiper's distance).
        distance = np.ptp(gaps, axis=1) if self.is_circular else np.abs(gaps).max(axis=1)
        chance = _CHANCE * np.sqrt(ratio(sizes + sizes[k], sizes * sizes[k]))
        applies = self.shares.any(axis=1)
        return np.asarray(
            distance * (distance >= np.maximum(_APART, chance)) * applies * applies[k]
        )


def _histograms(cluster: Indices, bins: Indices, weights: Floats, n_clusters: int) -> Floats:
    n_bins = int(bins.max(initial=0)) + 1
    sums = np.bincount(cluster * n_bins + bins, weights, n_clusters * n_bins)
    counts = sums.reshape(n_clusters, n_bins)
    return ratio(counts, counts.sum(axis=1, keepdims=True))


def _amount(
    members: Members,
    rows: Indices,
    values: NDArray[Any],
    scale: tuple[str, str, str],
    written: Callable[[float], str],
    subject: str,
) -> Trait:
    """A trait with an amount for each of ``rows``. ``scale`` has words for least, between, most."""
    cluster, weights = members.cluster[rows], members.weights[rows]
    bins = (_BINS_PER_DOUBLING * np.log2(1 + values)).astype(np.int64)
    shares = _histograms(cluster, bins, weights, len(members.sizes))
    shares[np.bincount(cluster, weights, len(shares)) <= _MOST * members.sizes] = 0
    typical_bin = shares @ np.arange(shares.shape[1])

    def words(k: int, rivals: Indices) -> tuple[str, str]:
        is_above = typical_bin[k] > typical_bin[rivals]
        word = scale[2] if is_above.all() else scale[1] if is_above.any() else scale[0]
        own = cluster == k
        median = float(np.quantile(values[own], 0.5, weights=weights[own], method="inverted_cdf"))
        return f"{word} ({written(median)})", f"{subject} {written(median)}"

    return Trait(shares, words)


def length(members: Members) -> Trait:
    events = members.sequences.event_counts
    scale, written = ("short", "medium", "long"), partial(counted, noun="event")
    return _amount(members, np.arange(len(events)), events, scale, written, "the median member has")


def arrival(members: Members, arrivals: Arrivals, state: Label) -> Trait:
    """The step at which members first come to a state."""
    rows, positions = arrivals.first(state)
    steps = positions - members.sequences.offsets[rows] + 1
    scale = (f"{state} early", f"{state} midway", f"{state} late")
    subject = f"the median first visit to {state} is at"
    return _amount(members, rows, steps, scale, "step {:,.0f}".format, subject)


def _pace(members: Members) -> Trait:
    """Each member's mean time from one event to the next."""
    data = members.sequences
    moves = data.event_counts - 1
    seconds = durations(data) / np.timedelta64(1, "s")
    rows = np.flatnonzero((moves > 0) & (seconds >= 0))
    milliseconds = 1000 * seconds[rows] / moves[rows]

    def written(value: float) -> str:
        return f"{duration(pd.Timedelta(milliseconds=value))} a step"

    scale = ("fast", "steady", "slow")
    return _amount(members, rows, milliseconds, scale, written, "the median member takes")


def _time_of_day(shares: Floats, k: int, _rivals: Indices) -> tuple[str, str]:
    angles = 2 * np.pi * (np.arange(shares.shape[1]) + 0.5) / _HOURS
    mean = shares[k] @ np.exp(1j * angles)
    if abs(mean) < _FOCUSED:
        return "no one time of day", "events are spread over the day"
    hour = round(np.angle(mean) / (2 * np.pi) * _HOURS) % _HOURS
    part = _PARTS_OF_DAY[hour * len(_PARTS_OF_DAY) // _HOURS]
    return f"{part} (around {hour:02}:00)", f"events centre on {hour:02}:00"


def _part_of_week(shares: Floats, k: int, rivals: Indices) -> tuple[str, str]:
    weekend = 1 - shares[:, 0]
    name = "all week"
    if weekend[k] > max(_MOST, weekend[rivals].max()):
        name = "weekends"
    elif weekend[k] < min(_WEEKEND, weekend[rivals].min()):
        name = "weekdays"
    return name, f"{percent(weekend[k])} of events are at weekends"


def of_time(members: Members) -> Iterator[Trait]:
    """Pace, time of day and part of the week, if the sequences have times."""
    data, n_clusters = members.sequences, len(members.sizes)
    if data.local_times is None:
        return
    yield _pace(members)
    timed = (data.codes != GAP) & ~np.isnat(data.local_times)
    cluster = np.repeat(members.cluster, data.lengths)[timed]
    weights = np.repeat(members.weights, data.lengths)[timed]
    hours = data.local_times[timed].astype("datetime64[h]")
    by_hour = _histograms(cluster, hours.view(np.int64) % _HOURS, weights, n_clusters)
    yield Trait(by_hour, partial(_time_of_day, by_hour), is_circular=True)
    at_weekend = ~np.is_busday(hours.astype("datetime64[D]"))
    by_part = _histograms(cluster, at_weekend.astype(np.int64), weights, n_clusters)
    yield Trait(by_part, partial(_part_of_week, by_part))
