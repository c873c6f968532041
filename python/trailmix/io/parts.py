"""One file or frame of a source, as the SQL that selects the wanted columns from it."""

import glob
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trailmix.io.columns import quoted
from trailmix.io.delimited import Layout


@dataclass(frozen=True)
class Part:
    """``reader`` is SQL in which ``{}`` stands for a list of paths. Its columns are c0, c1, ...

    Each dict is keyed by the number of a wanted column, and has only the columns that need it.
    """

    name: str
    reader: str
    header: Sequence[object]
    picks: list[int]  # the position of each wanted column
    path: Path | None = None
    layout: Layout | None = None
    schema: str = ""  # DuckDB would cast files of one list to the types of the first
    width: int = 0  # the reader's columns, if it may have more after the last pick
    cells: dict[int, str] = field(default_factory=dict)  # SQL that takes the place of a pick
    folders: dict[int, str | None] = field(default_factory=dict)  # from folders such as user=7/
    unseen: dict[int, str] = field(default_factory=dict)  # keys that only a scan can confirm
    zones: dict[int, Any] = field(default_factory=dict)  # time zones
    values: dict[int, list[Any]] = field(default_factory=dict)  # of columns that come as codes
    line: str = ""  # SQL for a row's line in the user's file, if the reader has it
    is_sheet: bool = False  # of a workbook, which stores every number as a float

    @property
    def path_sql(self) -> str:
        return path_sql(self.path) if self.path else ""


def path_sql(path: Path) -> str:
    """A path as an SQL string that matches only that file."""
    return quoted(glob.escape(str(path.absolute())))
