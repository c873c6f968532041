"""Dotted names for the values inside nested columns, as in "properties.time".

A name goes through objects by their keys, and through lists of keys and values, which is how
Google Analytics 4 stores an event's parameters.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from trailmix.io.columns import Column, folded, listing, positions, quoted

# An entry of a key-value list fills the one of these fields that suits its value.
TYPED_VALUES = ("string_value", "int_value", "double_value", "float_value")


@dataclass(frozen=True)
class Cell:
    """A value that each row has, at the top or inside a nested column."""

    name: str
    top: int  # the position of the column that it is in
    sql: str | None  # None for an object or a list
    zone: str | None = None
    unseen: bool = False  # no schema lists it, so the name may be a mistake
    fault: str = ""  # why it cannot be read
    rounded: bool = False  # DuckDB keeps only a float's worth of its digits


@dataclass(frozen=True)
class Field:
    """What a Parquet file or an Arrow table says of a column, and DuckDB's type for it loses."""

    name: str
    children: list[Field] = field(default_factory=list)
    zone: str | None = None
    duration_unit: float | None = None  # in microseconds
    fault: str = ""
    rounded: bool = False


def choose(
    wanted: Sequence[Column], header: Sequence[object], cells: list[Cell], source: object
) -> list[Cell]:
    """The cell of each wanted column. A column's own name wins over a path of that spelling."""
    tops: dict[int, Cell] = {}
    inner: dict[str, Cell] = {}
    for cell in cells:
        if cell.top in range(len(header)) and cell.name == header[cell.top]:
            tops[cell.top] = cell
        elif cell.name not in header:
            inner.setdefault(cell.name, cell)
    positions([column for column in wanted if isinstance(column, int)], header, source)
    by_position = tops | dict(enumerate(inner.values(), len(header)))
    chosen = [by_position[i] for i in positions(wanted, [*header, *inner], source)]
    for cell in chosen:
        if cell.fault:
            raise ValueError(f"in {source}, column {cell.name!r} {cell.fault}")
        if cell.sql is None:
            keys = [name for name in inner if name.startswith(f"{cell.name}.")]
            raise ValueError(f"in {source}, {is_nested(cell.name, keys)}")
    return chosen


def is_nested(name: object, keys: Sequence[str] = ()) -> str:
    """The refusal of a column that holds objects or lists."""
    example = listing(keys) if keys else f"'{name}.<key>'"
    return (
        f"column {name!r} holds nested objects or lists, not one value for each row; "
        f"name a key inside it, as in {example}, or flatten it"
    )


def keys_below(name: str, wanted: Sequence[Column]) -> list[str]:
    """What follows ``name`` and a dot in the wanted names."""
    size = len(name)
    paths = [c for c in wanted if isinstance(c, str) and c[size : size + 1] == "."]
    return [path[size + 1 :] for path in paths if folded(path[:size]) == folded(name)]


def entry_value(entries: str, key: str, typed_values: Sequence[str]) -> str:
    """SQL for a key's value in a key-value list. The value is plain, or has typed fields."""
    entry = f"list_filter({entries}, lambda entry: entry['key'] = {quoted(key)})[1]"
    if not typed_values:
        return f"{entry}['value']"
    choices = ", ".join(f"{entry}['value'][{quoted(name)}]::VARCHAR" for name in typed_values)
    return f"coalesce({choices})"


def typed_cells(
    name: str, top: int, sql: str, kind: Any, notes: Field, wanted: Sequence[Column]
) -> Iterator[Cell]:
    """A column whose DuckDB type is ``kind``, and then the cells inside it."""
    if not _has_parts(kind):
        if kind.id == "interval":  # as hours alone, where it might have days too
            sql = f"to_microseconds(epoch_us({sql}))"
        elif notes.duration_unit:  # Parquet stores a duration as a bare count
            sql = f"to_microseconds(({sql} * {notes.duration_unit}::DOUBLE)::BIGINT)"
        yield Cell(name, top, sql, notes.zone, fault=notes.fault, rounded=notes.rounded)
        return
    yield Cell(name, top, None)
    if kind.id == "struct":
        children = notes.children or [Field(key) for key, _ in kind.children]
        if len({child.name.lower() for child in children}) < len(children):
            sql = f"struct_values({sql})"  # DuckDB confuses names that differ only in case
        for i, (child, (_, child_kind)) in enumerate(zip(children, kind.children, strict=False)):
            child_sql = f"struct_extract_at({sql}, {i + 1})"
            yield from typed_cells(
                f"{name}.{child.name}", top, child_sql, child_kind, child, wanted
            )
        return
    if kind.id == "map":
        sql, entry = f"map_entries({sql})", dict(kind.children)
    else:
        element = kind.children[0][1]
        entry = dict(element.children) if element.id == "struct" else {}
    if "key" in entry and "value" in entry:
        fields = dict(entry["value"].children) if entry["value"].id == "struct" else {}
        typed_values = [field for field in TYPED_VALUES if field in fields]
        is_plain = typed_values or not _has_parts(entry["value"])
        for key in keys_below(name, wanted):
            value = entry_value(sql, key, typed_values) if is_plain else None
            yield Cell(f"{name}.{key}", top, value, unseen=True)


def _has_parts(kind: Any) -> bool:
    return kind.id in ("struct", "list", "array", "map")


def selection(chosen: list[Cell]) -> dict[str, Any]:
    """The fields of a ``Part`` that say where the chosen cells are."""
    return {
        "picks": [cell.top for cell in chosen],
        "cells": {i: cell.sql for i, cell in enumerate(chosen)},
        "zones": {i: cell.zone for i, cell in enumerate(chosen) if cell.zone},
        "unseen": {i: cell.name for i, cell in enumerate(chosen) if cell.unseen},
    }
