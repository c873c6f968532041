"""Tables as CSV files in which labels stay text."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trailmix.base.database import connect
from trailmix.results.wording import path

# The signs that start a formula, and their full-width forms, which East Asian Excel also takes.
_SIGNS = r"=+\-@\uff1d\uff0b\uff0d\uff20"
# What a spreadsheet would run, which a plain signed number is not. Text that starts with an
# apostrophe gets one too, so that labels stay distinct.
_FORMULA = re.compile(rf"(?![+-]\d+(\.\d+)?\Z)(\s*[{_SIGNS}]|['\t\r\n])")
_BOM = "\ufeff"  # without it, Excel does not read UTF-8


def _text(label: object) -> str:
    text = path(label) if isinstance(label, tuple) else str(label)
    return "'" + text if _FORMULA.match(text) else text


def _cells(column: pd.Series[Any]) -> Any:
    if column.dtype.kind in "biuf":
        return column.array
    codes, distinct = pd.factorize(column)
    texts = distinct.astype(str) if column.dtype.kind == "M" else map(_text, distinct.tolist())
    return pd.Series(np.array([*texts, None], object)[codes], dtype=object)


def write_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    """Write each as NAME.csv, without its index. DuckDB does so ten times as fast as pandas."""
    with connect(folder) as connection:
        for name, table in tables.items():
            columns = table.reset_index(drop=True).items()
            cells = {f"c{i}": _cells(column) for i, (_, column) in enumerate(columns)}
            texts = [key for key, column in cells.items() if column.dtype == object]
            header = ",".join('"{}"'.format(_text(c).replace('"', '""')) for c in table.columns)
            connection.register("cells", pd.DataFrame(cells, copy=False))
            connection.execute(
                "COPY cells TO $file (FORMAT csv, HEADER false, PREFIX $header, SUFFIX $end"
                + (f", FORCE_QUOTE ({', '.join(texts)}))" if texts else ")"),
                {
                    "file": str(folder / f"{name}.csv"),
                    "header": _BOM + header + "\n" * bool(len(table)),
                    "end": "\n",
                },
            )
