"""The wanted variables of a Stata file, as Stata shows them."""

import struct
from collections.abc import Sequence
from typing import IO, Any

lazy import pandas as pd

from trailmix.io.columns import Column, positions

# pandas reports a damaged file by whatever fails first.
_DAMAGE = (ValueError, LookupError, TypeError, OverflowError, StopIteration, struct.error)


def read_stata(
    file: IO[bytes], name: str, wanted: Sequence[Column], n_labels: int
) -> tuple[Any, list[str]]:
    """A frame with a column c0, c1, ... for each wanted variable, and the names of all variables.

    Labels get their value labels, while times and coordinates keep their numbers. Every missing
    value, from . to .z, is blank.
    """
    with pd.read_stata(file, iterator=True, convert_categoricals=False) as opened:
        reader: Any = opened
        try:
            header = list(reader.variable_labels())
        except _DAMAGE as error:
            raise _damaged(name, error) from None
        picks = positions(wanted, header, name)
        # pandas has no public way to a variable's format or to its set of value labels, and its
        # own labelling refuses a set in which two values share a label.
        formats, label_sets = list(reader._fmtlist), list(reader._lbllist)
        for pick in picks:
            if formats[pick].startswith("%tC"):  # pandas would leave milliseconds since 1960
                raise ValueError(
                    f"in {name}, {header[pick]!r} counts leap seconds (%tC); "
                    "convert it in Stata with cofC()"
                )
        try:
            data = reader.read(columns=[header[pick] for pick in dict.fromkeys(picks)])
            value_labels = reader.value_labels()
        except _DAMAGE as error:
            raise _damaged(name, error) from None

    columns = {}
    for i, pick in enumerate(picks):
        column = data[header[pick]]
        if i < n_labels and (labels := value_labels.get(label_sets[pick])):
            values = column.dropna().unique().tolist()
            column = column.map({v: labels.get(v) or _written(v) for v in values}).astype("string")
        columns[f"c{i}"] = column
    return pd.DataFrame(columns, copy=False), header


def _written(value: object) -> str:
    """A value that has no label. Whole numbers are floats in a variable with missing values."""
    return str(value).removesuffix(".0")


def _damaged(name: str, error: Exception) -> ValueError:
    return ValueError(f"{name} is not a Stata file that can be read ({error!s:.200})")
