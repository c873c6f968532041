"""Clusters step by step: likely journeys, flows between steps, and real members."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from trailmix.labels import GAP, Label, code_table
from trailmix.mixture.cells import FIRST_STATE, START, Indices
from trailmix.mixture.chains import Chains
from trailmix.results.tallies import Members, ranked, ratio, sums_by

OTHER = "<other>"
_BEAM = 64
_CANDIDATES = 100


def _beam(chains: Chains, k: int, n: int, length: int, repeats: bool) -> Iterator[Any]:
    """The n most probable paths that a beam search finds, each with its probability."""
    grammar, width = chains.grammar, max(_BEAM, 4 * n)
    paths, contexts, chances = np.zeros((1, 0), np.int64), np.array([START]), np.ones(1)
    for step in range(length):
        chain = np.tile(np.eye(1, chains.n_clusters, k), (len(contexts), 1))
        onward = chains.core.next_states(contexts, chain, 1)
        if step and not repeats:
            here = (np.arange(len(paths)), paths[:, -1])
            onward[here] = 0
            onward[here] = onward.sum(axis=1) < 1e-12  # there is no way out
            onward /= onward.sum(axis=1, keepdims=True)
            for before in range(step - 1):  # a path may go back, but not round and round
                again = np.flatnonzero(paths[:, before] == paths[:, -1])
                again = again[paths[again, before + 1] != paths[again, -1]]
                onward[again, paths[again, before + 1]] = 0
            if not onward.any():
                break
        joint = (chances[:, None] * onward).ravel()
        best = np.argpartition(-joint, min(width, len(joint) - 1))[:width]
        best = best[np.lexsort((best, -joint[best]))]
        best = best[joint[best] > 0]
        parent, state = np.divmod(best, len(grammar.states))
        paths, chances = np.column_stack([paths[parent], state]), joint[best]
        contexts = grammar.newest(
            contexts[parent] << grammar.bits | state + FIRST_STATE, grammar.order
        )
    for path, chance in zip(paths[:n], chances, strict=False):
        over = grammar.end_state & (path == len(grammar.states) - 1)
        kept = (np.diff(path, prepend=-1) != 0) | (repeats & ~over)
        yield tuple(grammar.states[code] for code in path[kept]), chance


def journeys(chains: Chains, n: int, length: int, repeats: bool) -> pd.DataFrame:
    rows = [
        (k, rank, *found)
        for k in range(chains.n_clusters)
        for rank, found in enumerate(_beam(chains, k, n, length, repeats))
    ]
    cluster, rank, paths, chances = map(list, zip(*rows, strict=True))
    return ranked(cluster, rank, {"journey": paths, "probability": chances})


def _steps(members: Members, steps: int, states: Sequence[Label]) -> Iterator[Any]:
    """At each step, the sequences that last so long and their position in [*states, OTHER, gap]."""
    data = members.sequences
    table = code_table(data.states, states)
    table[table == GAP] = len(states)
    table[-1] = len(states) + 1
    alive, lengths = np.arange(len(data)), data.lengths
    for step in range(steps):
        alive = alive[lengths[alive] > step]
        yield alive, table[data.codes[data.offsets[alive] + step]]


def shares_by_step(members: Members, steps: int, states: Sequence[Label]) -> pd.DataFrame:
    n = len(states)
    parts = [
        sums_by(at, members.mass[alive], n + 2) for alive, at in _steps(members, steps, states)
    ]
    counts = np.array(parts)[:, :-1].transpose(2, 0, 1).reshape(-1, n + 1)
    index = pd.MultiIndex.from_product(
        [range(len(members.sizes)), range(1, steps + 1)], names=["cluster", "step"]
    )
    shares = ratio(counts, np.repeat(members.sizes, steps)[:, None])
    return pd.DataFrame(shares, index, pd.Index([*states, OTHER], object, name="state"))


def flows(members: Members, steps: int, states: Sequence[Label]) -> pd.DataFrame:
    n, before, parts = len(states) + 2, np.zeros(len(members.sequences), np.int64), []
    for step, (alive, at) in enumerate(_steps(members, steps, states)):
        if step:
            pairs = sums_by(before[alive] * n + at, members.mass[alive], n * n)
            parts.append(pairs.reshape(n, n, -1)[:-1, :-1])
        before[alive] = at
    shares = ratio(np.array(parts), members.sizes).transpose(3, 0, 1, 2)
    cluster, step, source, target = at = np.nonzero(shares)
    labels = np.array([*states, OTHER], object)
    columns = {"step": step + 1, "from": labels[source], "to": labels[target], "share": shares[at]}
    return pd.DataFrame(columns, pd.Index(cluster, name="cluster"))


def _typical(members: Members, cluster: int, n: int) -> list[int]:
    """Sure members of about the usual length, those closest to the cluster's mix of states first."""
    data, counts = members.sequences, members.state_counts[:, cluster]
    own = np.flatnonzero((members.cluster == cluster) & (data.weights > 0) & (data.lengths > 0))
    if not len(own):
        return []
    certainty = members.posteriors[own, cluster]
    doubtful = certainty < min(0.9, np.quantile(certainty, 0.75))
    usual = max(4, counts.sum() / members.sizes[cluster])
    unusual = np.abs(np.log(data.lengths[own] / usual)) + 100 * doubtful
    own = own[np.argsort(unusual, kind="stable")[: max(n, min(_CANDIDATES, len(own) // 3))]]
    roots = np.sqrt(np.append(ratio(counts, counts.sum()), 0))
    likeness: dict[bytes, tuple[float, int]] = {}
    for i in own.tolist():
        codes = data.codes[data.offsets[i] : data.offsets[i + 1]]
        seen, times = np.unique(codes, return_counts=True)
        likeness.setdefault(codes.tobytes(), (-roots[seen] @ np.sqrt(times / len(codes)), i))
    return [i for _, i in sorted(likeness.values())[:n]]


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


def sample_members(members: Members, n: int) -> pd.DataFrame:
    """Weighted sampling without replacement, by a race of exponential clocks."""
    weights = members.sequences.weights
    speed = weights / np.random.default_rng(0).exponential(size=len(weights))
    chosen = []
    for k in range(len(members.sizes)):
        own = np.flatnonzero((members.cluster == k) & (weights > 0))
        chosen.append(own if len(own) <= n else np.sort(own[np.argpartition(-speed[own], n)[:n]]))
    return _listing(members, chosen)
