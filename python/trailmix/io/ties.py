"""The order of rows that have the same time.

The columns of ``then_by`` decide first. After that the source's own order holds, read from the
bottom up in a file that runs newest first.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.data.labels import Codes, code_table, in_order
from trailmix.data.zones import Times
from trailmix.io.attributes import attribute
from trailmix.io.columns import Column
from trailmix.io.spool import Rows
from trailmix.io.time_formats import NO_VALUE, UNREADABLE

_NO_CODES = np.empty(0, np.int32)
# A file runs newest first if time goes back this many times as often as it goes forward. Shuffled
# rows do each about as often, while a sorted file has a few strays, as when the clocks change.
_FALLS_PER_RISE = 20
_ENOUGH_STEPS = 100_000  # a file that has shown this many is judged without its later batches


class Direction:
    """Finds the files that run newest first, from how time moves between one row and the next."""

    def __init__(self, n_files: int) -> None:
        # By file; by level (within a session, within a user, between any rows); falls and rises.
        self._steps = np.zeros((n_files, 3, 2), np.int64)
        # Each file's first and last time, to see whether the files are pages of one log.
        self._first_times = np.full(n_files, UNREADABLE)
        self._last_times = np.full(n_files, UNREADABLE)

    def watch(self, rows: Rows) -> None:
        """Count the steps of a batch, which is in the order of the source."""
        files, times = rows.get("file", _NO_CODES), rows["time"]
        in_batch = slice(files[0], files[-1] + 1) if len(files) else slice(1)
        if self._steps[in_batch].sum(axis=(1, 2)).min() < _ENOUGH_STEPS:
            users, sessions = rows.get("user", _NO_CODES), rows.get("session", _NO_CODES)
            n_files, least_time = len(self._steps), UNREADABLE + 1
            steps = _core.count_steps(files, n_files, users, sessions, times, least_time)
            self._steps += steps.reshape(self._steps.shape)
        if len(files):
            firsts = np.flatnonzero(np.diff(files, prepend=-1))
            lasts = np.append(firsts[1:], len(files)) - 1
            new = firsts[self._first_times[files[firsts]] == UNREADABLE]
            self._first_times[files[new]] = times[new]
            self._last_times[files[lasts]] = times[lasts]

    def newest_first(self) -> NDArray[np.bool_]:
        """For each file. One in which time never moves runs as the others do."""
        has_steps = self._steps.any(axis=(1, 2))
        steps = np.where(has_steps[:, None, None], self._steps, self._steps.sum(axis=0))
        narrowest_level = steps.any(axis=2).argmax(axis=1)
        falls, rises = steps[np.arange(len(steps)), narrowest_level].T
        return np.asarray(falls > _FALLS_PER_RISE * rises)

    def oldest_first(self, rows: Rows) -> NDArray[np.intp]:
        """An order of rows, given in that of the source, which turns those files upside down."""
        newest_first = self.newest_first()
        positions = np.arange(len(rows["time"]))
        are_pages = (self._first_times[1:] <= self._last_times[:-1]).all()
        if newest_first.all() and are_pages:
            return positions[::-1]
        files = rows["file"]
        bounds = np.searchsorted(files, np.arange(len(newest_first) + 1))
        mirrored = bounds[files] + bounds[files + 1] - 1 - positions
        return np.where(newest_first[files], mirrored, positions)


def key_ranks(column: Column, cells: list[Any]) -> Codes:
    """A table from the codes of a ``then_by`` column to their ranks. Blanks come last.

    Cells compare as numbers if all of them are numbers, and otherwise as labels do.
    """
    present = [code for code, cell in enumerate(cells) if str(cell).lower() not in NO_VALUE]
    texts = [str(cells[code]) for code in present]
    keys: NDArray[Any]
    try:
        keys = np.array(texts, np.int64)  # exact, as a float of a long id is not
    except ValueError, OverflowError:
        keys = attribute(column, np.arange(len(texts), dtype=np.int32), texts)
    if keys.dtype == object:
        keys = code_table(texts, in_order(set(texts)))[:-1]
    ranks = np.full(len(cells) + 1, len(cells), np.int32)
    ranks[present] = np.unique(keys, return_inverse=True)[1]
    return ranks


def _repeats(offsets: NDArray[np.int64], columns: list[NDArray[Any]]) -> NDArray[np.bool_]:
    """Which rows equal the row before them in their group, in all of these columns."""
    repeats = np.ones(offsets[-1] + 1, bool)
    repeats[offsets] = False
    for column in columns:
        repeats[1:-1] &= column[1:] == column[:-1]
    return repeats[:-1]


def break_ties(times: Times, offsets: NDArray[np.int64], keys: list[Codes]) -> NDArray[np.intp]:
    """An order of rows, given by owner and time, that sorts each run of one time by the keys."""
    is_repeat = _repeats(offsets, [times])
    run = np.cumsum(~is_repeat)
    tied = np.flatnonzero(is_repeat | np.append(is_repeat[1:], False))
    order = np.arange(len(times))
    last_key_first = [key[tied] for key in reversed(keys)]
    order[tied] = tied[np.lexsort([*last_key_first, run[tied]])]
    return order


def count_ties(rows: Rows, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """The rows that only the source's order puts after the row before, as an array of one count."""
    if "time" not in rows:
        return np.zeros(1, np.int64)
    keys = [column for name, column in rows.items() if name.startswith("then_by")]
    return np.array([np.count_nonzero(_repeats(offsets, [rows["time"], *keys]))])
