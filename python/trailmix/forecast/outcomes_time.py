"""The time from a case's latest event to its last: a quantile forest, with conformal limits."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.archive import Archive
from trailmix.data.labels import Codes
from trailmix.forecast.outcomes_features import Description
from trailmix.forecast.outcomes_forest import Forest
from trailmix.forecast.outcomes_sample import Prefixes, event_bounds, microseconds
from trailmix.mixture.states import Floats

HIGHEST_LEVEL = 0.95  # the leaves' quantiles reach no further into the tails
_TREES = 16
_POINTS = 25  # the quantiles that a leaf holds
_MOST_CHECKED = 2048  # prefixes on which the limits are calibrated
_FINAL_SHARE = 0.95  # a state is final if at least this share of its events end their case
_SHARES = np.linspace(0, 1, 201)  # at which the quantiles of the depths are kept


def _draws(forest: Forest, cases: Description, rows: slice = slice(None)) -> Floats:
    """(cases, trees, points) remaining times, which are all equally likely."""
    leaves = forest.leaf_values(cases.bins[rows])
    slopes, points = leaves[:, :, :1], leaves[:, :, 1:]
    draws: Floats = points - slopes * cases.elapsed[rows, None, None]
    return np.maximum(draws, 0, out=draws)


@dataclass(frozen=True, eq=False)
class RemainingTime:
    """Learnt from prefixes that another event followed, since those are the open cases.

    Attributes:
        forest: Its leaves hold quantiles of the time remaining, or of the whole duration.
        depths: Quantiles of how deep the true times lay among the draws of trees that had not seen
            their case. The depth is the smaller of the shares of draws on either side.
        is_final: By state, whether cases end there. A last entry, for no state, is false.
    """

    forest: Forest
    depths: Floats
    is_final: NDArray[np.bool_]

    @classmethod
    def learn(
        cls, prefixes: Prefixes, groups: Codes, cases: Description, n_states: int, seed: int
    ) -> Self:
        times = microseconds(prefixes.sequences)
        last_events = event_bounds(prefixes.sequences)[1][prefixes.cases]
        goes_on = prefixes.last_steps < last_events
        places = cases.last_states % (n_states + 1)
        n_seen = np.bincount(places, minlength=n_states + 1)
        n_ended = np.bincount(places[~goes_on], minlength=n_states + 1)
        is_final = n_ended >= _FINAL_SHARE * (n_seen + 0.5)  # a few sightings are not enough
        is_final[-1] = False

        is_open = goes_on if goes_on.any() else ~goes_on
        remaining = (times[last_events] - times[prefixes.last_steps])[is_open].astype(float)
        cases = Description(cases.bins[is_open], cases.last_states[is_open], cases.elapsed[is_open])
        # Splits look at ranks, so that a few very long cases do not decide them.
        ranks = np.sort(remaining).searchsorted(remaining) / len(remaining)
        arrays, kept_out = _core.grow_durations(
            cases.bins, groups[is_open], ranks, remaining, cases.elapsed, _POINTS, _TREES, seed
        )
        forest = Forest(*arrays)

        checked = slice(None, None, -(-len(remaining) // _MOST_CHECKED))
        draws = _draws(forest, cases, checked)[kept_out[checked]].reshape(-1, _TREES // 2 * _POINTS)
        truth = remaining[checked, None]
        depths = np.minimum((draws <= truth).mean(axis=1), (draws >= truth).mean(axis=1))
        return cls(forest, np.quantile(depths, _SHARES), is_final)

    def quantiles(self, cases: Description, level: float) -> Floats:
        """(cases, 3) microseconds: the low limit, the median and the high limit."""
        n_draws = len(self.forest.roots) * _POINTS
        draws = np.sort(_draws(self.forest, cases).reshape(-1, n_draws))
        # The share `level` of the true times lay at least this deep.
        depth = min(float(np.interp(1 - level, _SHARES, self.depths)), 0.5)
        low = max(int(depth * n_draws) - 1, 0)
        limits = draws[:, [low, n_draws // 2, n_draws - 1 - low]]
        limits[self.is_final[cases.last_states]] = 0
        return np.asarray(limits)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        own: dict[str, NDArray[Any]] = {"time.depths": self.depths, "time.is_final": self.is_final}
        return own | self.forest.to_arrays("time")

    @classmethod
    def from_archive(cls, archive: Archive, n_states: int) -> Self:
        return cls(
            Forest.from_archive(archive, "time", 1 + _POINTS),
            archive.array("time.depths", np.float64, len(_SHARES)),
            archive.array("time.is_final", np.bool_, n_states + 1),
        )
