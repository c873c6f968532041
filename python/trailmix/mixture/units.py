"""Sequences in a model's alphabet, grouped into the units that it clusters."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.notices import warn
from trailmix.data.sequences import GAP, Sequences
from trailmix.mixture.states import Floats, Indices, StateSpace


class Units:
    """A unit is what gets a cluster: a sequence or, with ``by="user"``, all those of one user.

    In that case ``sequences`` is reordered so that each user's stand together, and unit i is
    ``sequences[runs[i]:runs[i + 1]]``.
    """

    def __init__(self, sequences: Sequences, space: StateSpace, by: str = "sequence") -> None:
        self.space = space
        self.by_user = by == "user"
        self.runs: Indices = np.zeros(0, np.int64)
        self._order: Indices | None = None
        if self.by_user:
            _, user = sequences.user_index()
            self.runs = np.append(0, np.cumsum(np.bincount(user)))
            if (np.diff(user) < 0).any():
                self._order = np.argsort(user, kind="stable")
                sequences = sequences[self._order]
        self.sequences = sequences
        self.codes, self.n_unknown = sequences.codes_for(space.observable)
        codes = np.require(self.codes, requirements="A")
        offsets = np.require(sequences.offsets, requirements="A")
        self.core = _core.Units(codes, offsets, len(space.observable), self.runs)

    def __len__(self) -> int:
        return len(self.runs) - 1 if self.by_user else len(self.sequences)

    @cached_property
    def sampling_weights(self) -> Floats:
        """How much each copy of a unit counts."""
        return self.one_each(self.sequences.weights, "weights")

    @cached_property
    def copies(self) -> Indices:
        """How many times each unit was observed."""
        return np.ones(len(self), np.int64)

    @cached_property
    def weights(self) -> Floats:
        """How much each unit counts in a fit."""
        return self.sampling_weights * self.copies

    def one_each(self, values: NDArray[Any], name: str) -> NDArray[Any]:
        """From a value for each sequence to one for each unit."""
        if not self.by_user:
            return values
        first: NDArray[Any] = values[self.runs[:-1]]
        differing = np.argwhere(self.for_sequences(first) != values)
        if len(differing):
            assert self.sequences.users is not None
            user = self.sequences.users[differing[:1, 0]].tolist()[0]
            raise ValueError(
                f"by='user' needs one value of {name} for each user, but user {user!r} has several"
            )
        return first

    def last(self, values: Floats) -> Floats:
        """The value of each unit's last sequence."""
        return values[self.runs[1:] - 1] if self.by_user else values

    def for_sequences(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for each unit to one for each sequence."""
        return np.repeat(values, np.diff(self.runs), axis=0) if self.by_user else values

    def before(self, values: Floats, at_first: float) -> Floats:
        """The value of the user's sequence before each one."""
        earlier = np.roll(values, 1, axis=0)
        earlier[self.runs[:-1]] = at_first
        return earlier

    def as_given(self, values: Floats) -> Floats:
        """From the order of ``sequences`` back to the caller's."""
        if self._order is None:
            return values
        restored = np.empty_like(values)
        restored[self._order] = values
        return restored

    def observed_cells(self, n_threads: int) -> Indices:
        """The sorted keys of the cells that units of some weight pass through."""
        return self.space.core.observed_cells(self.core, self.weights, n_threads)

    def report(self, unscored: bool = True) -> None:
        """Warn of what the model cannot use."""
        notes = []
        if self.n_unknown:
            first = np.argmax((self.codes == GAP) & (self.sequences.codes != GAP))
            example = self.sequences.states[self.sequences.codes[first]]
            notes.append(
                f"{self.n_unknown:,} events have states that the model does not know, such as "
                f"{example!r} (it knows {self.space.states[0]!r}, ...), and are treated as gaps"
            )
        n_unscored = self.space.core.count_unscored(self.core) if unscored else 0
        if n_unscored:
            notes.append(f"{n_unscored:,} sequences have nothing to score, so they keep the prior")
        if notes:
            warn("; ".join(notes))
