"""Tables with one row a spell: a state that lasts from one whole step to another."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.data.labels import GAP, Label
from trailmix.data.sequences import Sequences
from trailmix.io.attributes import Descriptors
from trailmix.io.columns import Column, as_columns
from trailmix.io.endings import Endings
from trailmix.io.log import Log, Query, Where, read_log
from trailmix.io.notations import require_steps
from trailmix.io.ordering import ordered_categories
from trailmix.io.recording import recorded
from trailmix.io.sources import FileOptions
from trailmix.io.spool import Rows
from trailmix.io.states import StateMap, StateRules, collapse, state_columns
from trailmix.io.table import Source
from trailmix.io.time_columns import NUMBER_THE_STEPS, WHOLE_STEP
from trailmix.io.time_formats import MISSING, STEP
from trailmix.io.timing import TimeOptions

type Steps = NDArray[np.int64]

_CODES_FOR_NO_END = (999, 9999, 99999, 999999)  # as surveys mark a spell that goes on
_MONTHS_AS_DIGITS = (180001, 220012)  # from January 1800 to December 2200
# A spell this long, and this many times the length of all the others together, is a slip.
_SUSPECT_STEPS = 1000
_SUSPECT_RATIO = 10


@recorded
def read_spells(
    source: Source,
    *,
    start: Column,
    end: Column,
    state: Column | Sequence[Column],
    user: Column | None = None,
    where: Where | None = None,
    state_map: StateMap | None = None,
    min_state_count: int = 0,
    states: Sequence[Label] | None = None,
    collapse_repeats: bool = False,
    attributes: Sequence[Column] | None = None,
    weights: Column | None = None,
    counts: Column | None = None,
    unfinished: Column | None = None,
    final_states: Sequence[Label] | None = None,
    open_states: Sequence[Label] | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    skip: int | None = None,
    memory_limit: str | float | None = None,
) -> Sequences:
    """Read a table with one row a spell, as one sequence for each user, with a label for each step.

    A sequence begins with its user's first spell, whose step is the attribute "start". Steps
    between spells are gaps. Where spells overlap, the later start takes over until it ends.

    Args:
        start: The column of each spell's first step, a whole number such as a year or an age.
        end: The column of its last step, which is included. Where it is blank, the spell lasts
            until the user's next one, or else for one step, and then the sequence is unfinished.

    The other arguments are those of ``read_events``. ``min_state_count`` counts spells.

    Returns:
        The sequences, with their ``recipe``.

    Example:
        >>> careers = read_spells("jobs.csv", user="id", start="begin", end="end", state="status")
    """
    for name, column in (("start", start), ("end", end)):
        if len(as_columns(name, column)) != 1:
            raise ValueError(f"{name} must be one column of step numbers, not {column!r}")
    descriptors = Descriptors.of(attributes, weights, counts, unfinished)
    endings = Endings.of(final_states, open_states)
    channels = state_columns(state)
    categories = ordered_categories(source, channels) if len(channels) == 1 else []
    query = Query(
        user=user,
        states=channels,
        rules=StateRules(state_map, min_state_count, states, categories, endings),
        times=TimeOptions(start, end, None, None, None, False, None, None, dates=False, steps=True),
        extras=descriptors.columns,
        where=where,
        files=FileOptions(encoding, header, sheet, skip),
        memory_limit=memory_limit,
    )
    log = read_log(source, query)
    steps_of_parts: list[float] = []

    def write_out(rows: Rows, offsets: Steps, left_out: Counter[str]) -> Rows:
        starts, stops = _whole_steps(rows, offsets, log, left_out)
        first_rows = offsets[:-1]
        lengths = np.maximum.reduceat(stops, first_rows) - starts[first_rows]
        steps_of_parts.append(lengths.sum(dtype=float))
        require_steps(sum(steps_of_parts), "the spells", "count them in a longer unit")
        part: Rows = {
            "codes": _codes(rows, offsets, starts, stops, left_out),
            "lengths": lengths,
            "owner": rows["owner"][first_rows],
            "start": starts[first_rows],
            "goes_on": rows["end"][offsets[1:] - 1] == MISSING,
        }
        return part | descriptors.of_sequences(rows, offsets)

    whole = log.map_parts(write_out)
    codes, offsets = whole["codes"], np.append(0, np.cumsum(whole["lengths"]))
    if collapse_repeats:
        codes, offsets = collapse(codes, offsets, log.left_out)
    extras = [(whole[f"extra{i}"], log.cells[f"extra{i}"]) for i in range(len(query.extras))]
    sequences = Sequences.from_codes(
        codes,
        offsets,
        log.states,
        None if log.users is None else log.users[whole["owner"]],
        **descriptors.describe(extras, {"start": whole["start"]}),
        step_labels=None if collapse_repeats else _shared_steps(whole["start"], whole["lengths"]),
        left_out=log.left_out,
    )
    sequences = endings.mark(sequences._with(unfinished=sequences.unfinished | whole["goes_on"]))
    return sequences.filter(min_length=1)  # a row of totals has no state, and is no user


def _shared_steps(starts: Steps, lengths: Steps) -> range | None:
    """The years or ages of the steps, if all sequences start at the same one."""
    first = int(starts[0])
    if first == 1 or (starts != first).any():  # from 1, they are the steps' own numbers
        return None
    return range(first, first + int(lengths.max()))


def _whole_steps(
    rows: Rows, offsets: Steps, log: Log, left_out: Counter[str]
) -> tuple[Steps, Steps]:
    """Each spell's first step, and the step after its last."""
    assert log.timing
    has_end = rows["end"] != MISSING
    for name, is_given in (("time", np.True_), ("end", has_end)):
        is_numbered = log.timing.columns[name].unit == STEP
        is_whole = is_numbered & (rows[name] % STEP == 0)
        problem = f"is not {WHOLE_STEP}; {NUMBER_THE_STEPS}"
        log.refuse(rows, is_given & ~is_whole, name, problem)
    starts = rows["time"] // STEP
    lasts = np.where(has_end, rows["end"] // STEP, starts)
    _refuse_codes(rows, starts, lasts, log)

    is_final = np.zeros(len(starts), bool)
    is_final[offsets[1:] - 1] = True
    next_starts = np.append(starts[1:], 0)
    until_next = np.maximum(next_starts, starts + 1)
    until_end = lasts + 1
    stops = np.where(has_end | is_final, until_end, until_next)
    n_unfinished = int(np.count_nonzero(is_final & ~has_end))
    left_out["unknown ends of last spells (now one step long)"] += n_unfinished
    return starts, stops


def _refuse_codes(rows: Rows, starts: Steps, lasts: Steps, log: Log) -> None:
    """Stop at numbers that do not count steps, and so would make thousands of false ones."""
    is_far_off = lasts > 2 * starts.max()
    problem = "looks like a code for an unknown end; leave it blank, or give the last step seen"
    log.refuse(rows, np.isin(lasts, _CODES_FOR_NO_END) & is_far_off, "end", problem)

    earliest, latest = _MONTHS_AS_DIGITS
    months = np.append(starts, lasts) % 100
    if earliest <= starts.min() and lasts.max() <= latest and np.isin(months, range(1, 13)).all():
        problem = "looks like a year and a month; number the months as 12 * year + month"
        log.refuse(rows, np.ones(len(starts), bool), "time", problem)

    lengths = lasts - starts + 1
    others = lengths.sum(dtype=float) - lengths
    is_slip = (lengths >= _SUSPECT_STEPS) & (others > 0) & (lengths > _SUSPECT_RATIO * others)
    problem = "ends a spell that would supply nearly all the steps; correct its start or its end"
    log.refuse(rows, is_slip, "end", problem)


def _codes(
    rows: Rows, offsets: Steps, starts: Steps, stops: Steps, left_out: Counter[str]
) -> NDArray[np.int32]:
    """The users' steps, end to end."""
    row, piece_starts, piece_stops = _core.resolve_overlaps(offsets, starts, stops)
    piece_lengths = piece_stops - piece_starts
    n_covered = int((stops - starts).sum() - piece_lengths.sum())
    left_out["steps of spells that a later spell overlaps"] += n_covered

    owners = rows["owner"][row]
    gaps_after = np.where(owners[1:] == owners[:-1], piece_starts[1:] - piece_stops[:-1], 0)
    # Each piece is a run of its state, and then a run of gaps, which may be empty.
    run_codes = np.column_stack([rows["state"][row], np.full(len(row), GAP, np.int32)])
    run_lengths = np.column_stack([piece_lengths, np.append(gaps_after, 0)])
    return np.repeat(run_codes.ravel(), run_lengths.ravel())
