"""Weighted shares and means by cluster, or by any other level, with 95% intervals.

One user's sequences resemble each other, so the independent observations are the groups of
``Sequences.groups()``. Below, h is a group's part of its level's weight, and y is the group's own
share or mean. The estimate is Σ h y.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaincinv, stdtrit

from trailmix.data.sequences import Sequences
from trailmix.mixture.states import Floats, Indices

type Integers = NDArray[np.integer[Any]]

_TAIL = 0.025  # the chance that is left beyond each limit of a 95% interval


class Estimate(NamedTuple):
    """Values and their limits, levels first. All are NaN for a level that has no weight."""

    value: Floats
    low: Floats
    high: Floats


class Levels:
    """Sequences divided into levels, such as their clusters.

    Args:
        sequences: They give the counts, the weights and the groups.
        level: Each sequence's level, from 0, or -1 to leave the sequence out.
        n_levels: How many levels there are.
    """

    def __init__(self, sequences: Sequences, level: Integers, n_levels: int) -> None:
        self._sequences = sequences
        self.n_levels = n_levels
        self.level: Indices = np.maximum(level, 0).astype(np.int64, copy=False)
        self.weights: Floats = np.where(level < 0, 0.0, sequences.effective_weights())
        self.totals = np.asarray(np.bincount(self.level, self.weights, n_levels), float)
        self._parts = self.weights / np.where(self.totals > 0, self.totals, 1)[self.level]
        has_users = sequences.users is not None and len(sequences.user_index()[0]) > 1
        self._groups = sequences.groups() if has_users else None

        level_of_group, h, copies = self._by_group(slice(None), self.level, self._parts)
        # Σ h² is one over the effective number of groups (Kish).
        self._sum_h2 = np.bincount(level_of_group, h**2 / copies, n_levels)
        self._h: Floats = self._parts  # for each sequence, that of its group
        if self._groups is not None:
            pair, _ = pd.factorize(self.level * len(sequences) + self._groups)
            self._h = np.asarray(h[pair])

    def share(self, hits: NDArray[np.bool_]) -> Estimate:
        """(levels,) The share of each level's sequences for which ``hits`` is true."""
        rows = np.flatnonzero(hits)
        value, low, high = self.shares_of(rows, np.zeros_like(rows), 1)
        return Estimate(value[:, 0], low[:, 0], high[:, 0])

    def shares(self, category: Integers, n_categories: int) -> Estimate:
        """(levels, categories) shares, from each sequence's category, or -1 if it has none."""
        rows = np.flatnonzero(category >= 0)
        return self.shares_of(rows, category[rows], n_categories)

    def shares_of(self, rows: Integers, category: Integers, n_categories: int) -> Estimate:
        """(levels, categories) shares, from distinct pairs of a sequence and a category."""
        shape = (self.n_levels, n_categories)
        cells = self.level[rows] * n_categories + category

        def summed(cell: Integers, values: Floats) -> Floats:
            return np.asarray(np.bincount(cell, values, shape[0] * shape[1]), float).reshape(shape)

        hit_weights = summed(cells, self.weights[rows])
        cell_of_group, hy, copies = self._by_group(rows, cells, self._parts[rows])
        sum_h2_y2 = summed(cell_of_group, hy**2 / copies)
        sum_h2_y = sum_h2_y2  # y is 0 or 1 where a group is one sequence
        if self._groups is not None:
            sum_h2_y = summed(cells, self._h[rows] * self._parts[rows])
        sums = (self._sum_h2[:, None], sum_h2_y, sum_h2_y2)
        with np.errstate(divide="ignore", invalid="ignore"):
            totals = self.totals[:, None]
            share = (hit_weights / totals).clip(max=1)
            low = np.where(share == 0, 0, _share_limit(share, *sums, extreme=0))
            high = np.where(share == 1, 1, _share_limit(share, *sums, extreme=1))
        return Estimate(share, low, high)

    def mean(self, values: NDArray[Any]) -> Estimate:
        """(levels,) means of a number for each sequence. A sequence with NaN is left out.

        The limits are NaN where a level has only one group.
        """
        missing = np.isnan(values)
        if missing.any():
            known = np.where(missing | (self.weights == 0), -1, self.level)
            return Levels(self._sequences, known, self.n_levels).mean(np.where(missing, 0, values))
        n = self.n_levels
        mean = np.bincount(self.level, self._parts * values, n)
        level, h, copies = self._by_group(slice(None), self.level, self._parts)
        deviations = self._parts * (values - mean[self.level])
        _, deviation, _ = self._by_group(slice(None), self.level, deviations)
        with np.errstate(divide="ignore", invalid="ignore"):
            # The jackknife: how far the mean moves when one group is left out.
            shift = deviation / (copies - h)
            error = np.sqrt(np.bincount(level, copies * shift**2, n))
            skew = np.nan_to_num(np.bincount(level, copies * shift**3, n) / error**3)
            n_groups = np.bincount(level, copies * (h > 0), n)
            freedom = np.maximum(1 / self._sum_h2 - 1, 1)
        t = np.where(n_groups > 1, stdtrit(freedom, 1 - _TAIL), np.nan)
        # A long tail moves the limit on its side outwards (the first term of Edgeworth's series).
        stretch = skew * (2 * t**2 + 1) / 6
        mean = np.where(self.totals > 0, mean, np.nan)
        low = mean - error * (t + np.maximum(-stretch, 0))
        high = mean + error * (t + np.maximum(stretch, 0))
        return Estimate(mean, low, high)

    def _by_group(
        self, rows: Integers | slice, cells: Integers, values: Floats
    ) -> tuple[Integers, Floats, Floats]:
        """For each group within each cell: the cell, the sum of values, and how many independent
        copies share that sum."""
        if self._groups is None:
            copies = self._sequences.counts[rows].astype(float)
            return cells, values, copies.clip(min=1)
        n = len(self._sequences)
        groups = self._groups[rows]
        pairs = cells * n + groups
        pair, keys = pd.factorize(pairs)
        return keys // n, np.asarray(np.bincount(pair, values), float), np.ones(len(keys))


def _share_limit(
    share: Floats, sum_h2: Floats, sum_h2_y: Floats, sum_h2_y2: Floats, extreme: int
) -> Floats:
    """The lower limit (``extreme`` is 0) or the upper one (1).

    A few groups may all have missed what is rare. So one more group of the usual weight, Σ h², is
    imagined, whose y is ``extreme``. The limit is a quantile of the beta distribution with the
    resulting mean and variance. For independent sequences of equal weight, that is exactly the
    limit of Clopper and Pearson.
    """
    added = sum_h2
    mean = (share + added * extreme) / (1 + added)
    squares = sum_h2_y2 - 2 * mean * sum_h2_y + mean**2 * sum_h2  # Σ h² (y - mean)²
    variance = (np.maximum(squares, 0) + (added * (extreme - mean)) ** 2) / (1 + added) ** 2
    trials = mean * (1 - mean) / variance
    limit = betaincinv(mean * trials, (1 - mean) * trials, 1 - _TAIL if extreme else _TAIL)
    limit = np.where(variance == 0, mean, limit)  # a share that rounding keeps from 0 or 1
    return np.asarray(np.maximum(limit, share) if extreme else np.minimum(limit, share))
