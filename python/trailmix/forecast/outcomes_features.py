"""What the forests are told of a case so far, with each feature cut into bins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.archive import Archive
from trailmix.data.labels import GAP, Codes
from trailmix.forecast.outcomes_sample import Prefixes, event_bounds, microseconds
from trailmix.mixture.fitted import Fitted
from trailmix.mixture.states import Floats, Indices
from trailmix.mixture.units import Units

type Bins = NDArray[np.uint8]

TIME_FEATURES = 3  # the last columns, where there are times
MAIN_STATES = 32  # these have their visits counted, and a forest each as goals
_LAST_BIN = _core.N_BINS - 1
_FEWEST_SIGHTINGS = 10  # of a state, to tell from them how early in a case it comes
_MOST_CLUSTERS = 12  # the largest, whose posteriors are features
_POSTERIOR_STEPS = 64  # a case's first steps tell its cluster; more would cost their square


@dataclass(frozen=True, eq=False)
class Description:
    """A row for each prefix."""

    bins: Bins
    last_states: Codes  # GAP where there is no known event
    elapsed: Floats  # microseconds from the first event to the last; zero without times


@dataclass(frozen=True, eq=False)
class Features:
    """The features are the last two states and the first, the visits to each main state, the
    posterior of each cluster, and the *amounts*: the number of events and, if there are times, the
    time elapsed, the last wait and the mean wait.

    Attributes:
        state_bins: A bin for each state. The main states have the first ones to themselves.
        edges: For each amount, where its bins meet.
    """

    state_bins: Codes
    edges: Floats

    @property
    def n_main(self) -> int:
        return min(len(self.state_bins), MAIN_STATES)

    @property
    def has_times(self) -> bool:
        return len(self.edges) > 1

    def without_times(self) -> Self:
        """The features that need no times. They are the first columns."""
        return replace(self, edges=self.edges[:1])

    @classmethod
    def learn(cls, prefixes: Prefixes, n_states: int, goals: Sequence[int]) -> Self:
        """``goals`` are the codes of states that should be main ones, however rare they are."""
        unbinned = cls(_state_bins(prefixes, n_states, goals), np.zeros((1, _LAST_BIN)))
        _, landmarks = unbinned._pasts(prefixes)
        amounts = _amounts(prefixes, landmarks, prefixes.sequences.times is not None)
        ranks = np.arange(1, _core.N_BINS) * len(landmarks) // _core.N_BINS
        return replace(unbinned, edges=np.ascontiguousarray(np.sort(amounts)[:, ranks]))

    def describe(self, prefixes: Prefixes, mixture: Fitted, n_threads: int) -> Description:
        of_states, landmarks = self._pasts(prefixes)
        amounts = _amounts(prefixes, landmarks, self.has_times)
        of_amounts = [
            edges.searchsorted(row) for edges, row in zip(self.edges, amounts, strict=True)
        ]
        of_clusters = np.rint(_posteriors(prefixes, mixture, n_threads) * _LAST_BIN)
        columns: list[NDArray[Any]] = [of_states, of_clusters, np.transpose(of_amounts)]
        bins = np.concatenate(columns, axis=1, dtype=np.uint8, casting="unsafe")
        last_states = _at(prefixes.codes, landmarks[:, 1], GAP)
        return Description(bins, last_states, amounts[1] if self.has_times else 0 * amounts[0])

    def _pasts(self, prefixes: Prefixes) -> tuple[Bins, Indices]:
        return _core.describe_pasts(*prefixes.for_core, self.state_bins, self.n_main)

    def to_arrays(self) -> dict[str, NDArray[np.generic]]:
        return {"outcomes.state_bins": self.state_bins, "outcomes.edges": self.edges}

    @classmethod
    def from_archive(cls, archive: Archive, n_states: int) -> Self:
        return cls(
            archive.array("outcomes.state_bins", np.int32, n_states),
            archive.array("outcomes.edges", np.float64, None, _LAST_BIN),
        )


def _at[T: np.generic](values: NDArray[T], positions: Indices, otherwise: int) -> NDArray[T]:
    """The values at some positions, of which -1 is none."""
    found = np.full(positions.shape, otherwise, values.dtype)
    found[positions >= 0] = values[positions[positions >= 0]]
    return found


def _amounts(prefixes: Prefixes, landmarks: Indices, with_times: bool) -> Floats:
    """A row for each amount, and a column for each prefix."""
    n_events = landmarks[:, 0]
    if not with_times:
        return n_events[None].astype(float)
    last, previous, first = _at(microseconds(prefixes.sequences), landmarks[:, 1:], 0).T
    elapsed = last - first
    last_wait = np.where(n_events > 1, last - previous, 0)
    return np.array([n_events, elapsed, last_wait, elapsed / np.maximum(n_events - 1, 1)])


def _posteriors(prefixes: Prefixes, mixture: Fitted, n_threads: int) -> Floats:
    """The chance of each cluster given the prefix alone, which has not ended."""
    if len(mixture.weights) == 1:
        return np.zeros((len(prefixes.cases), 0))
    units = Units(prefixes.heads(_POSTERIOR_STEPS), mixture.space)
    posteriors, _ = mixture.chains.core.forward(
        units.core, mixture.log_priors(units), finished=False, posteriors=True, n_threads=n_threads
    )
    return np.nan_to_num(posteriors[:, :_MOST_CLUSTERS])


def _state_bins(prefixes: Prefixes, n_states: int, goals: Sequence[int]) -> Codes:
    """The main states are the goals, and then those that are common or that end many cases.

    The others share the remaining bins, by how near to the end of a case they tend to come.
    """
    sequences = prefixes.sequences
    last_events = event_bounds(sequences)[1][prefixes.cases]

    def by_state(steps: Indices, values: Floats | None = None) -> Floats:
        return np.bincount(prefixes.codes[steps] + 1, values, n_states + 1)[1:].astype(float)

    sightings = by_state(prefixes.last_steps)
    importance = sightings + by_state(last_events)
    importance[list(goals)] = np.inf
    main, others = np.split(np.argsort(-importance, kind="stable"), [MAIN_STATES])
    bins = np.full(n_states, MAIN_STATES, np.int32)  # the bin of states that were hardly seen
    bins[main] = np.arange(len(main))

    seen = others[sightings[others] >= _FEWEST_SIGHTINGS]
    steps_left = np.log1p(last_events - prefixes.last_steps)
    mean_left = by_state(prefixes.last_steps, steps_left)[seen] / sightings[seen]
    shared_bins = np.linspace(MAIN_STATES + 1, _LAST_BIN, len(seen), endpoint=False)
    bins[seen[np.argsort(mean_left, kind="stable")]] = shared_bins
    return bins
