"""What sets a cluster apart from the rest, and that put into words."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from trailmix.base.printing import printable
from trailmix.mixture import END
from trailmix.mixture.states import Floats
from trailmix.results.tallies import Cells, Members, largest, ranked, ratio
from trailmix.results.wording import ARROW, percent

_CLEAR = 3.0  # the evidence below which a difference is not worth a word
_EMPTY = ("Empty", "No event belongs here.")


def _contrast(counts: Floats, totals: Floats, n: int) -> tuple[Any, pd.DataFrame]:
    """Each cluster's n most over-represented rows. The evidence is the root of the likelihood
    ratio statistic G² of the 2 x 2 table (this row or another, this cluster or another)."""
    pooled, everything = counts.sum(axis=1, keepdims=True), totals.sum(axis=1, keepdims=True)
    others, other_totals = np.maximum(pooled - counts, 0), np.maximum(everything - totals, 0)
    rate = ratio(pooled, everything).clip(1e-15, 1 - 1e-15)
    half = sum(
        rel_entr(hits, trials * rate + 1e-300)
        + rel_entr(np.maximum(trials - hits, 0), trials * (1 - rate) + 1e-300)
        for hits, trials in ((counts, totals), (others, other_totals))
    )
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
    at, table = _contrast(cells.counts, cells.totals, n)
    front = cells.labels(at[0]) | {"probability": probabilities[at]}
    return pd.concat([pd.DataFrame(front, table.index), table], axis=1)


def distinctive_states(members: Members, n: int) -> pd.DataFrame:
    counts = members.state_counts
    at, table = _contrast(counts, np.broadcast_to(counts.sum(axis=0), counts.shape), n)
    table.insert(0, "state", np.array(members.sequences.states, object)[at[0]])
    return table


def rows_of(table: pd.DataFrame, cluster: int) -> list[dict[Any, Any]]:
    """One cluster's part of a ranked table."""
    return table[table.index.get_level_values(0) == cluster].to_dict("records")


def phrase(move: dict[Any, Any]) -> str:
    if move["from"] == "<start>":
        return f"starting with {move['to']}"
    if move["to"] == END:
        return f"ending after {move['from']}"
    return f"{move['from']}{ARROW}{move['to']}"


def _excess(row: dict[Any, Any]) -> float:
    return float(row["share"] - row["share_elsewhere"])


def _words(shares: pd.Series[float], states: list[Any], moves: list[Any]) -> tuple[str, str]:
    states = [row for row in states if row["evidence"] > _CLEAR]
    moves = [row for row in moves if row["evidence"] > _CLEAR]
    common = shares[shares > 0].nlargest(2)
    clauses = []
    # States name a cluster where they tell it apart about as well as their order does.
    if states and (not moves or states[0]["evidence"] > 0.8 * moves[0]["evidence"]):
        states.sort(key=_excess, reverse=True)
        lead = [row for row in states[:2] if _excess(row) > 0.4 * _excess(states[0])]
        name = ", ".join(str(row["state"]) for row in lead)
        here, there = (sum(row[key] for row in lead) for key in ("share", "share_elsewhere"))
        clauses.append(
            f"{percent(here)} of events are {' or '.join(str(row['state']) for row in lead)}, "
            f"against {percent(there)} elsewhere"
        )
    else:
        name = phrase(moves[0]) if moves else ", ".join(map(str, common.index))
        clauses.append(
            f"{percent(common.sum())} of events are {' or '.join(map(str, common.index))}"
        )
    if moves:
        lift = moves[0]["lift"]
        often = f"{lift:.{int(lift < 10)}f} times as common as" if lift < 100 else "all but unseen"
        clauses.append(f"{phrase(moves[0])} is {often} in the other clusters")
    return name, "; ".join(clauses) + "."


def suggest(
    shares: pd.DataFrame, states: pd.DataFrame, moves: pd.DataFrame, empty: Any
) -> tuple[list[str], list[str]]:
    """A distinct name and a sentence for each cluster."""
    words = [
        _EMPTY if empty[k] else _words(shares.iloc[k], rows_of(states, k), rows_of(moves, k))
        for k in range(len(shares))
    ]
    seen: Counter[str] = Counter()
    names = []
    for name in (printable(name) for name, _ in words):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names, [printable(sentence) for _, sentence in words]
