"""Real journeys: the ways in which each cluster's members begin, with repeats collapsed."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trailmix.data.labels import GAP, Codes, Label
from trailmix.data.sequences import Sequences
from trailmix.mixture import END
from trailmix.mixture.states import Floats, Indices
from trailmix.results.tallies import Members, ranked, ratio

# A journey of several states is common if this share of a cluster takes it, and more than one
# member. That leaves at most 100 of each length for each cluster.
_LEAST_SHARE = 0.01
# What the share elsewhere takes off a journey's worth. It is below one, so that clusters which
# take the same paths still show the commonest.
_DISCOUNT = 0.9
_LONE_STATE = 0.25  # what a start alone is worth, where each move is worth one
_ROUNDING = 1e-12


class _Openings(NamedTuple):
    """The common journeys of one length."""

    paths: NDArray[np.int64]  # (journeys, length) codes; the end comes after the last state's
    weights: Floats  # (journeys, K) of the members who begin so
    members: Floats  # (journeys, K) their number
    is_common: NDArray[np.bool_]  # (journeys, K)


def _collapsed(data: Sequences) -> tuple[Codes, Indices]:
    """The codes and offsets, without gaps, and with each run of one state as one event."""
    codes, offsets = data.codes, data.offsets
    gaps = np.flatnonzero(codes == GAP)
    if len(gaps):
        codes, offsets = np.delete(codes, gaps), offsets - np.searchsorted(gaps, offsets)
    is_new = np.ones(len(codes) + 1, bool)
    is_new[1:-1] = codes[1:] != codes[:-1]
    is_new[offsets] = True
    return codes[is_new[:-1]], np.cumsum(is_new)[offsets] - 1


def _common_openings(data: Sequences, members: Members, length: int) -> list[_Openings]:
    """Follow all sequences a step at a time, dropping those whose way so far is not common."""
    codes, offsets = _collapsed(data)
    end, n_clusters = len(data.states), len(members.sizes)
    lengths, has_end = np.diff(offsets), ~data.unfinished
    least_members = np.minimum(members.assigned, 2)
    rows = np.flatnonzero((lengths > 0) & (members.weights > 0))
    paths = np.empty((1, 0), np.int64)
    path_of_row = np.zeros(len(rows), np.int64)
    found = []
    for step in range(length + 1):
        is_over = lengths[rows] == step
        state = np.where(is_over, end, codes.take(offsets[rows] + step, mode="clip"))
        # A branch is a path so far and one more state. A part is a branch's members in a cluster.
        branch_of_row = path_of_row * (end + 1) + state
        part, keys = pd.factorize(branch_of_row * n_clusters + members.cluster[rows])
        branch, cluster = np.divmod(keys, n_clusters)
        weight = np.bincount(part, members.weights[rows])
        number = np.bincount(part, data.counts[rows])
        is_common = (step == 0) | (
            (weight >= _LEAST_SHARE * members.sizes[cluster]) & (number >= least_members[cluster])
        )
        if step == length:  # only the end may follow the last state that is shown
            is_common &= branch % (end + 1) == end

        kept = np.unique(branch[is_common])
        paths = np.column_stack([paths[kept // (end + 1)], kept % (end + 1)])
        path_of_part = pd.Index(kept).get_indexer(pd.Index(branch))
        on_path = path_of_part >= 0
        tables = np.zeros((3, len(kept), n_clusters))
        values = np.stack([weight, number, is_common])
        tables[:, path_of_part[on_path], cluster[on_path]] = values[:, on_path]
        found.append(_Openings(paths, tables[0], tables[1], tables[2] > 0))

        path_of_row = path_of_part[part]
        has_next = lengths[rows] + has_end[rows] > step + 1
        goes_on = (path_of_row >= 0) & has_next
        rows, path_of_row = rows[goes_on], path_of_row[goes_on]
        if not len(rows):
            break
    return found


def _best_apart(paths: list[Indices], worth: Floats, n: int) -> list[int]:
    """The n paths of most worth. None begins with another, so they share no member."""
    chosen: list[int] = []
    candidates = np.flatnonzero(worth > 0)
    for i in candidates[np.argsort(-worth[candidates], kind="stable")].tolist():
        path = paths[i]
        if not any(np.array_equal(path[: len(paths[j])], paths[j][: len(path)]) for j in chosen):
            chosen.append(i)
        if len(chosen) == n:
            break
    return chosen


def journeys(data: Sequences, members: Members, n: int, length: int) -> pd.DataFrame:
    """Each cluster's n best journeys. ``data`` has the states that the model lacks too."""
    openings = _common_openings(data, members, length)
    paths = [path for found in openings for path in found.paths]
    weights = np.vstack([found.weights for found in openings])
    number = np.vstack([found.members for found in openings])
    is_common = np.vstack([found.is_common for found in openings])

    share = ratio(weights, members.sizes)
    others = weights.sum(axis=1, keepdims=True) - weights
    elsewhere = ratio(others, members.sizes.sum() - members.sizes)
    moves = np.array([max(len(path) - 1, _LONE_STATE) for path in paths])
    # A journey is worth the moves that it explains here, less most of those it explains elsewhere.
    worth = moves[:, None] * (share - _DISCOUNT * elsewhere)
    worth *= is_common & (share >= elsewhere - _ROUNDING)

    chosen = [_best_apart(paths, column, n) for column in worth.T]
    picks = [(k, rank, i) for k, best in enumerate(chosen) for rank, i in enumerate(best)]
    cluster, rank, row = np.array(picks, np.int64).reshape(-1, 3).T
    labels: list[Label] = [*data.states, END]
    columns = {
        "journey": [tuple(labels[code] for code in paths[i]) for i in row],
        "members": number[row, cluster].astype(np.int64),
        "share": share[row, cluster],
        "share_elsewhere": elsewhere[row, cluster],
    }
    return ranked(cluster, rank, columns)
