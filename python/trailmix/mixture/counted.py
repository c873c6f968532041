"""Sequences counted for a fit: each unit becomes a sparse row of counts of its cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from trailmix import _core
from trailmix.mixture.covariates import Covariates
from trailmix.mixture.states import Floats, Indices, StateSpace
from trailmix.mixture.tables import Statistics
from trailmix.mixture.units import Units


def in_rows(space: StateSpace, keys: Indices) -> _core.Cells:
    """The cells to fit: those observed, and in each row one for all other states."""
    if not len(keys):
        raise ValueError("the sequences have no start or transition to fit")
    return _core.Cells(space.core, keys)


def count(
    units: Units, cells: _core.Cells, covariates: Covariates | None, n_threads: int
) -> _core.Counts:
    """Equal units merge into one weighted row."""
    x = np.zeros((len(units), 0)) if covariates is None else covariates.whitened(units)
    return _core.Counts(cells, units.core, units.weights, x, n_threads)


@dataclass(frozen=True, eq=False)
class Counted:
    space: StateSpace
    cells: _core.Cells
    whole: _core.Data  # in this process, or with Dask's workers
    local: _core.Counts  # the same data, or a sample of it
    covariates: Covariates | None
    covariate_counts: _core.Counts | None  # the units' covariates alone
    local_is_sample: bool = False

    @classmethod
    def of(cls, units: Units, covariate_names: Sequence[str], n_threads: int) -> Self:
        cells = in_rows(units.space, units.observed_cells(n_threads))
        covariates = Covariates.of(units, covariate_names)
        counts = count(units, cells, covariates, n_threads)
        alone = covariates.counted(units, n_threads) if covariates else None
        return cls(units.space, cells, counts, counts, covariates, alone)

    @property
    def core(self) -> _core.Dataset:
        return _core.Dataset(
            self.cells, self.whole, self.local, self.local_is_sample, self.covariate_counts
        )

    @property
    def cell_totals(self) -> Floats:
        return Statistics(*self.whole.totals).counts[: len(self.cells), 0]

    @property
    def events_per_parameter(self) -> float:
        """Of one chain."""
        return float(self.cell_totals.sum()) / max(self.cells.n_parameters, 1)
