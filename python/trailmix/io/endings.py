"""Which sequences are unfinished, by their last states."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from trailmix.data.labels import GAP, Label
from trailmix.data.sequences import Sequences
from trailmix.io.ordering import listed_states, places_in


@dataclass(frozen=True)
class Endings:
    """The states in which a sequence is over, or else those in which it is not."""

    final_states: list[Label]
    open_states: list[Label]

    @classmethod
    def of(cls, final_states: Any, open_states: Any) -> Self:
        if final_states is not None and open_states is not None:
            raise ValueError("pass final_states= or open_states=, not both")
        return cls(
            listed_states("final_states", final_states), listed_states("open_states", open_states)
        )

    @property
    def argument(self) -> str:
        return "final_states" if self.final_states else "open_states"

    @property
    def states(self) -> list[Label]:
        return self.final_states or self.open_states

    def mark(self, sequences: Sequences) -> Sequences:
        """Add the sequences that stop in a state that is not final to the unfinished ones."""
        if not self.states:
            return sequences
        last_codes = np.where(
            sequences.lengths > 0, sequences.codes[sequences.offsets[1:] - 1], GAP
        )
        is_listed = places_in(self.states, sequences.states)[last_codes] != GAP
        is_open = ~is_listed if self.final_states else is_listed
        return sequences._with(unfinished=sequences.unfinished | is_open)
