"""The fitted chains: a value of their own, apart from the estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from trailmix import _core
from trailmix.base.runtime import require_memory
from trailmix.data.labels import Label
from trailmix.mixture.states import END, Floats, Indices, StateSpace

_TYPED_SUM_TOLERANCE = 1e-5  # probabilities that were typed in, or printed, may be this far off
_ROUNDING = 1e-12  # sums that are off by less are left alone, so that saved bits are kept
_NEVER = 1e-15  # a long-run share below this is rounding error


def probabilities(name: str, values: ArrayLike, *shape: int) -> Floats:
    """``values`` as an array of this shape whose last axis sums to one."""
    array = np.array(values, np.float64)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    if not (array >= 0).all():
        raise ValueError(f"{name} must hold probabilities, but has {array[~(array >= 0)][0]}")
    sums = array.sum(axis=-1, keepdims=True)
    wrong = ~np.isclose(sums, 1, rtol=0, atol=_TYPED_SUM_TOLERANCE)
    if wrong.any():
        where = "".join(f"[{i}]" for i in np.argwhere(wrong)[0, :-1])
        raise ValueError(f"{name}{where} must sum to 1, not {sums[wrong][0]:g}")
    np.divide(array, sums, out=array, where=np.abs(sums - 1) > _ROUNDING)
    return array


@dataclass(frozen=True, eq=False)
class Chains:
    """K chains over one sorted set of cells.

    A context's first value is its back-off weight: a state that it does not list has that weight
    times its probability after the shorter context.
    """

    space: StateSpace
    keys: Indices
    values: Floats  # (cells, K)
    habits: Floats | None = None  # for personal chains, the strength of each context

    @classmethod
    def from_dense(
        cls, n_clusters: int, initial: ArrayLike, transitions: ArrayLike, states: Sequence[Label]
    ) -> Self:
        n = len(states)
        space = StateSpace(tuple(states), order=1, end_state=n > 1 and states[-1] == END)
        initial = probabilities("initial", initial, n_clusters, n)
        transitions = probabilities("transitions", transitions, n_clusters, n, n)
        if space.end_state and (initial[:, -1].any() or transitions[:, -1, :-1].any()):
            raise ValueError(f"no sequence may start in {END!r} or leave it")
        rows = np.concatenate([initial[:, None], transitions], axis=1)
        return cls(space, *_core.chains_from_dense(space.core, rows))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.space, self.keys, self.values, self.habits)

    @property
    def n_clusters(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def core(self) -> _core.Chains:
        values = np.require(self.values, requirements="A")
        habits = np.zeros(0) if self.habits is None else self.habits
        return _core.Chains(self.space.core, self.keys, values, habits)

    @property
    def contexts(self) -> Indices:
        """The key of each row's context."""
        return self.space.core.contexts(self.keys)

    def after(
        self, contexts: ArrayLike, cluster: int | None = None, band: int | None = None
    ) -> Floats:
        """(K, contexts, C) distributions of the next state, for rows of symbols.

        With ``cluster``, the first axis holds that cluster alone. Without ``band``, the clock is
        left out.
        """
        keys = self.space.keys(contexts)
        if band is not None:
            keys = self.space.core.in_band(keys, band)
        chosen = np.eye(self.n_clusters) if cluster is None else np.eye(1, self.n_clusters, cluster)
        shape = (len(chosen), len(keys), len(self.space.states))
        require_memory(
            8 * np.prod(shape, dtype=float),
            f"a dense array of {shape[0]} x {shape[1]:,} x {shape[2]:,} probabilities",
            "ask for fewer states; transition_table() gives the same parameters sparsely",
        )
        one_chain_each = np.repeat(chosen, len(keys), axis=0)
        return self.core.next_states(np.tile(keys, len(chosen)), one_chain_each, 1).reshape(shape)

    def frequencies(self) -> Chains:
        """Chains that ignore their context, since they have only the empty one."""
        n = len(self.space.states) + 1  # the empty context comes first, and lists every state
        return Chains(self.space.plain, self.keys[:n], self.values[:n])

    # The long run

    def stationary(self, n_threads: int) -> Floats:
        if not self.space.end_state:
            return self._long_run(n_threads)
        visits: Floats = self._long_run(n_threads, END)
        visits[:, -1] = 0
        visits /= visits.sum(axis=1, keepdims=True)
        return visits

    def expected_length(self, n_threads: int) -> Floats:
        """If a chain starts again after each end, one step in every length + 1 is an end."""
        ends = self._long_run(n_threads, END)[:, -1]
        lengths: Floats = np.divide(
            1 - ends, ends, out=np.full(len(ends), np.inf), where=ends > _NEVER
        )
        return lengths

    def reach_probability(self, state: Label, n_threads: int) -> Floats:
        """If a chain starts again after the state or the end, each run stops at one of the two."""
        shares = self._long_run(n_threads, state, END)
        reached, ended = shares[:, self.space.code(state)], shares[:, -1]
        return np.divide(reached, reached + ended, out=np.zeros(len(shares)), where=reached > 0)

    def _long_run(self, n_threads: int, *restart_after: Label) -> Floats:
        codes = [self.space.code(state) for state in restart_after]
        return self.core.long_run_shares(codes, n_threads)
