"""An event log as coded rows, filtered, and handed out in order of user and time."""

from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.runtime import resolve_threads
from trailmix.data.labels import GAP, Codes, code_table, in_order, label_array
from trailmix.io import decimals, rounding, text
from trailmix.io.columns import Column, as_columns, listing
from trailmix.io.filters import Filter
from trailmix.io.findings import note_options
from trailmix.io.offsets import OffsetColumn
from trailmix.io.overnight import SEVERAL_DAYS, starts_another_day
from trailmix.io.sources import FileOptions, is_frame
from trailmix.io.spool import NO_TIMES, Rows, Spool, joined, take
from trailmix.io.states import Channels, StateRules, cell_label, refuse_ids, tally
from trailmix.io.table import Source, Table, read_table
from trailmix.io.ties import Direction, break_ties, key_ranks
from trailmix.io.time_formats import MISSING, STEP, number, or_unreadable
from trailmix.io.timing import TimeOptions, Timing
from trailmix.io.window import Window

type Where = Mapping[Any, Any]
type Work = Callable[[Rows, NDArray[np.int64], Counter[str]], Rows]
type Reopen = Callable[[Callable[[Table], Any]], Any]  # runs a function on the table again

FILE_NAME = "<file>"
_LEAST_GROUPED = 1000  # a smaller number has no mark of thousands
_MOST_THREADS = 8
_EVENTS_TO_JUDGE = 250_000  # enough to tell ids from many states before the whole log is read


class NoEventsError(ValueError):
    """A source has no rows, or none is left after the filters."""


@dataclass(frozen=True, kw_only=True)
class Query:
    """The columns of a log that a reader needs."""

    user: Column | None
    times: TimeOptions
    files: FileOptions
    session: Column | None = None
    states: list[Column] = field(default_factory=list)
    then_by: list[Column] = field(default_factory=list)  # order rows that have the same time
    rules: StateRules = field(default_factory=StateRules)
    extras: list[Column] = field(default_factory=list)  # come out as extra0, extra1, ...
    extras_are_ids: bool = False  # and so never quantities, whatever they look like
    numbers: Mapping[str, tuple[Column, float]] = field(default_factory=dict)  # with their bounds
    where: Where | None = None
    memory_limit: str | float | None = None
    watch_window: bool = False  # note what lies just outside ``since`` and ``before``

    def __post_init__(self) -> None:
        if self.then_by and not self.times.columns:
            raise ValueError(
                "then_by= orders rows that have the same time, so it needs time=; "
                "to order by one column alone, pass it as time="
            )

    def label_columns(self) -> dict[str, Column]:
        """The columns that are read as codes, by their names in ``Rows``."""
        if not isinstance(self.where, Mapping | None):
            raise ValueError(
                f"where must be a dict such as {{'city': 'London'}}, not {self.where!r}"
            )
        columns: dict[str, Column] = {}
        for name, value in (
            ("user", self.user),
            ("session", self.session),
            ("offset", self.times.offset),
        ):
            if len(given := as_columns(name, value)) > 1:
                raise ValueError(f"{name} must be one column, not {value!r}")
            columns.update(zip([name], given, strict=False))
        lists = {
            "state": self.states,
            "then_by": self.then_by,
            "extra": self.extras,
            "where": as_columns("where", self.where),
        }
        return columns | {f"{n}{i}": c for n, given in lists.items() for i, c in enumerate(given)}


def keep(
    kept: NDArray[np.bool_], good: NDArray[np.bool_], reason: str, left_out: Counter[str]
) -> None:
    """Narrow ``kept`` to the good rows, and count those that this drops."""
    if count := int(np.count_nonzero(kept & ~good)):
        left_out[reason] += count
        kept &= good


@dataclass(frozen=True)
class _Batch:
    """Where some rows lie in their table, and which of them are kept."""

    table: Table
    first_row: int
    kept: NDArray[np.bool_]

    def refuse(self, is_wrong: NDArray[np.bool_], cell: str, problem: str) -> None:
        """Stop at the first kept row that is wrong, and quote the SQL ``cell`` of it."""
        is_wrong = is_wrong & self.kept
        if is_wrong.any():
            raise self.table.complain(self.first_row + int(is_wrong.argmax()), cell, problem)


class Log:
    """Reads a table once. ``map_parts`` then gives its rows, a few whole users at a time.

    Rows have ``owner`` (the rank of the user, or else of the session), and as the query asks:
    ``session``, ``state`` (a code into ``states``), times, extras and numbers. ``cells`` has the
    values behind the codes of sessions and extras. Intervals and clock times have their
    ``row`` in the table.
    """

    def __init__(
        self, table: Table, query: Query, file_users: list[str] | None, reopen: Reopen
    ) -> None:
        self._query = query
        self._reopen = reopen
        self._spool = Spool(query.memory_limit)
        self.left_out: Counter[str] = Counter()
        self.cells = dict(zip(query.label_columns(), table.labels, strict=True))
        self._names = list(self.cells)
        if file_users:
            self.cells["user"] = file_users
        self._owner = next((name for name in ("user", "session") if name in self.cells), None)
        self.timing = Timing(table, query.times) if query.times.columns else None
        self.window = Window(self.timing) if self.timing and query.watch_window else None
        self._channels = Channels()
        self._owner_counts = self._state_counts = np.zeros(0, np.int64)
        self._direction = Direction(len(table.parts))
        self._filters = [
            Filter(self.cells[f"where{i}"], wanted)
            for i, wanted in enumerate((query.where or {}).values())
        ]
        self._offsets = OffsetColumn(self.cells.get("offset", []))
        self._read(table, bool(file_users))
        if not self._owner_counts.any():
            raise self._nothing_left(table.name)
        self._settle_decimals(table)

        channels = [self.cells[f"state{i}"] for i in range(len(query.states))]
        found = self._channels.labels(channels) if channels else []
        self._state_table, self.states = query.rules.alphabet(
            found, self._state_counts, self.left_out
        )
        if channels and not self.states:
            raise NoEventsError(f"{table.name} has no states in {listing(query.states)}")
        self.ranks, self.owners = ranked(self.cells[self._owner] if self._owner else [0])
        self.users = self.owners if self._owner == "user" else None
        self.newest_first = bool(self._direction.newest_first().any())  # in any of the files
        self._key_ranks = {
            f"then_by{i}": key_ranks(column, self.cells[f"then_by{i}"])
            for i, column in enumerate(query.then_by)
        }

    def _read(self, table: Table, user_from_file: bool) -> None:
        """Scan the table, check each batch, and store the rows that are kept."""
        query = self._query
        first_number = len(table.types) - 1 - len(query.numbers)
        number_columns = {name: first_number + i for i, name in enumerate(query.numbers)}
        values = {
            name: or_unreadable(number(table, i), f"w{i}::VARCHAR", "'inf'::DOUBLE")
            for name, i in number_columns.items()
        }
        if user_from_file or (self.timing and len(table.parts) > 1):
            values["file"] = "file"
        names = [*self._names, *values]
        ids: list[str] = [name for name in ("user", "session") if name in self._names]
        id_checks = {name: rounding.IdCheck(self.cells[name]) for name in ids}

        first_row = 0
        for arrays in table.scan([*values.values(), *(self.timing.sql if self.timing else [])]):
            rows = dict(zip(names, arrays, strict=False))
            if "file" in rows:
                rows["file"] = rows["file"].astype(np.int32)
            if user_from_file:
                rows["user"] = rows["file"]
            kept = self._choose(rows, is_header=table.repeats_header(arrays))
            batch = _Batch(table, first_row, kept)
            for name, is_rounded in id_checks.items():
                batch.refuse(is_rounded(rows[name]), self._cell(table, name), rounding.PROBLEM)
            if self.timing:
                rows |= self.timing.rows(table, arrays[len(names) :], kept, first_row)
                keep(kept, rows["time"] != MISSING, "rows with no time", self.left_out)
                self._direction.watch(rows)
            if "offset" in rows:
                self._add_shifts(rows, batch)
            for name, (column, bound) in query.numbers.items():
                problem = f"in column {column!r} is not a number from {-bound:,g} to {bound:,g}"
                batch.refuse(np.abs(rows[name]) > bound, f"w{number_columns[name]}", problem)
            if self.timing and ("end" in rows or self.timing.clock_only):
                rows["row"] = np.arange(first_row, first_row + len(kept))
            first_row += len(kept)
            self._store(rows if kept.all() else take(rows, kept))

    def _settle_decimals(self, table: Table) -> None:
        """See that no 1.200 that means 1200 is read as 1.2."""
        query = self._query
        for i in range(0 if query.extras_are_ids else len(query.extras)):
            decimals.settle_labels(table, self._names.index(f"extra{i}"))
        first_number = len(table.types) - 1 - len(query.numbers)
        if self.timing and self.timing.unit == STEP:
            for column in range(len(table.labels), first_number):
                decimals.refuse_thousands(table, column)
        for column, (_, bound) in enumerate(query.numbers.values(), first_number):
            if bound >= _LEAST_GROUPED:
                decimals.refuse_thousands(table, column)

    def refuse(self, rows: Rows, is_wrong: NDArray[np.bool_], time: str, problem: str) -> None:
        """Stop at the first of some rows that is wrong, and quote its "time" or its "end"."""
        assert self.timing
        if is_wrong.any():
            row, cell = int(rows["row"][is_wrong].min()), self.timing.columns[time].text
            raise self._reopen(lambda table: table.complain(row, cell, problem))

    def _cell(self, table: Table, name: str) -> str:
        return table.cell(self._names.index(name))

    def _choose(self, rows: Rows, is_header: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which rows pass the filters, and have the labels that every row needs."""
        kept = np.ones(len(is_header), bool)
        keep(kept, ~is_header, "repeats of the header", self.left_out)
        for i, column in enumerate(self._query.where or {}):
            passes = self._filters[i](rows.pop(f"where{i}"))
            keep(kept, passes, f"rows with another {column}", self.left_out)
        for name in ("user", "session", "offset"):
            if name in self._names:
                keep(kept, rows[name] != GAP, f"rows with no {name}", self.left_out)
        return kept

    def _add_shifts(self, rows: Rows, batch: _Batch) -> None:
        """Replace the column of offsets or zones by the shift of each time from UTC."""
        codes = rows.pop("offset")
        shifts = rows["time_shift"] = self._offsets.shifts(codes, rows["time"], batch.kept)
        batch.refuse(shifts == MISSING, self._cell(batch.table, "offset"), OffsetColumn.PROBLEM)
        if "end" in rows:  # a zone's clocks may change between a start and its end
            has_end = batch.kept & (rows["end"] != MISSING)
            end_shifts = self._offsets.shifts(codes, rows["end"], has_end)
            rows["end_shift"] = np.where(has_end, end_shifts, shifts)

    def _store(self, rows: Rows) -> None:
        count = len(next(iter(rows.values())))
        owners = rows.pop(self._owner) if self._owner else np.zeros(count)
        rows["owner"] = owners.astype(np.int32, copy=False)
        if self.timing and (self.timing.since, self.timing.before) != (None, None):
            inside = np.ones(len(rows["time"]), bool)
            keep(
                inside, self.timing.in_range(rows), "rows outside the range of dates", self.left_out
            )
            if self.window:
                self.window.watch(rows, inside)
            rows = take(rows, inside)
        self._owner_counts = tally(self._owner_counts, rows["owner"])
        if channels := [rows.pop(f"state{i}") for i in range(len(self._query.states))]:
            rows["state"] = self._channels.combine(channels)
            self._state_counts = counts = tally(self._state_counts, rows["state"])
            if not self._query.rules.merges and (events := int(counts.sum())) >= _EVENTS_TO_JUDGE:
                refuse_ids(int(np.count_nonzero(counts)), events)
        self._spool.add(rows)

    def _nothing_left(self, name: str) -> NoEventsError:
        if not self.left_out:
            return NoEventsError(f"{name} has no rows")
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())
        for i, column in enumerate(self._query.where or {}):
            reasons += f"; {column!r} holds {listing(self.cells[f'where{i}'][:10])}"
        return NoEventsError(f"no row of {name} is left: there are {reasons}")

    def map_parts(self, work: Work) -> Rows:
        """Call ``work(rows, offsets, left_out)`` on each part, on threads, and join the results.

        Rows come in order of owner and time, with ties as ``io.ties`` says. ``offsets`` are the
        owners'.
        """
        used = np.flatnonzero(self._owner_counts)
        counts = np.bincount(self.ranks[used], self._owner_counts[used]).astype(np.int64)
        threads = min(resolve_threads(None), _MOST_THREADS)
        tasks: list[Future[Rows]] = []
        reports: list[Counter[str]] = []
        with ThreadPoolExecutor(threads) as pool:
            for rows in self._spool.parts(self.ranks, counts, at_once=threads + 1):
                if len(tasks) >= threads:
                    tasks[-threads].result()
                reports.append(Counter())
                tasks.append(pool.submit(self._in_order, work, rows, reports[-1]))
        self.left_out = sum(reports, self.left_out)
        return joined([task.result() for task in tasks])

    def _in_order(self, work: Work, rows: Rows, left_out: Counter[str]) -> Rows:
        if self.newest_first:
            rows |= take(rows, self._direction.oldest_first(rows))
        rows.pop("file", None)
        if self.timing and self.timing.clock_only and "end" not in rows:
            self.refuse(rows, starts_another_day(rows), "time", SEVERAL_DAYS)
        owners = rows["owner"] - rows["owner"].min()
        order, offsets = _core.order_rows(owners, owners.max() + 1, rows.get("time", NO_TIMES))
        rows |= take(rows, order)
        if self._key_ranks:
            keys = {name: ranks.take(rows[name]) for name, ranks in self._key_ranks.items()}
            rows |= take(rows | keys, break_ties(rows["time"], offsets, list(keys.values())))
        if "state" in rows:
            rows["state"] = self._state_table.take(rows["state"])
        return work(rows, np.unique(offsets), left_out)


def ranked(cells: list[Any]) -> tuple[Codes, NDArray[Any]]:
    """A table from a column's codes to the positions of their labels, and those labels in order."""
    if set(map(type, cells)) == {str} and all(map(str.isascii, cells)):  # ids come in millions
        order = _core.order_labels(cells)
        ranks = np.full(len(cells) + 1, GAP, np.int32)
        ranks[order] = np.arange(len(cells))
        return ranks, np.array(cells, object)[order]
    labels: list[Any] = cells if set(map(type, cells)) == {int} else list(map(cell_label, cells))
    alphabet = in_order(set(labels))
    return code_table(labels, alphabet), label_array(alphabet)


def read_log(source: Source, query: Query) -> Log:
    """The user is the file's name if ``user`` is "<file>", or is None with several files."""
    file_users = None
    if not is_frame(source):
        source = text.find_files(source)
        unnamed = query.user is None and query.session is None and len(source) > 1
        if unnamed or (isinstance(query.user, str) and query.user == FILE_NAME):
            file_users, query = text.file_labels(source), replace(query, user=None)
            note_options(user=FILE_NAME)
    times = [column for columns in query.times.columns.values() for column in columns]
    numbers = [c for name, (given, _) in query.numbers.items() for c in as_columns(name, given)]
    labels = list(query.label_columns().values())
    with_table: Reopen = partial(read_table, source, labels, [*times, *numbers], query.files)
    log: Log = with_table(lambda table: Log(table, query, file_users, with_table))
    return log
