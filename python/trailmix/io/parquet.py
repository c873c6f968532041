"""The wanted columns of a Parquet file, which may come from the folders that it is in."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

lazy import duckdb

from trailmix.io import arrow_schema
from trailmix.io.columns import Column, folded
from trailmix.io.nested import Cell, Field, choose, selection, typed_cells
from trailmix.io.parts import Part, path_sql

_DECIMAL_DIGITS = 38  # DuckDB reads a longer DECIMAL as a float
_NO_VALUE = ("__HIVE_DEFAULT_PARTITION__", "NULL")  # how writers name the folder of blanks
_IN_FOLDER = -1  # in place of a column's position


def open_parquet(
    connection: duckdb.DuckDBPyConnection,
    path: Path,
    name: str,
    wanted: Sequence[Column],
    n_labels: int,
) -> Part:
    """``name`` is the path as given. For a member of a zip file, ``path`` is a copy."""
    # The schema has the names as written. A query would rename "ID" to "ID_1" beside "id".
    file = path_sql(path)
    nodes = connection.execute(
        f"SELECT name, num_children, precision, duckdb_type FROM parquet_schema({file})"
    ).fetchall()
    notes = dict(
        connection.execute(f"SELECT key, value FROM parquet_kv_metadata({file})").fetchall()
    )
    stored = notes.get(b"ARROW:schema")
    arrow_fields = arrow_schema.read_fields(stored, name) if stored else []
    columns = _children(iter(nodes[1:]), nodes[0][1] or 0, arrow_fields)
    header = [field.name for field, _ in columns]

    cells: list[Cell] = []
    kinds = {kind: connection.sqltype(kind) for kind in {kind for _, kind in columns}}
    for i, (field, kind) in enumerate(columns):
        cells += typed_cells(field.name, i, f"c{i}", kinds[kind], field, wanted)
    if not stored and b"pandas" in notes:
        zones = _pandas_zones(notes[b"pandas"])
        cells = [replace(cell, zone=zones.get(cell.name)) for cell in cells]

    folders = _folder_values(Path(name), header)
    cells += [Cell(key, _IN_FOLDER, "") for key in folders]
    chosen = choose(wanted, header, cells, name)
    for cell in chosen[:n_labels]:
        if cell.rounded:  # a float will do for a time or a coordinate, but would merge ids
            raise ValueError(f"in {name}, column {cell.name!r} {arrow_schema.TOO_WIDE}")
    return Part(
        name,
        "read_parquet({}, hive_partitioning=false)",
        header,
        path=path,
        schema=str(nodes[1:]),
        width=len(header),
        folders={i: folders[c.name] for i, c in enumerate(chosen) if c.top == _IN_FOLDER},
        **selection(chosen),
    )


def _children(nodes: Iterator[Any], count: int, arrow: list[Field]) -> list[tuple[Field, str]]:
    """The next ``count`` fields of a schema that is listed depth first, with DuckDB's types."""
    noted = {field.name: field for field in arrow}
    fields = []
    for name, n_children, digits, kind in islice(nodes, count):
        field = noted.get(name, Field(name))
        children = _children(nodes, n_children or 0, field.children)
        rounded = (digits or 0) > _DECIMAL_DIGITS
        field = replace(field, children=[child for child, _ in children], rounded=rounded)
        fields.append((field, kind))
    return fields


def _folder_values(path: Path, header: list[str]) -> dict[str, str | None]:
    """The columns that folders such as user=7/ give, less those that the file has itself."""
    own = set(map(folded, header))
    values = {}
    for folder in path.absolute().parent.parts:
        key, equals, value = folder.partition("=")
        if equals and folded(unquote(key)) not in own:
            values[unquote(key)] = None if value in _NO_VALUE else unquote(value)
    return values


def _pandas_zones(notes: bytes) -> dict[str, str]:
    """fastparquet stores no Arrow schema, but it notes each column's zone for pandas."""
    try:
        columns = json.loads(notes)["columns"]
        return {c["name"]: c["metadata"].get("timezone") for c in columns if c["metadata"]}
    except ValueError, LookupError, TypeError, AttributeError:
        return {}
