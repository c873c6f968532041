"""Fitting a model again to like data, under the prior that it has already learnt."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trailmix.data.sequences import Sequences
from trailmix.mixture.counted import Counted
from trailmix.mixture.model import MarkovMixture
from trailmix.mixture.problem import Problem
from trailmix.mixture.settings import Settings
from trailmix.mixture.strengths import Strengths


def refit(model: MarkovMixture, sequences: Sequences, params: Mapping[str, Any]) -> MarkovMixture:
    """A model with these ``params``, from a search that also starts at ``model``.

    Learning the prior again would be slow. On a resample it would also be wrong, since units are
    repeated there, and their noise would pass for structure.
    """
    settings, before = Settings.of(params), model._fitted
    data = Counted.of(before.units(sequences), settings)
    if before.strengths is None:  # it was made from parameters
        given = 1.0 if settings.smoothing == "auto" else settings.smoothing
        strengths = Strengths.fixed(data.contexts.keys, given)
    else:
        strengths = before.strengths.for_contexts(data.contexts.keys)

    problem, n_clusters = Problem(data, settings, strengths), len(before.weights)
    if settings.smoothing == "auto" and strengths.smoothing.max() > 1:
        # As in the first fit, a learnt prior may be too strong to find clusters under.
        gentle = problem.with_smoothing(np.minimum(strengths.smoothing, 1))
        solution = problem.settle(gentle.fit(n_clusters, before, ()))
    else:
        solution = problem.fit(n_clusters, before, ())
    return MarkovMixture(**params)._set_fit(solution.fitted)
