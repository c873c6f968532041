"""Models of the same data that differ in their order, clock or waits, scored on the same things."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trailmix.data.sequences import GAP, Sequences
from trailmix.mixture.counted import Counted
from trailmix.mixture.folds import Folds
from trailmix.mixture.settings import Settings
from trailmix.mixture.units import Units
from trailmix.mixture.validation import Scores, cross_validate


@dataclass(frozen=True, eq=False)
class Candidate:
    """One form of model, which is then fitted with each number of clusters."""

    options: dict[str, Any]  # the arguments that set it apart from the others
    settings: Settings
    data: Counted


def counted(sequences: Sequences, settings: Settings) -> Counted:
    return Counted.of(Units(sequences, settings.space_for(sequences), settings.by), settings)


def score_alike(candidates: list[Candidate]) -> bool:
    """Whether their likelihoods are of the same events, and so can be compared as they are."""
    has_waits = {candidate.settings.waits for candidate in candidates}
    at_order_0 = {candidate.settings.order == 0 for candidate in candidates}
    has_gaps = _follows_gap(candidates[0].data.units.sequences).any()
    return len(has_waits) == 1 and (len(at_order_0) == 1 or not has_gaps)


def cross_validated(
    candidates: list[Candidate], folds: Folds, sizes: list[int], after_fold: Callable[[], None]
) -> list[Scores]:
    """For each candidate and size. Models are personal, so that habits are not taken for kinds."""
    any_has_waits = any(candidate.settings.waits for candidate in candidates)
    any_has_order = any(candidate.settings.order for candidate in candidates)
    clocks_differ = len({candidate.settings.clock for candidate in candidates}) > 1
    scores = []
    for candidate in candidates:
        # Each size starts from the one before, so it needs fewer starts of its own.
        effort = (candidate.settings.n_init + 1) // 2
        settings = replace(candidate.settings, personal=True, n_init=effort)
        data, sequences = candidate.data, candidate.data.units.sequences

        unscored = _follows_gap(sequences)
        if settings.order == 0 and any_has_order and unscored.any():
            # The other orders take the state after a gap as given.
            sequences = sequences._with(codes=np.where(unscored, GAP, sequences.codes))
            data = counted(sequences, settings)
        own = cross_validate(data, folds, sizes, settings, after_fold=after_fold)

        if clocks_differ and not candidate.settings.personal:
            # A clock splits a unit's habits among its bands, so personal models would favour no
            # clock for a gain that the returned model lacks. They only choose among the sizes.
            settings = replace(settings, personal=False)
            chosen = simplest_near_best(own, sizes)
            (as_asked,) = cross_validate(data, folds, [sizes[chosen]], settings)
            own = [each.plus_gain(as_asked, own[chosen]) for each in own]

        if any_has_waits and not settings.waits:
            # This model must account for the waits too, as being the same in every cluster.
            timed = replace(settings, waits=True)
            (with_waits,) = cross_validate(counted(sequences, timed), folds, [1], timed)
            (without,) = cross_validate(data, folds, [1], settings)
            own = [each.plus_gain(with_waits, without) for each in own]
        scores += own
    return scores


def simplest_near_best(scores: list[Scores], complexity: ArrayLike) -> int:
    """The position of the least complex model that the best does not clearly beat."""
    best = max(scores, key=lambda own: own.total)
    is_beaten = [best.beats(own) for own in scores]
    return int(np.where(is_beaten, np.inf, complexity).argmin())


def _follows_gap(sequences: Sequences) -> np.typing.NDArray[np.bool_]:
    is_gap = sequences.codes == GAP
    follows = np.roll(is_gap, 1) & ~is_gap
    follows[sequences.offsets[:-1][sequences.lengths > 0]] = False
    return np.asarray(follows)
