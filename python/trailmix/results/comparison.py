"""Matching clusters across cities, periods or refits."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from trailmix.data.labels import GAP, Label, code_table, in_order
from trailmix.mixture.states import Floats, Indices
from trailmix.results.clusters import Clusters
from trailmix.results.tallies import ratio


def _profile(clusters: Clusters, shared: list[Label]) -> tuple[Indices, Floats]:
    """Each cluster as one distribution, half over its states and half over its starts and moves.

    Also a key for each row, which only ``shared`` decides, or -1 for a row with another state.
    """
    pairs = clusters._pairs
    states = code_table(clusters.states, shared)[:-1].astype(np.int64)
    end, start, n = len(shared), len(shared) + 1, len(shared) + 2
    source = np.where(pairs.is_start, start, states[pairs.sources.clip(min=0)])
    target = np.append(states, end)[pairs.targets]
    moves = np.where(np.minimum(source, target) == GAP, GAP, (source + 1) * n + target)
    shares = [clusters.state_shares.to_numpy().T, ratio(pairs.counts, pairs.counts.sum(axis=0))]
    return np.append(states, moves), np.vstack(shares) / 2


def _similarity(a: Clusters, b: Clusters) -> Floats:
    """Bhattacharyya coefficients, matching states by label."""
    if not (shared := in_order(set(a.states) & set(b.states))):
        raise ValueError("the clusterings have no state in common, so they cannot be matched")
    (keys, first), (others, second) = _profile(a, shared), _profile(b, shared)
    both, left, right = np.intersect1d(keys, others, return_indices=True)
    similarity: Floats = np.sqrt(first[left[both >= 0]]).T @ np.sqrt(second[right[both >= 0]])
    return similarity


def compare(results: Mapping[str, Clusters], n: int = 3) -> pd.DataFrame:
    """The paper's Table 1: matched clusters side by side, each with its n most popular states.

    Each clustering is matched one to one with the first. ``share`` is of the users, where there
    are any, and ``similarity`` to the first's cluster runs from 0 to 1. A cluster with no partner
    has a group of its own.
    """
    if not isinstance(results, Mapping) or len(results) < 2:
        raise ValueError('compare needs a dict of two or more Clusters, as in {"A": a, "B": b}')
    for name, clusters in results.items():
        if not isinstance(clusters, Clusters):
            raise TypeError(f"{name!r} must be a Clusters, not a {type(clusters).__name__}")
    reference = next(iter(results.values()))
    n_groups, parts = len(reference.sizes), {}
    for name, clusters in results.items():
        similarity = _similarity(reference, clusters)
        partner, own = linear_sum_assignment(similarity, maximize=True)
        sizes = clusters.sizes
        group, likeness = np.full(len(sizes), -1), np.full(len(sizes), np.nan)
        group[own], likeness[own] = partner, similarity[partner, own]
        extra = np.flatnonzero(group < 0)
        group[extra] = n_groups + np.arange(len(extra))
        n_groups += len(extra)

        top = clusters.top_states(n).reset_index()
        k = top["cluster"].to_numpy()
        top["group"], top["similarity"] = group[k], likeness[k]
        top["share"] = sizes["user_share" if "user_share" in sizes else "share"].to_numpy()[k]
        top = top.astype({"cluster": "Int64"}).set_index(["group", "rank"])
        parts[name] = top[["cluster", "share", "similarity", "state", "popularity"]]
    return pd.concat(parts, axis=1).sort_index()
