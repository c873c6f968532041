"""Tables with one row a sequence and one column a step."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from trailmix.io.attributes import describe
from trailmix.io.columns import Column, as_columns, positions
from trailmix.io.log import NoEventsError, ranked
from trailmix.io.sources import FileOptions, is_frame
from trailmix.io.states import Channels, StateMap, StateRules, cell_label, collapse, tally
from trailmix.io.table import BATCH_ROWS, Source, Table, read_table
from trailmix.labels import GAP, Codes, Label, label_array
from trailmix.sequences import Sequences

Steps: TypeAlias = Sequence[Column] | slice
Coded: TypeAlias = tuple[Codes, list[Any]]


def read_wide(
    source: Source,
    columns: Steps | Sequence[Steps],
    *,
    user: Column | None = None,
    attributes: Sequence[Column] | None = None,
    weights: Column | None = None,
    state_map: StateMap | None = None,
    min_state_count: int = 0,
    collapse_repeats: bool = False,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
) -> Sequences:
    """Read a table with one row a sequence. Blanks are gaps, and at a row's end shorten it.

    Args:
        columns: The steps, as a list of columns or as ``slice("Jul.93", "Jun.99")``, which has
            both ends. A list of those gives several channels, which are combined step by step.

    The other arguments are those of ``read_events``.
    """
    rules = StateRules(state_map, min_state_count)
    files = FileOptions(encoding, header, sheet, ragged=True)
    described = as_columns("attributes", attributes)
    others = as_columns("user", user) + described + as_columns("weights", weights)
    channels = [_steps(source, steps, others, files) for steps in _channels(columns)]
    if len(widths := {len(channel) for channel in channels}) > 1 or 0 in widths:
        raise ValueError(f"columns must give one number of steps, at least 1, not {sorted(widths)}")
    [width] = widths
    steps = [column for channel in channels for column in channel]
    coded = read_table(source, steps + others, [], files, _whole_columns)

    grids = [_grid(coded[first : first + width]) for first in range(0, len(steps), width)]
    filled = np.any([grid != GAP for grid, _ in grids], axis=0)
    lengths = np.where(filled.any(axis=1), width - filled[:, ::-1].argmax(axis=1), 0)
    rest = [(_without_blanks(codes, cells), cells) for codes, cells in coded[len(steps) :]]
    kept = np.any([lengths > 0, *(codes != GAP for codes, _ in rest)], axis=0)
    kept |= is_frame(source)  # so that the sequences line up with its rows
    left_out = Counter({"empty rows": int(np.count_nonzero(~kept))})
    users = None
    if user is not None:
        user_codes, cells = rest.pop(0)
        left_out["rows with no user"] = int(np.count_nonzero(kept & (user_codes == GAP)))
        kept &= user_codes != GAP
        ranks, names = ranked(cells)
        users = label_array(names)[ranks[user_codes[kept]]]
    inside = (np.arange(width) < lengths[:, None]) & kept[:, None]
    if not inside.any():
        raise NoEventsError(f"the columns from {steps[0]!r} to {steps[-1]!r} hold no states")

    combinations = Channels()
    codes = combinations.combine([grid[inside] for grid, _ in grids])
    found = combinations.labels([cells for _, cells in grids])
    table, states = rules.alphabet(found, tally(np.zeros(0, np.int64), codes), left_out)
    codes, offsets = table[codes], np.append(0, np.cumsum(lengths[kept]))
    if collapse_repeats:
        codes, offsets = collapse(codes, offsets, left_out)
    extras = [(column[kept], cells) for column, cells in rest]
    return Sequences.from_codes(
        codes, offsets, states, users, *describe(described, weights, extras, {}), left_out=left_out
    )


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
    if not names:
        return list(range(len(header))[steps])
    first = 0 if steps.start is None else positions([steps.start], header, source)[0]
    last = len(header) - 1 if steps.stop is None else positions([steps.stop], header, source)[0]
    counts = Counter(header)
    return [
        name if isinstance(name := header[i], str) and name and counts[name] == 1 else i
        for i in range(first, last + 1, steps.step or 1)
    ]


def _whole_columns(table: Table) -> list[Coded]:
    batches = list(table.scan([], max(BATCH_ROWS // len(table.labels), 4096)))
    if not batches:
        raise NoEventsError(f"{table.name} has no rows")
    columns = [np.concatenate(pieces) for pieces in zip(*batches, strict=True)]
    return list(zip(columns, table.labels, strict=True))


def _without_blanks(codes: Codes, cells: list[Any]) -> Codes:
    blank = np.array([*(cell_label(cell) is None for cell in cells), True])
    return np.where(blank[codes], np.int32(GAP), codes)


def _grid(columns: list[Coded]) -> Coded:
    """Codes of shape (rows, steps) into one list of labels."""
    labels = [[cell_label(cell) for cell in cells] for _, cells in columns]
    code_of: dict[Label | None, int] = {None: GAP}
    tables = [
        np.array([*(code_of.setdefault(x, len(code_of) - 1) for x in own), GAP], np.int32)
        for own in labels
    ]
    grid = np.array([table[codes] for table, (codes, _) in zip(tables, columns, strict=True)])
    return grid.T, list(code_of)[1:]
