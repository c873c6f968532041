"""A name and a sentence for each cluster, from what really sets its members apart.

A name starts from the states or the move that set a cluster apart from all the rest. Where two
clusters visit much the same states, it adds their length, pace or timing. Where two names would
still say the same, it adds what most sets those two apart.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trailmix.base.printing import printable
from trailmix.mixture import END
from trailmix.mixture.states import Floats, Indices
from trailmix.results import contrast, traits
from trailmix.results.arrivals import Arrivals
from trailmix.results.tallies import Cells, Members, ratio
from trailmix.results.wording import ARROW, percent

type Row = dict[Any, Any]

_CLEAR = 3.0  # the evidence below which a difference is not worth a word
_FAINT = 1.1  # the lift below which it is not either, however much data there is
_MARKED = 2.0  # the lift from which a move stays in a name beside a length, pace or timing
_ALIKE = 0.9  # the Bhattacharyya coefficient of two clusters that visit much the same states
_MOST_TRAITS = 2  # in one name
_TIMED_STATES = 3  # the commonest states, whose first visits are compared


@dataclass
class _Words:
    lead: list[str]  # states, or one move
    clauses: list[str]
    additions: list[str] = field(default_factory=list)
    is_marked_move: bool = False
    is_faint_move: bool = False

    @property
    def name(self) -> str:
        lead = ", ".join(self.lead)
        return f"{lead}: {', '.join(self.additions)}" if self.additions else lead

    @property
    def meaning(self) -> tuple[frozenset[str], frozenset[str]]:
        """What the name says, since "a, b" and "b, a" say the same."""
        return frozenset(self.lead), frozenset(self.additions)


def _phrase(move: Row) -> str:
    if move["from"] == "<start>":
        return f"starting with {move['to']}"
    if move["to"] == END:
        return f"ending after {move['from']}"
    return f"{move['from']}{ARROW}{move['to']}"


def _excess(row: Row) -> float:
    return float(row["share"] - row["share_elsewhere"])


def _commonest(members: Members, k: int) -> tuple[list[str], float]:
    """A cluster's two commonest states, and their share of its events."""
    counts = members.state_counts[:, k]
    top = [i for i in np.argsort(-counts, kind="stable")[:2] if counts[i] > 0]
    return [str(members.sequences.states[i]) for i in top], counts[top].sum() / counts.sum()


def _against_the_rest(members: Members, k: int, states: list[Row], moves: list[Row]) -> _Words:
    if not members.sizes[k]:
        return _Words(["Empty"], ["No sequence is assigned to this cluster"])
    if not members.state_counts[:, k].any():
        return _Words(["No events"], ["Its sequences hold none of the model's states"])
    states = [row for row in states if row["evidence"] > _CLEAR and row["lift"] > _FAINT]
    moves = [row for row in moves if row["evidence"] > _CLEAR and row["lift"] > _FAINT]
    # States name a cluster where they tell it apart about as well as their order does.
    if states and (not moves or states[0]["evidence"] > 0.8 * moves[0]["evidence"]):
        states.sort(key=_excess, reverse=True)
        rows = [row for row in states[:2] if _excess(row) > 0.4 * _excess(states[0])]
        lead = [str(row["state"]) for row in rows]
        here, there = (sum(row[key] for row in rows) for key in ("share", "share_elsewhere"))
        fact = f"{percent(here)} of events are {' or '.join(lead)}"
        words = _Words(lead, [f"{fact}, against {percent(there)} elsewhere"])
    else:
        common, share = _commonest(members, k)
        words = _Words(common, [f"{percent(share)} of events are {' or '.join(common)}"])
        if moves:
            words.lead = [_phrase(moves[0])]
            # Short sequences have more endings of every kind.
            words.is_marked_move = moves[0]["lift"] >= _MARKED and moves[0]["to"] != END
            words.is_faint_move = not words.is_marked_move
    if moves:
        lift = moves[0]["lift"]
        often = f"{lift:.{int(lift < 10)}f} times as common as" if lift < 100 else "all but unseen"
        words.clauses.append(f"{_phrase(moves[0])} is {often} in the other clusters")
    return words


def _namesakes(words: list[_Words]) -> list[list[int]]:
    """The groups of clusters whose names say the same."""
    groups = defaultdict(list)
    for k, own in enumerate(words):
        groups[own.meaning].append(k)
    return [group for group in groups.values() if len(group) > 1]


def _add_traits(words: list[_Words], members: Members, twins: Sequence[int | None]) -> None:
    """Add the length, pace or timing that tell each cluster from those that look like it."""
    counts = members.state_counts
    roots = np.sqrt(ratio(counts, counts.sum(axis=0)))
    alike = roots.T @ roots >= _ALIKE
    for group in _namesakes(words):
        alike[np.ix_(group, group)] = True
    for k, twin in enumerate(twins):
        if twin is not None:
            alike[k, twin] = alike[twin, k] = True
    alike &= np.outer(roots.any(axis=0), roots.any(axis=0))
    np.fill_diagonal(alike, False)
    if not alike.any():
        return

    plain = [traits.length(members), *traits.of_time(members)]
    arrivals = Arrivals(members.sequences)
    commonest = np.argsort(-counts[:, alike.any(axis=0)].sum(axis=1), kind="stable")
    states = [members.sequences.states[i] for i in commonest[:_TIMED_STATES]]
    timings = [traits.arrival(members, arrivals, state) for state in states]
    for k in np.flatnonzero(alike.any(axis=0)).tolist():
        own = words[k]
        untold = _add_best(own, k, alike[k], plain, members.assigned)
        if not own.is_marked_move:  # which says already what comes first
            _add_best(own, k, untold, timings, members.assigned)
        if own.additions and own.is_faint_move:
            own.lead = _commonest(members, k)[0]


def _add_best(own: _Words, k: int, rivals: Any, found: list[traits.Trait], sizes: Indices) -> Any:
    """Add the traits that set k furthest from its rivals. Returns the rivals that none tells."""
    distances = np.array([trait.distances(k, sizes) for trait in found]) * rivals
    untold = rivals.copy()
    while len(own.additions) < _MOST_TRAITS and distances[:, untold].any():
        best = int(distances[:, untold].sum(axis=1).argmax())
        addition, clause = found[best].words(k, np.flatnonzero(distances[best]))
        own.additions.append(addition)
        own.clauses.append(clause)
        untold &= distances[best] == 0
    return untold


def _add_differences(words: list[_Words], group: list[int], members: Members, cells: Cells) -> None:
    """Add the state or move that most sets each of some namesakes apart from the others."""

    def best(counts: Floats, totals: Floats) -> list[Row]:
        (row, _), table = contrast.contrast(counts[:, group], totals[:, group], 1)
        table = table.assign(row=row)
        return [next(iter(contrast.rows_of(table, i)), {"evidence": 0}) for i in range(len(group))]

    counts = members.state_counts
    states = best(counts, np.broadcast_to(counts.sum(axis=0), counts.shape))
    for k, state, move in zip(group, states, best(cells.counts, cells.totals), strict=True):
        if max(state["evidence"], move["evidence"]) <= _CLEAR:
            continue
        if state["evidence"] >= move["evidence"]:
            found, subject, whole = state, members.sequences.states[state["row"]], "events"
        else:
            ends = {end: at[0] for end, at in cells.labels(np.array([move["row"]])).items()}
            found, subject = move, _phrase(ends)
            whole = "starts" if cells.is_start[move["row"]] else "moves"
        others = [str(j) for j in group if j != k]
        words[k].additions.append(f"more {subject}")
        words[k].clauses.append(
            f"{subject} makes {percent(found['share'])} of {whole}, against "
            f"{percent(found['share_elsewhere'])} in cluster{'s' * (len(others) > 1)} "
            f"{', '.join(others)}"
        )


def suggest(
    members: Members, cells: Cells, twins: Sequence[int | None] = ()
) -> tuple[list[str], list[str]]:
    """A distinct name and a sentence for each cluster.

    ``twins`` has, for each cluster, one that moves alike but has another length, if there is any.
    """
    states = contrast.distinctive_states(members, 6)
    (row, _), moves = contrast.contrast(cells.counts, cells.totals, 1)
    moves = moves.assign(**cells.labels(row))
    words = [
        _against_the_rest(members, k, contrast.rows_of(states, k), contrast.rows_of(moves, k))
        for k in range(len(members.sizes))
    ]
    _add_traits(words, members, twins)
    for _ in range(2):  # a first round may only split a group of namesakes into smaller ones
        for group in _namesakes(words):
            _add_differences(words, group, members, cells)

    seen: Counter[str] = Counter()
    names = []
    for name in (printable(own.name) for own in words):  # a number, where nothing differs
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names, [printable("; ".join(own.clauses) + ".") for own in words]
