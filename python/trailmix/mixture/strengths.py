"""How strongly each row of a chain is pulled towards a simpler one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trailmix.mixture.states import Floats, Indices


@dataclass(frozen=True, eq=False)
class Strengths:
    """A number of each kind for each context. docs/methods/mixture.md has the equations."""

    contexts: Indices  # their keys, rising
    back_off: Floats  # of the pooled chain towards shorter contexts; 1 is the usual strength
    smoothing: Floats  # of a cluster towards the pooled chain; 1 is the usual strength
    habits: Floats | None = None  # of a unit's own chain towards its cluster's, in events

    @classmethod
    def fixed(cls, contexts: Indices, smoothing: float) -> Self:
        """What a number for ``smoothing`` means."""
        return cls(contexts, np.ones(len(contexts)), np.full(len(contexts), smoothing))

    def for_contexts(self, contexts: Indices) -> Self:
        """The same for other data, in which a new context gets the median strengths."""
        position = np.searchsorted(self.contexts, contexts).clip(max=len(self.contexts) - 1)
        is_known = self.contexts[position] == contexts

        def carried(values: Floats) -> Floats:
            return np.where(is_known, values[position], np.median(values))

        return replace(
            self,
            contexts=contexts,
            back_off=carried(self.back_off),
            smoothing=carried(self.smoothing),
            habits=None if self.habits is None else carried(self.habits),
        )
