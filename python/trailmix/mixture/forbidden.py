"""Transitions that the user rules out."""

from collections.abc import Sequence

import numpy as np

from trailmix.data.labels import Label
from trailmix.mixture.states import END, Floats, Indices, StateSpace


def forbidden_keys(
    space: StateSpace, pairs: Sequence[tuple[Label, Label]], cells: Indices, totals: Floats
) -> Indices:
    """Checked against the cells' totals in the data, and against leaving a state no way on."""
    if space.end_state and any(source == END for source, _ in pairs):
        raise ValueError(f"nothing follows {END!r}, so it cannot start a forbidden transition")
    forbidden = np.unique(space.transition_keys(pairs))
    if not len(forbidden):
        return forbidden

    totals = np.where(space.is_wait(cells), 0, totals)
    transitions = space.keys(space.symbols(cells)[:, -2:].clip(max=len(space.states) - 1))
    held = transitions[np.isin(transitions, forbidden) & (totals > 0)]
    if len(held):
        source, target = space.labels(space.symbols(held[:1])[0, -2:])
        raise ValueError(
            f"the data holds the forbidden transition {source!r} -> {target!r} "
            f"({totals[transitions == held[0]].sum():,g} times); allow it or remove those rows"
        )
    ways_closed = np.bincount(space.symbols(forbidden)[:, -2])
    if ways_closed.max() == len(space.states):
        raise ValueError(
            f"every transition from {space.states[ways_closed.argmax()]!r} is forbidden; "
            "allow one, or pass end_state=True so that sequences can stop there"
        )
    return forbidden
