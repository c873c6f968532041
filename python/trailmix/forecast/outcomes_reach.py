"""The chance that a case which has not been in a state yet will get there."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.archive import Archive
from trailmix.data.labels import Codes
from trailmix.forecast.outcomes_features import TIME_FEATURES, Bins, Features
from trailmix.forecast.outcomes_forest import Forest
from trailmix.forecast.outcomes_sample import Prefixes
from trailmix.mixture.states import Floats

# The goals share about this many trees. They are grown in pairs, on two halves of the cases.
_ALL_TREES = 80
_MOST_PAIRS = 8
_FIRST_VISIT_COLUMN = 3  # of the features; see Pasts in cpp/forecast/prefixes.hpp
_NOT_USED = -1


@dataclass(frozen=True, eq=False)
class Reach:
    """Each main state has a forest, whose leaves hold the share of cases that went on to it.

    A last forest forecasts how many of the other states a case will come to, and each of those has
    a fixed part in that number. So the cost does not grow with the alphabet.

    Attributes:
        forests: By the bin of a main state, and then the one for the other states, if any.
        untimed: If those use times, smaller ones for cases that come without.
        parts: By state, its chance for each other state that is still to come.
    """

    forests: tuple[Forest, ...]
    untimed: tuple[Forest, ...]
    parts: Floats

    @classmethod
    def learn(
        cls, prefixes: Prefixes, groups: Codes, features: Features, bins: Bins, seed: int
    ) -> Self:
        n_main = features.n_main
        main_ahead, n_others_ahead, n_before, n_after = _core.describe_futures(
            *prefixes.for_core, features.state_bins, n_main
        )
        questions = []  # for each forest, the groups that it learns from and their answers
        for goal in range(n_main):
            has_been_there = bins[:, _FIRST_VISIT_COLUMN + goal] > 0
            gets_there = (main_ahead >> goal & 1).astype(float)
            questions.append((np.where(has_been_there, _NOT_USED, groups), gets_there))
        if len(features.state_bins) > n_main:
            questions.append((groups, n_others_ahead.astype(float)))

        def grow(columns: Bins, n_pairs: int) -> tuple[Forest, ...]:
            grown = (_core.grow_means(columns, *asked, 2 * n_pairs, seed) for asked in questions)
            return tuple(Forest(*arrays) for arrays in grown)

        forests = grow(bins, min(_ALL_TREES // (2 * n_main), _MOST_PAIRS))
        untimed: tuple[Forest, ...] = ()
        if features.has_times:
            untimed = grow(np.ascontiguousarray(bins[:, :-TIME_FEATURES]), 1)

        # Half a visit keeps a state that the sample missed from being impossible.
        chances = (n_before + 0.5) / (len(bins) - n_after + 1)
        mean_ahead = (n_others_ahead.sum() + 0.5) / len(bins)
        return cls(forests, untimed, chances / mean_ahead)

    def chances(self, bins: Bins, goal: int, features: Features) -> Floats:
        forests = self.untimed if self.untimed and not features.has_times else self.forests
        own_forest = int(features.state_bins[goal])
        if own_forest < features.n_main:
            return forests[own_forest].means(bins)
        return np.asarray(np.minimum(self.parts[goal] * forests[-1].means(bins), 1))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {"reach.parts": self.parts}
        for i, forest in enumerate(self.forests + self.untimed):
            arrays |= forest.to_arrays(f"reach.{i}")
        return arrays

    @classmethod
    def from_archive(cls, archive: Archive, features: Features) -> Self:
        n_states = len(features.state_bins)
        n_forests = min(n_states, features.n_main + 1)
        n_saved = 2 * n_forests if features.has_times else n_forests
        saved = tuple(Forest.from_archive(archive, f"reach.{i}", 1) for i in range(n_saved))
        parts = archive.array("reach.parts", np.float64, n_states)
        return cls(saved[:n_forests], saved[n_forests:], parts)
