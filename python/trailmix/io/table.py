"""The one path by which every reader gets rows: some columns of a source, in batches."""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import duckdb

from trailmix import _core
from trailmix.base.database import connect, raise_if_full
from trailmix.base.runtime import LimitError
from trailmix.io import delimited, text
from trailmix.io.columns import Column, MissingColumnError, quoted
from trailmix.io.parts import Part
from trailmix.io.scratch import Scratch
from trailmix.io.sources import FileOptions, Opener, is_frame

type Source = Any  # a path, a folder, a glob, a list of those, or a data frame

BATCH_ROWS = 1 << 18
_INTEGERS = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"}
_NUMBERS = ("UBIGINT", "HUGEINT", "UHUGEINT", "FLOAT", "DOUBLE", "DECIMAL")


class _ScanError(Exception):
    """DuckDB failed while it streamed rows."""


class Table:
    """The wanted columns as the view ``log``, which has w0, w1, ... and each row's ``file``.

    The first ``n_labels`` columns hold labels. ``labels[i]`` grows as a scan meets new ones; they
    are distinct and trimmed, and a blank cell has no label.
    """

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, parts: list[Part], n_labels: int
    ) -> None:
        self.connection = connection
        self.parts = parts
        self.labels: list[list[Any]] = [[] for _ in range(n_labels)]
        selects, first = [], 0
        for _, alike in groupby(parts, _how_read):
            group = list(alike)
            selects.append(_select(group, first))
            first += len(group)
        connection.sql(f"CREATE VIEW log AS {' UNION ALL '.join(selects)}")
        self.types = [str(kind) for kind in connection.sql("FROM log").types]
        for column, key in parts[0].unseen.items():
            is_unseen = all(column in part.unseen for part in parts)
            if is_unseen and not self.first("1", f"w{column} IS NOT NULL"):
                raise MissingColumnError(f"no row of {self.name} has a value at {key!r}", key)

    @property
    def name(self) -> str:
        more = f" and {len(self.parts) - 1:,} more" if len(self.parts) > 1 else ""
        return self.parts[0].name + more

    def is_number(self, column: int) -> bool:
        return self.types[column] in _INTEGERS or self.types[column].startswith(_NUMBERS)

    def cell(self, column: int) -> str:
        """SQL for a label column's cell, to quote in an error."""
        if objects := self.parts[0].values.get(column):
            return f"[{', '.join(map(quoted, objects))}][w{column} + 1]"
        return f"w{column}"

    def first(self, select: str, condition: str) -> tuple[Any, ...] | None:
        rows = self.connection.sql(f"SELECT {select} FROM log WHERE {condition} LIMIT 1").fetchall()
        return rows[0] if rows else None

    def scan(self, values: Sequence[str], rows: int = BATCH_ROWS) -> Iterator[list[NDArray[Any]]]:
        """Batches in file order: the codes of each label column, then each SQL value."""
        labels = [
            f"w{i}::BIGINT"
            if kind in _INTEGERS
            else f"(CASE WHEN NOT isnan(w{i}) THEN w{i} END)::VARCHAR"
            if kind in ("FLOAT", "DOUBLE")
            else f"w{i}::VARCHAR"
            for i, kind in enumerate(self.types[: len(self.labels)])
        ]
        result = self.connection.sql(f"SELECT {', '.join([*labels, *values])} FROM log")
        try:
            stream = _core.ColumnStream(result.__arrow_c_stream__(), len(labels))
            while len((batch := stream.read(rows))[0]):
                for i, known in enumerate(self.labels):
                    known += self._decoded(i, stream.labels(i, len(known)))
                yield batch
        except RuntimeError as error:
            raise _ScanError(error) from None

    def _decoded(self, column: int, keys: list[Any]) -> list[Any]:
        if objects := self.parts[0].values.get(column):
            return list(map(objects.__getitem__, keys))
        if self.types[column].startswith("DECIMAL"):
            return list(map(_exact_number, keys))
        if self.types[column].startswith(_NUMBERS):
            return [int(key) if key.lstrip("-").isdigit() else float(key) for key in keys]
        if self.types[column] == "BOOLEAN":
            return [key == "true" for key in keys]
        return keys

    def repeats_header(self, batch: Sequence[NDArray[Any]]) -> NDArray[np.bool_]:
        """Which rows hold their columns' names, as those of files joined end to end do."""
        part = self.parts[0]
        is_header = np.full(len(batch[0]), bool(part.layout) and len(self.labels) > 1)
        for i in sorted(range(len(self.labels)), key=lambda i: len(self.labels[i])):
            if not is_header.any() or (name := part.header[part.picks[i]]) not in self.labels[i]:
                return np.zeros_like(is_header)
            is_header &= batch[i] == self.labels[i].index(name)
        return is_header

    def refuse_any(self, cell: str, condition: str, problem: str) -> None:
        """Stop at the first row that meets a SQL ``condition``, and quote its SQL ``cell``."""
        rows = f"SELECT row_number() OVER () - 1 AS row, {condition} AS is_wrong FROM log"
        found = self.connection.sql(f"SELECT row FROM ({rows}) WHERE is_wrong LIMIT 1").fetchall()
        if found:
            raise self.complain(found[0][0], cell, problem)

    def complain(self, row: int, value: str, problem: str) -> ValueError:
        """An error that gives the place of a row, the SQL ``value`` in it, and ``problem``."""
        sql = self.connection.sql
        [(file, cell)] = sql(
            f"SELECT file, ({value})::VARCHAR FROM log LIMIT 1 OFFSET {row}"
        ).fetchall()
        [(earlier,)] = sql(
            f"SELECT count(*) FROM (SELECT file FROM log LIMIT {row}) WHERE file = {file}"
        ).fetchall()
        part = self.parts[file]
        place = f"row {earlier + 1:,}"
        if part.line:
            rows = part.reader.replace("{}", part.path_sql, 1)
            [(line,)] = sql(f"SELECT {part.line} FROM {rows} LIMIT 1 OFFSET {earlier}").fetchall()
            place = f"line {line}"
        elif part.path and part.layout:
            keeps_blanks = len(part.header) == 1
            with _part_text(part) as lines:
                records = delimited.records(lines, part.layout)
                starts = (line for line, cells in records if cells or keeps_blanks)
                place = f"line {next(islice(starts, earlier, None), earlier + 1)}"
        return ValueError(f"{part.name}, {place}: {cell!r:.60} {problem}")


def _how_read(part: Part) -> tuple[object, ...]:
    """Files that agree in this are read as one list, which is much faster than one by one."""
    return part.reader, part.picks, part.cells, part.schema, part.width


def _select(group: list[Part], first_file: int) -> str:
    """SQL for the wanted columns of files that are read alike, and for each row's file."""
    part = group[0]
    index = "file_index::BIGINT" if len(group) > 1 else "0::BIGINT"
    columns = []
    for i, pick in enumerate(part.picks):
        cell = part.cells.get(i, f"c{pick}")
        if i in part.folders:
            folders = [file.folders[i] for file in group]
            values = ", ".join("NULL" if value is None else quoted(value) for value in folders)
            cell = f"([{values}]::VARCHAR[])[{index} + 1]"
        columns.append(f"{cell} AS w{i}")
    rows = part.reader.replace("{}", f"[{', '.join(file.path_sql for file in group)}]", 1)
    # Every column is renamed, so that none can hide DuckDB's own file_index or another's new name.
    names = ", ".join(f"c{i}" for i in range(max(part.width, max(part.picks) + 1)))
    return f"SELECT {', '.join(columns)}, {index} + {first_file} AS file FROM {rows} AS t({names})"


def _exact_number(written: str) -> int | float | str:
    """A DECIMAL as a number, or as its digits if no float is that number."""
    value = Decimal(written)
    if value == int(value):
        return int(value)
    return float(value) if Decimal(repr(float(value))) == value else written.rstrip("0")


def _part_text(part: Part) -> Any:
    assert part.path
    return text.open_text(part.path, "latin-1")


def read_table[T](
    source: Source,
    labels: Sequence[Column],
    values: Sequence[Column],
    options: FileOptions,
    work: Callable[[Table], T],
) -> T:
    """Run ``work`` on a table of the wanted columns.

    Text files are read where they lie. If that fails, they are read through tidy copies, which
    mends mixed line ends, lines of spaces, short rows of a wide table and a late byte of cp1252.
    """
    paths = None if is_frame(source) else text.find_files(source)
    for tidy in (False, True):
        with Scratch() as scratch, connect(scratch.folder) as connection:
            opener = Opener(connection, scratch, [*labels, *values], len(labels), options, tidy)
            parts: list[Part] = []
            try:
                for path in paths or []:
                    parts.append(opener.file(path))
                parts = parts or [opener.frame(source)]
                in_use = {part.path for part in parts if part.path}
                with text.checking_gzip(sorted(in_use - opener.read_through)):
                    return work(Table(connection, parts, len(labels)))
            except (duckdb.Error, _ScanError, UnicodeDecodeError) as error:
                message = _message(error)
                raise_if_full(message, scratch.folder)
                if "Out of Memory" in message:
                    raise LimitError("there is too little free memory to read the log") from None
                if tidy or not paths:
                    unopened = (paths or [])[len(parts) :]
                    raise _explained(message, parts, unopened) from None
    raise AssertionError


def _message(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):  # DuckDB quoted a damaged file
        return error.object.decode(errors="replace")
    return str(error)


def _explained(message: str, parts: list[Part], unopened: list[Path]) -> ValueError:
    """DuckDB's complaint in terms of the user's file."""
    named = [part for part in parts if re.search(re.escape(str(part.path)) + r"\b", message)]
    part = next(iter(named or parts), None)
    name = str(unopened[0]) if unopened else part.name if part else "the table"
    record = re.search(r"CSV Error on Line: (\d+)", message)
    if not (record and part and part.layout):
        reason = re.sub(r'^[\w ]+ Error: | in file "[^"]*"', "", message.partition("\n")[0])
        return ValueError(f"cannot read {name}: {reason:.300}")
    with _part_text(part) as lines:
        records = delimited.records(lines, part.layout)
        skipped = max(int(record[1]) - part.layout.skip - 1, 0)
        line, cells = next(islice(records, skipped, None), (int(record[1]), []))
    width = len(part.header)
    if "Expected Number of Columns" in message:
        remedy = "quote any cell that holds the separator" if len(cells) > width else "complete it"
        if "null_padding=True" in part.reader:
            remedy = "give every column a name in a header, use read_lines"
        problem = f"has {len(cells)} fields, not {width}; {remedy}, or remove the row"
    elif "unterminated quote" in message:
        problem = 'has a quote that does not close its cell; write a quote within quotes as ""'
    else:
        problem = "is not CSV, or is longer than 4 MB"
    return ValueError(f"{name}, line {line}: the row {problem}")
