"""From the labels in a file to the alphabet of a model: channels, maps, rare states, repeats."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.arguments import whole_number
from trailmix.base.notices import warn
from trailmix.base.runtime import LimitError
from trailmix.data.labels import GAP, Codes, Label, as_label, code_table, is_missing
from trailmix.io.columns import Column, as_columns, composed, listing
from trailmix.io.endings import Endings
from trailmix.io.findings import note, note_options, recall
from trailmix.io.ordering import in_listed_order, listed_states, places_in, warn_of_absent

type StateMap = Mapping[Any, Label | None] | Callable[[Any], Label | None]
type Counts = NDArray[np.int64]

MAX_STATES = 1_000_000
FEW_STATES = 5_000
MAX_DISTINCT_SHARE = 0.9
OTHER = "other"
RARE = f"rare states (now {OTHER!r})"


def cell_label(value: object) -> Label | None:
    """A table's cell as a label. What is neither text nor a whole number is written out."""
    if is_missing(value):
        return None
    if isinstance(value, str):
        return composed(str.__str__(value))
    is_whole = isinstance(value, float) and value.is_integer()
    if isinstance(value, bool) or not (is_whole or isinstance(value, int | np.integer)):
        return str(value)
    return as_label(value, "labels")


def state_columns(state: object) -> list[Column]:
    if columns := as_columns("state", state):
        return columns
    raise ValueError(f"state must name the column of labels, not {state!r}")


def tally(counts: Counts, codes: Codes) -> Counts:
    """Add the codes that are not gaps to ``counts``, or to a longer copy of it."""
    if (needed := int(codes.max(initial=0)) + 2) > len(counts):
        counts = np.pad(counts, (0, 2 * needed - len(counts)))
    np.add.at(counts, codes, 1)
    counts[GAP] = 0
    return counts


class Channels:
    """Numbers the combinations of several columns' codes, batch after batch."""

    def __init__(self) -> None:
        self._code_of: dict[tuple[int, ...], int] = {}

    def combine(self, channels: Sequence[Codes]) -> Codes:
        if len(channels) == 1:
            return channels[0]
        codes = channels[0]
        for channel in channels[1:]:
            codes, first_rows = _core.number_pairs(codes, channel)
        known = self._code_of
        combinations = zip(*(channel[first_rows].tolist() for channel in channels), strict=True)
        table = [GAP if GAP in c else known.setdefault(c, len(known)) for c in combinations]
        return np.array(table, np.int32)[codes]

    def labels(self, channels: Sequence[Sequence[Any]]) -> Sequence[tuple[Any, ...]]:
        """What each combined code stands for."""
        if len(channels) == 1:
            return list(zip(channels[0]))
        return [
            tuple(c[code] for c, code in zip(channels, codes, strict=True))
            for codes in self._code_of
        ]


def _joined(parts: Sequence[Label | None], integers: set[str]) -> Label | None:
    """As "a+b". A part that could be misread stands in quotes, so no two labels collide."""
    if None in parts:
        return None
    return "+".join(
        json.dumps(part, ensure_ascii=False)
        if isinstance(part, str) and ("+" in part or '"' in part or part in integers)
        else str(part)
        for part in parts
    )


def refuse_ids(n_states: int, n_events: int) -> None:
    if n_states > MAX_STATES:
        limit = f"the limit is {MAX_STATES:,}"
    elif n_states > max(FEW_STATES, MAX_DISTINCT_SHARE * n_events):
        limit = f"past {FEW_STATES:,} states, the limit is {MAX_DISTINCT_SHARE:.0%} of the events"
    else:
        return
    raise LimitError(
        f"there are {n_states:,} distinct states in {n_events:,} events ({limit}), so the state "
        "looks like an id; choose another column, or merge states with state_map= or "
        "min_state_count="
    )


@dataclass(frozen=True)
class StateRules:
    state_map: StateMap | None = None
    min_state_count: int = 0
    order: Sequence[Label] | None = None  # the argument ``states``
    categories: Sequence[Any] = ()  # the data's own order of its labels, before they are mapped
    endings: Endings = field(default_factory=lambda: Endings([], []))

    def __post_init__(self) -> None:
        listed_states("states", self.order)
        whole_number("min_state_count", self.min_state_count, 0)
        if not (
            self.state_map is None or callable(self.state_map) or hasattr(self.state_map, "items")
        ):
            raise ValueError(f"state_map must be a dict or a function, not {self.state_map!r:.60}")

    @property
    def merges(self) -> bool:
        return self.state_map is not None or self.min_state_count > 1

    def alphabet(
        self, found: Sequence[tuple[Any, ...]], counts: Counts, left_out: Counter[str]
    ) -> tuple[Codes, list[Label]]:
        """A table from the codes of ``found`` (a value a channel) to those of the states."""
        used = np.flatnonzero(counts)
        events = counts[used].tolist()
        cells_by_channel = zip(*(found[code] for code in used.tolist()), strict=True)
        channels = [[cell_label(cell) for cell in cells] for cells in cells_by_channel]
        new_name: dict[Label | None, Label | None] = {}
        if self.state_map is not None:
            new_name = self._new_names(dict.fromkeys(chain.from_iterable(channels)))
            channels = [[new_name[label] for label in channel] for channel in channels]
        labels = _combined(channels)
        earlier_states = recall("states")
        spellings = earlier_states or recall("spellings")
        if spellings:
            labels = _spelt_as(spellings, labels)

        totals: Counter[Label | None] = Counter()
        for label, count in zip(labels, events, strict=True):
            totals[label] += count
        unnamed = totals.pop(None, 0)
        if unnamed and self.state_map is not None:
            left_out["events that have no state after mapping (now gaps)"] += unnamed
        rare = self._rare(totals, earlier_states)
        if self.endings.states:  # as "other", a rare state would not tell who has finished
            candidates = [label for label in rare if label is not None]
            rare -= set(compress(candidates, places_in(self.endings.states, candidates) != GAP))
        if rare:
            left_out[RARE] += len(rare)
            labels = [OTHER if label in rare else label for label in labels]

        order = listed_states("states", self.order) or self._order_of_categories(new_name)
        states = in_listed_order({label for label in labels if label is not None}, order)
        refuse_ids(len(states), sum(events))
        if earlier_states is None and states:  # new data for a model may well lack some
            merged = [label for label in rare if label is not None]
            warn_of_absent("states", listed_states("states", self.order), states + merged)
            warn_of_absent(self.endings.argument, self.endings.states, states)
        note("states", states)
        table = np.full(len(found) + 1, GAP, np.int32)
        table[used] = code_table(labels, states)[:-1]
        return table, states

    def _order_of_categories(self, new_name: Mapping[Label | None, Label | None]) -> list[Label]:
        """A state that several categories map to stands where the first of them does."""
        mapped = (new_name.get(label, label) for label in map(cell_label, self.categories))
        order = [label for label in dict.fromkeys(mapped) if label is not None]
        if order:
            note_options(states=order)
        return order

    def _new_names(self, labels: Iterable[Label | None]) -> dict[Label | None, Label | None]:
        """What ``state_map`` makes of each label. A gap stays a gap."""
        assert self.state_map is not None
        present = [label for label in labels if label is not None]
        new: dict[Any, Any]
        if callable(self.state_map):
            new = {label: self.state_map(label) for label in present}
            note_options(state_map=new)
            note("state_map_was_function", True)
        else:
            given = dict(self.state_map.items())
            note_options(state_map=given)
            by_text = {str(cell_label(old)): name for old, name in given.items()}  # "7" finds 7
            new = {label: by_text.get(str(label), label) for label in present} | given
            if recall("state_map_was_function"):
                _warn_of_unmapped([label for label in present if str(label) not in by_text])
        return {
            label: as_label(new.get(label), "the results of state_map")
            for label in [*present, None]
        }

    def _rare(
        self, totals: Mapping[Label | None, int], earlier_states: list[Label] | None
    ) -> set[Label | None]:
        """For a recipe's new data, rare states are those that its first data did not keep."""
        if earlier_states is None:
            return {label for label, count in totals.items() if count < self.min_state_count}
        if self.min_state_count > 1 and OTHER in earlier_states:
            return set(totals) - set(earlier_states)
        return set()


def _combined(channels: list[list[Label | None]]) -> list[Label | None]:
    """One label for each combination of the channels' labels."""
    if len(channels) <= 1:
        return channels[0] if channels else []
    with_text = [channel for channel in channels if str in map(type, channel)]
    integers = {str(label) for label in chain.from_iterable(with_text) if type(label) is int}
    return [_joined(parts, integers) for parts in zip(*channels, strict=True)]


def _spelt_as(states: list[Label], labels: list[Label | None]) -> list[Label | None]:
    """Match labels to states by their text: a frame's state 7 is "7" or "7.0" in a CSV file."""
    state_of: dict[Label | None, Label] = {f"{s}.0": s for s in states if isinstance(s, int)}
    state_of |= {str(state): state for state in states}
    exact = {*states, None}
    return [label if label in exact else state_of.get(str(label), label) for label in labels]


def _warn_of_unmapped(labels: Sequence[Label]) -> None:
    if labels:
        warn(
            f"the state_map function of the model's data never saw {listing(labels)}, so they "
            "are not renamed; to rename them, pass the function again as state_map="
        )


def first_of_runs(
    codes: Codes, offsets: NDArray[np.int64], left_out: Counter[str]
) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
    """Which steps start a run of one state, or of gaps, and the sequences' offsets among those."""
    repeats = np.zeros(len(codes) + 1, bool)
    repeats[1:-1] = codes[1:] == codes[:-1]
    repeats[offsets] = False
    dropped = np.flatnonzero(repeats)
    left_out["repeats of the step before"] += len(dropped)
    return ~repeats[:-1], offsets - np.searchsorted(dropped, offsets)


def collapse(
    codes: Codes, offsets: NDArray[np.int64], left_out: Counter[str]
) -> tuple[Codes, NDArray[np.int64]]:
    """Keep the first step of each run, in sequences that have nothing beside their codes."""
    kept, offsets = first_of_runs(codes, offsets, left_out)
    return codes[kept], offsets
