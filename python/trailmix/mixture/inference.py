"""Standard errors of the logit's coefficients.

Matrices here are over (term, cluster) pairs. The first cluster is the reference and is left out.
Terms are whitened, with the intercept last, as in the core.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from trailmix.base.runtime import require_memory
from trailmix.mixture.counted import Counted
from trailmix.mixture.covariates import Covariates
from trailmix.mixture.fitted import Fitted
from trailmix.mixture.problem import Problem
from trailmix.mixture.sandwich import Groups, unit_scores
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


def _variances(
    information: Floats, of_scores: Floats, covariates: Covariates, n_units: float
) -> Floats:
    """(terms, K - 1) variances of the coefficients as users see them, the intercepts first.

    They are the diagonal of the sandwich I^-1 S I^-1, where S is the covariance of the scores.
    """
    n_terms = len(covariates.design.terms) + 1
    sizes, directions = np.linalg.eigh(information)
    # Each direction is a set of whitened coefficients, and so of users' coefficients.
    whitened = directions.reshape(n_terms, -1)
    loadings = covariates.from_whitened(whitened[:-1], whitened[-1]).reshape(directions.shape)
    known = sizes > _NO_INFORMATION * n_units
    bread = (loadings[:, known] / sizes[known]) @ directions[:, known].T
    variances: Floats = ((bread @ of_scores) * bread).sum(axis=1)
    # A direction with no information, as between duplicate clusters, has an endless error.
    squares = loadings**2
    variances[squares[:, ~known].sum(axis=1) > _UNKNOWN_PART * squares.sum(axis=1)] = np.inf
    return variances.reshape(n_terms, -1)


def _lost_information(problem: Problem, fitted: Fitted) -> tuple[Floats, list[Floats]]:
    """See cpp/chains/information.hpp."""
    core = problem.core(len(fitted.weights))
    logs = problem.log_parameters(fitted)
    lost, responses = core.lost_information(logs, problem.settings.n_threads)
    if not np.isfinite(lost).all():
        raise ValueError(
            "the chains are too poorly determined for standard errors; refit with smoothing, "
            "or with fewer clusters, fewer states or a lower order"
        )
    return lost.reshape(len(responses), -1), responses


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
    from_prior = _prior_information(n_terms, n_clusters, problem.slope_precision)
    n_units = units.weights.sum()

    # If memberships were known and units independent. A sampling weight scales a unit's score, so
    # it enters the scores' covariance squared.
    complete = _complete_information(x, priors, units.weights) + from_prior
    squared_weights = units.sampling_weights * units.weights
    of_scores = _complete_information(x, priors, squared_weights) + from_prior
    variances = _variances(complete, of_scores, data.covariates, n_units)
    freedom = np.full(n_terms, np.inf)  # of Student's t, which is then the normal distribution

    if not conditional:
        lost, responses = _lost_information(problem, fitted)
        information = complete - lost
        groups = Groups.of(units)
        if groups.are_alike_units:  # the model then says what the scores' covariance is
            variances = _variances(information, information, data.covariates, n_units)
        else:
            n_bytes = 16 * len(groups.copies) * len(responses)
            require_memory(n_bytes, "the standard errors", "use fewer levels or fewer clusters")
            scores = unit_scores(fitted, data, x, responses)
            of_scores = groups.covariance(scores, x) + from_prior
            # Scores vanish where a covariate separates the clusters, so the above is a floor.
            robust = _variances(information, of_scores, data.covariates, n_units)
            variances = np.maximum(variances, robust)
            freedom = groups.degrees_of_freedom(x, data.covariates)

    estimates = fitted.coefficients[:, 1:].T.ravel()
    return _table(fitted.design.terms, estimates, np.sqrt(variances).T.ravel(), freedom)


def _table(terms: list[str], estimates: Floats, errors: Floats, freedom: Floats) -> pd.DataFrame:
    """Estimates and errors run by cluster and then term. Degrees of freedom are by term."""
    n_free = len(estimates) // len(freedom)
    freedom = np.tile(freedom, n_free)
    margin = stdtrit(freedom, 0.975) * errors
    with np.errstate(over="ignore"):
        columns = {
            "coefficient": estimates,
            "standard_error": errors,
            "p_value": 2 * stdtr(freedom, -np.abs(estimates / errors)),
            "odds_ratio": np.exp(estimates),
            "odds_ratio_low": np.exp(estimates - margin),
            "odds_ratio_high": np.exp(estimates + margin),
        }
    index: list[list[Any]] = [list(range(1, n_free + 1)), ["(intercept)", *terms]]
    return pd.DataFrame(columns, pd.MultiIndex.from_product(index, names=["cluster", "term"]))
