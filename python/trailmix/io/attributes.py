"""Columns that have one value a sequence: covariates, weights and counts."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from trailmix.data.labels import GAP, Codes, is_missing
from trailmix.io.columns import Column, as_columns
from trailmix.io.states import cell_label
from trailmix.io.time_formats import NO_VALUE

# A leading zero or more digits than a float holds make an id, not a quantity.
_NUMBER = r"[+-]?((0|[1-9]\d{0,14}|[1-9]\d?\d?([G ']\d{3})+)(D\d*)?|D\d+)([eE][+-]?\d+)?"
_STYLES = {  # by decimal mark and grouping mark
    (decimal, group): re.compile(_NUMBER.replace("G", group).replace("D", f"[{decimal}]"))
    for decimal, group in (".,", ",.")
}
DOUBTFUL_COMMA = (
    "has a comma that may mark decimals or thousands; "
    "save the numbers with a decimal point and no grouping"
)

_MEANS_UNFINISHED = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "open"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "closed"), False),
}


def first_values(codes: Codes, firsts: NDArray[np.int64], stops: NDArray[np.int64]) -> Codes:
    """The first code that is not a gap in each ``codes[first:stop]``."""
    present = np.append(np.flatnonzero(codes != GAP), len(codes))
    rows = present[np.searchsorted(present, firsts)]
    return np.where(rows < stops, codes[np.minimum(rows, len(codes) - 1)], np.int32(GAP))


def last_values(codes: Codes, firsts: NDArray[np.int64], stops: NDArray[np.int64]) -> Codes:
    """The last code that is not a gap in each ``codes[first:stop]``."""
    return first_values(codes[::-1], len(codes) - stops, len(codes) - firsts)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")


def doubtful_comma(values: list[Any]) -> str | None:
    """A value such as 1,200, if the values are numbers and none shows what the comma marks."""
    example = next((v for v in values if isinstance(v, str) and "," in v), None)
    texts = (_plain(v) for v in values if isinstance(v, str) and v.lower() not in NO_VALUE)
    if example and all(style.fullmatch(text) for text in texts for style in _STYLES.values()):
        return example
    return None


def _numbers(name: Column, values: list[Any]) -> list[float] | None:
    """The values as numbers, if one way of writing them fits them all."""
    texts = {v: _plain(v) for v in values if isinstance(v, str) and v.lower() not in NO_VALUE}
    others = [v for v in values if not isinstance(v, str) and not is_missing(v)]
    if not (texts or others) or not all(
        isinstance(v, Real) and not isinstance(v, bool) for v in others
    ):
        return None
    styles = [
        marks for marks, style in _STYLES.items() if all(map(style.fullmatch, texts.values()))
    ]
    if not styles:
        return None
    if example := doubtful_comma(values):
        raise ValueError(f"{example!r} in column {name!r} {DOUBTFUL_COMMA}")
    decimal, group = styles[0]
    to_python = str.maketrans(decimal, ".", group + " '")
    number = {cell: float(text.translate(to_python)) for cell, text in texts.items()}
    return [
        number.get(v, np.nan) if isinstance(v, str) or is_missing(v) else float(v) for v in values
    ]


def attribute(name: Column, codes: Codes, found: Sequence[Any]) -> NDArray[Any]:
    """Floats (NaN if missing) where every value is a number, and else labels (None if missing)."""
    used, which = np.unique(codes, return_inverse=True)
    values = [None if code == GAP else found[code] for code in used.tolist()]
    if (numbers := _numbers(name, values)) is not None:
        return np.asarray(np.array(numbers)[which])
    labels = np.array([cell_label(value) for value in values], object)
    return np.asarray(labels[which])


def _amounts(name: Column, what: str, codes: Codes, found: Sequence[Any]) -> NDArray[np.float64]:
    """A column of weights or of counts. ``what`` is "weight" or "count"."""
    amounts = attribute(name, codes, found)
    if amounts.dtype == object:
        words = (value for value in amounts if not _STYLES[".", ","].fullmatch(str(value)))
        bad = next(words, amounts[0])
    else:
        wrong = amounts[~(np.isfinite(amounts) & (amounts >= 0))]
        if not wrong.size:
            return amounts
        bad = None if np.isnan(wrong[0]) else float(wrong[0])
    raise ValueError(
        f"column {name!r} must give each sequence a {what} of at least 0, "
        f"but one has {'none' if bad is None else repr(bad)}"
    )


def _counts(name: Column, codes: Codes, found: Sequence[Any]) -> NDArray[np.float64]:
    counts = _amounts(name, "count", codes, found)
    fractions = counts[counts != np.floor(counts)]
    if fractions.size:
        raise ValueError(
            f"column {name!r} must give each sequence a whole count, but one has {fractions[0]}; "
            "for sampling weights, pass weights="
        )
    return counts


def _unfinished(name: Column, codes: Codes, found: Sequence[Any]) -> NDArray[np.bool_]:
    """A column of yes and no. A blank is no."""
    flags = np.zeros(len(found) + 1, bool)
    for code in np.unique(codes[codes != GAP]).tolist():
        word = str(found[code]).lower()
        if word not in _MEANS_UNFINISHED and word not in NO_VALUE:
            raise ValueError(
                f"for unfinished=, column {name!r} must hold true or false, 1 or 0, yes or no, or "
                f"open or closed, not {found[code]!r:.60}; if it holds states, pass final_states="
            )
        flags[code] = _MEANS_UNFINISHED.get(word, False)
    return np.asarray(flags[codes])


class Description(TypedDict):
    """Arguments of ``Sequences.from_codes``."""

    attributes: dict[str, NDArray[Any]]
    weights: NDArray[np.float64] | None
    counts: NDArray[np.float64] | None
    unfinished: NDArray[np.bool_] | None


@dataclass(frozen=True)
class Descriptors:
    """The columns that a reader was asked to keep for each sequence."""

    attributes: list[Column]
    weights: list[Column]  # one or none
    counts: list[Column]  # one or none
    unfinished: list[Column]  # one or none

    @classmethod
    def of(
        cls,
        attributes: Sequence[Column] | None,
        weights: Column | None,
        counts: Column | None,
        unfinished: Column | None = None,
    ) -> Self:
        for name, column in (("weights", weights), ("counts", counts), ("unfinished", unfinished)):
            if len(as_columns(name, column)) > 1:
                raise ValueError(f"{name} must be one column, not {column!r}")
        return cls(
            as_columns("attributes", attributes),
            as_columns("weights", weights),
            as_columns("counts", counts),
            as_columns("unfinished", unfinished),
        )

    @property
    def columns(self) -> list[Column]:
        return self.attributes + self.weights + self.counts + self.unfinished

    def of_sequences(
        self, rows: Mapping[str, Codes], offsets: NDArray[np.int64]
    ) -> dict[str, Codes]:
        """Each sequence's first value of each column, but its last word on being unfinished."""
        values = {}
        for i in range(len(self.columns)):
            is_status = bool(self.unfinished) and i == len(self.columns) - 1
            pick = last_values if is_status else first_values
            values[f"extra{i}"] = pick(rows[f"extra{i}"], offsets[:-1], offsets[1:])
        return values

    def describe(
        self, cells: Sequence[tuple[Codes, Sequence[Any]]], own: Mapping[str, NDArray[Any]]
    ) -> Description:
        """From the codes and values of each of ``columns``. The reader's ``own`` come first."""
        unread = iter(cells)
        attributes = dict(own)
        for name in self.attributes:
            attributes[f"{name}_" if name in own else str(name)] = attribute(name, *next(unread))
        weights = _amounts(self.weights[0], "weight", *next(unread)) if self.weights else None
        counts = _counts(self.counts[0], *next(unread)) if self.counts else None
        flags = _unfinished(self.unfinished[0], *next(unread)) if self.unfinished else None
        return {"attributes": attributes, "weights": weights, "counts": counts, "unfinished": flags}
