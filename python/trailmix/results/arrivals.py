"""Who gets where: goals in any order, and the steps of a funnel in theirs."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trailmix.data.labels import GAP, Label
from trailmix.data.sequences import Sequences
from trailmix.mixture.states import Indices
from trailmix.results.intervals import Levels
from trailmix.results.tallies import ratio
from trailmix.results.waits import QUARTILES, Durations, first_and_last, quartiles

_STATES_SHOWN = 12  # in an error


def checked_states(name: str, given: Any, known: Sequence[Label]) -> list[Label]:
    """The argument ``name`` as a list of one or more of the known states."""
    listed = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    if not listed:
        raise ValueError(f"{name} must list at least one state")
    for state in listed:
        if not isinstance(state, Hashable) or state not in known:
            distinct = list(dict.fromkeys(known))
            shown = ", ".join(map(repr, distinct[:_STATES_SHOWN]))
            more = ", ..." if len(distinct) > _STATES_SHOWN else ""
            raise ValueError(f"in {name}, {state!r} is not one of the states: {shown}{more}")
    return [known[known.index(state)] for state in listed]


class Visits(NamedTuple):
    """The sequences that come to a state, in rising order, and where in ``codes`` they first do."""

    rows: Indices
    positions: Indices


class Arrivals:
    """Finds visits in sequences."""

    def __init__(self, sequences: Sequences) -> None:
        self.sequences = sequences
        self._row_of_event = np.repeat(np.arange(len(sequences)), sequences.lengths)

    def first(self, state: Label, after: Visits | None = None) -> Visits:
        """Each sequence's first visit to the state, or its first one later than ``after``."""
        data = self.sequences
        if state not in data.states:
            return Visits(np.empty(0, np.int64), np.empty(0, np.int64))
        positions = np.flatnonzero(data.codes == data.states.index(state))
        if after is not None:
            earlier = np.full(len(data), len(data.codes))  # too late, for those who never came
            earlier[after.rows] = after.positions
            own_rows = self._row_of_event[positions]
            last_step = earlier[own_rows]
            is_later = positions > last_step
            positions = positions[is_later]
        rows = self._row_of_event[positions]
        is_first = np.diff(rows, prepend=-1) > 0
        return Visits(rows[is_first], positions[is_first])

    def in_order(self, steps: Sequence[Label]) -> list[Visits]:
        """For each step, the first visit that follows the step before it."""
        visits: list[Visits] = []
        for step in steps:
            visits.append(self.first(step, visits[-1] if visits else None))
        return visits

    @cached_property
    def last_codes(self) -> Indices:
        """The code of each sequence's last event, or GAP if it has none."""
        data = self.sequences
        events = np.flatnonzero(data.codes != GAP)
        bounds = np.searchsorted(events, data.offsets)
        has_any = np.diff(bounds) > 0
        last = np.full(len(data), GAP, np.int64)
        last[has_any] = data.codes[events[bounds[1:][has_any] - 1]]
        return last


def _time_taken(levels: Levels, rows: Indices, taken: Durations) -> pd.DataFrame:
    """A row for each level, with NaT where nobody arrived."""
    table = quartiles(levels.level[rows], taken, levels.weights[rows])
    return table[[*QUARTILES]].reindex(range(levels.n_levels))


def _arrived(data: Sequences, levels: Levels, visits: Visits) -> pd.DataFrame:
    """A row for each level: how many made these visits, and how soon."""
    rows, n = visits.rows, levels.n_levels
    level, weights = levels.level[rows], levels.weights[rows]
    share, low, high = levels.shares_of(rows, np.zeros_like(rows), 1)
    steps_before = visits.positions - data.offsets[rows]
    arrived = np.bincount(level, weights, n)
    mean_steps = ratio(np.bincount(level, weights * steps_before, n), arrived)
    columns = {
        "members": np.bincount(level, data.counts[rows] * (weights > 0), n).astype(np.int64),
        "share": share[:, 0],
        "low": low[:, 0],
        "high": high[:, 0],
        "mean_steps": np.where(arrived > 0, mean_steps, np.nan),
    }
    return pd.DataFrame(columns)


def _with_times(data: Sequences, levels: Levels, visits: Sequence[Visits]) -> list[pd.DataFrame]:
    """``_arrived`` for each state, with the time since the sequence began if there are times."""
    tables = [_arrived(data, levels, found) for found in visits]
    if data.times is None:
        return tables
    began, _ = first_and_last(data, data.times)
    return [
        table.join(_time_taken(levels, rows, data.times[at] - began[rows]).add_suffix("_time"))
        for table, (rows, at) in zip(tables, visits, strict=True)
    ]


def _by_level(tables: Sequence[pd.DataFrame], index: pd.Index[Any], keys: pd.Index[Any]) -> Any:
    """One table from one for each key, in which a level's rows stand together."""
    table = pd.concat(tables).sort_index(kind="stable")
    return table.set_axis(pd.MultiIndex.from_product([index, keys]))


def reach_details(
    arrivals: Arrivals, levels: Levels, index: pd.Index[Any], goals: Sequence[Label]
) -> pd.DataFrame:
    tables = _with_times(arrivals.sequences, levels, [arrivals.first(goal) for goal in goals])
    table: pd.DataFrame = _by_level(tables, index, pd.Index(goals, dtype=object, name="state"))
    return table


def funnel_details(
    arrivals: Arrivals, levels: Levels, index: pd.Index[Any], steps: Sequence[Label]
) -> pd.DataFrame:
    data, visits = arrivals.sequences, arrivals.in_order(steps)
    tables = _with_times(data, levels, visits)
    before = pd.Series(np.ones(len(index)))
    for i, (table, (rows, positions)) in enumerate(zip(tables, visits, strict=True)):
        table.insert(0, "state", pd.Series([steps[i]] * len(index), dtype=object))
        after_limits = [*table].index("high") + 1
        table.insert(after_limits, "share_of_previous", table["share"] / before)
        table.insert(after_limits + 1, "lost", before - table["share"])
        before = table["share"]
        if data.times is None:
            continue
        waited = table["median_time"]  # the first step's wait is from the start
        if i > 0:
            previous = visits[i - 1].positions[np.searchsorted(visits[i - 1].rows, rows)]
            taken = data.times[positions] - data.times[previous]
            waited = _time_taken(levels, rows, taken)["median"]
        table["median_time_from_previous"] = waited
    found: pd.DataFrame = _by_level(tables, index, pd.RangeIndex(1, len(steps) + 1, name="step"))
    return found


def funnel_stops(
    arrivals: Arrivals, levels: Levels, index: pd.Index[Any], steps: Sequence[Label]
) -> pd.DataFrame:
    data = arrivals.sequences
    n_reached = np.zeros(len(data), np.int64)
    for visits in arrivals.in_order(steps):
        n_reached[visits.rows] += 1
    rows = np.flatnonzero((n_reached < len(steps)) & (levels.weights > 0))
    stopped = {
        "level": levels.level[rows],
        "missed": n_reached[rows],
        "last": arrivals.last_codes[rows],
        "members": data.counts[rows],
        "unfinished": data.counts[rows] * data.unfinished[rows],
        "weight": levels.weights[rows],
    }
    sums = pd.DataFrame(stopped).groupby(["level", "missed", "last"]).sum().reset_index()
    sums = sums.sort_values(["level", "missed", "weight"], ascending=[True, True, False])
    level, missed = sums["level"].to_numpy(), sums["missed"].to_numpy()
    columns = {
        "missed": np.array(steps, object)[missed],
        "last_state": np.array([*data.states, None], object)[sums["last"]],
        "members": sums["members"].to_numpy(),
        "share": sums["weight"].to_numpy() / levels.totals[level],
        "unfinished": sums["unfinished"].to_numpy(),
    }
    names = [index.name, "step"]
    return pd.DataFrame(columns, pd.MultiIndex.from_arrays([index[level], missed + 1], names=names))
