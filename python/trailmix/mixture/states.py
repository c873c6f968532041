"""What a chain can see and predict, and labels for the core's keys.

A *context* is the last ``order`` symbols, and a *cell* is a context and the state that follows it.
A symbol is a state's code or one of the markers below. The core packs symbols into one integer,
a *key*, which Python only passes around.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trailmix import _core
from trailmix.base.runtime import LimitError
from trailmix.data.labels import GAP, Codes, Label
from trailmix.mixture.timing import Clock, Waits

type Floats = NDArray[np.float64]
type Indices = NDArray[np.int64]

END = "<end>"
START = _core.START
NO_SYMBOL = _core.NO_SYMBOL  # fills the front of a short context
_STATES_SHOWN = 12


@dataclass(frozen=True)
class StateSpace:
    """The end state, if there is one, is the last of ``states``."""

    states: tuple[Label, ...]
    order: int = 1
    end_state: bool = False
    clock: Clock | None = None
    waits: Waits | None = None

    @classmethod
    def of(cls, observable: Sequence[Label], order: int, end_state: bool) -> Self:
        if end_state and END in observable:
            raise ValueError(f"the data has a state {END!r}, the end state's name; rename it")
        if not observable:
            raise ValueError("the sequences hold no states, so there is nothing to fit")
        states = (*observable, END) if end_state else tuple(observable)
        return cls(states, order, end_state)

    def __post_init__(self) -> None:
        highest = _core.StateSpace.highest_order(len(self.states), self._timing)
        if self.order > highest:
            raise LimitError(
                f"order={self.order} is past the limit of {highest} for {len(self.states):,} "
                "states; lower the order or merge states"
            )

    @property
    def core(self) -> _core.StateSpace:
        return _core.StateSpace(len(self.states), self.order, self.end_state, self._timing)

    @property
    def _timing(self) -> _core.Timing:
        return _core.Timing(
            n_bands=self.clock.n_bands if self.clock else 0,
            steps_per_band=self.clock.steps_per_band if self.clock else 0,
            n_wait_bins=self.waits.n_bins if self.waits else 0,
        )

    @property
    def plain(self) -> Self:
        """The space of the moves alone. A cell without time has the same key in both."""
        return replace(self, order=max(self.order, 1), clock=None, waits=None)

    @property
    def observable(self) -> list[Label]:
        return list(self.states[:-1] if self.end_state else self.states)

    @cached_property
    def code_of(self) -> dict[Label, int]:
        """The code of each observable state. Kept, so that a short sequence is recoded quickly."""
        return {label: code for code, label in enumerate(self.observable)}

    def code(self, label: Label) -> int:
        if label not in self.states:
            shown = ", ".join(map(repr, self.states[:_STATES_SHOWN]))
            more = ", ..." if len(self.states) > _STATES_SHOWN else ""
            raise ValueError(f"{label!r} is not one of the states: {shown}{more}")
        return self.states.index(label)

    def keys(self, symbols: ArrayLike) -> Indices:
        """The key of each row of symbols, which come oldest first."""
        return self.core.encode(np.ascontiguousarray(symbols, np.int32))

    def symbols(self, keys: Indices) -> Codes:
        """The symbols of cells, a row each. The last column is the next state, or a wait's bin."""
        return self.core.decode(keys)

    def is_wait(self, keys: Indices) -> NDArray[np.bool_]:
        return np.asarray(self.core.bands(keys) == (self.clock.n_bands if self.clock else 0))

    def transition_keys(self, pairs: Iterable[Sequence[Label]]) -> Indices:
        """The keys of (from, to) pairs of labels."""
        codes = [[self.code(source), self.code(target)] for source, target in pairs]
        return self.keys(np.reshape(codes, (-1, 2)))

    def labels(self, symbols: Codes) -> NDArray[np.object_]:
        """States' labels, ``"<start>"`` and ``"<gap>"``; None where there is no symbol."""
        table = np.full(len(self.states) - NO_SYMBOL, None, object)
        table[: len(self.states)] = self.states
        table[[START, GAP]] = "<start>", "<gap>"  # negative, so they count from the end
        return np.asarray(table[symbols])
