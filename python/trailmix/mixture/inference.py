"""Standard errors of the logit's coefficients.

Matrices here are over (term, cluster) pairs. The first cluster is the reference and is left out.
Terms are whitened, with the intercept last, as in the core.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from trailmix.mixture.counted import Counted
from trailmix.mixture.covariates import Covariates
from trailmix.mixture.fitted import Fitted
from trailmix.mixture.problem import Problem
from trailmix.mixture.settings import Settings
from trailmix.mixture.states import Floats
from trailmix.mixture.units import Units

_NO_INFORMATION = 1e-10  # for each unit; an eigenvalue below it is rounding error
_UNKNOWN_PART = 1e-6  # a coefficient with more of itself in such directions is not determined


def _complete_information(x: Floats, priors: Floats, weights: Floats) -> Floats:
    """If memberships were known: the sum over units of w x x' (diag(p) - p p')."""
    n_terms, n_free = x.shape[1], priors.shape[1] - 1
    blocks = np.empty((n_terms, n_free, n_terms, n_free))
    for k, other in zip(*np.triu_indices(n_free), strict=True):
        spread = weights * priors[:, k + 1] * ((k == other) - priors[:, other + 1])
        blocks[:, k, :, other] = blocks[:, other, :, k] = (x.T * spread) @ x
    return blocks.reshape(n_terms * n_free, -1)


def _prior_information(n_terms: int, n_clusters: int, slope_precision: float) -> Floats:
    """The prior acts on each slope's distance from its mean over all clusters."""
    is_slope = np.diag(np.arange(n_terms) < n_terms - 1)
    centring = np.eye(n_clusters - 1) - 1 / n_clusters
    return np.asarray(slope_precision * np.kron(is_slope, centring), float)


def _errors(information: Floats, covariates: Covariates, n_units: float) -> Floats:
    """Standard errors of the coefficients as users see them, by cluster and then term."""
    n_terms = len(covariates.design.terms) + 1
    sizes, directions = np.linalg.eigh(information)
    # Each direction is a set of whitened coefficients, and so of users' coefficients.
    whitened = directions.reshape(n_terms, -1)
    loadings = covariates.from_whitened(whitened[:-1], whitened[-1]).reshape(directions.shape) ** 2
    known = sizes > _NO_INFORMATION * n_units
    variances = loadings[:, known] @ (1 / sizes[known])
    # A direction with no information, as between duplicate clusters, has an endless error.
    variances[loadings[:, ~known].sum(axis=1) > _UNKNOWN_PART * loadings.sum(axis=1)] = np.inf
    errors: Floats = np.sqrt(variances).reshape(n_terms, -1).T.ravel()
    return errors


def coefficient_table(
    fitted: Fitted, units: Units, settings: Settings, conditional: bool
) -> pd.DataFrame:
    assert fitted.design is not None
    assert fitted.coefficients is not None
    n_clusters, n_terms = len(fitted.weights), len(fitted.coefficients)
    data = Counted.of(units, replace(settings, covariates=[*fitted.design.levels]))
    if data.covariates is None or data.covariates.design != fitted.design:
        raise ValueError("standard errors need the sequences that the model was fitted on")
    assert fitted.strengths is not None
    problem = Problem(data, settings, fitted.strengths.for_contexts(data.contexts.keys))

    x = np.column_stack([data.covariates.whitened(units), np.ones(len(units))])
    priors = np.exp(units.last(fitted.log_priors(units)))
    information = _complete_information(x, priors, units.weights)
    information += _prior_information(n_terms, n_clusters, problem.slope_precision)
    if not conditional:
        logs = problem.log_parameters(fitted)
        lost = problem.core(n_clusters).lost_information(logs, settings.n_threads)
        if not np.isfinite(lost).all():
            raise ValueError(
                "the chains are too poorly determined for standard errors; refit with smoothing, "
                "or with fewer clusters, fewer states or a lower order"
            )
        information -= lost.reshape(information.shape)

    errors = _errors(information, data.covariates, units.weights.sum())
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
    index: list[list[Any]] = [list(range(1, n_clusters)), ["(intercept)", *fitted.design.terms]]
    return pd.DataFrame(columns, pd.MultiIndex.from_product(index, names=["cluster", "term"]))
