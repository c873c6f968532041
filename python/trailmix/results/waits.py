"""How long members take: between one state and the next, and from first event to last."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trailmix.data.sequences import GAP, Sequences
from trailmix.data.times import Datetimes
from trailmix.mixture.states import Floats, Indices

type Durations = NDArray[np.timedelta64]

QUARTILES = {"median": 0.5, "lower_quartile": 0.25, "upper_quartile": 0.75}
# Sums of weights such as 0.1 carry rounding errors. Shares closer than this are the same share.
_SAME_SHARE = 1e-10


def require_times(sequences: Sequences) -> Datetimes:
    if sequences.times is None:
        raise ValueError(
            "these sequences have no times; pass times=, or give read_events a time= with dates"
        )
    return sequences.times


def first_and_last(sequences: Sequences, times: Datetimes) -> tuple[Datetimes, Datetimes]:
    """Each sequence's first and last of ``times``, or NaT if it has none."""
    timed = np.flatnonzero(~np.isnat(times))
    bounds = np.searchsorted(timed, sequences.offsets)
    has_any = bounds[1:] > bounds[:-1]
    first = np.full(len(sequences), "NaT", times.dtype)
    last = first.copy()
    first[has_any] = times[timed[bounds[:-1][has_any]]]
    last[has_any] = times[timed[bounds[1:][has_any] - 1]]
    return first, last


def quartiles(group: Indices, durations: Durations, weights: Floats) -> pd.DataFrame:
    """By group: ``count``, which is its weight, and the weighted quartiles of its durations.

    A quartile is the shortest duration at which the weight so far reaches its share, or halfway
    to the next if it is met exactly. With equal weights, that gives the usual median. Groups are
    numbered from 0, and those with no weight have no row.
    """
    rows = np.flatnonzero((weights > 0) & ~np.isnat(durations))
    rows = rows[np.argsort(durations[rows].view(np.int64))]
    # NumPy's stable sort is a radix sort on integers of up to 16 bits.
    narrow = group[rows].astype(np.min_scalar_type(group.max(initial=0)))
    rows = rows[np.argsort(narrow, kind="stable")]
    group, durations, weights = group[rows], durations[rows], weights[rows]

    starts = np.flatnonzero(np.diff(group, prepend=-1))
    sizes = np.diff(starts, append=len(rows))
    totals = np.add.reduceat(weights, starts)
    # A sum for each group, since a running sum over all would lose the digits of a light one.
    so_far = pd.Series(weights).groupby(group, sort=False).cumsum().to_numpy()
    share_so_far = so_far / np.repeat(totals, sizes)

    columns: dict[str, Any] = {"count": totals}
    for name, share in QUARTILES.items():
        n_short_of_it = np.add.reduceat(share_so_far < share - _SAME_SHARE, starts)
        n_up_to_it = np.add.reduceat(share_so_far <= share + _SAME_SHARE, starts)
        reaching, passing = durations[starts + n_short_of_it], durations[starts + n_up_to_it]
        columns[name] = reaching + (passing - reaching) // 2
    return pd.DataFrame(columns, group[starts])


def waits(sequences: Sequences, cluster: Indices) -> pd.DataFrame:
    """The quartiles of the time that each move takes in each cluster, commonest moves first."""
    times, codes = require_times(sequences), sequences.codes
    sequence = np.repeat(np.arange(len(sequences)), sequences.lengths)
    is_move = (sequence[:-1] == sequence[1:]) & (codes[:-1] != GAP) & (codes[1:] != GAP)
    before = np.flatnonzero(is_move)
    after, mover = before + 1, sequence[before]

    n_states = len(sequences.states)
    shape = (int(cluster.max()) + 1, n_states, n_states)
    keys = np.ravel_multi_index((cluster[mover], codes[before], codes[after]), shape)
    move, distinct = pd.factorize(keys, sort=True)
    table = quartiles(move, times[after] - times[before], sequences.effective_weights()[mover])

    of_cluster, source, target = np.unravel_index(distinct[table.index], shape)
    labels = np.array(sequences.states, object)
    table.insert(0, "from", labels[source])
    table.insert(1, "to", labels[target])
    table.index = pd.Index(of_cluster, name="cluster")
    return table.iloc[np.lexsort((-table["count"].to_numpy(), of_cluster))]


def durations(sequences: Sequences) -> Durations:
    """The time from each sequence's first event to its last."""
    first, last = first_and_last(sequences, require_times(sequences))
    return last - first


def duration_columns(sequences: Sequences, cluster: Indices) -> pd.DataFrame:
    """By cluster: ``median_duration``, ``lower_quartile_duration`` and the upper one."""
    table = quartiles(cluster, durations(sequences), sequences.effective_weights())
    return table[[*QUARTILES]].add_suffix("_duration")


def in_seconds(table: pd.DataFrame) -> pd.DataFrame:
    """With each column of durations as numbers, which a spreadsheet can add: ``NAME_seconds``."""
    for name in [name for name, dtype in table.dtypes.items() if dtype.kind == "m"]:
        new_name = f"{name}_seconds"
        while new_name in table:
            new_name += "_"
        table = table.rename(columns={name: new_name})
        table[new_name] = table[new_name].dt.total_seconds()
    return table
