"""The covariance of the coefficients' scores, measured over groups that are independent.

A model's own errors take each unit for a fresh observation of equal weight. That is wrong where one
user has many sequences, and under sampling weights. Coefficients are laid out as in inference.py.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trailmix.mixture.counted import Counted
from trailmix.mixture.covariates import Covariates
from trailmix.mixture.fitted import Fitted
from trailmix.mixture.states import Floats, Indices
from trailmix.mixture.units import Units

_NUDGE = 1e-6  # of a finite difference; balances rounding and curvature
# A group that alone decides a term has a leverage of one, and a score that cannot be scaled back.
_MOST_LEVERAGE = 0.9
_FEWEST_DEGREES = 1.0


def unit_scores(
    fitted: Fitted, data: Counted, x: Floats, responses: list[Floats]
) -> Iterator[Floats]:
    """For each coefficient, the slope of each unit's log-likelihood as the chains follow it.

    This is the efficient score: x (posterior - prior), plus the unit's part through the chains.
    """
    units, chains = data.units, fitted.chains
    posteriors, before = map(units.last, fitted.forward(units, data.n_threads))
    residuals = posteriors - np.exp(units.last(fitted.log_priors(units)))
    is_fitted = units.weights > 0  # any other unit may be impossible
    _, in_chains, in_cells = np.intersect1d(chains.keys, data.cells.keys, return_indices=True)

    for i, response in enumerate(responses):
        term, cluster = divmod(i, chains.n_clusters - 1)
        step = _NUDGE / max(1.0, np.abs(response).max())
        values = chains.values.copy()
        values[in_chains] *= np.exp(step * response[in_cells])
        nudged = replace(fitted, chains=replace(chains, values=values))
        after = units.last(nudged.forward(units, data.n_threads, posteriors=False)[1])
        change = np.subtract(after, before, out=np.zeros(len(units)), where=is_fitted)
        yield x[:, term] * residuals[:, cluster + 1] + change / step


@dataclass(frozen=True, eq=False)
class Groups:
    """Users, where there are several. Otherwise each copy of each unit is a group."""

    group: Indices  # of each unit
    weights: Floats  # of each unit within one copy of its group
    copies: Floats  # of each group

    @classmethod
    def of(cls, units: Units) -> Self:
        users = units.sequences.users
        if units.by_user or users is None or len(units.sequences.user_index()[0]) == 1:
            copies = np.where(units.weights > 0, units.copies, 0.0)
            return cls(np.arange(len(units)), units.sampling_weights * (copies > 0), copies)
        group = units.sequences.groups()
        is_fitted = np.bincount(group, units.weights) > 0
        return cls(group, units.weights, is_fitted.astype(float))

    @property
    def are_alike_units(self) -> bool:
        """Whether every group is one unit, and all have one weight."""
        weights = self.weights[self.weights > 0]
        return len(weights) == np.count_nonzero(self.copies) and bool((weights == 1).all())

    def covariance(self, scores: Iterable[Floats], x: Floats) -> Floats:
        """The sum over groups of s s' / (1 - h), for a group's weighted score s and leverage h.

        A fit leans towards each group, which shrinks that group's score. The division undoes this,
        as in Bell and McCaffrey (2002).
        """
        sums = np.column_stack([self._sum(score) for score in scores])
        sums *= np.sqrt(self.copies / (1 - self._leverages(x)))[:, None]
        return np.asarray(sums.T @ sums)

    def degrees_of_freedom(self, x: Floats, covariates: Covariates) -> Floats:
        """For each of the users' terms, by Satterthwaite's rule: fewer if few groups decide it."""
        # A unit's pull on each term's coefficient, as in a linear regression.
        pulls = covariates.from_whitened(x[:, :-1].T, x[:, -1])
        # A group's part of the variance, at worst, which is if its units all err together.
        parts = np.column_stack([self._sum(np.abs(pull)) ** 2 for pull in pulls])
        effective_groups = (self.copies @ parts) ** 2 / (self.copies @ parts**2)
        freedom: Floats = np.maximum(effective_groups - 1, _FEWEST_DEGREES)
        return freedom

    def _leverages(self, x: Floats) -> Floats:
        """With whitened terms, h = the group's share of all the weight, times |its mean x|^2."""
        sizes = self._sum(np.ones(len(x)))
        squares = sum(self._sum(term) ** 2 for term in x.T)
        scale = sizes * (self.copies @ sizes)
        leverages = np.divide(squares, scale, out=np.zeros(len(sizes)), where=sizes > 0)
        return np.asarray(leverages.clip(max=_MOST_LEVERAGE))

    def _sum(self, values: Floats) -> Floats:
        """The weighted total of each group."""
        return np.asarray(np.bincount(self.group, self.weights * values), float)
