"""The one data type that every model takes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Label: TypeAlias = str | int
GAP = -1


@dataclass(frozen=True)
class DayClock:
    """The wall clock of sequences that are days: slot i starts at ``start + i * slot`` minutes."""

    slot: float
    start: float = 0.0


class Sequences:
    """Sequences of labels, held as integer codes into ``states``; a gap has code -1."""

    codes: NDArray[np.int32]
    offsets: NDArray[np.int64]
    states: list[Label]
    users: NDArray[Any] | None
    weights: NDArray[np.float64]
    attributes: dict[str, NDArray[Any]]
    clock: DayClock | None
    left_out: dict[str, int]

    def __init__(
        self,
        sequences: Iterable[Iterable[Label | None]],
        states: Sequence[Label] | None = None,
        users: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        attributes: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        rows = [list(row) for row in sequences]
        flat = list(chain.from_iterable(rows))
        if states is None:
            states = sorted({label for label in flat if label is not None})
        code_of: dict[Label | None, int] = {None: GAP} | {s: i for i, s in enumerate(states)}
        codes = np.fromiter(map(code_of.__getitem__, flat), np.int32, len(flat))
        offsets = np.cumsum([0, *map(len, rows)])
        vars(self).update(vars(self.from_codes(codes, offsets, states, users, weights, attributes)))

    @classmethod
    def from_codes(
        cls,
        codes: ArrayLike,
        offsets: ArrayLike,
        states: Sequence[Label],
        users: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        attributes: Mapping[str, ArrayLike] | None = None,
        *,
        clock: DayClock | None = None,
        left_out: Mapping[str, int] | None = None,
    ) -> Self:
        """Sequence i is ``codes[offsets[i]:offsets[i + 1]]``."""
        self = cls.__new__(cls)
        self.codes = np.ascontiguousarray(codes, np.int32)
        self.offsets = np.ascontiguousarray(offsets, np.int64)
        self.states = list(states)
        self.users = None if users is None else np.asarray(users)
        self.weights = np.ones(len(self)) if weights is None else np.array(weights, np.float64)
        self.attributes = {name: np.asarray(v) for name, v in (attributes or {}).items()}
        self.clock = clock
        self.left_out = dict(left_out or {})
        return self

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[list[Label | None]]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, which: Any) -> Any:
        if isinstance(which, int | np.integer):
            i = range(len(self))[which]
            codes = self.codes[self.offsets[i] : self.offsets[i + 1]]
            return [None if code == GAP else self.states[code] for code in codes.tolist()]
        rows = np.arange(len(self))[which]
        lengths = self.lengths[rows]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        events = np.repeat(self.offsets[rows] - offsets[:-1], lengths) + np.arange(offsets[-1])
        return self.from_codes(
            self.codes[events],
            offsets,
            self.states,
            None if self.users is None else self.users[rows],
            self.weights[rows],
            {name: values[rows] for name, values in self.attributes.items()},
            clock=self.clock,
        )

    @property
    def lengths(self) -> NDArray[np.int64]:
        """Steps in each sequence, gaps included."""
        return np.diff(self.offsets)

    def user_index(self) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """The distinct users, and each sequence's position among them."""
        if self.users is None:
            raise ValueError("these sequences have no users; pass users=, or user= to the reader")
        return np.unique(self.users, return_inverse=True)

    def codes_for(self, states: Sequence[Label]) -> tuple[NDArray[np.int32], int]:
        """The codes in another alphabet, matched by label, and how many events it lacks.

        Those events become gaps.
        """
        if list(states) == self.states:
            return self.codes, 0
        code_of = {label: code for code, label in enumerate(states)}
        table = np.array([*(code_of.get(label, GAP) for label in self.states), GAP], np.int32)
        codes = table[self.codes]
        return codes, int(np.count_nonzero(codes == GAP) - np.count_nonzero(self.codes == GAP))


def as_sequences(data: "Sequences | Iterable[Iterable[Label | None]]") -> Sequences:
    """Models also take plain lists of lists."""
    return data if isinstance(data, Sequences) else Sequences(data)
