"""What each cluster's members did, counted from the sequences that are assigned to it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from trailmix.data.labels import Codes
from trailmix.data.sequences import GAP, Sequences
from trailmix.mixture.states import NO_SYMBOL, START, Floats, Indices, StateSpace
from trailmix.mixture.units import Units
from trailmix.results.wording import ARROW


def ratio(top: Any, bottom: Any) -> Floats:
    """Zero where the bottom is zero."""
    top, bottom = np.broadcast_arrays(top, bottom)
    quotient: Floats = np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)
    return quotient


def tally(groups: NDArray[Any], offsets: NDArray[Any], values: Floats, n_groups: int) -> Floats:
    """Row i of ``values`` is added to each of ``groups[offsets[i]:offsets[i + 1]]``."""
    events = sparse.csc_array((np.ones(len(groups)), groups, offsets), (n_groups, len(values)))
    return np.asarray(events @ values)


def sums_by(group: NDArray[np.integer[Any]], values: Floats, n_groups: int) -> Floats:
    """The rows of ``values``, added up by group."""
    return tally(group, np.arange(len(group) + 1), values, n_groups)


def largest(scores: Floats, n: int) -> tuple[Indices, Indices, Indices]:
    """The cluster, rank and row of each column's n highest scores, if they are above zero."""
    rows = np.argsort(-scores, axis=0, kind="stable")[:n]
    cluster, rank = np.nonzero(np.take_along_axis(scores, rows, 0).T > 0)
    return cluster, rank, rows[rank, cluster]


def ranked(cluster: Any, rank: Any, columns: dict[str, Any]) -> pd.DataFrame:
    index = pd.MultiIndex.from_arrays([cluster, np.add(rank, 1)], names=["cluster", "rank"])
    return pd.DataFrame(columns, index)


def in_alphabet(sequences: Sequences, space: StateSpace) -> Sequences:
    """The sequences with a model's states; any other state becomes a gap."""
    if sequences.states == space.observable:
        return sequences
    codes, _ = sequences.codes_for(space.observable)
    return sequences._with(codes=codes, states=space.observable)


class Members:
    """Sequences in a model's alphabet, each assigned to its most probable cluster.

    Attributes:
        weights: How much each sequence counts, copies included.
        sizes: (K,) The weight of each cluster's members.
        assigned: (K,) Their number, copies included.
        model_shares: (K,) The mean of the posteriors, which is the model's idea of the shares.
    """

    def __init__(self, sequences: Sequences, space: StateSpace, posteriors: Floats) -> None:
        self.sequences = in_alphabet(sequences, space)
        self.posteriors = posteriors
        self.cluster: Indices = self.posteriors.argmax(axis=1)
        self.weights: Floats = sequences.effective_weights()
        n_clusters = posteriors.shape[1]
        self.sizes = np.asarray(np.bincount(self.cluster, self.weights, n_clusters), float)
        copies = np.where(self.weights > 0, sequences.counts, 0)
        self.assigned: Indices = np.bincount(self.cluster, copies, n_clusters).astype(np.int64)
        self.model_shares: Floats = np.einsum("n,nk", self.weights, posteriors) / self.sizes.sum()

    @cached_property
    def mass(self) -> Floats:
        """(sequences, K) Each sequence's weight in its own cluster, and zero in the others."""
        mass = np.zeros(self.posteriors.shape)
        mass[np.arange(len(mass)), self.cluster] = self.weights
        return mass

    @cached_property
    def state_counts(self) -> Floats:
        """(states, K) events."""
        data = self.sequences
        return tally(data.codes - GAP, data.offsets, self.mass, len(data.states) + 1)[1:]

    def by_user(self) -> tuple[NDArray[Any], Indices, Floats]:
        """The users, their numbers of sequences, and the mean of those sequences' posteriors."""
        users, user = self.sequences.user_index()
        weights = np.where(np.bincount(user, self.weights)[user] > 0, self.weights, 1)
        sums = sums_by(user, self.posteriors * weights[:, None], len(users))
        n_sequences = np.bincount(user, self.sequences.counts).astype(np.int64)
        return users, n_sequences, sums / sums.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Cells:
    """The starts and transitions that the data holds, counted by cluster."""

    space: StateSpace
    keys: Indices
    counts: Floats  # (cells, K)

    @classmethod
    def of(cls, members: Members, space: StateSpace, n_threads: int, shared: bool = False) -> Self:
        """With ``shared``, the model's counts: a sequence is in each cluster by its posterior."""
        mass = members.posteriors * members.weights[:, None] if shared else members.mass
        units = Units(members.sequences, space)
        keys = units.observed_cells(n_threads)
        return cls(space, keys, space.core.sum_by_cell(units.core, keys, mass))

    def first_order(self) -> Self:
        """The same events, knowing only the one state before each."""
        keys, pair = np.unique(self.space.keys(self.symbols[:, -2:]), return_inverse=True)
        return type(self)(self.space, keys, sums_by(pair, self.counts, len(keys)))

    @cached_property
    def symbols(self) -> Codes:
        return self.space.symbols(self.keys)

    @property
    def sources(self) -> Codes:
        """The code of the state before each cell's own, or START."""
        return self.symbols[:, -2]

    @property
    def targets(self) -> Codes:
        return self.symbols[:, -1]

    @property
    def is_start(self) -> NDArray[np.bool_]:
        starts: NDArray[np.bool_] = self.sources == START
        return starts

    @cached_property
    def totals(self) -> Floats:
        """For each cell, its cluster's count of all starts, or of all transitions."""
        kind = self.is_start.astype(np.int64)
        return sums_by(kind, self.counts, 2)[kind]

    def labels(self, rows: Indices) -> dict[str, NDArray[np.object_]]:
        """``from`` is a state or "<start>"; where it holds several, it is text with arrows."""
        symbols = self.symbols[rows]
        labels = self.space.labels(symbols)
        source = labels[:, -2]
        for column in reversed(range(self.space.order - 1)):
            longer = symbols[:, column] != NO_SYMBOL
            pairs = zip(labels[longer, column], source[longer], strict=True)
            source[longer] = [f"{older}{ARROW}{rest}" for older, rest in pairs]
        return {"from": source, "to": labels[:, -1]}
