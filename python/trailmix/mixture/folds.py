"""Holding units out of a fit, so that they can judge it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from trailmix.base.arguments import generator
from trailmix.mixture.states import Floats, Indices
from trailmix.mixture.units import Units

# One user's sequences resemble each other, so whole users are held out. With fewer users than this
# a fold would hold a handful, who may be of any kind, and sequences are held out instead.
_ENOUGH_USERS = 20


@dataclass(frozen=True, eq=False)
class Folds:
    """Units dealt out to folds, by *groups* that are independent: users, or else units' copies."""

    units: Units
    copies: Floats  # (units, folds): how many copies of each unit each fold holds
    user: Indices | None  # each unit's, where users are the groups

    @classmethod
    def of(cls, units: Units, n_folds: int, seed: int, n_threads: int) -> Self:
        copies = np.where(units.weights > 0, units.copies, 0)
        user = _users(units)
        if user is None:
            return cls(
                units, units.space.core.deal(units.core, copies, n_folds, seed, n_threads), None
            )
        active = np.unique(user[copies > 0])
        fold_of_user = np.zeros(user.max() + 1, np.int64)
        fold_of_user[active] = generator(seed).permutation(len(active)) % n_folds
        is_in_fold = fold_of_user[user][:, None] == np.arange(n_folds)
        return cls(units, is_in_fold * copies[:, None].astype(float), user)

    @cached_property
    def n_groups(self) -> int:
        if self.user is None:
            return int(self.copies.sum())
        return len(np.unique(self.user[self.units.weights > 0]))

    def weights(self, fold: int) -> tuple[Floats, Floats]:
        """The units' weights outside the fold, and in it."""
        held_out = self.copies[:, fold]
        each = self.units.sampling_weights
        return each * (self.units.copies - held_out), each * held_out

    def total(self, by_fold: list[Floats]) -> tuple[float, float]:
        """The weighted sum of a score over the first few folds, and its standard error.

        Args:
            by_fold: For each fold, a score for each unit that the fold holds.
        """
        scores, copies, users = [], [], []
        for fold, own in enumerate(by_fold):
            held = self.copies[:, fold] > 0
            scores.append(own * self.units.sampling_weights[held])
            copies.append(self.copies[held, fold])
            users.append(held.nonzero()[0] if self.user is None else self.user[held])
        score, n = np.concatenate(scores), np.concatenate(copies)
        if self.user is not None:  # a user is one observation
            group = np.unique(np.concatenate(users), return_inverse=True)[1]
            score = np.bincount(group, score * n)
            n = np.ones(len(score))
        total = float(n @ score)
        # Var(sum) = groups * Var(one group)
        squares = float(n @ (score - total / n.sum()) ** 2)
        return total, float(np.sqrt(squares * n.sum() / max(n.sum() - 1, 1)))


def _users(units: Units) -> Indices | None:
    """Each unit's user, if units are sequences and there are enough users to hold out."""
    if units.by_user or units.sequences.users is None:
        return None
    _, user = units.sequences.user_index()
    return user if len(np.unique(user[units.weights > 0])) >= _ENOUGH_USERS else None
