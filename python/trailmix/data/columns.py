"""The arrays that ``Sequences`` hold, and what can be read straight from them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from trailmix.data import checks, weighting
from trailmix.data.labels import GAP, Label, code_table, encode, label_array
from trailmix.data.recipe import Recipe
from trailmix.data.times import Datetimes, DayClock, Locality, Ties

_CACHED = ("times", "local_times")


class Columns:
    codes: NDArray[np.int32]
    offsets: NDArray[np.int64]
    states: list[Label]
    users: NDArray[Any] | None
    weights: NDArray[np.float64]
    counts: NDArray[np.int64]
    unfinished: NDArray[np.bool_]
    attributes: dict[str, NDArray[Any]]
    clock: DayClock | None
    left_out: dict[str, int]
    recipe: Recipe | None
    # Which sequences lost their first events to ``since``. A model scores no start for them.
    _began_earlier: NDArray[np.bool_]
    _step_labels: tuple[str, ...] | None
    _states_were_listed: bool = False
    # Optional arrays beside ``codes``: "times", and "utc_offsets" in minutes.
    _event_columns: dict[str, NDArray[Any]]
    _locality: Locality
    _ties: Ties = Ties()  # like ``left_out``, it describes the reading, and a slice drops it
    _user_index: tuple[NDArray[Any], NDArray[np.int64]] | None
    # The weights before ``balance_users`` scaled them, if it did.
    _unbalanced_weights: NDArray[np.float64] | None = None
    # The most that ``balance_users`` kept of each user, if these very sequences are its sample.
    _sampled_to: int | None = None
    # The weight that counts as one observation, where a larger whole sets it: a log that these
    # sequences are a part of, or the data that they were resampled from. Otherwise it is the mean.
    _mean_weight: float | None = None
    # What a reader read, which ``write_results`` must not replace.
    _files: tuple[Path, ...] = ()

    def __setstate__(self, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            setattr(self, name, checks.read_only(value) if isinstance(value, np.ndarray) else value)
        self._user_index = None
        for name in _CACHED:
            vars(self).pop(name, None)
        self.states = list(self.states)
        self.attributes = {name: checks.read_only(v) for name, v in self.attributes.items()}

    def _with(self, **changes: Any) -> Self:
        """A copy with some fields replaced, unchecked. It shares the other arrays."""
        other = object.__new__(type(self))
        other.__setstate__(vars(self) | changes)
        return other

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def times(self) -> Datetimes | None:
        """When each of ``codes`` happened, or None. Differences are true durations.

        They are in UTC if the data has a zone or offsets, and otherwise the clock as written.
        """
        stored = self._event_columns.get("times")
        return None if stored is None else checks.read_only(self._locality.instants(stored))

    @cached_property
    def local_times(self) -> Datetimes | None:
        """What the local clock showed at each of ``times``, or None."""
        stored = self._event_columns.get("times")
        if stored is None:
            return None
        utc_offsets = self._event_columns.get("utc_offsets")
        return checks.read_only(self._locality.local(stored, utc_offsets))

    @property
    def step_labels(self) -> tuple[str, ...] | None:
        """What each step is called, if the data says: a column's name, a year or a clock time."""
        if self._step_labels is None and self.clock is not None:
            return tuple(map(self.clock.time, range(self.lengths.max(initial=0))))
        return self._step_labels

    @property
    def ordered(self) -> bool:
        """Whether the order of ``states`` was chosen. Tables and pictures then keep to it."""
        return self._states_were_listed or bool(self.recipe and self.recipe.options.get("states"))

    @property
    def lengths(self) -> NDArray[np.int64]:
        """Steps in each sequence, gaps included."""
        return np.diff(self.offsets)

    @property
    def event_counts(self) -> NDArray[np.int64]:
        """Steps in each sequence that are not gaps."""
        gaps_before = np.searchsorted(np.flatnonzero(self.codes == GAP), self.offsets)
        return np.diff(self.offsets - gaps_before)

    def effective_weights(self) -> NDArray[np.float64]:
        """How much each sequence counts: its count, times its weight over the mean weight."""
        return weighting.scaled(self.weights, self.counts, self._mean_weight) * self.counts

    def user_index(self) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """The distinct users, and each sequence's position among them."""
        if self.users is None:
            raise ValueError("these sequences have no users; pass users=, or user= to the reader")
        if self._user_index is None:
            if self.users.dtype == object:
                codes, labels = encode(self.users, "users")
                users, positions = label_array(labels), codes.astype(np.int64)
            else:
                users, positions = np.unique(self.users, return_inverse=True)
            self._user_index = checks.read_only(users), checks.read_only(positions)
        return self._user_index

    def groups(self) -> NDArray[np.int64]:
        """Each sequence's independent unit, numbered from 0, for splitting and resampling.

        One user's sequences resemble each other, so the unit is the user where there are several
        users. Otherwise it is the sequence itself, whose copies are independent too.
        """
        if self.users is not None:
            users, positions = self.user_index()
            if len(users) > 1:
                return positions
        return np.arange(len(self))

    def codes_for(
        self, states: Sequence[Label], code_of: Mapping[Label, int] | None = None
    ) -> tuple[NDArray[np.int32], int]:
        """The codes in another alphabet, matched by label, and how many events it lacks.

        Those events become gaps. ``code_of`` is the position of each of ``states``, if at hand.
        """
        if len(states) == len(self.states) and list(states) == self.states:
            return self.codes, 0
        codes = code_table(self.states, code_of or states)[self.codes]
        return codes, int(np.count_nonzero(codes == GAP) - np.count_nonzero(self.codes == GAP))
