"""All that the results ask of a fitted mixture beyond its public methods.

Tables of what members did need only memberships (``tallies.py``). Tables of parameters come from
here, so no other file of the results knows how a model is stored.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trailmix.data.sequences import Sequences
from trailmix.data.weighting import mean_weight
from trailmix.mixture import MarkovMixture
from trailmix.mixture.fitted import Criteria, Fitted, separation
from trailmix.mixture.forecast import Evaluation, evaluate
from trailmix.mixture.left_out import left_out_posteriors
from trailmix.mixture.states import END, Floats, Indices, StateSpace
from trailmix.mixture.units import Units


class Oddness(NamedTuple):
    """How unlikely each sequence's steps are. cpp/chains/oddness.hpp defines the fields."""

    n_steps: Indices
    mean_loss: Floats
    worst_score: Floats
    worst_step: Indices
    worst_chance: Floats


class Doubt(NamedTuple):
    posteriors: Floats  # (sequences, K)
    separation: float


class Parameters:
    def __init__(self, fitted: Fitted, n_threads: int) -> None:
        self._fitted = fitted
        self.n_threads = n_threads
        self.space = fitted.space.plain  # tables of members count moves, whatever the clock
        self.by = fitted.by
        self.shares = fitted.weights
        self.search = fitted.search  # None for a model that was made from parameters
        self.has_covariates = fitted.design is not None

    @classmethod
    def of(cls, model: MarkovMixture) -> Parameters:
        return cls(model._fitted, model._threads)

    def probabilities(self, cells: Indices) -> Floats:
        """(cells, K), for the keys of cells."""
        return np.exp(self._fitted.chains.core.cell_logs(cells))

    def after(self, contexts: ArrayLike, cluster: int) -> Floats:
        """(contexts, C) distributions of the next state, for rows of symbols."""
        chances: Floats = self._fitted.chains.after(contexts, cluster)[0]
        return chances

    def popularity(self) -> Floats:
        """(K, C) column sums of the first-order transition matrices."""
        return self._fitted.chains.core.column_sums(self.n_threads)

    def on_its_scale(self, sequences: Sequences) -> Sequences:
        """The sequences, whose parts and resamples keep the scale that a fit gives the weights."""
        if (sequences.weights == 1).all():
            return sequences._with(_mean_weight=1.0)
        units = self._fitted.units(sequences)
        return sequences._with(_mean_weight=mean_weight(units.given_weights, units.copies)[0])

    def criteria(self, sequences: Sequences) -> Criteria:
        return self._fitted.criteria(self._fitted.units(sequences), self.n_threads)

    def left_out(self, sequences: Sequences) -> Doubt:
        """For the fitted sequences, when none of them votes for itself."""
        units = self._fitted.units(sequences)
        posteriors = left_out_posteriors(self._fitted, units, self.n_threads)
        return Doubt(units.for_given(posteriors), separation(posteriors, units.weights))

    def evaluate(self, sequences: Sequences, use_history: bool, n_ranks: int) -> Evaluation:
        """How well each transition is forecast from the events before it."""
        return evaluate(self._fitted, sequences, use_history, n_ranks, self.n_threads)

    def oddness(self, sequences: Sequences) -> Oddness:
        """Each sequence is judged alone and by its moves, whatever its user, covariates and times.

        The core counts a clock of steps by itself.
        """
        units = Units(sequences, self.space)
        chains = self._fitted.chains.core
        own_states = (*sequences.states, END) if self.space.end_state else tuple(sequences.states)
        given = Units(sequences, StateSpace(own_states, end_state=self.space.end_state)).core
        found = Oddness(*chains.oddness(units.core, given, self.shares, self.n_threads))
        # The gap that stands for an unseen start is no step.
        return found._replace(worst_step=found.worst_step - sequences._began_earlier)

    def simulate(self, clusters: Indices, lengths: Indices) -> Sequences:
        """A sequence from each of these clusters, the same at each call. An end cuts it short."""
        seed = 0
        codes, offsets = self._fitted.chains.core.sample(
            clusters.astype(np.int32), lengths, seed, self.n_threads
        )
        return Sequences.from_codes(codes, offsets, self.space.observable)

    def simulate_like(
        self, clusters: Indices, lengths: Indices, data: Sequences, rows: Indices
    ) -> Sequences:
        """As ``simulate``, with each sequence's events at the times of one of ``data``'s rows."""
        seed, units = 0, Units(data, self._fitted.space).core
        codes, offsets = self._fitted.chains.core.sample_at_times(
            clusters.astype(np.int32), lengths, units, rows.astype(np.int32), seed, self.n_threads
        )
        return Sequences.from_codes(codes, offsets, self.space.observable)

    def without_context(self) -> Parameters:
        """The same model, forecasting by the frequencies of the states alone."""
        chains = self._fitted.chains.frequencies()
        return Parameters(replace(self._fitted, chains=chains), self.n_threads)
