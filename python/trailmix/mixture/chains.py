"""The fitted chains: a value of their own, apart from the estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from trailmix import _core
from trailmix.base.runtime import require_memory
from trailmix.data.sequences import Label
from trailmix.mixture.cells import END, START, Floats, Grammar, Indices, Tree

if TYPE_CHECKING:
    import pandas as pd


def probabilities(name: str, values: ArrayLike, *shape: int) -> Floats:
    """``values`` as an array of this shape whose last axis sums to one."""
    array = np.array(values, np.float64)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    sums = array.sum(axis=-1, keepdims=True)
    if not (array >= 0).all():
        raise ValueError(f"{name} must hold probabilities, but has {array[~(array >= 0)][0]}")
    if (off := ~np.isclose(sums, 1, rtol=0, atol=1e-5)).any():
        where = "".join(f"[{i}]" for i in np.argwhere(off)[0, :-1])
        raise ValueError(f"{name}{where} must sum to 1, not {sums[off][0]:g}")
    np.divide(array, sums, out=array, where=np.abs(sums - 1) > 1e-12)
    return array


def logs_of(chances: Floats) -> Floats:
    """Logs as the core takes them, with a finite stand-in for log 0."""
    return np.log(chances, out=np.full(chances.shape, _core.LOG_ZERO), where=chances > 0)


@dataclass(frozen=True, eq=False)
class Chains:
    """K chains over one tree of cells. A row's first value is its back-off weight: a state that
    it does not list has that weight times its probability after the shorter context."""

    grammar: Grammar
    keys: Indices
    values: Floats  # (cells, K)

    @classmethod
    def from_dense(
        cls, n_clusters: int, initial: ArrayLike, transitions: ArrayLike, states: Sequence[Label]
    ) -> Self:
        n = len(states)
        grammar = Grammar(tuple(states), 1, n > 1 and states[-1] == END)
        first = probabilities("initial", initial, n_clusters, n)
        steps = probabilities("transitions", transitions, n_clusters, n, n)
        if grammar.end_state and (first[:, -1].any() or steps[:, -1, :-1].any()):
            raise ValueError(f"no sequence may start in {END!r} or leave it")
        rows = np.concatenate([first[:, None], steps], axis=1)
        source, target = np.nonzero(rows.any(axis=0))
        cells = np.append(START, grammar.symbols)[source] << grammar.bits | grammar.symbols[target]
        tree = Tree.around(grammar, cells)
        values = np.zeros((len(tree.keys), n_clusters))
        values[1 : n + 1] = 1 / n
        values[tree.find(cells)] = rows[:, source, target].T
        return cls(grammar, tree.keys, values)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.grammar, self.keys, self.values)

    @property
    def n_clusters(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def core(self) -> _core.Chains:
        return _core.Chains(self.grammar.core, self.keys, np.require(self.values, requirements="A"))

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.grammar, self.keys)

    def after(self, contexts: Indices) -> Floats:
        """(K, contexts, C): each chain's distribution of the next state."""
        n, n_states = len(contexts), len(self.grammar.states)
        require_memory(
            8 * self.n_clusters * n * n_states,
            f"a dense array of {self.n_clusters} x {n:,} x {n_states:,} probabilities",
            "transition_table() gives the same parameters sparsely",
        )
        one_chain = np.repeat(np.eye(self.n_clusters), n, axis=0)
        rows = self.core.next_states(np.tile(contexts, self.n_clusters), one_chain, 1)
        return rows.reshape(self.n_clusters, n, n_states)

    def table(self, shorter: bool) -> "pd.DataFrame":
        import pandas as pd

        grammar, tree = self.grammar, self.tree
        length = grammar.length(tree.contexts)
        oldest = tree.contexts >> (grammar.bits * np.maximum(length - 1, 0))
        fitted = (length == grammar.order) | ((oldest < grammar.symbols[0]) & (length > 0))
        shown = np.flatnonzero(~tree.is_other & (fitted[tree.row] | shorter))
        digits = [grammar.names(tree.contexts, d) for d in reversed(range(grammar.order))]
        contexts = digits[0]
        if grammar.order > 1:
            rows = (tuple(s for s in row if s is not None) for row in zip(*digits, strict=True))
            contexts = np.fromiter(rows, object, len(contexts))

        def each_cluster(labels: Any) -> "pd.Series[Any]":
            return pd.Series(np.tile(labels, self.n_clusters), dtype=object)

        return pd.DataFrame(
            {
                "cluster": np.repeat(np.arange(self.n_clusters), len(shown)),
                "context": each_cluster(contexts[tree.row[shown]]),
                "next": each_cluster(grammar.names(self.keys[shown], 0)),
                "probability": self.values[shown].T.ravel(),
                "back_off": self.values[tree.starts[tree.row[shown]]].T.ravel(),
            }
        )
