"""JSON with an object for each row: one a line, a list of them, or such a list inside an object."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

lazy import duckdb

from trailmix.io.columns import Column, folded, listing, quoted, refuse_positions
from trailmix.io.json_stream import Keys
from trailmix.io.nested import (
    TYPED_VALUES,
    Cell,
    choose,
    entry_value,
    is_nested,
    keys_below,
    selection,
)
from trailmix.io.parts import Part, path_sql
from trailmix.io.scratch import Scratch

# DuckDB's outline of values: a dict for objects, a list of one outline for lists, or a type's name.
type Shape = Any

_MIXED = "JSON"  # the outline of values that differ in kind, and of empty objects
_ROWS_FOR_KEYS = 10_000


@dataclass(frozen=True)
class JsonFile:
    """A UTF-8 file that DuckDB can read. ``storage`` has the reader's options for compression."""

    connection: duckdb.DuckDBPyConnection
    path: Path
    name: str
    storage: str

    def _objects(self, paths: str) -> str:
        return f"read_json_objects({paths}, format='auto', {self.storage})"

    def _sample(self) -> tuple[Shape, int]:
        """The shape of the first objects, and their number."""
        sample = f"FROM {self._objects(path_sql(self.path))} LIMIT {_ROWS_FOR_KEYS}"
        [(outline, n_rows)] = self.connection.sql(
            f"SELECT json_group_structure(json), count(*) FROM ({sample})"
        ).fetchall()
        try:
            shape = json.loads(outline or "null")
        except RecursionError:
            raise ValueError(f"{self.name} is nested too deeply") from None
        if not isinstance(shape, dict):
            raise ValueError(f"{self.name} holds no JSON objects of plain values, one for each row")
        return shape, n_rows

    def _inner(self, keys: Keys, copy: Path) -> JsonFile:
        name = f"{self.name}, list {'.'.join(keys)!r}"
        return JsonFile(self.connection, copy, name, "hive_partitioning=false")

    def open_split(
        self, copies: dict[Keys, Path], wanted: Sequence[Column], key: str | None, exact: bool
    ) -> Part:
        """As ``open``, for a file that is one object, whose lists are in ``copies`` already."""
        lists = {keys: self._inner(keys, copy)._sample()[0] for keys, copy in copies.items()}
        keys = self._list_of_rows({}, lists, 1, wanted, key)
        if keys is None:
            raise ValueError(
                f"{self.name} holds no list of JSON objects, one for each row; "
                "from pandas, save it with orient='records'"
            )
        return self._inner(keys, copies[keys])._part(lists[keys], wanted, exact)

    def open(
        self, wanted: Sequence[Column], key: str | None, exact: bool, scratch: Scratch
    ) -> Part:
        """``key`` chooses among lists of rows. The rows of an inner list are copied to ``scratch``.

        Unless ``exact``, text that looks like an object or a list fails the scan, which is faster
        than asking of each value whether it is text.
        """
        shape, n_rows = self._sample()
        lists = dict(_lists_of_objects(shape, ()))
        keys = self._list_of_rows(shape, lists, n_rows, wanted, key)
        if keys is None:
            return self._part(shape, wanted, exact)
        copy = scratch.new_file()
        # A control character never stands bare in JSON, so with these options nothing is quoted.
        self.connection.sql(
            f"COPY (SELECT unnest(json_extract(json, {_pointer(keys)})::JSON[]) "
            f"FROM {self._objects(path_sql(self.path))}) TO {quoted(copy)} "
            "(FORMAT csv, HEADER false, QUOTE '', ESCAPE '', DELIMITER '\x01', USE_TMP_FILE false)"
        )
        return self._inner(keys, copy)._part(lists[keys], wanted, exact)

    def _list_of_rows(
        self,
        shape: Shape,
        lists: dict[Keys, Shape],
        n_rows: int,
        wanted: Sequence[Column],
        key: str | None,
    ) -> Keys | None:
        """The keys that lead to the rows, or None if the file's own objects are the rows."""
        named = {".".join(keys): keys for keys in lists}
        if key in named:
            return named[key]
        found_outside = _count_found(shape, wanted)
        if n_rows > 1 and found_outside:
            return None
        found = {name: _count_found(lists[keys], wanted) for name, keys in named.items()}
        complete = [name for name, count in found.items() if count == len(wanted)]
        if len(complete) > 1:
            raise ValueError(
                f"{self.name} has such keys in the lists {listing(complete)}; choose with sheet="
            )
        if complete:
            return named[complete[0]]
        if found and max(found.values()) >= found_outside:
            return named[max(found, key=found.__getitem__)]  # for the error to list its keys
        if n_rows == 1 and all(isinstance(shape.get(column), dict | list) for column in wanted):
            raise ValueError(
                f"{self.name} holds no JSON objects of plain values, one for each row, but nested "
                "columns; from pandas, save it with orient='records'"
            )
        return None

    def _part(self, shape: Shape, wanted: Sequence[Column], exact: bool) -> Part:
        header = list(shape)
        refuse_positions(wanted, header, self.name)
        chosen = choose(wanted, header, _cells_of_row(shape, wanted), self.name)
        used = sorted({cell.top for cell in chosen})
        # read_json cannot have two columns whose names differ only in case.
        if exact or len({folded(header[top]) for top in used}) < len(used):
            fields = selection([replace(cell, top=0) for cell in chosen])
            return Part(self.name, self._objects("{}"), header, path=self.path, **fields)

        # Only the keys that are used get parsed a second time, and only if they are nested.
        columns = []
        cells: list[Cell] = []
        for i, top in enumerate(used):
            key = header[top]
            is_opened = any(cell.top == top and cell.name != key for cell in chosen)
            columns.append(f"{quoted(key)}: '{'JSON' if is_opened else 'VARCHAR'}'")
            if is_opened:
                cells += _cells(key, top, f"c{i}", (), shape[key], wanted)
            else:
                cells.append(Cell(key, top, _unless(_looks_nested(f"c{i}"), key, f"c{i}")))
        by_name = {(cell.name, cell.top): cell for cell in reversed(cells)}
        chosen = [replace(by_name[c.name, c.top], top=used.index(c.top)) for c in chosen]
        reader = (
            f"read_json({{}}, columns={{{', '.join(columns)}}}, format='auto', records=true, "
            f"{self.storage})"
        )
        return Part(self.name, reader, header, path=self.path, **selection(chosen))


def _lists_of_objects(shape: Shape, keys: Keys) -> Iterator[tuple[Keys, Any]]:
    """The keys that lead through objects to each list of objects, and the shape of its objects."""
    if isinstance(shape, dict):
        for key, inner in shape.items():
            yield from _lists_of_objects(inner, (*keys, key))
    elif isinstance(shape, list) and isinstance(shape[0], dict):
        yield keys, shape[0]


def _count_found(shape: Shape, wanted: Sequence[Column]) -> int:
    """How many of the wanted columns such rows have."""
    names = {folded(cell.name) for cell in _cells_of_row(shape, wanted)}
    return sum(folded(column) in names for column in wanted)


def _cells_of_row(shape: Shape, wanted: Sequence[Column]) -> list[Cell]:
    """The cells of rows that the reader gives whole, as c0."""
    return [
        cell
        for top, (key, inner) in enumerate(shape.items())
        for cell in _cells(key, top, "c0", (key,), inner, wanted)
    ]


def _cells(
    name: str, top: int, root: str, keys: Keys, shape: Shape, wanted: Sequence[Column]
) -> Iterator[Cell]:
    """The value at ``keys`` in the SQL value ``root``, and then the cells inside it."""
    if isinstance(shape, str):
        yield Cell(name, top, _plain_value(name, root, keys))
        if shape in (_MIXED, "NULL"):  # some rows may have an object here
            for path in keys_below(name, wanted):
                value = _plain_value(f"{name}.{path}", root, (*keys, *path.split(".")))
                yield Cell(f"{name}.{path}", top, value, unseen=True)
        return
    yield Cell(name, top, None)
    if isinstance(shape, dict):
        for key in sorted(shape, key=lambda key: "." not in key):  # a key's own dots come first
            yield from _cells(f"{name}.{key}", top, root, (*keys, key), shape[key], wanted)
    elif isinstance(entry := shape[0], dict) and {"key", "value"} <= entry.keys():
        fields = entry["value"] if isinstance(entry["value"], dict) else {}
        typed_values = TYPED_VALUES if fields.keys() & TYPED_VALUES else ()
        value_type = dict.fromkeys(typed_values, "VARCHAR") or "VARCHAR"
        entry_type = quoted(json.dumps([{"key": "VARCHAR", "value": value_type}]))
        entries = f"from_json(json_extract({root}, {_pointer(keys)}), {entry_type})"
        for key in keys_below(name, wanted):
            value = entry_value(entries, key, typed_values)
            if not typed_values:
                value = _unless(_looks_nested(value), f"{name}.{key}", value)
            yield Cell(f"{name}.{key}", top, value, unseen=True)


def _pointer(keys: Sequence[str]) -> str:
    """SQL for a JSON Pointer (RFC 6901), in which a key may hold any character."""
    return quoted("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys))


def _plain_value(name: str, root: str, keys: Sequence[str]) -> str:
    place = f"{root}, {_pointer(keys)}"
    has_parts = f"json_type({place}) IN ('OBJECT', 'ARRAY')"
    return _unless(has_parts, name, f"json_extract_string({place})")


def _looks_nested(text: str) -> str:
    return f"CASE WHEN {text} ^@ '[' OR {text} ^@ '{{' THEN json_valid({text}) END"


def _unless(has_parts: str, name: str, value: str) -> str:
    """SQL for a value, which stops the scan at an object or a list that the sample did not show."""
    return f"CASE WHEN {has_parts} THEN error({quoted(is_nested(name))}) ELSE {value} END"
