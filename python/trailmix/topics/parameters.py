"""A fitted DNTM's counts and priors, and the estimates of equations 17 to 19."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.runtime import require_memory
from trailmix.topics.layout import Layout

type Floats = NDArray[np.float64]

MAX_TOPICS = 4096
MIN_PRIOR, MAX_PRIOR = 1e-6, 1e6


class PairCounts(NamedTuple):
    """Sparse counts. Pair i has the entries ``starts[i]:starts[i + 1]``, one for each topic.

    Keys rise, and are ``(first label * (ngram - 1) + distance - 1) * n_labels + later label``.
    """

    keys: NDArray[np.int64]
    starts: NDArray[np.int64]
    topics: NDArray[np.int32]
    counts: Floats

    def entry_keys(self) -> NDArray[np.int64]:
        return np.repeat(self.keys, np.diff(self.starts))


@dataclass(frozen=True, eq=False)
class Parameters:
    """Counts averaged over samples, and the priors that smooth them."""

    layout: Layout
    joint: bool
    alpha: Floats  # (n_topics,)
    beta: Floats  # (ngram,): of the first label, then by distance
    first_counts: Floats  # (n_labels, n_topics)
    pairs: PairCounts

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached tables out of pickles."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def n_topics(self) -> int:
        return len(self.alpha)

    @property
    def outcomes(self) -> float:
        """How many outcomes share a denominator of equation 19."""
        return float(self.layout.n_labels ** (2 if self.joint else 1))

    def topic_mix(self, document_counts: Floats) -> Floats:
        """Equation 17: (documents, n_topics)."""
        mix: Floats = document_counts + self.alpha
        mix /= mix.sum(axis=1, keepdims=True)
        return mix

    @cached_property
    def first_labels(self) -> Floats:
        """Equation 18: (n_labels, n_topics)."""
        smoothed: Floats = self.first_counts + self.beta[0]
        smoothed /= smoothed.sum(axis=0)
        return smoothed

    def distant_labels(self, topic: int, distance: int) -> Floats:
        """Equation 19: (n_labels, n_labels), first label by later label."""
        n_labels = self.layout.n_labels
        require_memory(8 * n_labels**2, f"a table of {n_labels:,} labels squared", "use Routines")
        entries = np.flatnonzero(self.pairs.topics == topic)
        keys = self.pairs.keys[np.searchsorted(self.pairs.starts, entries, side="right") - 1]
        first, j, later = self.split_keys(keys)
        wanted = j == distance - 1
        table = np.full((n_labels, n_labels), self.beta[distance])
        table[first[wanted], later[wanted]] += self.pairs.counts[entries[wanted]]
        table /= table.sum(axis=None if self.joint else 1, keepdims=True)
        return table

    def split_keys(self, keys: NDArray[np.int64]) -> tuple[NDArray[np.int64], ...]:
        """The first labels, the distances less one, and the later labels."""
        context, later = np.divmod(keys, self.layout.n_labels)
        return *np.divmod(context, max(self.layout.ngram - 1, 1)), later

    @cached_property
    def contexts(self) -> Floats:
        """The counts in the denominators of equation 19: (n_labels, n_topics)."""
        if self.joint:
            return np.tile(self.first_counts.sum(axis=0), (self.layout.n_labels, 1))
        return self.first_counts

    @cached_property
    def base(self) -> Floats:
        """The log-probability of an n-gram whose pairs have no counts: (n_labels, n_topics)."""
        base = np.log(self.first_labels)
        for beta in self.beta[1:]:
            base -= np.log(self.contexts / beta + self.outcomes)
        return base

    @cached_property
    def boosts(self) -> _core.PairTable:
        """What each pair's count adds to ``base``."""
        return self._log_table(self.pairs, 1)

    @cached_property
    def band_boosts(self) -> _core.PairTable:
        """The same for the sum over the states of a band, keyed by the band as later label."""
        groups, inverse = np.unique(self.band_groups(), return_inverse=True)
        counts = np.bincount(inverse, self.pairs.counts).astype(np.float64)
        keys, topics = np.divmod(groups[groups >= 0], self.n_topics)
        keys, starts = np.unique(keys, return_index=True)
        sums = PairCounts(
            keys, np.append(starts, len(topics)), topics.astype(np.int32), counts[groups >= 0]
        )
        return self._log_table(sums, len(self.layout.states))

    def band_groups(self) -> NDArray[np.int64]:
        """For each entry, ``key * n_topics + topic`` with the band as later label; -1 for gaps."""
        keys = self.pairs.entry_keys()
        later = keys % self.layout.n_labels
        groups = (keys - later + later % self.layout.bands) * self.n_topics + self.pairs.topics
        return np.where(later < self.layout.n_known, groups, -1)

    @cached_property
    def firsts_by_band(self) -> Floats:
        """Equation 18 for the labels that stand for states: (states, bands, n_topics)."""
        layout = self.layout
        return self.first_labels[: layout.n_known].reshape(-1, layout.bands, self.n_topics)

    def _log_table(self, pairs: PairCounts, n_outcomes: int) -> _core.PairTable:
        masses = n_outcomes * self.beta[1 + self.split_keys(pairs.keys)[1]]
        return self.table_of(
            pairs, np.log1p(pairs.counts / np.repeat(masses, np.diff(pairs.starts)))
        )

    def table_of(self, pairs: PairCounts, values: Floats) -> _core.PairTable:
        """The core's table of a value for each entry."""
        shape = self.layout.n_labels, self.layout.ngram, self.n_topics
        return _core.PairTable(pairs.keys, pairs.starts, pairs.topics, values, *shape)
