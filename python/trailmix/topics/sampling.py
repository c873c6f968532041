"""Drawing new sequences from a fitted DNTM."""

import numpy as np
from numpy.typing import NDArray

from trailmix.base.runtime import require_memory
from trailmix.data.sequences import Sequences
from trailmix.topics.parameters import Floats, Parameters


def draw_sequences(
    model: Parameters, n: int, length: int, random: np.random.Generator
) -> Sequences:
    """Each sequence draws a topic mix, then one n-gram after another, given their bands."""
    layout = model.layout
    require_memory(
        n * (8 * length + 32 * model.n_topics),
        f"sampling {n:,} sequences of {length:,} steps",
        "draw fewer at a time",
    )
    bands = layout.band_of_step(length)
    band_shares = model.firsts_by_band.sum(axis=0)
    firsts = _Urns(model.firsts_by_band.transpose(1, 2, 0).ravel())
    laters = _LaterStates(model)
    n_states = len(layout.states)
    mixes = random.dirichlet(model.alpha, n)
    codes = np.empty((n, length), np.int32)
    for start in range(0, length, layout.ngram):
        in_band = band_shares[int(bands[start])]
        odds = mixes * in_band
        edges = np.cumsum(odds, axis=1)
        topics = (edges[:, :-1] <= random.random((n, 1)) * edges[:, -1:]).sum(axis=1)
        begin = (bands[start] * model.n_topics + topics) * n_states
        codes[:, start] = firsts.draw(begin, begin + n_states, random) - begin
        first = codes[:, start].astype(np.int64) * layout.bands + bands[start]
        for step in range(start + 1, min(start + layout.ngram, length)):
            codes[:, step] = laters.draw(first, step - start, bands[step], topics, random)
    clock = layout.clock if length == layout.length else None
    return Sequences.from_codes(
        codes.ravel(), np.arange(n + 1) * length, layout.states, clock=clock
    )


class _Urns:
    """Draws from runs of one array of weights."""

    def __init__(self, weights: Floats) -> None:
        self.edges = np.concatenate([[0.0], np.cumsum(weights)])

    def mass(self, begin: NDArray[np.int64], end: NDArray[np.int64]) -> Floats:
        mass: Floats = self.edges[end] - self.edges[begin]
        return mass

    def draw(
        self, begin: NDArray[np.int64], end: NDArray[np.int64], random: np.random.Generator
    ) -> NDArray[np.int64]:
        points = self.edges[begin] + random.random(len(begin)) * self.mass(begin, end)
        after: NDArray[np.int64] = np.minimum(np.searchsorted(self.edges, points, "right"), end)
        return after - 1


class _LaterStates:
    """Equation 19 within one band, as a mixture of the counts and the uniform prior."""

    def __init__(self, model: Parameters) -> None:
        self.model = model
        groups = model.band_groups()
        order = np.argsort(groups, kind="stable")
        self.groups = groups[order]
        self.states = model.pairs.entry_keys()[order] % model.layout.n_labels // model.layout.bands
        self.urns = _Urns(model.pairs.counts[order])

    def draw(
        self,
        first: NDArray[np.int64],
        distance: int,
        band: int,
        topics: NDArray[np.int64],
        random: np.random.Generator,
    ) -> NDArray[np.int64]:
        layout, n_states = self.model.layout, len(self.model.layout.states)
        keys = (first * (layout.ngram - 1) + distance - 1) * layout.n_labels + band
        groups = keys * self.model.n_topics + topics
        begin, end = np.searchsorted(self.groups, [groups, groups + 1])
        counted = self.urns.mass(begin, end)
        total = counted + n_states * self.model.beta[distance]
        seen = random.random(len(first)) * total < counted
        states = random.integers(n_states, size=len(first))
        states[seen] = self.states[self.urns.draw(begin[seen], end[seen], random)]
        return states
