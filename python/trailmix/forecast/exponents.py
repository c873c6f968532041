"""Learning how far to trust each expert, from users whom the experts have not seen."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.arguments import generator
from trailmix.data.sequences import Sequences
from trailmix.forecast.logs import Turns, event_log, users_of, weight_of_each_turn
from trailmix.mixture.chains import Chains
from trailmix.mixture.counted import Counted
from trailmix.mixture.fitted import Fitted
from trailmix.mixture.folds import Folds
from trailmix.mixture.problem import Problem
from trailmix.mixture.settings import Settings
from trailmix.mixture.states import Floats
from trailmix.mixture.units import Units

type Exponents = NDArray[np.float32]  # (levels, regimes, width); see cpp/forecast/experts.hpp

_FOLDS = 3  # one is held out
_SEED = 0  # the same data always gets the same exponents
_MOST_EVENTS = 2**20  # of a larger log, only some users are split into folds
# A few hundred exponents need no more examples than this. With many states, each has more
# candidates, and the limit on those comes first.
_MOST_EXAMPLES = 8_000
_MOST_CANDIDATES = 320_000

# Precisions of normal priors: of the exponents that regimes share, around those that give the
# mixture's own forecast; and of each regime's exponents, around the shared ones.
_SHARED_PRECISION = 20.0
_REGIME_PRECISION = 100.0
_MOST_STEPS = 30
_SMALL_GAIN = 5.0  # nats in all. Newton's last step is taken unchecked if it promises less.


def learn_exponents(mixture: Fitted, sequences: Sequences, settings: Settings) -> Exponents:
    """One level of exponents, or with times all three."""
    examples = _held_out_examples(mixture, sequences, settings)
    as_mixture = np.zeros(_core.Knowledge.WIDTH)
    as_mixture[:2] = 1  # the clusters' ratio, times the frequency
    exponents = np.tile(as_mixture, (_core.Knowledge.REGIMES, 1))
    levels = []
    for level in range(1 if sequences.times is None else len(_core.Knowledge.EXPERTS_AT)):
        if examples is not None:
            start = np.tile(exponents.mean(axis=0), (len(exponents), 1))
            exponents = _minimise(examples, level, start, as_mixture, settings.n_threads)
        levels.append(exponents)
    return np.array(levels, np.float32)


def _held_out_examples(
    mixture: Fitted, sequences: Sequences, settings: Settings
) -> _core.KnownChoices | None:
    """Forecasts of one fold by experts that know only the others. None if there is too little."""
    n_threads = settings.n_threads
    one_group_in = len(sequences.codes) // _MOST_EVENTS + 1
    if one_group_in > 1:
        sequences = sequences[sequences.effective_weights() > 0]
        groups = sequences.groups()
        is_sampled = generator(_SEED).permutation(groups.max() + 1) % one_group_in == 0
        sequences = sequences[is_sampled[groups]]
    if np.count_nonzero(sequences.effective_weights()) == 1:
        sequences = _in_pieces(sequences[sequences.effective_weights() > 0])
    units = Units(sequences, mixture.space)
    folds = Folds.of(units, _FOLDS, _SEED, n_threads)
    kept_weights, held_weights = folds.weights(0)
    n_held = float(np.minimum(folds.copies[:, 0], 1) @ sequences.lengths)
    if n_held == 0 or not sequences.event_counts[kept_weights > 0].any():
        return None

    chains = _chains_from(mixture, units, kept_weights, settings)
    log = event_log(mixture, sequences)
    knowledge = _core.Knowledge.count(chains.core, log, kept_weights, n_threads)

    # Where sequences are held out and not users, a user's other sequences are still history.
    is_needed = held_weights > 0
    if sequences.users is not None:
        user = sequences.user_index()[1]
        is_needed = (np.bincount(user, is_needed) > 0)[user] & (units.weights > 0)
    users = users_of(mixture, log, Turns.of(sequences, sequences.counts * is_needed))
    n_candidates = min(len(mixture.space.states), _core.Knowledge.MOST_CANDIDATES)
    one_in = n_held / min(_MOST_EXAMPLES, _MOST_CANDIDATES / n_candidates)
    weights = weight_of_each_turn(sequences, held_weights)
    return _core.KnownChoices(knowledge, users, weights, one_in, n_threads)


def _in_pieces(one: Sequences) -> Sequences:
    """A lone sequence as consecutive pieces of one user, so that some can be held out."""
    n_pieces = 4 * _FOLDS
    pieces = one._with(**one._of_sequences(np.zeros(n_pieces, np.int64)))
    return pieces._with(
        offsets=np.linspace(0, len(one.codes), n_pieces + 1).astype(np.int64),
        users=np.zeros(n_pieces, np.int64),
        unfinished=np.arange(n_pieces) < n_pieces - 1,
        _began_earlier=np.arange(n_pieces) > 0,
    )


def _chains_from(mixture: Fitted, units: Units, weights: Floats, settings: Settings) -> Chains:
    """The mixture's clusters, with chains that are estimated afresh from some of the sequences.

    The mixture's own chains have seen the held-out events, and so would seem better than they are.
    """
    if mixture.strengths is None:  # it was made from parameters, and has seen nothing
        return mixture.chains
    sequences = units.sequences._with(
        weights=weights, counts=np.ones(len(weights), np.int64), _mean_weight=1.0
    )
    settings = replace(settings, covariates=[])
    data = Counted.of(Units(sequences, mixture.space), settings)
    problem = Problem(data, settings, mixture.strengths.for_contexts(data.contexts.keys))
    _, statistics = problem.expect(mixture)
    return Chains(mixture.space, *problem.core(len(mixture.weights)).chains(statistics))


def _minimise(
    examples: _core.KnownChoices, level: int, start: Floats, centre: Floats, n_threads: int
) -> Floats:
    """Newton's method on the log loss plus the priors' penalty, which is convex."""
    n = _core.Knowledge.EXPERTS_AT[level]
    centre = centre[:n]
    exponents, step = start.copy(), np.zeros((len(start), n))
    lowest = np.inf
    for _ in range(_MOST_STEPS):
        loss, gradients, lower = examples.derivatives(
            level, exponents.astype(np.float32), n_threads
        )
        own = exponents[:, :n]
        shared = _SHARED_PRECISION * centre + _REGIME_PRECISION * own.sum(axis=0)
        shared /= _SHARED_PRECISION + _REGIME_PRECISION * len(own)
        loss += _SHARED_PRECISION * ((shared - centre) ** 2).sum() / 2
        loss += _REGIME_PRECISION * ((own - shared) ** 2).sum() / 2
        if not loss <= lowest:  # the last step went too far, so take half of it back
            step /= 2
            own -= step
            continue
        lowest = loss
        gradients = gradients[:, :n] + _REGIME_PRECISION * (own - shared)
        hessians = np.tril(lower[:, :n, :n]) + np.tril(lower[:, :n, :n], -1).mT
        step = _newton_step(gradients, hessians)
        own += step
        if -(step * gradients).sum() / 2 < _SMALL_GAIN:
            break
    return exponents


def _newton_step(gradients: Floats, hessians: Floats) -> Floats:
    """Each regime's step d_r, allowing for the step c of the shared exponents.

    With p the regimes' precision, d_r = (H_r + p I)^-1 (p c - g_r), and the shared exponents stay
    at their best if (shared precision + regimes * p) c = p * sum of d_r.
    """
    p = _REGIME_PRECISION
    identity = np.eye(gradients.shape[1])
    inverses = np.linalg.inv(hessians + p * identity)
    alone = -np.matvec(inverses, gradients)
    system = (_SHARED_PRECISION + len(gradients) * p) * identity - p**2 * inverses.sum(axis=0)
    shared = np.linalg.solve(system, p * alone.sum(axis=0))
    steps: Floats = alone + p * np.matvec(inverses, shared)
    return steps
