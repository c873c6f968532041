"""What each cluster's members did: counts shared out by the posteriors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from trailmix.data.sequences import GAP, Sequences
from trailmix.mixture import MarkovMixture
from trailmix.mixture.cells import START, Floats, Grammar, Indices
from trailmix.mixture.chains import Chains
from trailmix.mixture.problem import count, observed_cells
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


def in_alphabet(sequences: Sequences, grammar: Grammar) -> Sequences:
    """The sequences with a model's states; any other state becomes a gap."""
    if sequences.states == grammar.observable:
        return sequences
    codes, _ = sequences.codes_for(grammar.observable)
    return Sequences.from_codes(
        codes, sequences.offsets, grammar.observable,
        sequences.users, sequences.weights, sequences.attributes,
    )  # fmt: skip


@dataclass(frozen=True, eq=False)
class Cells:
    """The starts and transitions that the data holds, and no others."""

    chains: Chains
    keys: Indices
    counts: Floats  # (cells, K)

    @classmethod
    def of(cls, model: MarkovMixture, sequences: Sequences) -> Self:
        """One E-step. Under covariates, each unit's log priors enter as K covariates."""
        fitted, threads = model._fitted, model._threads
        units, n_clusters = fitted.units(sequences), len(fitted.weights)
        keys = observed_cells(units, threads)
        logs, priors = fitted.chains.core.cell_logs(keys), fitted.log_priors(units)
        if fitted.design is None:
            counts, table = count(units, keys, threads), np.vstack([logs, priors])
        else:
            counts = count(units, keys, threads, units.last(priors))
            table = np.vstack([logs, np.eye(n_clusters + 1, n_clusters)])
        return cls(fitted.chains, keys, counts.expect(table, threads)[1][: len(keys)])

    def first_order(self) -> Self:
        """The same events, knowing only the one state before each."""
        keys, pair = np.unique(self.chains.grammar.newest(self.keys, 2), return_inverse=True)
        return type(self)(self.chains, keys, sums_by(pair, self.counts, len(keys)))

    @cached_property
    def probabilities(self) -> Floats:
        return np.exp(self.chains.core.cell_logs(self.keys))

    @property
    def contexts(self) -> Indices:
        return self.keys >> self.chains.grammar.bits

    @property
    def is_start(self) -> NDArray[np.bool_]:
        starts: NDArray[np.bool_] = self.contexts == START
        return starts

    @cached_property
    def totals(self) -> Floats:
        """For each cell, its cluster's count of all starts, or of all transitions."""
        kind = self.is_start.astype(np.int64)
        return sums_by(kind, self.counts, 2)[kind]

    def labels(self, rows: Indices) -> dict[str, NDArray[np.object_]]:
        """``from`` is a state or "<start>"; where it holds several, it is text with arrows."""
        grammar, keys = self.chains.grammar, self.keys[rows]
        source = grammar.names(keys, 1)
        for digit in range(2, grammar.order + 1):
            older = np.flatnonzero(grammar.length(keys) > digit)
            pairs = zip(grammar.names(keys[older], digit), source[older], strict=True)
            source[older] = [f"{first}{ARROW}{rest}" for first, rest in pairs]
        return {"from": source, "to": grammar.names(keys, 0)}


class Members:
    """Sequences in a model's alphabet, and how much of each lies in each cluster."""

    def __init__(self, model: MarkovMixture, sequences: Sequences) -> None:
        self.sequences = in_alphabet(sequences, model._fitted.chains.grammar)
        if self.sequences.codes.max(initial=GAP) == GAP:
            raise ValueError(
                f"the sequences hold none of the model's states: they have {sequences.states[:3]}, "
                f"and it has states such as {model.states_[:3]}"
            )
        if not sequences.weights.any():
            raise ValueError("every sequence has a weight of zero")
        self.posteriors = model.predict_proba(sequences)
        self.cluster: Indices = self.posteriors.argmax(axis=1)
        self.mass: Floats = self.posteriors
        if (sequences.weights != 1).any():
            self.mass = self.posteriors * sequences.weights[:, None]
        self.sizes: Floats = np.einsum("nk->k", self.mass)
        self.one = min(1.0, float(sequences.weights.mean()))  # the weight of one observation

    @cached_property
    def state_counts(self) -> Floats:
        """(states, K) events."""
        data = self.sequences
        return tally(data.codes - GAP, data.offsets, self.mass, len(data.states) + 1)[1:]

    def by_user(self) -> tuple[NDArray[Any], Indices, Floats]:
        """The users, their numbers of sequences, and the mean of those sequences' posteriors."""
        users, user = self.sequences.user_index()
        weights = self.sequences.weights
        weights = np.where(np.bincount(user, weights)[user] > 0, weights, 1)
        sums = sums_by(user, self.posteriors * weights[:, None], len(users))
        return users, np.bincount(user), sums / sums.sum(axis=1, keepdims=True)
