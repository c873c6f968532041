"""The tables of ``Clusters`` that say how far to trust them."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from trailmix.base.arguments import RandomState, whole_number
from trailmix.mixture.fitted import Criteria
from trailmix.results import trust
from trailmix.results.cluster_tables import ClusterTables
from trailmix.results.parameters import Doubt
from trailmix.results.tallies import Cells
from trailmix.results.yardsticks import Yardsticks
lazy from trailmix.results.bootstrap import Bootstrap, bootstrap


class TrustTables(ClusterTables):
    resampled: Bootstrap | None = None  # the last result of ``bootstrap``

    @cached_property
    def quality(self) -> pd.Series[float]:
        """Held-out gains over simpler accounts, the fit beside one chain's, and the separation."""
        data = self._members.sequences
        criteria = replace(self._criteria, separation=self._doubt.separation)
        return trust.quality(self.model, data, self._cells, criteria, self._yardsticks)

    @property
    def is_fitted_data(self) -> bool:
        """Whether the sequences score as those that the model was fitted on did."""
        search = self._parameters.search
        return bool(
            search and np.isclose(search.log_likelihood, self._criteria.log_likelihood, 1e-7)
        )

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """Members' certainty, rows with no data, twins but for length, the top user's part."""
        return trust.diagnostics(
            self._members, self._doubt.posteriors, self._cells, self._probabilities, self.empty_rows
        )

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The covariates' effects on membership, with errors. Needs the fitted data."""
        if self._parameters.has_covariates and not self.is_fitted_data:
            raise ValueError("standard errors need the sequences that the model was fitted on")
        return self.model.coefficient_table(self.sequences)

    def bootstrap(self, n: int = 100, random_state: RandomState = None) -> Bootstrap:
        """Refit on resampled users, or sequences. The result is kept as ``resampled``."""
        n = whole_number("n", n, 2)
        members, parameters = self._members, self._parameters
        cells = Cells.of(members, parameters.space, parameters.n_threads, shared=True)
        self.resampled = bootstrap(self.model, members, cells, n, random_state)
        return self.resampled

    @cached_property
    def _criteria(self) -> Criteria:
        return self._parameters.criteria(self._members.sequences)

    @cached_property
    def _yardsticks(self) -> Yardsticks:
        return Yardsticks(self.model, self._members.sequences, self.is_fitted_data)

    @cached_property
    def _doubt(self) -> Doubt:
        """Posteriors under chains that were made without the sequence, or without its user."""
        search = self._parameters.search
        was_only_scored = search is None or len(search.trace) == 0  # as with max_iter=0
        if was_only_scored or len(self._index) == 1 or not self.is_fitted_data:
            return Doubt(self._members.posteriors, self._criteria.separation)
        return self._parameters.left_out(self._members.sequences)
