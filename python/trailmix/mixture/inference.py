"""Standard errors of the logit's coefficients."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import ndtr, ndtri

from trailmix.mixture.cells import Floats
from trailmix.mixture.fitted import Fitted
from trailmix.mixture.problem import LocalProblem
from trailmix.mixture.settings import Settings
from trailmix.mixture.units import Units

_NUDGE = 1e-6


class _Information:
    """The observed information, by Louis's identity: that of the complete data, less the posterior
    covariance of its score. That covariance times a direction is the derivative of the E-step's
    sums along it, so the matrix is never formed. Chains are parameterised by their logits."""

    def __init__(self, problem: LocalProblem, fitted: Fitted) -> None:
        self.problem = problem
        self.n = n = len(problem.pooled)
        cells = problem.cells
        self.logs = problem.logs(fitted)
        self.sums = problem.expect(self.logs)[1]
        self.chances = np.exp(self.logs[:n])
        self.chances[cells.starts] = cells.unlisted(self.chances)
        totals = cells.row_sums(self.sums[:n]) + problem.strengths[:, None]
        self.complete = totals[cells.row] * self.chances

    def _within_rows(self, values: Floats) -> Floats:
        sums: Floats = self.problem.cells.row_sums(values)[self.problem.cells.row]
        return sums

    def missing(self, direction: Floats) -> Floats:
        """For the whole table of logs."""
        n, size = self.n, np.abs(direction).max() / _NUDGE + 1e-300
        change: Floats = (self.problem.expect(self.logs + direction / size)[1] - self.sums) * size
        change[:n] -= self.chances * self._within_rows(change[:n])
        return change

    def of_chains(self, flat: Floats) -> Floats:
        """The chains' own block, times a direction."""
        direction = np.zeros_like(self.logs)
        direction[: self.n] = logits = flat.reshape(self.chances.shape)
        direction[: self.n] -= self._within_rows(self.chances * logits)
        product: Floats = self.complete * direction[: self.n] - self.missing(direction)[: self.n]
        return product.ravel()

    def lost(self) -> Floats:
        """What the coefficients of clusters 1.. lose to unknown memberships and unknown chains."""
        n, size = self.n, self.chances.size
        chains = LinearOperator((size, size), matvec=self.of_chains, dtype=float)
        scale = np.where(self.complete > 1e-6, 1 / (self.complete + 1e-300), 0).ravel()
        guess = LinearOperator((size, size), matvec=lambda v: scale * v, dtype=float)
        own, coupling, solved = [], [], []
        for term, cluster in np.ndindex(len(self.logs) - n, self.logs.shape[1] - 1):
            direction = np.zeros_like(self.logs)
            direction[n + term, cluster + 1] = 1
            change = self.missing(direction)
            own.append(change[n:, 1:].ravel())
            coupling.append(np.where(scale > 0, change[:n].ravel(), 0))
            solved.append(cg(chains, coupling[-1], M=guess, rtol=1e-4, maxiter=1000)[0])
        lost: Floats = np.array(own) + np.array(coupling) @ np.array(solved).T
        return (lost + lost.T) / 2


def _logit_information(x: Floats, priors: Floats, weights: Floats) -> Floats:
    """The information if memberships were known, by (term, cluster) for clusters 1.. ."""
    n_terms, n_free = x.shape[1], priors.shape[1] - 1
    blocks = np.empty((n_terms, n_free, n_terms, n_free))
    for k, other in zip(*np.triu_indices(n_free), strict=True):
        spread = weights * priors[:, k + 1] * ((k == other) - priors[:, other + 1])
        blocks[:, k, :, other] = blocks[:, other, :, k] = (x.T * spread) @ x
    return blocks.reshape(n_terms * n_free, -1)


def coefficient_table(
    fitted: Fitted, units: Units, settings: Settings, conditional: bool
) -> pd.DataFrame:
    assert fitted.design is not None
    assert fitted.coefficients is not None
    design, n_clusters = fitted.design, len(fitted.weights)
    settings = replace(settings, covariates=[*design.levels], smoothing=fitted.smoothing)
    problem = LocalProblem(units, settings)
    if problem.design != design:
        raise ValueError("standard errors need the sequences that the model was fitted on")

    x = np.column_stack([design.matrix(units), np.ones(len(units.weights))]) @ problem.whitening
    priors = np.exp(units.last(fitted.log_priors(units)))
    information = _logit_information(x, priors, units.weights)
    # The ridge acts on each slope's distance from its mean over all clusters.
    is_slope = np.diag(np.arange(x.shape[1]) < x.shape[1] - 1)
    information += problem.ridge * np.kron(is_slope, np.eye(n_clusters - 1) - 1 / n_clusters)
    if not conditional:
        with np.errstate(all="ignore"):
            information -= _Information(problem, fitted).lost()
        if not np.isfinite(information).all():
            raise ValueError(
                "the chains are too poorly determined for standard errors; refit with smoothing, "
                "or with fewer clusters, fewer states or a lower order"
            )

    # A direction with no information, as between duplicate clusters, has an endless error.
    sizes, directions = np.linalg.eigh(information)
    loadings = (np.kron(problem.whitening, np.eye(n_clusters - 1)) @ directions) ** 2
    known = sizes > 1e-10 * units.weights.sum()
    variances = loadings[:, known] @ (1 / sizes[known])
    variances[loadings[:, ~known].sum(axis=1) > 1e-6 * loadings.sum(axis=1)] = np.inf
    errors = np.sqrt(np.roll(variances.reshape(x.shape[1], -1), 1, axis=0)).T.ravel()

    estimates = fitted.coefficients[:, 1:].T.ravel()
    margin = ndtri(0.975) * errors
    with np.errstate(over="ignore"):
        columns = {
            "coefficient": estimates,
            "standard_error": errors,
            "p_value": 2 * ndtr(-np.abs(estimates / errors)),
            "odds_ratio": np.exp(estimates),
            "odds_ratio_low": np.exp(estimates - margin),
            "odds_ratio_high": np.exp(estimates + margin),
        }
    index: list[list[Any]] = [list(range(1, n_clusters)), ["(intercept)", *design.terms]]
    return pd.DataFrame(columns, pd.MultiIndex.from_product(index, names=["cluster", "term"]))
