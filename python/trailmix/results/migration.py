"""How the clusters change with time: users' moves between them, and their shares by date."""

import numpy as np
import pandas as pd

from trailmix.base.arguments import one_of
from trailmix.base.runtime import require_memory
from trailmix.data.sequences import Sequences
from trailmix.data.times import Datetimes
from trailmix.mixture.states import Indices
from trailmix.results import periods
from trailmix.results.intervals import Levels
from trailmix.results.waits import first_and_last

_MOST_PERIODS = 40  # more would leave few sequences in each, and a chart of noise

_BYTES_PER_EVENT = 60  # its code, time and old position, and its share of a sequence's columns


def period_dates(sequences: Sequences) -> Datetimes | None:
    """The attribute "date", in which readers put the first day of each sequence's period."""
    dates = sequences.attributes.get("date")
    if dates is None or dates.dtype.kind != "M" or np.isnat(dates).all():
        return None
    return dates


def _own_period(sequences: Sequences, dates: Datetimes) -> str:
    """The period that the reader cut by, or else the one that the dates suggest."""
    recipe = sequences.recipe
    if recipe and "read_days" in recipe.readers:
        return "day"
    cut_by = recipe.options.get("period") if recipe else None
    return str(cut_by or periods.period_of(dates))


def has_dates(sequences: Sequences) -> bool:
    return period_dates(sequences) is not None or sequences.times is not None


def successive(sequences: Sequences) -> tuple[Indices, Indices]:
    """The positions of each sequence that its user follows with another, and of that other.

    The order is that of the first events' times, or else of the dates, or else the given one.
    Where there are times or dates, a sequence that has none is left out.
    """
    _, user = sequences.user_index()
    starts = period_dates(sequences)
    if sequences.times is not None:
        starts, _ = first_and_last(sequences, sequences.times)
    order = np.arange(len(sequences))
    if starts is not None:
        order = order[~np.isnat(starts)]
        order = order[np.argsort(starts[order], kind="stable")]
    order = order[np.argsort(user[order], kind="stable")]
    earlier, later = order[:-1], order[1:]
    same_user = user[earlier] == user[later]
    return earlier[same_user], later[same_user]


def migration(sequences: Sequences, cluster: Indices, n_clusters: int) -> pd.DataFrame:
    """From each cluster to each: the users' moves, which have the later sequences' weights."""
    if (sequences.counts != 1).any():  # a user's copies of a sequence follow one another
        n_events = float(sequences.counts @ (sequences.lengths + 1.0))
        require_memory(_BYTES_PER_EVENT * n_events, "writing out copies", "pass fewer sequences")
        rows = np.repeat(np.arange(len(sequences)), sequences.counts)
        sequences, cluster = (
            sequences._with(counts=sequences.counts.clip(max=1))[rows],
            cluster[rows],
        )
    earlier, later = successive(sequences)
    if not len(later):
        raise ValueError(
            "migration needs a user with more than one sequence; "
            "cut the log with period=, session= or gap="
        )
    cluster_before = np.full(len(sequences), -1)
    cluster_before[later] = cluster[earlier]
    sources = Levels(sequences, cluster_before, n_clusters)
    share, low, high = sources.shares(cluster, n_clusters)

    move = cluster[earlier] * n_clusters + cluster[later]
    weights = sources.weights[later]
    columns = {
        "count": np.bincount(move, weights, n_clusters**2),
        "share": share.ravel(),
        "low": low.ravel(),
        "high": high.ravel(),
    }
    dates = period_dates(sequences)
    if dates is not None:
        days = dates.astype("M8[D]")
        skips = days[later] > periods.following(days[earlier], _own_period(sequences, days))
        columns["after_a_break"] = np.bincount(move, weights * skips, n_clusters**2)
    index = pd.MultiIndex.from_product([range(n_clusters)] * 2, names=["from", "to"])
    return pd.DataFrame(columns, index)


def dated(sequences: Sequences, period: str | None) -> tuple[Datetimes, str]:
    """The first day of the period in which each sequence starts, and what those periods are."""
    one_of("period", period, (None, *periods.PERIODS))
    dates = period_dates(sequences)
    if dates is not None:
        own_period = _own_period(sequences, dates)
        if period in (None, own_period):
            return dates.astype("M8[D]"), own_period
    if sequences.local_times is not None:
        dates, _ = first_and_last(sequences, sequences.local_times)
    if dates is None:
        raise ValueError(
            "these sequences have no dates; pass times=, or give read_events a time= with dates"
        )
    period = period or periods.shortest_period(dates, _MOST_PERIODS)
    return periods.first_days(dates, period), period


def shares_by_date(
    sequences: Sequences, cluster: Indices, n_clusters: int, period: str | None
) -> pd.DataFrame:
    """By date and cluster: the sequences that start in that period, and their share of it."""
    first_days, period = dated(sequences, period)
    position, days = pd.factorize(first_days, sort=True)  # NaT has position -1
    by_date = Levels(sequences, position, len(days))
    share, low, high = by_date.shares(cluster, n_clusters)
    counts = np.bincount(by_date.level * n_clusters + cluster, by_date.weights, share.size)
    index = pd.MultiIndex.from_product([days, range(n_clusters)], names=["date", "cluster"])
    columns = {
        "period": period,
        "count": counts,
        "share": share.ravel(),
        "low": low.ravel(),
        "high": high.ravel(),
    }
    return pd.DataFrame(columns, index)
