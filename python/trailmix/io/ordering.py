"""States that the user lists: in the order that they want, or to say where sequences end."""

from collections.abc import Sequence
from typing import Any

lazy import pandas as pd

from trailmix.base.notices import warn
from trailmix.data.checks import checked_states
from trailmix.data.labels import Codes, Label, code_table, in_order
from trailmix.io.columns import Column, MissingColumnError, composed, listing, positions


def listed_states(name: str, given: Any) -> list[Label]:
    """An argument that is None, a state or a list of states."""
    if given is None:
        return []
    try:
        states = checked_states([given] if isinstance(given, str | int) else given)
    except ValueError as error:
        raise ValueError(f"{name}{str(error).removeprefix('states')}") from None
    if not states:
        raise ValueError(f"{name} must list at least one state, or be None")
    return states


def places_in(listed: Sequence[Label], states: Sequence[Label]) -> Codes:
    """Each state's position in a list or else GAP, as ``code_table`` gives it. "7" finds 7."""
    return code_table(map(str, states), [composed(str(label)) for label in listed])


def in_listed_order(states: set[Label], listed: Sequence[Label]) -> list[Label]:
    """The states that are listed, and then the others in their usual order."""
    usual = in_order(states)
    if not listed:
        return usual
    place = dict(zip(usual, places_in(listed, usual).tolist(), strict=False))
    return sorted(usual, key=lambda state: (place[state] < 0, place[state]))


def warn_of_absent(name: str, listed: Sequence[Label], states: Sequence[Label]) -> None:
    """A listed state that never occurs may be misspelt. It does not enter the alphabet."""
    found = set(places_in(listed, states).tolist()) if listed else set()
    absent = [label for place, label in enumerate(listed) if place not in found]
    if absent:
        warn(f"{name}= lists {listing(absent)}, but the data's states are {listing(states)}")


def ordered_categories(source: Any, columns: Sequence[Column]) -> list[Any]:
    """The categories of those columns of a pandas frame that are ordered Categoricals."""
    if not hasattr(source, "iloc"):
        return []
    try:
        picks = positions(columns, list(source.columns), "the data frame")
    except MissingColumnError:  # a level of the index, or a key inside a column
        return []
    dtypes = source.dtypes.iloc[picks]
    ordered = [kind for kind in dtypes if isinstance(kind, pd.CategoricalDtype) and kind.ordered]
    # A column may lack the categories that it does not use, so the fullest one leads.
    ordered.sort(key=lambda kind: -len(kind.categories))
    return list(dict.fromkeys(value for kind in ordered for value in kind.categories))
