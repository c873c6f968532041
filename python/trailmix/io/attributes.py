"""Columns that have one value a sequence: covariates and weights."""

import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailmix.io.columns import Column
from trailmix.io.states import cell_label
from trailmix.io.time_formats import NO_VALUE
from trailmix.labels import GAP, Codes, is_missing

# A leading zero or more digits than a float holds make an id, not a quantity.
_NUMBER = re.compile(r"[+-]?((0|[1-9]\d{0,14})([.,]\d*)?|\.\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


def first_values(codes: Codes, firsts: NDArray[np.int64], stops: NDArray[np.int64]) -> Codes:
    """The first code that is not a gap in each ``codes[first:stop]``."""
    present = np.append(np.flatnonzero(codes != GAP), len(codes))
    rows = present[np.searchsorted(present, firsts)]
    return np.where(rows < stops, codes[np.minimum(rows, len(codes) - 1)], np.int32(GAP))


def _numbers(name: Column, values: list[Any]) -> list[float] | None:
    """The values as numbers, if that is what they all are."""
    texts = [v for v in values if isinstance(v, str) and v.lower() not in NO_VALUE]
    others = [v for v in values if not isinstance(v, str) and not is_missing(v)]
    if not all(isinstance(v, Real) and not isinstance(v, bool) for v in others):
        return None
    if not (texts or others) or not all(
        _NUMBER.fullmatch(t) or _GROUPED.fullmatch(t) for t in texts
    ):
        return None
    grouped = [text for text in texts if _GROUPED.fullmatch(text)]
    decimal_comma = any("," in text and not _GROUPED.fullmatch(text) for text in texts)
    decimal_point = any("." in text or text.count(",") > 1 for text in texts)
    if (decimal_comma and decimal_point) or (grouped and not (decimal_comma or decimal_point)):
        example = next(text for text in texts if "," in text)
        raise ValueError(
            f"the comma of {example!r} in column {name!r} may mark decimals or thousands; "
            "save the numbers with a decimal point and no grouping"
        )
    number = {text: float(text.replace(",", "." if decimal_comma else "")) for text in texts}
    return [
        number.get(v, np.nan) if isinstance(v, str) or is_missing(v) else float(v) for v in values
    ]


def attribute(name: Column, codes: Codes, found: Sequence[Any]) -> NDArray[Any]:
    """Floats (NaN if missing) where every value is a number, and else labels (None if missing)."""
    used, which = np.unique(codes, return_inverse=True)
    values = [None if code == GAP else found[code] for code in used.tolist()]
    if (numbers := _numbers(name, values)) is not None:
        return np.array(numbers)[which]
    return np.array([cell_label(value) for value in values], object)[which]


def weights_from(name: Column, codes: Codes, found: Sequence[Any]) -> NDArray[np.float64]:
    weights = attribute(name, codes, found)
    if weights.dtype == object:
        bad = next((value for value in weights if not _NUMBER.fullmatch(str(value))), weights[0])
    elif (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
        bad = None if np.isnan(weights[wrong][0]) else float(weights[wrong][0])
    else:
        return weights
    raise ValueError(
        f"column {name!r} must give each sequence a weight of at least 0, "
        f"but one has {'none' if bad is None else repr(bad)}"
    )


def describe(
    attributes: Sequence[Column],
    weights: Column | None,
    columns: Sequence[tuple[Codes, Sequence[Any]]],
    own: Mapping[str, NDArray[Any]],
) -> tuple[NDArray[np.float64] | None, dict[str, NDArray[Any]]]:
    """Weights, and the reader's ``own`` attributes followed by those that the user asked for.

    ``columns`` has the codes and the values of each attribute, and then of the weights.
    """
    described = dict(own)
    for name, column in zip(attributes, columns, strict=False):
        described[f"{name}_" if name in own else str(name)] = attribute(name, *column)
    return None if weights is None else weights_from(weights, *columns[-1]), described
