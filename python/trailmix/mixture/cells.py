"""Contexts and cells as integer keys, one digit a symbol (see cpp/mixture/keys.hpp)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trailmix import _core
from trailmix.base.runtime import LimitError
from trailmix.data.sequences import Label

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]

END = "<end>"
OTHER, START, AFTER_GAP, FIRST_STATE = 0, 1, 2, 3


def distinct(*keys: ArrayLike) -> Indices:
    """The sorted union. Sorting is several times faster here than ``np.unique``'s hashing."""
    joined = np.sort(np.concatenate([np.asarray(part, np.int64) for part in keys]))
    return joined[np.diff(joined, prepend=-1) > 0]


@dataclass(frozen=True)
class Grammar:
    """What a chain can see and predict. The end state, if any, is the last of ``states``."""

    states: tuple[Label, ...]
    order: int = 1
    end_state: bool = False

    @classmethod
    def of(cls, observable: Sequence[Label], order: int, end_state: bool) -> Self:
        if end_state and END in observable:
            raise ValueError(f"the data has a state {END!r}, the end state's name; rename it")
        if not observable:
            raise ValueError("the sequences hold no states, so there is nothing to fit")
        return cls((*observable, END) if end_state else tuple(observable), order, end_state)

    def __post_init__(self) -> None:
        if self.order > (highest := 63 // self.bits - 1):
            raise LimitError(
                f"order={self.order} is past the limit of {highest} for {len(self.states):,} "
                "states; lower the order or merge states"
            )

    @property
    def bits(self) -> int:
        return (len(self.states) + FIRST_STATE - 1).bit_length()

    @property
    def core(self) -> _core.Grammar:
        return _core.Grammar(len(self.states), self.order, self.end_state)

    @property
    def observable(self) -> list[Label]:
        return list(self.states[:-1] if self.end_state else self.states)

    @property
    def symbols(self) -> Indices:
        """Each state's digit, which is also the context of that state alone."""
        return np.arange(len(self.states), dtype=np.int64) + FIRST_STATE

    def symbol(self, label: Label) -> int:
        if label not in self.states:
            shown = ", ".join(map(repr, self.states[:12])) + ", ..." * (len(self.states) > 12)
            raise ValueError(f"{label!r} is not one of the states: {shown}")
        return self.states.index(label) + FIRST_STATE

    def cells(self, pairs: Iterable[Sequence[Label]]) -> Indices:
        """The keys of (from, to) transitions."""
        return np.array([self.symbol(a) << self.bits | self.symbol(b) for a, b in pairs], np.int64)

    def newest(self, keys: Indices, digits: int | Indices = 1) -> Indices:
        return keys & ~(np.int64(-1) << (self.bits * digits))

    def length(self, keys: Indices) -> Indices:
        """The number of digits."""
        return np.searchsorted(1 << (self.bits * np.arange(self.order + 1)), keys, side="right")

    def shortened(self, keys: Indices) -> Indices:
        """Without the oldest symbol."""
        return self.newest(keys, np.maximum(self.length(keys) - 1, 0))

    def with_others(self, cells: Indices) -> Indices:
        """The cells, and each of their rows' cell for all other states, sorted."""
        return distinct(cells, cells - self.newest(cells))

    def names(self, keys: Indices, digit: int) -> NDArray[np.object_]:
        """The label of one digit of each key, counted from the newest; None where there is none."""
        labels = np.array([None, "<start>", "<gap>", *self.states], object)
        return labels[self.newest(keys >> (self.bits * digit))]


class Tree:
    """Sorted cells in rows. Each row starts with its cell for all other states, and each cell
    has a parent: the same next state after the context without its oldest symbol."""

    def __init__(self, grammar: Grammar, keys: Indices) -> None:
        self.grammar = grammar
        self.keys = keys
        self.is_other = grammar.newest(keys) == OTHER
        self.starts = np.flatnonzero(self.is_other)
        self.row = np.cumsum(self.is_other) - 1
        self.contexts = keys[self.starts] >> grammar.bits

    @classmethod
    def around(cls, grammar: Grammar, cells: Indices) -> Self:
        """The smallest tree with these cells, a row for the start and one for each state."""
        levels = [cells, grammar.symbols, np.append(grammar.symbols, START) << grammar.bits]
        for _ in range(grammar.order - 1):
            levels.append(cells := distinct(grammar.shortened(cells)))
        return cls(grammar, grammar.with_others(np.concatenate(levels)))

    @cached_property
    def parent(self) -> Indices:
        return self.find(self.grammar.shortened(self.keys))

    @cached_property
    def levels(self) -> list[slice]:
        """The cells of the empty context, of contexts of one symbol, and so on."""
        longer = 1 << (self.grammar.bits * np.arange(1, self.grammar.order + 1))
        cuts = [0, *np.searchsorted(self.keys, longer).tolist(), len(self.keys)]
        return [slice(cuts[i], cuts[i + 1]) for i in range(len(cuts) - 1)]

    def find(self, keys: Indices) -> Indices:
        return np.searchsorted(self.keys, keys)

    def row_of(self, contexts: Indices) -> Indices:
        """The row of each context's longest listed suffix."""
        rows = np.searchsorted(self.contexts, contexts).clip(max=len(self.contexts) - 1)
        if (missing := self.contexts[rows] != contexts).any():
            rows[missing] = self.row_of(self.grammar.shortened(contexts[missing]))
        return rows

    def row_sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts, axis=0)

    def unlisted(self, chances: Floats) -> Floats:
        """By row, what is left of one after the chances of the states that it lists."""
        left = np.maximum(1 - (self.row_sums(chances) - chances[self.starts]), 0)
        left[np.diff(self.starts, append=len(self.keys)) > len(self.grammar.states)] = 0
        return left

    def with_shorter(self, counts: Floats) -> Floats:
        """The counts, with those of longer contexts added to each shorter one."""
        counts = counts.copy()
        for level in self.levels[:0:-1]:
            counts[: level.start] += np.bincount(self.parent[level], counts[level], level.start)
        return counts
