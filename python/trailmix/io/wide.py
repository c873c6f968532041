"""Tables with one row a sequence and one column a step."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailmix.data.checks import MAX_COPIES
from trailmix.data.labels import GAP, Codes, Label
from trailmix.data.sequences import Sequences
from trailmix.io import decimals, notations, rounding
from trailmix.io.attributes import Descriptors
from trailmix.io.columns import Column, as_columns, listing, positions
from trailmix.io.endings import Endings
from trailmix.io.findings import recall
from trailmix.io.log import NoEventsError, keep, ranked
from trailmix.io.ordering import ordered_categories
from trailmix.io.recording import recorded
from trailmix.io.sources import FileOptions, is_frame
from trailmix.io.states import Channels, StateMap, StateRules, cell_label, collapse, tally
from trailmix.io.table import BATCH_ROWS, Source, Table, read_table

type Steps = Sequence[Column] | slice
type Coded = tuple[Codes, list[Any]]
type Offsets = NDArray[np.int64]
type Copies = NDArray[np.float64] | None  # of each row

_LEAST_BATCH_ROWS = 4096
_R_MISSING = "NA"
_TOTALS = ("total", "totals", "grand total")


@recorded
def read_wide(
    source: Source,
    columns: Steps | Sequence[Steps],
    *,
    split: str | None = None,
    user: Column | None = None,
    attributes: Sequence[Column] | None = None,
    weights: Column | None = None,
    counts: Column | None = None,
    unfinished: Column | None = None,
    final_states: Sequence[Label] | None = None,
    open_states: Sequence[Label] | None = None,
    state_map: StateMap | None = None,
    min_state_count: int = 0,
    states: Sequence[Label] | None = None,
    collapse_repeats: bool = False,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    skip: int | None = None,
) -> Sequences:
    """Read a table with one row a sequence. Blanks are gaps, and at a row's end shorten it.

    In a text file, NA without quotes is blank, unless it is a user or ``state_map`` names it.

    Args:
        columns: The steps, as a list of columns or as ``slice("Jul.93", "Jun.99")``, which has
            both ends. A list of those gives several channels, which are combined step by step.
        split: What stands between the steps of a whole path in one column, such as ">" in
            "mail > search". With "-", runs such as (school,2)-(work,10) are written out.

    The other arguments are those of ``read_events``.

    Returns:
        One sequence for each row. Its ``step_labels`` are the names of the columns.

    Example:
        >>> careers = read_wide("mvad.csv", slice("Jul.93", "Jun.99"), user="id")
    """
    if split is not None and not (isinstance(split, str) and split):
        raise ValueError(f"split must be text such as '>' or ' ', not {split!r}")
    endings = Endings.of(final_states, open_states)
    files = FileOptions(encoding, header, sheet, skip, ragged=True)
    descriptors = Descriptors.of(attributes, weights, counts, unfinished)
    quantities = descriptors.columns
    others = as_columns("user", user) + quantities
    channels = [_steps(source, steps, others, files) for steps in _channels(columns)]
    if not all(channels):
        raise ValueError(f"columns={columns!r:.80} picks no column; a range runs left to right")
    if len(widths := {len(channel) for channel in channels}) > 1:
        raise ValueError(f"channels must have one number of steps, not {listing(sorted(widths))}")
    [width] = widths
    steps = [column for channel in channels for column in channel]
    if split is not None and len(steps) > 1:
        raise ValueError(f"split= needs one column of paths, not {listing(steps)}")
    categories = ordered_categories(source, steps) if len(channels) == 1 and split is None else []
    rules = StateRules(state_map, min_state_count, states, categories, endings)

    left_out: Counter[str] = Counter()
    read = partial(_whole_columns, n_quantities=len(quantities), has_user=user is not None)
    coded, is_header = read_table(source, steps + others, [], files, read)
    na_in_steps = [] if _names_na(state_map) else _with_na(coded, range(len(steps)))
    with_na = na_in_steps + _with_na(coded, range(len(coded) - len(quantities), len(coded)))
    if with_na and not is_frame(source):  # only a second reading tells NA from "NA"
        as_in_r, _ = read_table(source, steps + others, [], replace(files, na_is_blank=True), read)
        for i in with_na:
            is_blanked = (as_in_r[i][0] == GAP) & (coded[i][0] != GAP)
            left_out["cells that hold NA (now blank)"] += int(np.count_nonzero(is_blanked))
            coded[i] = as_in_r[i]
    grids = [_grid(coded[first : first + width]) for first in range(0, len(steps), width)]
    rest = coded[len(steps) :]
    kept = np.ones(len(is_header), bool)
    keep(kept, ~is_header, "repeats of the header", left_out)
    if not is_frame(source):  # a frame's sequences line up with its rows
        has_state = np.any([(grid != GAP).any(axis=1) for grid, _ in grids], axis=0)
        keep(kept, has_state, "rows with no state", left_out)
        if split is not None:
            keep(kept, ~_is_total(grids[0]), "rows of totals", left_out)
    users = None
    if user is not None:
        user_codes, cells = rest.pop(0)
        keep(kept, user_codes != GAP, "rows with no user", left_out)
        ranks, names = ranked(cells)
        kept_codes = user_codes[kept]
        kept_ranks = ranks[kept_codes]
        users = names[kept_ranks]

    description = descriptors.describe([(column[kept], cells) for column, cells in rest], {})
    copies = description["counts"]
    grids = [(grid[kept], cells) for grid, cells in grids]
    if split is None:
        codes, offsets, alphabet = _from_steps(grids, copies, rules, left_out)
    else:
        codes, offsets, alphabet = _from_paths(grids[0], copies, split, rules, left_out)
    if not alphabet:
        raise NoEventsError(f"the columns from {steps[0]!r} to {steps[-1]!r} hold no states")
    if collapse_repeats:
        codes, offsets = collapse(codes, offsets, left_out)
    labels = _names(source, channels[0]) if split is None and not collapse_repeats else None
    sequences = Sequences.from_codes(
        codes, offsets, alphabet, users, **description, step_labels=labels, left_out=left_out
    )
    return endings.mark(sequences)


def _names(source: Source, steps: list[Column]) -> list[Column] | None:
    """The columns, if they are names and not positions. A frame may name its columns by year."""
    header = list(source.columns) if hasattr(source, "iloc") else []
    names = set() if header == list(range(len(header))) else set(header)
    are_names = all(isinstance(step, str) or step in names for step in steps)
    return steps if are_names else None


def _is_total(column: Coded) -> NDArray[np.bool_]:
    """Reports of paths often end with a row of totals, which would outweigh any true path."""
    grid, paths = column
    is_total = np.zeros(len(grid), bool)
    last = grid[-1, 0]
    is_total[-1] = last != GAP and str(paths[last]).casefold() in _TOTALS
    return is_total


def _with_na(columns: list[Coded], among: range) -> list[int]:
    return [i for i in among if _R_MISSING in columns[i][1]]


def _names_na(state_map: StateMap | None) -> bool:
    """Whether the user has said what NA means. A recipe holds a function's results as a dict."""
    if state_map is None or callable(state_map) or recall("state_map_was_function"):
        return False
    return _R_MISSING in state_map


def _events_by_code(codes: Codes, lengths: Offsets | int, copies: Copies) -> NDArray[np.int64]:
    """Over all copies. A row with none counts once, so that its states are still known."""
    if copies is None:
        return tally(np.zeros(0, np.int64), codes)
    per_step = np.repeat(copies.clip(1, MAX_COPIES), lengths)
    return np.bincount(codes - GAP, per_step)[1:].astype(np.int64)


def _from_steps(
    grids: list[Coded], copies: Copies, rules: StateRules, left_out: Counter[str]
) -> tuple[Codes, Offsets, list[Label]]:
    """Codes, offsets and states, from each channel's grid of shape (rows, steps)."""
    first_grid, first_labels = grids[0]
    width = first_grid.shape[1]
    if width == 1:
        notations.refuse_paths([str(label) for label in first_labels])
    combinations = Channels()
    codes = combinations.combine([grid.ravel() for grid, _ in grids])
    found = combinations.labels([cells for _, cells in grids])
    table, states = rules.alphabet(found, _events_by_code(codes, width, copies), left_out)
    grid = table[codes].reshape(-1, width)
    # A step is inside its sequence if it, or any step after it, has a state.
    inside = np.logical_or.accumulate(grid[:, ::-1] != GAP, axis=1)[:, ::-1]
    return grid[inside], np.append(0, np.cumsum(inside.sum(axis=1))), states


def _from_paths(
    column: Coded, copies: Copies, separator: str, rules: StateRules, left_out: Counter[str]
) -> tuple[Codes, Offsets, list[Label]]:
    """Codes, offsets and states, from a column of paths. Each distinct path is split once."""
    path_of_row, paths = column[0].ravel(), column[1]
    path_codes, path_lengths, labels = notations.split_paths(list(map(str, paths)), separator)
    path_lengths = np.append(path_lengths, 0)  # for GAP, a row with no path
    path_starts = np.cumsum(path_lengths) - path_lengths

    lengths = path_lengths[path_of_row]
    notations.require_steps(lengths.sum(dtype=float), "the paths", "merge equal rows by counts=")
    offsets = np.append(0, np.cumsum(lengths))
    row_to_path = np.repeat(path_starts[path_of_row] - offsets[:-1], lengths)
    codes = path_codes[np.arange(offsets[-1]) + row_to_path]
    counts = _events_by_code(codes, lengths, copies)
    table, states = rules.alphabet([(label,) for label in labels], counts, left_out)
    return table[codes], offsets, states


def _channels(columns: Any) -> list[Any]:
    is_nested = isinstance(columns, list | tuple) and any(
        isinstance(item, slice) or (np.iterable(item) and not isinstance(item, str))
        for item in columns
    )
    return list(columns) if is_nested else [columns]


def _steps(source: Source, steps: Any, others: list[Column], files: FileOptions) -> list[Column]:
    if not isinstance(steps, slice):
        return as_columns("columns", steps)
    ends = as_columns("columns", [end for end in (steps.start, steps.stop) if end is not None])
    names = [end for end in ends if isinstance(end, str)]
    header = read_table(source, names + others or [0], [], files, lambda t: t.parts[0].header)
    header = header[: getattr(source, "shape", (None, None))[1]]  # less a frame's index
    if names or any(end in header and header.index(end) != end for end in ends):
        first = 0 if steps.start is None else positions([steps.start], header, source)[0]
        stop = None if steps.stop is None else positions([steps.stop], header, source)[0] + 1
        steps = slice(first, stop, steps.step)
    elif not is_frame(source):
        return list(range(len(header))[steps])
    counts = Counter(header)  # names where they will do, as a position could be another's name
    return [
        name if isinstance(name := header[i], str | int) and name != "" and counts[name] == 1 else i
        for i in range(len(header))[steps]
    ]


def _whole_columns(
    table: Table, n_quantities: int, has_user: bool
) -> tuple[list[Coded], NDArray[np.bool_]]:
    """Every column (the steps, the user, the quantities), and which rows repeat the header."""
    batches = list(table.scan([], max(BATCH_ROWS // len(table.labels), _LEAST_BATCH_ROWS)))
    if not batches:
        raise NoEventsError(f"{table.name} has no rows")
    for column in range(len(table.labels) - n_quantities, len(table.labels)):
        decimals.settle_labels(table, column)
    columns = [np.concatenate(pieces) for pieces in zip(*batches, strict=True)]
    if has_user:
        user = len(columns) - n_quantities - 1
        is_rounded = rounding.IdCheck(table.labels[user])(columns[user])
        if is_rounded.any():
            raise table.complain(int(is_rounded.argmax()), table.cell(user), rounding.PROBLEM)
    return list(zip(columns, table.labels, strict=True)), table.repeats_header(columns)


def _grid(columns: list[Coded]) -> Coded:
    """Codes of shape (rows, steps) into one list of labels."""
    labels = [[cell_label(cell) for cell in cells] for _, cells in columns]
    code_of: dict[Label | None, int] = {None: GAP}
    tables = [
        np.array([*(code_of.setdefault(x, len(code_of) - 1) for x in own), GAP], np.int32)
        for own in labels
    ]
    grid = np.array([table[codes] for table, (codes, _) in zip(tables, columns, strict=True)])
    return np.ascontiguousarray(grid.T), list(code_of)[1:]
