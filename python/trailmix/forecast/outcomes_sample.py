"""The prefixes that outcomes are learnt from: a bounded sample, fair to cases that were cut off."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from trailmix.data.labels import GAP, Codes, Label
from trailmix.data.sequences import Sequences
from trailmix.mixture.states import Floats, Indices

# A log gives one prefix in _THINNING, within these limits, so that a fit stays cheap beside it.
_SMALL_SAMPLE = 2**13
_LARGE_SAMPLE = 2**14
_THINNING = 8
_FEWEST_USERS = 100  # with fewer, trees that count evidence in users could hardly split


@dataclass(frozen=True, eq=False)
class Prefixes:
    """Prefix i is the first ``lengths[i]`` steps of ``sequences[cases[i]]``.

    ``codes`` are those of ``sequences`` in a model's alphabet.
    """

    sequences: Sequences
    codes: Codes
    cases: Indices
    lengths: Indices
    is_whole: bool = False  # each sequence is one prefix

    @classmethod
    def whole(cls, sequences: Sequences, codes: Codes) -> Self:
        return cls(sequences, codes, np.arange(len(sequences)), sequences.lengths, is_whole=True)

    def part(self, start: int, stop: int) -> Self:
        """Some of the prefixes of ``whole``, at a cost that follows their own events."""
        if start == 0 and stop >= len(self.cases):
            return self
        sequences = self.sequences
        offsets = sequences.offsets[start : stop + 1]
        events, rows = np.arange(offsets[0], offsets[-1]), self.cases[start:stop]
        fields = sequences._of_events(events) | sequences._of_sequences(rows)
        part = sequences._with(offsets=offsets - offsets[0], **fields)
        return self.whole(part, self.codes[events])

    @property
    def for_core(self) -> tuple[Codes, Indices, Indices, Indices]:
        return self.codes, self.sequences.offsets, self.cases, self.lengths

    @property
    def last_steps(self) -> Indices:
        """Where each prefix stops, among ``codes``."""
        return np.asarray(self.sequences.offsets[self.cases] + self.lengths - 1)

    def heads(self, most_steps: int) -> Sequences:
        """Each prefix as a sequence of its own, cut to its first steps, and with no open end."""
        whole = self.sequences
        lengths = np.minimum(self.lengths, most_steps)
        if self.is_whole and lengths.sum() == len(whole.codes):
            return whole._with(unfinished=np.zeros(len(whole), bool))
        offsets = np.append(0, np.cumsum(lengths))
        distance_moved = whole.offsets[self.cases] - offsets[:-1]
        events = np.repeat(distance_moved, lengths) + np.arange(offsets[-1])
        fields = whole._of_events(events) | whole._of_sequences(self.cases)
        return whole._with(
            **fields | {"offsets": offsets, "unfinished": np.zeros_like(lengths, bool)}
        )


def microseconds(sequences: Sequences) -> Indices:
    assert sequences.times is not None
    return sequences.times.view(np.int64)


def event_bounds(sequences: Sequences) -> tuple[Indices, Indices]:
    """Where each sequence's first and last events are. Each must have one."""
    starts, stops = sequences.offsets[:-1], sequences.offsets[1:]
    if sequences.codes.min(initial=0) != GAP:
        return starts, stops - 1
    events = np.flatnonzero(sequences.codes != GAP)
    return events[np.searchsorted(events, starts)], events[np.searchsorted(events, stops) - 1]


def _follow_up(sequences: Sequences) -> Indices:
    """How long each case was watched: in time if the log's end cut cases off, or else in events."""
    if sequences.times is None:
        return sequences.event_counts
    times = microseconds(sequences)
    firsts, lasts = event_bounds(sequences)
    log_end = times[lasts].max()
    is_event = sequences.codes != GAP
    waits = np.diff(times[is_event])
    waits[np.cumsum(sequences.event_counts)[:-1] - 1] = 0  # from one case to the next
    silences = log_end - times[lasts[sequences.unfinished]]
    if np.median(silences) > waits.max(initial=0):  # they were lost long before the log ended
        return sequences.event_counts
    return np.asarray(np.where(sequences.unfinished, log_end, times[lasts]) - times[firsts])


def completed_weights(follow_up: Indices, unfinished: NDArray[np.bool_], weights: Floats) -> Floats:
    """Weights with which the finished cases stand for all, as in the Kaplan-Meier estimate.

    An unfinished case hands its weight to the cases that were watched for longer (Efron 1967).
    Those that outlast every finished case have nobody to hand it to, and count as they stand.
    """
    is_cut_off = unfinished & (follow_up < follow_up[~unfinished].max())
    order = np.lexsort((is_cut_off, follow_up))
    own = weights[order]
    from_here_on = np.cumsum(own[::-1])[::-1]
    later = np.append(from_here_on[1:], 0)
    growth = np.divide(from_here_on, later, out=np.ones(len(own)), where=is_cut_off[order])
    completed = np.empty(len(own))
    completed[order] = np.where(is_cut_off[order], 0, own * np.cumprod(growth))
    return completed


def sample_prefixes(
    sequences: Sequences, states: list[Label], rng: np.random.Generator
) -> tuple[Prefixes, Codes] | None:
    """Prefixes that all count alike, and the group of each; None if no case is finished.

    A group is a user where there are many, and otherwise one copy of a case.
    """
    is_usable = (sequences.effective_weights() > 0) & (sequences.event_counts > 0)
    is_seen_whole = is_usable & ~sequences._began_earlier
    if (is_seen_whole & ~sequences.unfinished).any():
        is_usable = is_seen_whole
    if not is_usable.all():
        sequences = sequences[is_usable]
    if sequences.unfinished.all():
        return None
    weights = sequences.effective_weights()
    if sequences.unfinished.any():
        weights = completed_weights(_follow_up(sequences), sequences.unfinished, weights)

    # Lay the cases end to end, each as wide as its weight times its length, and draw one point
    # from each of many equal stretches. A point's place in its case gives the copy and the step.
    lengths = sequences.lengths
    n_prefixes = float(sequences.counts.astype(float) @ lengths)
    size = int(min(n_prefixes, np.clip(n_prefixes / _THINNING, _SMALL_SAMPLE, _LARGE_SAMPLE)))
    widths = weights * lengths
    ends = np.cumsum(widths)
    points = (np.arange(size) + rng.random(size)) * (ends[-1] / size)
    drawn = np.searchsorted(ends, np.minimum(points, ends[-1]))
    place = np.clip(1 - (ends[drawn] - points) / widths[drawn], 0, np.nextafter(1, 0))
    copy, place_in_copy = np.divmod(place * sequences.counts[drawn], 1)
    steps = (place_in_copy * lengths[drawn]).astype(np.int64)

    chosen, cases = np.unique(drawn, return_inverse=True)
    sampled = sequences[chosen]
    is_new_group = (np.diff(cases, prepend=-1) != 0) | (np.diff(copy, prepend=-1) != 0)
    groups = np.cumsum(is_new_group) - 1
    if sampled.users is not None and len(sampled.user_index()[0]) >= _FEWEST_USERS:
        groups = sampled.groups()[cases]

    order = np.lexsort((steps, cases, groups))
    order = order[sampled.codes[sampled.offsets[cases] + steps][order] != GAP]
    if not len(order):
        return None
    prefixes = Prefixes(sampled, sampled.codes_for(states)[0], cases[order], steps[order] + 1)
    return prefixes, groups[order].astype(np.int32)
