"""Clusters step by step: the model's likeliest paths, flows between steps, and real members."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trailmix.data.labels import GAP, Label, code_table
from trailmix.data.sequences import Sequences
from trailmix.data.weighting import row_of_each_copy
from trailmix.mixture.states import START, Floats, Indices
from trailmix.results.parameters import Parameters
from trailmix.results.tallies import Cells, Members, largest, ranked, ratio, sums_by, tally

_MINOR = 0.1  # of the likeliest start
_RARE = 0.2  # of the likeliest move out of a state
_RETURN = 0.5  # what going back to a state is worth, beside going on to a new one
_CANDIDATES = 100


def _last_stops(pairs: Cells) -> NDArray[np.bool_]:
    """(states, K): whether most who come to the state never move on to another."""
    space, moves = pairs.space, pairs.sources != pairs.targets
    n = len(space.observable)
    arriving = moves & (pairs.targets < n)  # the end is no state to move on to
    leaving = arriving & ~pairs.is_start
    arrivals = sums_by(pairs.targets[arriving], pairs.counts[arriving], n)
    stops: NDArray[np.bool_] = (
        2 * sums_by(pairs.sources[leaving], pairs.counts[leaving], n) < arrivals
    )
    return stops


def _walk(
    parameters: Parameters, k: int, start: int, length: int, stops: NDArray[np.bool_]
) -> tuple[tuple[Label, ...], float]:
    """Each time the likeliest move that is new to the path. Also the chance of those moves."""
    space = parameters.space
    path, chance = [start], 1.0
    while len(path) < length and not stops[path[-1]]:
        here, context = path[-1], [START, *path][-space.order :]
        onward = parameters.after([context], k)[0, : len(space.observable)]
        onward[here] = 0
        leaving, likeliest = onward.sum(), onward.max()
        onward[[after for before, after in pairwise(path) if before == here]] = 0
        if onward.max() <= _RARE * likeliest or leaving < 1e-12:
            break
        appeal = onward.copy()
        appeal[path] *= _RETURN
        path.append(int(appeal.argmax()))
        chance *= onward[path[-1]] / leaving
    if space.end_state and stops[path[-1]]:
        path.append(-1)
    return tuple(space.states[code] for code in path), chance


def likeliest(parameters: Parameters, pairs: Cells, n: int, length: int) -> pd.DataFrame:
    stops = _last_stops(pairs)
    initial = np.vstack([parameters.after([[START]], k) for k in range(stops.shape[1])]).T
    cluster, rank, start = largest(initial * (initial >= _MINOR * initial.max(axis=0)), n)
    walks = [
        _walk(parameters, k, first, length, stops[:, k])
        for k, first in zip(cluster.tolist(), start.tolist(), strict=True)
    ]
    chances = initial[start, cluster] * [chance for _, chance in walks]
    return ranked(cluster, rank, {"path": [path for path, _ in walks], "probability": chances})


def _with_other(states: Sequence[Label]) -> list[Label]:
    other = "<other>"
    while other in states:
        other += "_"
    return [*states, other]


def _openings(data: Sequences, steps: int, states: Sequence[Label]) -> tuple[Any, Any, Indices]:
    """Each sequence's first events: their step, position in [*states, other, gap], and offsets."""
    table = code_table(data.states, states)
    table[table == GAP] = len(states)
    table[-1] = len(states) + 1
    lengths = np.minimum(data.lengths, steps)
    offsets = np.append(0, np.cumsum(lengths))
    step = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
    return step, table[data.codes[np.repeat(data.offsets[:-1], lengths) + step]], offsets


def labels_of(sequences: Sequences, steps: NDArray[np.int64]) -> NDArray[np.object_]:
    """The names of steps that count from 1. A step with no name keeps its number, as text."""
    named = sequences.step_labels or ()
    unnamed = map(str, range(len(named) + 1, int(steps.max(initial=0)) + 1))
    return np.asarray(np.array([*named, *unnamed], object)[steps - 1])


def shares_by_step(members: Members, steps: int, states: Sequence[Label]) -> pd.DataFrame:
    n, (step, position, offsets) = len(states) + 2, _openings(members.sequences, steps, states)
    counts = tally(step * n + position, offsets, members.mass, steps * n)
    shares = ratio(counts, members.sizes).T.reshape(-1, n)[:, :-1]
    index = pd.MultiIndex.from_product(
        [range(len(members.sizes)), range(1, steps + 1)], names=["cluster", "step"]
    )
    return pd.DataFrame(shares, index, pd.Index(_with_other(states), dtype=object, name="state"))


def flows(members: Members, steps: int, states: Sequence[Label]) -> pd.DataFrame:
    n, (step, position, offsets) = len(states) + 2, _openings(members.sequences, steps, states)
    counts = tally(
        (step * n + np.roll(position, 1)) * n + position, offsets, members.mass, steps * n * n
    )
    shares = ratio(counts, members.sizes).T.reshape(-1, steps, n, n)[:, 1:, :-1, :-1]
    cluster, step, source, target = at = np.nonzero(shares)
    labels = np.array(_with_other(states), object)
    columns = {"step": step + 1, "from": labels[source], "to": labels[target], "share": shares[at]}
    if members.sequences.step_labels:
        columns["label"] = labels_of(members.sequences, step + 1)
    return pd.DataFrame(columns, pd.Index(cluster, name="cluster"))


def _typical(members: Members, cluster: int, n: int) -> list[int]:
    """Sure members of about the usual length, closest to the cluster's mix of states first."""
    data, counts = members.sequences, members.state_counts[:, cluster]
    own = np.flatnonzero((members.cluster == cluster) & (members.weights > 0) & (data.lengths > 0))
    if not len(own):
        return []
    certainty = members.posteriors[own, cluster]
    upper_quartile = np.quantile(certainty, 0.75, weights=data.counts[own], method="inverted_cdf")
    doubtful = certainty < min(0.9, upper_quartile)
    usual = max(4, counts.sum() / members.sizes[cluster])
    unusual = np.abs(np.log(data.lengths[own] / usual)) + 100 * doubtful
    own = own[np.argsort(unusual, kind="stable")]
    copies = data.counts[own]
    n_candidates = max(n, min(_CANDIDATES, copies.sum() // 3))
    own = own[np.cumsum(copies) - copies < n_candidates]
    roots = np.sqrt(np.append(ratio(counts, counts.sum()), 0))
    found: dict[bytes, tuple[int, float, int]] = {}
    for i in own.tolist():
        codes = data.codes[data.offsets[i] : data.offsets[i + 1]]
        seen, times = np.unique(codes, return_counts=True)
        likeness = roots[seen] @ np.sqrt(times / len(codes))
        found.setdefault(codes.tobytes(), (int(np.count_nonzero(np.diff(codes))), likeness, i))
    # Likeness alone would favour the restless, who touch every state.
    restless = max(2, np.median([moves for moves, _, _ in found.values()]))
    best = sorted((moves > restless, -likeness, i) for moves, likeness, i in found.values())
    return [i for _, _, i in best[:n]]


def _listing(members: Members, chosen: Sequence[Sequence[int] | Indices]) -> pd.DataFrame:
    rows = np.concatenate([np.asarray(part, np.int64) for part in chosen])
    data, cluster = members.sequences, members.cluster[rows]
    columns: dict[str, Any] = {"sequence": rows}
    if data.users is not None:
        columns["user"] = data.users[rows]
    columns["probability"] = members.posteriors[rows, cluster]
    columns["states"] = [tuple(data[i]) for i in rows.tolist()]
    return ranked(cluster, np.concatenate([np.arange(len(part)) for part in chosen]), columns)


def examples(members: Members, n: int) -> pd.DataFrame:
    return _listing(members, [_typical(members, k, n) for k in range(len(members.sizes))])


def _earliest(times: Floats, n: int) -> Indices:
    return np.arange(len(times)) if len(times) <= n else np.argpartition(times, n)[:n]


def sample_members(members: Members, n: int) -> pd.DataFrame:
    """Weighted sampling without replacement, by a race of exponential clocks, one for each copy."""
    rng, counts = np.random.default_rng(0), members.sequences.counts
    first_ring = ratio(rng.exponential(size=len(counts)), members.weights)  # of a row's copies
    chosen = []
    for k in range(len(members.sizes)):
        own = np.flatnonzero((members.cluster == k) & (members.weights > 0))
        own = own[_earliest(first_ring[own], n)]  # no copy of another row can be among the first n

        # Up to n copies of each ring in turn. After j of c, the rate is (c - j) / c of the first.
        racing = np.minimum(counts[own], n)
        which = row_of_each_copy(racing)
        row, first_copy = own[which], (np.cumsum(racing) - racing)[which]
        n_rung = np.arange(len(row)) - first_copy
        rates = members.weights[row] * (1 - n_rung / counts[row])
        elapsed = np.cumsum(rng.exponential(size=len(row)) / rates)
        rings = first_ring[row] + elapsed - elapsed[first_copy]
        chosen.append(np.sort(row[_earliest(rings, n)]))
    return _listing(members, chosen)
