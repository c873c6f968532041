"""The cells of a spreadsheet, as a person sees them."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from trailmix.io.columns import listing

type Sheet = tuple[list[list[Any]], set[int]]  # the rows, and the columns that hold durations


def read_sheets(path: Path, only: str | None) -> dict[str, Sheet]:
    """The rows of each sheet that has any."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        raise ImportError(f"to read {path}, install trailmix[excel]") from None
    merges = path.suffix.lower() != ".ods"  # calamine does not know that format's merged cells
    sheets = {}
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if only is not None and only not in book.sheet_names:
            raise ValueError(f"{path} has no sheet {only!r}, but {listing(book.sheet_names)}")
        for name in [only] if only else book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
            if rows := sheet.to_python(skip_empty_area=False):
                sheets[name] = _as_shown(rows, sheet.merged_cell_ranges if merges else [])
    except CalamineError as error:
        raise ValueError(
            f"{path} is not a workbook that can be read ({error}); if it is a zip file, unpack it"
        ) from None
    return sheets


def _as_shown(rows: list[list[Any]], merged: list[Any]) -> Sheet:
    """A merged cell fills its range, 7.0 is 7, and a day and a half is 36:00:00."""
    grid = np.array(rows, object)
    for (top, left), (bottom, right) in merged:
        block = grid[top : bottom + 1, left : right + 1]
        block[:] = block[:1, :1]
    cells = grid.ravel()
    types = np.frompyfunc(type, 1, 1)(cells)
    reals = np.flatnonzero(types == np.array(float))
    numbers = cells[reals].astype(float)
    whole = (numbers == np.rint(numbers)) & (np.abs(numbers) < 2**63)
    cells[reals[whole]] = numbers[whole].astype(np.int64)
    durations = np.flatnonzero(types == np.array(timedelta))
    # Python writes a duration of less than a day as a clock time already.
    long = durations[[duration.days != 0 for duration in cells[durations]]]
    cells[long] = [_in_hours(duration) for duration in cells[long]]
    return grid.tolist(), set((long % grid.shape[1]).tolist())


def _in_hours(duration: timedelta) -> str:
    hours, rest = divmod(abs(duration), timedelta(hours=1))
    sign = "-" if duration.days < 0 else ""
    return f"{sign}{hours}{str(rest).removeprefix('0')}"
