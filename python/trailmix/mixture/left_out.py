"""Posteriors of the fitted data in which no unit votes for itself (cpp/chains/left_out.hpp)."""

import numpy as np

from trailmix import _core
from trailmix.mixture.counted import in_rows
from trailmix.mixture.fitted import Fitted
from trailmix.mixture.states import Floats
from trailmix.mixture.units import Units

# Under less than the usual smoothing, one transition that a cluster happens to lack rules it out.
_LEAST_SMOOTHING = 1.0


def left_out_posteriors(fitted: Fitted, units: Units, n_threads: int) -> Floats:
    """(units, K) posteriors, each under the chains that the other units give.

    The model must have been fitted to these units. A unit's other copies count as other units.
    """
    assert fitted.strengths is not None
    cells = in_rows(units.space, units.observed_cells(n_threads))
    contexts = _core.Contexts(cells, forbidden=np.zeros(0, np.int64))
    strengths = fitted.strengths.for_contexts(contexts.keys)
    habits = chances = np.zeros(0)
    if strengths.habits is not None:
        habits = strengths.habits
        chances = np.exp(fitted.chains.core.cell_logs(contexts.cell_keys))
    log_priors = fitted.log_priors(units)
    return contexts.left_out_posteriors(
        units.core,
        back_off=strengths.back_off,
        smoothing=np.maximum(strengths.smoothing, _LEAST_SMOOTHING),
        habits=habits,
        chances=chances,
        weights=units.weights,
        left_out=units.sampling_weights,
        log_priors=log_priors if len(log_priors) == 1 else units.last(log_priors),
        posteriors=units.last(fitted.forward(units, n_threads)[0]),
        n_threads=n_threads,
    )
