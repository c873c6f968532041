"""How sequences become the DNTM's documents: labels, bands and n-grams."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.arguments import whole_number
from trailmix.base.runtime import LimitError
from trailmix.data.sequences import GAP, DayClock, Label, Sequences

MAX_NGRAM = 128
MAX_LABELS = 2**24
MAX_STEPS = 2**31 - 2
DAY_BANDS = 8


@dataclass(frozen=True)
class Layout:
    """Label ``state * bands + band`` is a state in one part of the day.

    With ``gap_labels``, a gap counts as one more state, the last.
    """

    states: list[Label]
    ngram: int
    stride: int
    bands: int
    gap_labels: bool
    length: int | None  # of every training sequence, where they agree
    clock: DayClock | None

    def __post_init__(self) -> None:
        whole_number("ngram", self.ngram, 1, MAX_NGRAM)
        whole_number("stride", self.stride, 1, MAX_STEPS)
        whole_number("bands", self.bands, 1, self.length or 1)
        if self.n_labels > MAX_LABELS:
            raise LimitError(
                f"{len(self.states):,} states in {self.bands} bands are more than "
                f"{MAX_LABELS:,} labels; merge rare states or use fewer bands"
            )

    @classmethod
    def of(cls, sequences: Sequences, ngram: int, stride: int, bands: int | None) -> Layout:
        """The layout for training on these sequences."""
        if not (sequences.codes != GAP).any():
            raise ValueError("there is nothing to fit: the sequences hold no state")
        shortest, longest = int(sequences.lengths.min()), int(sequences.lengths.max())
        length = longest if shortest == longest else None
        if bands is None:
            bands = min(DAY_BANDS, length) if sequences.clock and length else 1
        if whole_number("bands", bands, 1) > 1 and length is None:
            raise ValueError(
                f"bands={bands} needs sequences of one length, but these have from {shortest:,} "
                f"to {longest:,} steps; use bands=1, or read days with read_days"
            )
        gap_labels = ngram != 1 and bool((sequences.codes == GAP).any())
        return cls(
            list(sequences.states), ngram, stride, bands, gap_labels, length, sequences.clock
        )

    @property
    def n_known(self) -> int:
        """Labels that stand for states."""
        return len(self.states) * self.bands

    @property
    def n_labels(self) -> int:
        return self.n_known + self.bands * self.gap_labels

    def label_names(self) -> list[tuple[Label | None, int]]:
        states = [*self.states, None] if self.gap_labels else [*self.states]
        return [(state, band) for state in states for band in range(self.bands)]

    def band_of_step(self, length: int) -> NDArray[np.int32]:
        return (np.arange(length) * self.bands // length).astype(np.int32)

    def match(self, sequences: Sequences) -> tuple[Sequences, int]:
        """The sequences over these states, and how many events became gaps for want of theirs."""
        if self.bands > 1 and (odd := sequences.lengths[sequences.lengths != self.length]).size:
            raise ValueError(
                f"this model has {self.bands} bands over sequences of {self.length} steps, but a "
                f"sequence has {odd[0]}; use the same slots as in training, or pad it with None"
            )
        if self.clock and sequences.clock and sequences.clock != self.clock:
            raise ValueError(
                f"this model was fitted to days with {self.clock}, but these have "
                f"{sequences.clock}; read them with the same slot and start"
            )
        codes, n_unseen = sequences.codes_for(self.states)
        if n_unseen and not (codes != GAP).any():
            raise ValueError(
                f"none of these states (such as {sequences.states[0]!r}) is known to the model, "
                f"which has states such as {self.states[0]!r}"
            )
        if codes is sequences.codes:
            return sequences, 0
        return sequences._with(codes=codes, states=self.states), n_unseen

    def corpus(self, codes: NDArray[np.int32], offsets: NDArray[np.int64]) -> _core.Corpus:
        """The documents for codes into these states."""
        labels = np.where(codes == GAP, len(self.states), codes) if self.gap_labels else codes
        if self.bands > 1 and self.length:
            banded = labels.reshape(-1, self.length) * np.int32(self.bands)
            banded += self.band_of_step(self.length)
            labels = np.maximum(banded, GAP, out=banded).ravel()
        return _core.Corpus(labels, offsets, self.n_labels, self.n_known, self.ngram, self.stride)
