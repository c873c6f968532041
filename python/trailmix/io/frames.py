"""The wanted columns of a pandas, polars or Arrow table, registered with DuckDB as ``frame``."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
lazy import duckdb
lazy import pandas as pd

from trailmix.io.arrow_schema import TOO_WIDE
from trailmix.io.columns import Column, MissingColumnError, folded, positions
from trailmix.io.nested import (
    TYPED_VALUES,
    Cell,
    Field,
    choose,
    is_nested,
    keys_below,
    selection,
    typed_cells,
)
from trailmix.io.parts import Part


def open_frame(
    connection: duckdb.DuckDBPyConnection, frame: Any, wanted: Sequence[Column], n_labels: int
) -> Part:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame):
        return _pandas(connection, frame, wanted, n_labels)
    if not hasattr(frame, "__len__"):
        raise ValueError(
            f"source must be a whole table, not a {type(frame).__name__}; collect it first"
        )
    return _arrow(connection, frame, wanted)


def _arrow(connection: duckdb.DuckDBPyConnection, frame: Any, wanted: Sequence[Column]) -> Part:
    """DuckDB gets only the columns that may be wanted, as it refuses a table for one odd type."""
    library = type(frame).__module__.partition(".")[0]
    if library == "polars" and hasattr(frame, "schema"):
        fields = [_field(name, kind) for name, kind in frame.schema.items()]
        used = _may_be_wanted(fields, wanted)
        frame = frame[:, used]
    elif library == "pyarrow" and hasattr(frame, "schema"):
        fields = [_field(column.name, column.type) for column in frame.schema]
        used = _may_be_wanted(fields, wanted)
        frame = frame.select(used)
    else:
        connection.register("frame", _ArrowStream(frame))
        fields = [Field(name) for name in connection.sql("FROM frame").columns]
        used = list(range(len(fields)))
    header = [field.name for field in fields]
    if not used:
        positions(wanted, header, "the table")  # which names the missing column
    for top in used:
        if fields[top].fault:
            raise ValueError(f"in the table, column {header[top]!r} {fields[top].fault}")

    connection.register("frame", _ArrowStream(frame))
    cells: list[Cell] = []
    for i, (top, kind) in enumerate(zip(used, connection.sql("FROM frame").types, strict=True)):
        cells += typed_cells(header[top], top, f"c{i}", kind, fields[top], wanted)
    chosen = choose(wanted, header, cells, "the table")
    chosen = [replace(cell, top=used.index(cell.top)) for cell in chosen]
    return Part("the table", "frame", header, width=len(used), **selection(chosen))


def _may_be_wanted(fields: list[Field], wanted: Sequence[Column]) -> list[int]:
    names = {folded(column) for column in wanted if isinstance(column, str)}
    return [
        i
        for i, field in enumerate(fields)
        if folded(field.name) in names or i in wanted or keys_below(field.name, wanted)
    ]


def _field(name: str, kind: Any) -> Field:
    """A column of polars or pyarrow, which have their own words for the same things."""
    children = [
        _field(child.name, child.dtype if hasattr(child, "dtype") else child.type)
        for child in getattr(kind, "fields", [])
    ]
    zone = getattr(kind, "tz", None) or getattr(kind, "time_zone", None)
    return Field(name, children, zone, fault=TOO_WIDE if str(kind).endswith("Int128") else "")


def _pandas(
    connection: duckdb.DuckDBPyConnection, frame: Any, wanted: Sequence[Column], n_labels: int
) -> Part:
    """Labels go to DuckDB as codes, so that they come back as the objects that they were."""
    levels = [name for name in frame.index.names if name not in (None, *frame.columns)]
    header = [*frame.columns, *levels]
    try:
        picks: Sequence[int | None] = positions(wanted, header, "the data frame")
    except MissingColumnError:
        picks = [_position(column, header) for column in wanted]
    columns, values, zones = {}, {}, {}
    for i, (name, pick) in enumerate(zip(wanted, picks, strict=True)):
        if pick is None:
            column = _inner_column(frame, name, header)
        elif pick < frame.shape[1]:
            column = frame.iloc[:, pick].reset_index(drop=True)
        else:
            column = pd.Series(frame.index.get_level_values(header[pick]))
        if i < n_labels:
            column, values[i] = _factorized(column, name if pick is None else header[pick])
        elif column.dtype.kind == "M":
            zones[i] = getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None)
        elif column.dtype.kind == "m":
            column = column.astype("m8[us]")
        elif column.dtype.kind not in "iuf" and pd.api.types.infer_dtype(column) != "string":
            column = column.astype("string")
        # DuckDB mishandles a view that runs backwards, as the columns of frame[::-1] do.
        columns[f"c{i}"] = column if i < n_labels else column.copy()
    connection.register("frame", pd.DataFrame(columns, copy=False))
    in_order = list(range(len(columns)))
    return Part("the data frame", "frame", header, in_order, zones=zones, values=values)


def _position(column: Column, header: list[Any]) -> int | None:
    try:
        return positions([column], header, "the data frame")[0]
    except MissingColumnError:
        return None


def _inner_column(frame: Any, name: Column, header: list[Any]) -> Any:
    """The values that a dotted name reaches in a column of dicts or of key-value lists."""
    for position, outer in enumerate(frame.columns):
        for path in keys_below(str(outer), [name]):
            values = pd.array([_inside(cell, path) for cell in frame.iloc[:, position]], object)
            if not pd.isna(values).all():
                return pd.Series(values).convert_dtypes()
    return positions([name], header, "the data frame")  # which raises, with the frame's columns


def _inside(cell: Any, path: str) -> Any:
    """The value at a dotted path. A key whose own name has dots wins."""
    if isinstance(cell, list | np.ndarray):
        cell = dict(filter(None, map(_entry, cell)))
    if not isinstance(cell, dict):
        return None
    if path in cell:
        return cell[path]
    for key, inner in cell.items():
        if path.startswith(f"{key}."):
            value = _inside(inner, path.removeprefix(f"{key}."))
            if value is not None:
                return value
    return None


def _entry(item: Any) -> tuple[Any, Any] | None:
    """The key and the value of an item in a key-value list, or in an Arrow map."""
    if isinstance(item, tuple) and len(item) == 2:
        return item
    if not (isinstance(item, dict) and "key" in item):
        return None
    value = item.get("value")
    if isinstance(value, dict) and value.keys() & TYPED_VALUES:
        value = next((value[name] for name in TYPED_VALUES if pd.notna(value.get(name))), None)
    return item["key"], value


def _factorized(column: Any, name: object) -> tuple[Any, list[Any]]:
    """Codes, which are null for blanks, and the distinct values without spaces around them."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError, NotImplementedError:  # dicts and lists cannot be hashed, nor coded by Arrow
        raise ValueError(f"in the data frame, {is_nested(name)}") from None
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
