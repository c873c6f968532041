"""The one data type that every model takes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import EllipsisType
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy import pandas as pd

from trailmix.base.arguments import RandomState, generator, one_of, real_number, whole_number
from trailmix.data import checks, display
from trailmix.data.columns import Columns
from trailmix.data.labels import GAP as GAP
from trailmix.data.labels import Label as Label
from trailmix.data.labels import code_table, encode
from trailmix.data.times import DayClock as DayClock
from trailmix.data.times import Locality, Ties, checked_times, flattened_times
from trailmix.data.weighting import row_of_each_copy

type Attributes = Mapping[str, ArrayLike] | pd.DataFrame
type Selection = slice | Sequence[Any] | NDArray[Any] | pd.Series[Any]


class Sequences(Columns):
    """Sequences of labels, held as integer codes into ``states``; a gap has code -1.

    The arrays are read-only, and methods return new objects. ``left_out`` counts what a reader or
    a filter dropped, by reason. ``recipe`` says how a reader made the sequences, if one did.

    Args:
        sequences: Lists of labels, which are strings or integers. None, NaN and "" are gaps,
            which no transition crosses.
        states: Fixes the alphabet and its order.
        users: One label a sequence.
        weights: A sampling weight for each sequence, as in a survey. Only their ratios matter.
        attributes: Columns with one value a sequence, as a dict or a data frame.
        counts: How many times each sequence was observed. A count of 3 means three copies.
        times: Lists of datetimes or ISO text, with one for each label, in order of time.
        unfinished: True for each sequence that is still under way. A model with an end state
            gives it no end.
        step_labels: A name for each step, such as its month, for axes and tables.

    Example:
        >>> seqs = Sequences([["home", "work"], ["home"]], users=["ann", "bob"])
        >>> seqs.codes.tolist(), seqs.offsets.tolist()
        ([0, 1, 0], [0, 2, 3])
    """

    def __init__(
        self,
        sequences: Iterable[Iterable[Label | None]],
        states: Sequence[Label] | None = None,
        users: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        attributes: Attributes | None = None,
        *,
        counts: ArrayLike | None = None,
        times: Iterable[Iterable[Any]] | None = None,
        unfinished: ArrayLike | None = None,
        step_labels: Sequence[Label] | None = None,
    ) -> None:
        labels, offsets = checks.flattened(sequences)
        codes, found = encode(labels, "labels")
        if states is not None:
            states = checks.checked_states(states)
            table = code_table(found, states)
            unknown = np.flatnonzero(table[:-1] == GAP)
            if unknown.size:
                raise ValueError(
                    f"the label {found[unknown[0]]!r} is not in states; add it, or leave states out"
                )
            codes, found = table[codes], states
        flat_times = None if times is None else flattened_times(times, offsets)
        made = self.from_codes(
            codes, offsets, found, users, weights, attributes, counts=counts, times=flat_times,
            unfinished=unfinished, step_labels=step_labels,
        )  # fmt: skip
        self.__setstate__(vars(made) | {"_states_were_listed": states is not None})

    @classmethod
    def from_codes(
        cls,
        codes: ArrayLike,
        offsets: ArrayLike,
        states: Sequence[Label],
        users: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        attributes: Attributes | None = None,
        *,
        counts: ArrayLike | None = None,
        times: ArrayLike | None = None,
        unfinished: ArrayLike | None = None,
        step_labels: Sequence[Label] | None = None,
        clock: DayClock | None = None,
        left_out: Mapping[str, int] | None = None,
    ) -> Self:
        """Make sequences from flat arrays, which are copied.

        Args:
            codes: Positions in ``states``, or -1 for a gap, of all sequences end to end.
            offsets: Sequence i is ``codes[offsets[i]:offsets[i + 1]]``.
            times: One for each of ``codes``.
            clock: For sequences that are days of time slots.

        The other arguments are those of ``Sequences``.
        """
        states = checks.checked_states(states)
        codes = checks.checked_codes(codes, len(states))
        offsets = checks.checked_offsets(offsets, len(codes))
        count = len(offsets) - 1
        event_columns, locality = {}, Locality()
        if times is not None:
            event_columns["times"], locality = checked_times(times, codes, offsets)
        return cls.__new__(cls)._with(
            codes=codes,
            offsets=offsets,
            states=states,
            users=None if users is None else checks.checked_users(users, count),
            weights=checks.checked_weights(weights, count),
            counts=checks.checked_counts(counts, count),
            attributes={} if attributes is None else checks.checked_attributes(attributes, count),
            unfinished=checks.checked_flags("unfinished", unfinished, count),
            _began_earlier=np.zeros(count, bool),
            _step_labels=checks.checked_step_labels(step_labels, offsets),
            clock=clock,
            left_out={reason: int(n) for reason, n in (left_out or {}).items() if n},
            recipe=None,
            _event_columns=event_columns,
            _locality=locality,
        )

    @property
    def shape(self) -> tuple[int]:
        """(n,). Without it, scikit-learn's folds would be lists, with no users or weights."""
        return (len(self),)

    def __iter__(self) -> Iterator[list[Label | None]]:
        return (self[i] for i in range(len(self)))

    @overload
    def __getitem__(self, which: int | np.integer[Any]) -> list[Label | None]: ...
    @overload
    def __getitem__(self, which: Selection) -> Self: ...
    def __getitem__(self, which: int | np.integer[Any] | Selection) -> list[Label | None] | Self:
        """One sequence's labels, or the sequences that a slice, a mask or positions pick."""
        if isinstance(which, tuple) and len(which) == 2 and isinstance(which[1], EllipsisType):
            which = which[0]  # scikit-learn asks for X[rows, ...]
        if isinstance(which, int | np.integer):
            if not -len(self) <= which < len(self):
                raise IndexError(f"there is no sequence {which}: there are {len(self):,}")
            i = int(which) % len(self)
            codes = self.codes[self.offsets[i] : self.offsets[i + 1]]
            return [None if code == GAP else self.states[code] for code in codes.tolist()]
        if isinstance(which, slice):
            return self._take(np.arange(*which.indices(len(self))))
        picks = np.asarray(which)
        if picks.ndim != 1 or (picks.size and picks.dtype.kind not in "biu"):
            raise IndexError(
                f"pick sequences by a position, a slice, a mask or positions, not {which!r:.60}"
            )
        return self._take(np.arange(len(self))[picks if picks.size else []])

    def _take(self, rows: NDArray[np.int64]) -> Self:
        """The sequences at these positions. Every slice, filter and split comes through here."""
        all_lengths = self.lengths
        lengths = all_lengths[rows]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        if (rows[1:] > rows[:-1]).all():  # a mask takes a byte an event, and positions eight
            chosen = np.zeros(len(self), bool)
            chosen[rows] = True
            events = np.repeat(chosen, all_lengths)
        else:
            distance_moved = self.offsets[rows] - offsets[:-1]
            new_positions = np.arange(int(offsets[-1]))
            distances = np.repeat(distance_moved, lengths)
            events = distances + new_positions
        return self._with(
            offsets=offsets,
            left_out={},
            _ties=Ties(),
            _sampled_to=None,
            **self._of_events(events),
            **self._of_sequences(rows),
        )

    def _of_events(self, which: NDArray[Any]) -> dict[str, Any]:
        """Every field that has one value an event, cut down to some of the events."""
        columns = {name: values[which] for name, values in self._event_columns.items()}
        return {"codes": self.codes[which], "_event_columns": columns}

    def _of_sequences(self, which: NDArray[Any]) -> dict[str, Any]:
        """Every field that has one value a sequence, cut down to some of the sequences."""
        unbalanced = self._unbalanced_weights
        return {
            "_unbalanced_weights": None if unbalanced is None else unbalanced[which],
            "users": None if self.users is None else self.users[which],
            "weights": self.weights[which],
            "counts": self.counts[which],
            "unfinished": self.unfinished[which],
            "_began_earlier": self._began_earlier[which],
            "attributes": {name: values[which] for name, values in self.attributes.items()},
        }

    def _without(self, dropped: Mapping[str, NDArray[np.bool_]]) -> Self:
        """Drop sequences, and count each under the first reason that applies to it."""
        keep, left_out = np.ones(len(self), bool), dict(self.left_out)
        for reason, mask in dropped.items():
            count = int(self.counts[mask & keep].sum())
            if count:
                left_out[reason] = left_out.get(reason, 0) + count
            keep &= ~mask
        return self[keep]._with(left_out=left_out, _ties=self._ties)

    def _of_copies(self, rows: NDArray[np.int64]) -> Self:
        """The sequences at these positions, each with the number of times that it is listed."""
        counts = np.bincount(rows, minlength=len(self))
        return self._with(counts=counts)[counts > 0]

    def __repr__(self) -> str:
        return display.summary(self)

    def to_frame(self) -> pd.DataFrame:
        """The sequences as a table with one row a step.

        Returns:
            The columns sequence, user, step, state (missing at a gap), time, local_time, weight,
            count and unfinished, and then the attributes. ``user``, ``time`` and the last three
            appear where there are any, and ``local_time`` where the data has a zone or offsets. An
            attribute that has the name of one of these columns gets an underscore after it.
        """
        return display.frame(self)

    def filter(self, min_length: int = 0, min_user_events: int = 0) -> Self:
        """Drop users with too few events in all, then sequences with too few. Gaps don't count.

        The ``recipe`` does not record a filter, so new data keeps all of its users.

        Args:
            min_length: The fewest events of a sequence that is kept.
            min_user_events: The fewest events of a user who is kept.

        Returns:
            The remaining sequences, whose ``left_out`` counts the others.
        """
        events, dropped = self.event_counts, {}
        if whole_number("min_user_events", min_user_events, 0):
            user = self.user_index()[1]
            reason = f"sequences of users with fewer than {min_user_events:,} events"
            dropped[reason] = (
                np.bincount(user, events * self.counts.astype(float))[user] < min_user_events
            )
        too_short = events < whole_number("min_length", min_length, 0)
        dropped[f"sequences of fewer than {min_length:,} events"] = too_short
        return self._without(dropped)

    def balance_users(
        self, method: Literal["weight", "sample"] = "weight", random_state: RandomState = None
    ) -> Self:
        """Stop active users from dominating. Me is the median number of sequences a user.

        "sample" keeps at most Me (rounded down) random sequences of each user. "weight" keeps
        them all, and multiplies each weight by min(1, Me / its user's sequences). Both start
        from the weights as they were before any balancing, so a second call does not compound.
        Each copy counts as a sequence.
        """
        one_of("method", method, ("weight", "sample"))
        user = self.user_index()[1]
        sizes = np.bincount(user, self.counts).astype(np.int64)  # each user's sequences
        median = float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0
        median = self._sampled_to or median  # sampling can lower the median
        weights = self.weights if self._unbalanced_weights is None else self._unbalanced_weights
        if method == "weight":
            balanced = weights * np.minimum(1, median / np.maximum(sizes[user], 1))
            return self._with(weights=balanced, _unbalanced_weights=weights)

        shuffled = generator(random_state).permutation(row_of_each_copy(self.counts))
        by_user = shuffled[np.argsort(user[shuffled], kind="stable")]
        rank = np.arange(len(by_user)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        kept = by_user[rank < int(median)]
        dropped = {f"sequences beyond {int(median):,} a user": len(by_user) - len(kept)}
        left_out = dict(Counter(self.left_out) + Counter(dropped))
        unbalanced = self._with(weights=weights, _unbalanced_weights=None)
        sample = unbalanced._of_copies(kept)
        return sample._with(left_out=left_out, _ties=self._ties, _sampled_to=int(median))

    def split(self, test_size: float = 0.2, random_state: RandomState = None) -> tuple[Self, Self]:
        """Split at random, keeping each user's sequences together.

        Without users, the copies of a sequence are shared out one by one.

        Args:
            test_size: The test set's share of the users, or of the sequences if there are none.
            random_state: A seed or a generator.

        Returns:
            The training set and the test set.
        """
        if real_number("test_size", test_size, 0, 1) in (0, 1):
            raise ValueError(f"test_size must be a share between 0 and 1, not {test_size!r}")
        count = int(self.counts.sum()) if self.users is None else len(self.user_index()[0])
        if count < 2:
            units = "sequences" if self.users is None else "users"
            raise ValueError(
                f"a split needs at least 2 {units}, not {count}; to split one user's sequences, "
                "slice them, as in sequences[:20] and sequences[20:]"
            )
        n_test = min(max(round(test_size * count), 1), count - 1)
        rng = generator(random_state)
        if self.users is None:
            rows = row_of_each_copy(self.counts)
            in_test = rng.permutation(count) < n_test
            return self._of_copies(rows[~in_test]), self._of_copies(rows[in_test])
        in_test = (rng.permutation(count) < n_test)[self.groups()]
        return self[~in_test], self[in_test]


def as_sequences(data: Sequences | Iterable[Iterable[Label | None]]) -> Sequences:
    """Models also take plain lists of lists."""
    return data if isinstance(data, Sequences) else Sequences(data)
