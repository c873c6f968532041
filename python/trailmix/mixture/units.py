"""Sequences in a model's alphabet, grouped into the units that it clusters."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.notices import warn
from trailmix.base.runtime import require_memory
from trailmix.data import weighting
from trailmix.data.labels import Codes
from trailmix.data.sequences import GAP, Sequences
from trailmix.mixture.states import Floats, Indices, StateSpace

# While sequences are copied: an event's code, time and old position, and a sequence's columns.
_BYTES_PER_EVENT = 28
_BYTES_PER_SEQUENCE = 80


def rows_by_user(sequences: Sequences) -> Indices:
    """The position of each copy, user by user.

    A user with no copies at all keeps one of each sequence, so as to be scored like any other.
    """
    _, user = sequences.user_index()
    has_copies = np.bincount(user, sequences.counts) > 0
    repeats = np.where(has_copies[user], sequences.counts, 1)
    n_events = float(repeats.astype(float) @ sequences.lengths)
    require_memory(
        _BYTES_PER_EVENT * n_events + _BYTES_PER_SEQUENCE * int(repeats.sum()),
        f"gathering {repeats.sum():,} sequences by user",
        "take a sample of them, as balance_users('sample') does",
    )
    order = np.argsort(user, kind="stable")
    return np.repeat(order, repeats[order])


def _for_core(
    codes: Codes, sequences: Sequences, space: StateSpace, runs: Indices, edges_as_gaps: bool
) -> _core.Units:
    """With what a model of time needs of each event, and a gap wherever a sequence runs on unseen.

    The core scores no start after a gap, and no end for a sequence that stops at one.
    """
    offsets = sequences.offsets
    bands = space.clock.bands(sequences) if space.clock else np.zeros(0, np.int16)
    waits = space.waits.bins(sequences) if space.waits else np.zeros(0, np.int8)

    gap_before, gap_after = sequences._began_earlier, sequences.unfinished & space.end_state
    if edges_as_gaps and (gap_before.any() or gap_after.any()):
        places = np.append(offsets[:-1][gap_before], offsets[1:][gap_after])
        codes = np.insert(codes, places, GAP)
        bands = np.insert(bands, places, GAP) if len(bands) else bands
        waits = np.insert(waits, places, GAP) if len(waits) else waits
        offsets = offsets + np.append(0, np.cumsum(gap_before.astype(np.int64) + gap_after))
    codes, offsets = np.require(codes, requirements="A"), np.require(offsets, requirements="A")
    return _core.Units(codes, offsets, len(space.states) - space.end_state, runs, bands, waits)


class Units:
    """A unit is what gets a cluster: a sequence or, with ``by="user"``, all those of one user.

    In that case ``sequences`` is reordered so that each user's stand together, with their copies
    written out, and unit i is ``sequences[runs[i]:runs[i + 1]]``.

    ``codes`` has one code for each step of ``sequences``. ``core`` has a gap besides at each start
    or end that was not seen, unless ``edges_as_gaps`` is false.
    """

    def __init__(
        self,
        sequences: Sequences,
        space: StateSpace,
        by: str = "sequence",
        edges_as_gaps: bool = True,
    ) -> None:
        self.space = space
        self.by_user = by == "user"
        self.runs: Indices = np.zeros(0, np.int64)
        self._given = sequences
        self._rows: Indices | None = None  # where each of ``sequences`` is among those given
        if self.by_user:
            _, user = sequences.user_index()
            if (np.diff(user) < 0).any() or (sequences.counts != 1).any():
                self._rows = rows_by_user(sequences)
                user = user[self._rows]
                sequences = sequences._with(counts=sequences.counts.clip(max=1))[self._rows]
            self.runs = np.append(0, np.cumsum(np.bincount(user)))
        self.sequences = sequences
        self.codes, self.n_unknown = sequences.codes_for(space.observable, space.code_of)
        self.core = _for_core(self.codes, sequences, space, self.runs, edges_as_gaps)

    def __len__(self) -> int:
        return len(self.runs) - 1 if self.by_user else len(self.sequences)

    @cached_property
    def given_weights(self) -> Floats:
        """Each unit's weight, on the scale that it came in."""
        return self.one_each(self.sequences.weights, "weights")

    @cached_property
    def sampling_weights(self) -> Floats:
        """How much each copy of a unit counts. The mean of those above zero is one."""
        return weighting.scaled(self.given_weights, self.copies, self.sequences._mean_weight)

    @cached_property
    def copies(self) -> Indices:
        """How many times each unit was observed."""
        return self.one_each(self.sequences.counts, "counts")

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

    def for_given(self, values: Floats) -> Floats:
        """From a value for each unit to one for each of the caller's sequences."""
        return values[self._given.user_index()[1]] if self.by_user else values

    def as_given(self, scores: Floats) -> Floats:
        """From a score for each of ``sequences`` to the caller's, as the mean of their copies."""
        if self._rows is None:
            return scores
        totals = np.bincount(self._rows, scores, len(self._given))
        return totals / self._given.counts.clip(min=1)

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
