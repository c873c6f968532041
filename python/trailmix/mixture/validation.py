"""Comparing models by how well they predict units that they were not fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from trailmix.mixture.counted import Counted
from trailmix.mixture.folds import Folds
from trailmix.mixture.learning import HeldOut
from trailmix.mixture.settings import Settings
from trailmix.mixture.states import Floats
from trailmix.mixture.tables import Statistics
from trailmix.mixture.units import Units

# Of two standard errors, as is usual. Under no difference, one model in forty passes by luck.
_STANDARD_ERRORS = 2
# A fold's few strengths are tuned on the units that score it, which is worth about a nat each.
_NATS_PER_FOLD = 3
# Clusters of pure noise smooth a large table a little differently from one chain. On simulated
# chains of 300 states, that gained them up to 0.002 nats for each cell.
_NATS_PER_CELL = 0.005


@dataclass(frozen=True, eq=False)
class Scores:
    """One model's log-likelihood of each held-out unit, by fold."""

    folds: Folds
    by_fold: list[Floats]
    n_cells: int

    @property
    def total(self) -> float:
        return self.folds.total(self.by_fold)[0]

    def gain_over(self, other: Scores) -> tuple[float, float]:
        """The difference of the totals, and its standard error, paired by user or unit."""
        pairs = zip(self.by_fold, other.by_fold, strict=True)
        return self.folds.total([own - theirs for own, theirs in pairs])

    def plus_gain(self, of: Scores, over: Scores) -> Scores:
        """With the difference between two other models added to each unit's score."""
        triples = zip(self.by_fold, of.by_fold, over.by_fold, strict=True)
        return replace(self, by_fold=[own + more - less for own, more, less in triples])

    def beats(self, other: Scores) -> bool:
        """Whether the gain is more than luck would give."""
        gain, error = self.gain_over(other)
        tuning = _NATS_PER_FOLD * len(self.by_fold)
        smoothing = _NATS_PER_CELL * min(self.n_cells, other.n_cells)
        return gain > _STANDARD_ERRORS * error + tuning + smoothing


def cross_validate(
    data: Counted,
    folds: Folds,
    sizes: Sequence[int],
    settings: Settings,
    n_folds: int | None = None,
    after_fold: Callable[[], None] = lambda: None,
) -> list[Scores]:
    """The scores of each number of clusters, over all the folds or the first ``n_folds``.

    Each fit learns its smoothing, whatever the settings say: unsmoothed, one new transition would
    decide everything.
    """
    by_size: list[list[Floats]] = [[] for _ in sizes]
    for fold in range(folds.copies.shape[1] if n_folds is None else n_folds):
        held_out = HeldOut(data, folds, fold, replace(settings, progress=False), by_row=False)
        test = _units_where(data.units, folds.copies[:, fold] > 0)
        smaller: list[Statistics] = []
        for size, scores in zip(sizes, by_size, strict=True):
            lesson = held_out.fit(size, [fit.padded_to(size) for fit in smaller])
            smaller = [lesson.found.statistics]
            _, totals = lesson.fitted.forward(test, settings.n_threads, posteriors=False)
            scores.append(test.last(totals))
        after_fold()
    return [Scores(folds, by_fold, len(data.cells)) for by_fold in by_size]


def _units_where(units: Units, kept: np.typing.NDArray[np.bool_]) -> Units:
    sequences = units.sequences[units.for_sequences(kept)]
    return Units(sequences, units.space, "user" if units.by_user else "sequence")
