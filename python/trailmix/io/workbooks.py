"""The cells of a spreadsheet, as a person sees them."""

from pathlib import Path
from typing import Any

import numpy as np

from trailmix.io.columns import listing


def read_sheets(path: Path, only: str | None) -> dict[str, list[list[Any]]]:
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


def _as_shown(rows: list[list[Any]], merged: list[Any]) -> list[list[Any]]:
    """A merged cell fills its range, and 7.0, as Excel holds it, is 7."""
    grid = np.array(rows, object)
    for (top, left), (bottom, right) in merged:
        block = grid[top : bottom + 1, left : right + 1]
        block[:] = block[:1, :1]
    cells = grid.ravel()
    reals = np.flatnonzero(np.frompyfunc(type, 1, 1)(cells) == np.array(float))
    numbers = cells[reals].astype(float)
    whole = (numbers == np.rint(numbers)) & (np.abs(numbers) < 2**63)
    cells[reals[whole]] = numbers[whole].astype(np.int64)
    return list(grid.tolist())
