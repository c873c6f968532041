"""Each kind of file or data frame as something that DuckDB can select from."""

import csv
import glob
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
lazy import duckdb
lazy import pandas as pd

from trailmix.io import delimited, tabs, text
from trailmix.io.columns import Column, listing, positions, quoted
from trailmix.io.scratch import Scratch
from trailmix.io.workbooks import read_sheets

_JSON_ROWS_FOR_KEYS = 10_000
_LONGEST_LINE = 1 << 22


@dataclass(frozen=True)
class FileOptions:
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    skip: int | None = None  # lines before the table
    ragged: bool = False  # rows may stop short of the header


@dataclass(frozen=True)
class Part:
    """One file or frame. ``reader`` is SQL in which ``{}`` stands for a list of paths."""

    name: str
    reader: str
    header: Sequence[object]
    picks: list[int]  # the position of each wanted column
    path: Path | None = None
    layout: delimited.Layout | None = None
    schema: str = ""  # DuckDB would cast files of one list to the types of the first
    zones: dict[int, Any] = field(default_factory=dict)  # time zones, by wanted column
    values: dict[int, list[Any]] = field(default_factory=dict)  # of columns that come as codes

    @property
    def path_sql(self) -> str:
        return quoted(glob.escape(str(self.path.absolute()))) if self.path else ""


@dataclass
class Opener:
    """Opens sources on one connection. ``tidy`` reads text through a cleaned copy."""

    connection: duckdb.DuckDBPyConnection
    scratch: Scratch
    wanted: list[Column]
    options: FileOptions
    tidy: bool
    read_through: set[Path] = field(default_factory=set)  # so their checksums are checked
    _layouts: dict[str, delimited.Layout] = field(default_factory=dict)

    def file(self, path: Path) -> Part:
        start = text.first_bytes(path)
        suffix = text.plain_name(path).suffix.lower()
        if start.startswith(b"PAR1"):
            return self._parquet(path)
        if suffix in (".parquet", ".pq"):
            raise ValueError(f"{path} is not a Parquet file, or its start is damaged")
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return self._workbook(path)
        encoding = text.encoding_of(path, self.options.encoding, search=self.tidy)
        with text.open_text(path, encoding) as lines:
            is_json = lines.read(100).lstrip("[ \t\n").startswith(('{"', '{ "', "{\n"))
        if is_json or suffix in (".json", ".jsonl", ".ndjson"):
            return self._json(path, encoding)
        return self._delimited(path, encoding, str(path))

    def _new_copy(self) -> Path:
        return self.scratch.new_file()

    def _needs_copy(self, path: Path, encoding: str) -> bool:
        """A file found to be cp1252 is worth a try in place, as the wanted columns may be ASCII."""
        in_place = encoding == "utf-8" or (encoding == "cp1252" and not self.options.encoding)
        return self.tidy or not in_place or not text.duckdb_can_open(path)

    def _delimited(self, path: Path, encoding: str, name: str) -> Part:
        with text.open_text(path, encoding) as lines:
            skipped = text.skip_lines(lines, self.options.skip, name)
            first_line = lines.readline(text.BLOCK)
            if not (layout := self._layouts.get(first_line)):
                layout = delimited.find_layout(
                    first_line, lines, self.wanted, self.options.header, self.options.ragged, name
                )
        if layout.skip == 1 and all(layout.header):  # the line says all, for files that share it
            self._layouts[first_line] = layout
        layout = layout.below(skipped)
        picks = positions(self.wanted, layout.header, name)
        copied = self._needs_copy(path, encoding) or layout.aligned or not layout.plain
        if layout.loose_quotes and not copied:
            if copied := tabs.has_doubtful_quote(path):
                encoding = text.encoding_of(path, self.options.encoding, search=True)
            self.read_through.add(path)
        if copied:
            requote = layout.loose_quotes or (self.tidy and layout.separator == "\t")
            with text.open_text(path, encoding) as lines:
                path = self._new_copy()
                delimited.write_tidy(
                    lines, layout, path, requote=requote, ragged=self.options.ragged
                )
        padded = self.options.ragged and self.tidy  # padding short rows takes one thread
        columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(layout.header)))
        reader = (
            f"read_csv({{}}, columns={{{columns}}}, delim={quoted(layout.separator)}, "
            f"skip={layout.skip}, header=false, auto_detect=false, strict_mode=true, "
            f"nullstr=['', '\\N'], quote='\"', escape='\"', max_line_size={_LONGEST_LINE}, "
            f"buffer_size={2 * _LONGEST_LINE}, null_padding={padded}, "
            f"parallel={not padded}, {_storage(path)})"
        )
        return Part(name, reader, layout.header, picks, path, layout)

    def _json(self, path: Path, encoding: str) -> Part:
        name = str(path)
        with text.open_text(path, encoding) as lines:
            has_mark = text.first_bytes(path).startswith(b"\xef\xbb\xbf")
            if has_mark or self._needs_copy(path, encoding):
                path = self._new_copy()
                with path.open("w", encoding="utf-8") as copy:
                    copy.writelines(text.blocks(lines))
        objects = Part(name, "", [], [], path).path_sql
        rows = self.connection.sql(
            f"SELECT DISTINCT unnest(json_keys(json)) AS key FROM (FROM read_json_objects("
            f"{objects}, format='auto', {_storage(path)}) LIMIT {_JSON_ROWS_FOR_KEYS}) "
            "WHERE NOT list_has_all(['OBJECT', 'ARRAY'], json_type(json, '$.*')) ORDER BY key"
        )
        keys = [key for (key,) in rows.fetchall()]
        if not keys:
            raise ValueError(f"{name} holds no JSON objects of plain values, one for each row")
        if positional := [column for column in self.wanted if isinstance(column, int)]:
            raise ValueError(
                f"the keys of {name} have no positions, so name one of {listing(keys)} "
                f"in place of {positional[0]}"
            )
        picks = positions(self.wanted, keys, name)
        used = sorted(set(picks))
        columns = ", ".join(f"{quoted(keys[i])}: 'VARCHAR'" for i in used)
        reader = (
            f"read_json({{}}, columns={{{columns}}}, format='auto', records=true, {_storage(path)})"
        )
        return Part(name, reader, [keys[i] for i in used], [used.index(i) for i in picks], path)

    def _parquet(self, path: Path) -> Part:
        part = Part(str(path), "", [], [], self.scratch.on_disk(path))
        # Folders such as user=7/ give columns, unless the file has the wanted ones itself.
        for hive in (False, True):
            reader = f"read_parquet({{}}, hive_partitioning={hive}, hive_types_autocast=false)"
            rows = self.connection.sql("FROM " + reader.format(part.path_sql))
            header = rows.columns
            if set(self.wanted) <= {*header, *range(len(header))}:
                break
        picks = positions(self.wanted, header, path)
        notes = self.connection.sql(
            f"SELECT value FROM parquet_kv_metadata({part.path_sql}) WHERE key = 'pandas'"
        ).fetchall()
        zone_of = _pandas_zones(notes[0][0]) if notes else {}
        zones = {i: zone_of.get(header[pick]) for i, pick in enumerate(picks)}
        schema = str((header, rows.types))
        return replace(part, reader=reader, header=header, picks=picks, zones=zones, schema=schema)

    def _workbook(self, path: Path) -> Part:
        """The one sheet that has the wanted columns, by way of a CSV file."""
        parts, errors = {}, []
        for sheet, rows in read_sheets(path, self.options.sheet).items():
            copy = self._new_copy()
            with copy.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, delimiter="\t").writerows(rows)
            try:
                parts[sheet] = self._delimited(copy, "utf-8", f"{path}, sheet {sheet!r}")
            except ValueError as error:
                errors.append(error)
        if len(parts) > 1:
            raise ValueError(f"{path} has such columns on {listing([*parts])}; choose with sheet=")
        if not parts:
            raise errors[0] if errors else ValueError(f"{path} is empty")
        return parts.popitem()[1]

    def frame(self, frame: Any, n_labels: int) -> Part:
        pandas = sys.modules.get("pandas")
        if pandas and isinstance(frame, pandas.DataFrame):
            return self._pandas(frame, n_labels)
        if not hasattr(frame, "__len__"):
            raise ValueError(
                f"source must be a whole table, not a {type(frame).__name__}; collect it first"
            )
        self.connection.register("frame", _ArrowStream(frame))
        header = self.connection.sql("FROM frame").columns
        picks = positions(self.wanted, header, "the table")
        schema = getattr(frame, "schema", None)
        types = getattr(schema, "types", None) or list(getattr(schema, "values", list)())
        zones = {
            i: getattr(types[pick], "tz", None) or getattr(types[pick], "time_zone", None)
            for i, pick in enumerate(picks if types else [])
        }
        return Part("the table", "frame", header, picks, zones=zones)

    def _pandas(self, frame: Any, n_labels: int) -> Part:
        """Labels go to DuckDB as codes, so that they come back as the objects that they were."""
        levels = [name for name in frame.index.names if name not in (None, *frame.columns)]
        header = [*frame.columns, *levels]
        columns, values, zones = {}, {}, {}
        for i, pick in enumerate(positions(self.wanted, header, "the data frame")):
            if pick < frame.shape[1]:
                column = frame.iloc[:, pick].reset_index(drop=True)
            else:
                column = pd.Series(frame.index.get_level_values(header[pick]))
            if i < n_labels:
                column, values[i] = _factorized(column, header[pick])
            elif column.dtype.kind == "M":
                zones[i] = getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None)
            elif column.dtype.kind == "m":
                column = column.dt.total_seconds()
            elif column.dtype.kind not in "iuf" and pd.api.types.infer_dtype(column) != "string":
                column = column.astype("string")
            columns[f"c{i}"] = column
        self.connection.register("frame", pd.DataFrame(columns, copy=False))
        picks = list(range(len(columns)))
        return Part("the data frame", "frame", header, picks, zones=zones, values=values)


def _factorized(column: Any, name: object) -> tuple[Any, list[Any]]:
    """Codes, which are null for blanks, and the distinct values without spaces around them."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise ValueError(f"column {name!r} must hold labels ({error})") from None
    values = distinct.tolist()
    trimmed = [(value.strip() or None) if isinstance(value, str) else value for value in values]
    if trimmed != values:
        merged, distinct = pd.factorize(pd.Series(trimmed, dtype=object))
        codes, values = np.append(merged, -1)[codes], distinct.tolist()
    return pd.arrays.IntegerArray(codes.astype(np.int64, copy=False), codes < 0), values


class _ArrowStream:
    """Hides a table's type, for which DuckDB would import pyarrow."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.__arrow_c_stream__(requested_schema)


def is_frame(source: object) -> bool:
    return hasattr(type(source), "__arrow_c_stream__") or hasattr(type(source), "collect")


def _storage(path: Path) -> str:
    compression = "gzip" if text.compression(path) else "uncompressed"
    return f"compression='{compression}', hive_partitioning=false"


def _pandas_zones(notes: bytes) -> dict[str, str]:
    """Parquet holds instants; pandas notes beside them which zone each column was in."""
    try:
        columns = json.loads(notes)["columns"]
        return {c["name"]: c["metadata"].get("timezone") for c in columns if c["metadata"]}
    except ValueError, LookupError, TypeError, AttributeError:
        return {}
