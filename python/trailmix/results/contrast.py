"""What sets a cluster apart from the rest."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from trailmix.mixture.states import Floats
from trailmix.results.tallies import Cells, Members, largest, ranked, ratio

_TINY = 1e-300  # keeps an expected count of zero from making the logarithm infinite


def _half_deviance(hits: Floats, trials: Floats, rate: Floats) -> Floats:
    """The sum over hits and misses of observed * log(observed / expected)."""
    misses = (trials - hits).clip(min=0)
    expected_hits = trials * rate + _TINY
    expected_misses = trials * (1 - rate) + _TINY
    of_hits, of_misses = rel_entr(hits, expected_hits), rel_entr(misses, expected_misses)
    return np.asarray(of_hits + of_misses)


def contrast(counts: Floats, totals: Floats, n: int) -> tuple[Any, pd.DataFrame]:
    """Each cluster's n most over-represented rows. The evidence is the root of the likelihood
    ratio statistic G² of the 2 x 2 table (this row or another, this cluster or another)."""
    pooled, everything = counts.sum(axis=1, keepdims=True), totals.sum(axis=1, keepdims=True)
    others, other_totals = np.maximum(pooled - counts, 0), np.maximum(everything - totals, 0)
    rate = ratio(pooled, everything).clip(1e-15, 1 - 1e-15)
    half = _half_deviance(counts, totals, rate) + _half_deviance(others, other_totals, rate)
    share, elsewhere = ratio(counts, totals), ratio(others, other_totals)
    over = (share > elsewhere) & (counts > 0.5) & (other_totals > 0.5)
    evidence = np.sqrt(np.maximum(2 * half, 0)) * over
    cluster, rank, row = largest(evidence, n)
    at = (row, cluster)
    columns = {
        "count": counts[at],
        "share": share[at],
        "share_elsewhere": elsewhere[at],
        # What was never seen elsewhere counts as half a sighting, which keeps the ratio finite.
        "lift": share[at] * other_totals[at] / np.maximum(others, 0.5)[at],
        "evidence": evidence[at],
    }
    return at, ranked(cluster, rank, columns)


def distinctive_transitions(
    cells: Cells, probabilities: Floats, members: Members, n: int
) -> pd.DataFrame:
    at, table = contrast(cells.counts, cells.totals, n)
    front = cells.labels(at[0]) | {"probability": probabilities[at]}
    return pd.concat([pd.DataFrame(front, table.index), table], axis=1)


def distinctive_states(members: Members, n: int) -> pd.DataFrame:
    counts = members.state_counts
    at, table = contrast(counts, np.broadcast_to(counts.sum(axis=0), counts.shape), n)
    table.insert(0, "state", np.array(members.sequences.states, object)[at[0]])
    return table


def rows_of(table: pd.DataFrame, cluster: int) -> list[dict[Any, Any]]:
    """One cluster's part of a ranked table."""
    return table[table.index.get_level_values(0) == cluster].to_dict("records")
