"""How open cases turn out, learnt from what the fitted cases did after each of their prefixes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from trailmix.base.archive import Archive
from trailmix.base.arguments import real_number, seed_from
from trailmix.data.sequences import Label, Sequences
from trailmix.forecast.outcomes_features import Description, Features
from trailmix.forecast.outcomes_reach import Reach
from trailmix.forecast.outcomes_sample import Prefixes, sample_prefixes
from trailmix.forecast.outcomes_time import HIGHEST_LEVEL, RemainingTime
from trailmix.mixture.fitted import Fitted
from trailmix.mixture.states import END, Floats
from trailmix.mixture.units import Units

LEVEL = 0.8  # the share of cases that an interval covers, unless another is asked for
_SEED = 0  # fixed, so that the same data and mixture always give the same forecasts
_BATCH = 4096  # cases at a time, which bounds memory and lets Ctrl-C through


@cache
def _time_columns() -> pd.Index[str]:
    """Made once, since an index of strings costs as much as a forecast."""
    return pd.Index(["low", "median", "high"])


def goal_code(mixture: Fitted, goal: Label) -> int:
    if mixture.space.end_state and goal == END:
        raise ValueError(f"a goal must be a state that comes before {END!r}")
    return mixture.space.code(goal)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Forests over the features of a prefix. They hold no case and no user."""

    mixture: Fitted
    features: Features
    goals: Reach
    times: RemainingTime | None

    @classmethod
    def learn(
        cls, mixture: Fitted, sequences: Sequences, goals: Sequence[Label], n_threads: int
    ) -> Self | None:
        """None if no case is finished. ``goals`` get forests of their own, however rare."""
        rng = np.random.default_rng(_SEED)
        states = mixture.space.observable
        sample = sample_prefixes(sequences, states, rng)
        if sample is None:
            return None
        prefixes, groups = sample
        goal_codes = [states.index(goal) for goal in goals if goal in states]
        features = Features.learn(prefixes, len(states), goal_codes)
        cases = features.describe(prefixes, mixture, n_threads)
        reach = Reach.learn(prefixes, groups, features, cases.bins, seed_from(rng))
        times = None
        if features.has_times:
            times = RemainingTime.learn(prefixes, groups, cases, len(states), seed_from(rng))
        return cls(mixture, features, reach, times)

    def reach(self, sequences: Sequences, goal: Label, n_threads: int) -> Floats:
        code = goal_code(self.mixture, goal)
        prefixes = self._prefixes(sequences)
        features = self.features.without_times() if sequences.times is None else self.features
        chances = np.empty(len(sequences))
        for rows, cases in self._batches(prefixes, features, n_threads):
            chances[rows] = self.goals.chances(cases.bins, code, features)
        visits = np.flatnonzero(prefixes.codes == code)
        chances[np.searchsorted(sequences.offsets, visits, "right") - 1] = 1
        return chances

    def remaining_time(self, sequences: Sequences, level: float, n_threads: int) -> pd.DataFrame:
        level = real_number("level", level, 0, HIGHEST_LEVEL)
        if self.times is None:
            raise ValueError(
                "remaining_time needs a forecaster that was fitted to sequences with times; "
                "pass time= to the reader, or times= to Sequences"
            )
        if sequences.times is None:
            raise ValueError(
                "remaining_time needs the times of the events so far, and these sequences have "
                "none; read them with forecaster.read, or pass times= to Sequences"
            )
        limits = np.empty((len(sequences), 3), np.int64)
        for rows, cases in self._batches(self._prefixes(sequences), self.features, n_threads):
            limits[rows] = self.times.quantiles(cases, level)
        index = pd.RangeIndex(len(sequences), name="sequence")
        return pd.DataFrame(limits.view("m8[us]"), index, _time_columns().view(), copy=False)

    def table(self, sequences: Sequences, goals: Sequence[Label], n_threads: int) -> pd.DataFrame:
        """The chance of each goal that the mixture knows, and any remaining time."""
        known = [goal for goal in goals if goal in self.mixture.space.observable]
        chances = {f"reach_{goal}": self.reach(sequences, goal, n_threads) for goal in known}
        table = pd.DataFrame(chances, pd.RangeIndex(len(sequences), name="sequence"))
        if self.times is None or sequences.times is None:
            return table
        return table.join(self.remaining_time(sequences, LEVEL, n_threads).add_prefix("remaining_"))

    def _prefixes(self, sequences: Sequences) -> Prefixes:
        codes, n_unknown = sequences.codes_for(self.mixture.space.observable)
        if n_unknown:
            Units(sequences, self.mixture.space).report(unscored=False)
        return Prefixes.whole(sequences, codes)

    def _batches(
        self, prefixes: Prefixes, features: Features, n_threads: int
    ) -> Iterator[tuple[slice, Description]]:
        for start in range(0, len(prefixes.cases), _BATCH):
            stop = start + _BATCH
            batch = prefixes.part(start, stop)
            yield slice(start, stop), features.describe(batch, self.mixture, n_threads)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = self.features.to_arrays() | self.goals.to_arrays()
        return arrays if self.times is None else arrays | self.times.to_arrays()

    @classmethod
    def from_archive(cls, archive: Archive, mixture: Fitted) -> Self | None:
        if not any(name.startswith("outcomes.") for name in archive.arrays):
            return None
        n_states = len(mixture.space.observable)
        features = Features.from_archive(archive, n_states)
        times = RemainingTime.from_archive(archive, n_states) if features.has_times else None
        return cls(mixture, features, Reach.from_archive(archive, features), times)
