"""Sequences counted for a fit: each unit becomes a sparse row of counts of its cells."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from trailmix import _core
from trailmix.mixture.covariates import Covariates
from trailmix.mixture.forbidden import forbidden_keys
from trailmix.mixture.settings import Settings
from trailmix.mixture.states import Floats, Indices, StateSpace
from trailmix.mixture.strengths import Strengths
from trailmix.mixture.tables import Statistics
from trailmix.mixture.units import Units

# Under personal chains, the pooled chain and the draws that it is made of depend on each other.
# From the fewest possible draws, this many steps of EM settle them to within a few percent.
_POOLING_STEPS = 3


def in_rows(space: StateSpace, keys: Indices) -> _core.Cells:
    """The cells to fit: those observed, and in each row one for all other states."""
    if not len(keys):
        raise ValueError("the sequences have no start or transition to fit")
    return _core.Cells(space.core, keys)


def contexts_of(
    space: StateSpace, cells: _core.Cells, data: _core.Data, settings: Settings
) -> _core.Contexts:
    """The rows that the fitted chains will have."""
    totals = Statistics(*data.totals).counts[: len(cells), 0]
    return _core.Contexts(cells, forbidden_keys(space, settings.forbidden, cells.keys, totals))


def count(
    units: Units, weights: Floats, cells: _core.Cells, covariates: Covariates | None, n_threads: int
) -> _core.Counts:
    """Equal units merge into one weighted row."""
    x = np.zeros((len(units), 0)) if covariates is None else covariates.whitened(units)
    return _core.Counts(cells, units.core, weights, x, n_threads)


def _alone(
    covariates: Covariates | None, units: Units, weights: Floats, n_threads: int
) -> _core.Counts | None:
    return None if covariates is None else covariates.counted(units, weights, n_threads)


@dataclass(frozen=True, eq=False)
class Counted:
    """The counts of a fit. ``_core.Dataset`` says how ``whole`` and ``local`` can differ."""

    units: Units  # those behind ``local``
    cells: _core.Cells
    contexts: _core.Contexts
    whole: _core.Data
    local: _core.Counts
    totals: Statistics  # of the whole, as one cluster
    covariates: Covariates | None
    covariate_counts: _core.Counts | None  # the units' covariates alone
    n_threads: int
    local_is_sample: bool = False
    # On Dask: from the strengths of habits in the observed rows, to the whole under them.
    remote_with_habits: Callable[[Floats], _core.Data] | None = None

    @classmethod
    def of(cls, units: Units, settings: Settings) -> Self:
        n_threads = settings.n_threads
        cells = in_rows(units.space, units.observed_cells(n_threads))
        covariates = Covariates.of(units, settings.covariates)
        counts = count(units, units.weights, cells, covariates, n_threads)
        return cls(
            units,
            cells,
            contexts_of(units.space, cells, counts, settings),
            whole=counts,
            local=counts,
            totals=Statistics(*counts.totals),
            covariates=covariates,
            covariate_counts=_alone(covariates, units, units.weights, n_threads),
            n_threads=n_threads,
        )

    def part(self, weights: Floats, with_covariates: bool) -> Counted:
        """The local units under other weights, on the same cells."""
        covariates = self.covariates if with_covariates else None
        counts = count(self.units, weights, self.cells, covariates, self.n_threads)
        return replace(
            self,
            whole=counts,
            local=counts,
            totals=Statistics(*counts.totals),
            covariates=covariates,
            covariate_counts=_alone(covariates, self.units, weights, self.n_threads),
            local_is_sample=False,
            remote_with_habits=None,
        )

    @property
    def space(self) -> StateSpace:
        return self.units.space

    @property
    def core(self) -> _core.Dataset:
        return _core.Dataset(
            self.cells, self.whole, self.local, self.local_is_sample, self.covariate_counts
        )

    @property
    def n_events(self) -> float:
        return float(self.totals.counts[: len(self.cells)].sum())

    def prior(self, strengths: Strengths) -> _core.Prior:
        return _core.Prior(self.contexts, self.totals, strengths.back_off, strengths.smoothing)

    # Personal chains; see cpp/chains/personal.hpp

    @cached_property
    def repeats(self) -> _core.Repeats:
        return _core.Repeats(self.cells, self.local, self.n_threads)

    def whole_under(self, strengths: Strengths) -> _core.Data:
        """The data whose E-step is that of personal chains, if the strengths have habits."""
        if strengths.habits is None:
            return self.whole
        habits = strengths.habits[self.contexts.observed_rows]
        if self.remote_with_habits:
            return self.remote_with_habits(habits)
        return _core.PersonalCounts(self.repeats, habits)

    def under(self, strengths: Strengths) -> Counted:
        """The same for all the counts: with habits, the totals and ``local`` are expected draws."""
        if strengths.habits is None:
            return self
        whole = self.whole_under(strengths)
        data = replace(self, whole=whole, totals=Statistics(*whole.totals))
        n_terms = len(self.covariates.design.terms) if self.covariates else 0
        for _ in range(_POOLING_STEPS):
            cells, _, log_weight = data.prior(strengths).pooled_logs()
            pooled = (cells, np.zeros((n_terms, 1)), log_weight)
            data = replace(data, totals=Statistics(*whole.expect(pooled, self.n_threads)[1]))
        habits = strengths.habits[self.contexts.observed_rows]
        return replace(data, local=self.repeats.draws(pooled, habits, self.n_threads))
