"""A fitted mixture, and the posteriors that it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trailmix import _core
from trailmix.base.arguments import whole_number
from trailmix.base.notices import warn
from trailmix.base.runtime import require_memory
from trailmix.data.sequences import Label, Sequences
from trailmix.mixture.chains import Chains, probabilities
from trailmix.mixture.covariates import Design
from trailmix.mixture.settings import MAX_CLUSTERS, Settings
from trailmix.mixture.states import Floats, StateSpace
from trailmix.mixture.strengths import Strengths
from trailmix.mixture.tables import logs_of
from trailmix.mixture.units import Units


@dataclass(frozen=True, eq=False)
class Search:
    """How a fit went. The objective is the log-likelihood plus the smoothing prior's log."""

    log_likelihood: float
    converged: bool
    trace: Floats = field(repr=False)  # the objective after each step of the final climb
    # Where each run ended or was given up. A search ranks runs under a lighter prior, and perhaps
    # at a lower order, so compare these with each other and not with the trace.
    trials: Floats = field(repr=False)
    n_best: int  # the runs that reached the best
    n_passes: int
    empty: list[int]
    duplicates: list[tuple[int, int]]

    @property
    def n_trials(self) -> int:
        return len(self.trials)

    @property
    def n_spare(self) -> int:
        return len(self.empty) + len(self.duplicates)

    def report(self, settings: Settings) -> None:
        """Warn of what went wrong."""
        # With tol=0 or max_iter=0 the user asked for a fixed number of steps.
        if not self.converged and settings.tol > 0 and settings.max_iter > 0:
            limit = "max_iter" if len(self.trace) >= settings.max_iter else "time_limit"
            warn(
                f"the fit stopped at {limit}={getattr(settings, limit):g} before it converged; "
                f"raise {limit} for a better one"
            )
        notes = [f"cluster {k} is empty" for k in self.empty]
        notes += [f"cluster {b} duplicates cluster {a}" for a, b in self.duplicates]
        if notes:
            warn(f"{'; '.join(notes)}: the data supports fewer clusters")


@dataclass(frozen=True)
class Criteria:
    log_likelihood: float
    n_parameters: int
    bic: float
    aic: float
    icl: float
    n_units: float  # the number of sequences with their copies, or of users, which is BIC's n
    separation: float  # 1 - entropy of the posteriors / entropy of the weights


def _entropy(chances: Floats) -> Floats:
    entropy: Floats = -np.einsum("...k,...k->...", chances, logs_of(chances))
    return entropy


@dataclass(frozen=True, eq=False)
class Fitted:
    """The parameters of a mixture, and how they were found."""

    chains: Chains
    weights: Floats
    n_free: int  # parameters of one chain
    by: str = "sequence"
    strengths: Strengths | None = None  # of the prior; None for a model made from parameters
    design: Design | None = None
    coefficients: Floats | None = None  # (1 + terms, K), the intercepts first
    search: Search | None = None

    @classmethod
    def from_dense(
        cls, weights: ArrayLike, initial: ArrayLike, transitions: ArrayLike, states: Sequence[Label]
    ) -> Self:
        n = whole_number("the number of weights", np.size(weights), 1, MAX_CLUSTERS)
        chains = Chains.from_dense(n, initial, transitions, Sequences([], states=states).states)
        # The empty context is not part of the model.
        n_free = _core.Cells(chains.space.core, chains.keys).n_parameters - (len(states) - 1)
        return cls(chains, probabilities("weights", weights, n), n_free)

    @property
    def space(self) -> StateSpace:
        return self.chains.space

    @property
    def n_parameters(self) -> int:
        n_terms = 1 if self.coefficients is None else len(self.coefficients)
        return len(self.weights) * self.n_free + (len(self.weights) - 1) * n_terms

    def units(self, sequences: Sequences) -> Units:
        return Units(sequences, self.space, self.by)

    def log_priors(self, units: Units) -> Floats:
        """(1, K), or with covariates (sequences, K)."""
        if self.design is None or self.coefficients is None:
            return logs_of(self.weights)[None]
        scores = self.design.matrix(units) @ self.coefficients[1:] + self.coefficients[0]
        scores -= scores.max(axis=1, keepdims=True)
        return units.for_sequences(scores - np.log(np.exp(scores).sum(axis=1, keepdims=True)))

    def forward(
        self, units: Units, n_threads: int, posteriors: bool = True
    ) -> tuple[Floats, Floats]:
        """For each sequence, the posterior and log-likelihood of its unit up to and with it."""
        if posteriors:
            n_bytes = 8 * len(units.sequences) * len(self.weights)
            require_memory(n_bytes, "the posteriors", "pass the sequences in parts")
        return self.chains.core.forward(
            units.core,
            self.log_priors(units),
            finished=True,
            posteriors=posteriors,
            n_threads=n_threads,
        )

    def criteria(self, units: Units, n_threads: int) -> Criteria:
        posteriors, totals = map(units.last, self.forward(units, n_threads))
        log_likelihood = weighted_sum(totals, units.weights)
        n = float(units.weights.sum())
        if n == 0:
            raise ValueError("there are no sequences to score")
        entropy = weighted_sum(_entropy(posteriors), units.weights)
        bic = self.n_parameters * float(np.log(n)) - 2 * log_likelihood
        return Criteria(
            log_likelihood,
            self.n_parameters,
            bic,
            aic=2 * self.n_parameters - 2 * log_likelihood,
            icl=bic + 2 * entropy,
            n_units=n,
            separation=separation(posteriors, units.weights),
        )


def separation(posteriors: Floats, weights: Floats) -> float:
    """1 - the mean entropy of the posteriors / the entropy of their mean."""
    total = float(weights.sum())
    entropy = weighted_sum(_entropy(posteriors), weights) / total
    most = float(_entropy(weights @ posteriors / total))
    return max(0.0, 1 - entropy / most) if most > 1e-12 else np.nan


def weighted_sum(values: Floats, weights: Floats) -> float:
    """A weight of zero leaves out even an infinite value."""
    return float((np.where(weights > 0, values, 0) * weights).sum())
