"""Sequences' attributes as the design matrix of a multinomial logit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from trailmix import _core
from trailmix.base.runtime import LimitError, require_memory
from trailmix.data.sequences import Sequences
from trailmix.mixture.states import Floats
from trailmix.mixture.units import Units

MAX_TERMS = 500
_COLLINEAR = 1e-6  # a term with less of its spread left after those before it adds nothing
# A scale from 0 to 10, or the twelve months, may be categories. More numbers are a quantity.
_MOST_NUMBERED_LEVELS = 12


def covariate_column(units: Units, name: str) -> NDArray[Any]:
    """A value for each unit: numbers as floats, and anything else as text."""
    attributes = units.sequences.attributes
    if name not in attributes:
        found = ", ".join(map(repr, attributes)) or "none; pass attributes= to the reader"
        raise ValueError(f"covariate {name!r} is not among the sequences' attributes: {found}")
    column = pd.Series(attributes[name]).infer_objects()
    numeric = column.dtype.kind in "biuf"
    missing = ~np.isfinite(column.to_numpy(float)) if numeric else column.isna().to_numpy()
    if missing.any():
        raise ValueError(
            f"covariate {name!r} is missing or infinite for {missing.sum():,} sequences; "
            "fill it in or leave those sequences out"
        )
    values = column.to_numpy(float) if numeric else column.astype(str).to_numpy(object)
    return units.one_each(values, f"covariate {name!r}")


def _words_among(labels: Sequence[str]) -> list[str]:
    """The labels that are not numbers, whichever marks of decimals and thousands they have."""
    digits = pd.Series(labels).str.replace(r"[.,' ]", "", regex=True)
    is_word = pd.to_numeric(digits, errors="coerce").isna()
    return [label for label, word in zip(labels, is_word, strict=True) if word]


def _levels_of(name: str, column: NDArray[Any]) -> list[str]:
    """The categories of a column of text. A quantity with a stray word in it is refused."""
    levels = sorted(set(column))
    words = _words_among(levels)
    n_numbers = len(levels) - len(words)
    if words and n_numbers > max(_MOST_NUMBERED_LEVELS, len(words)):
        raise ValueError(
            f"covariate {name!r} holds {n_numbers:,} different numbers, but also "
            f"{', '.join(map(repr, words[:3]))}, which would make a category of each; replace "
            "such values with numbers or leave those sequences out. If the numbers are "
            "categories, put a letter before each"
        )
    return levels


@dataclass(frozen=True)
class Design:
    """Each covariate's levels, the first being the reference; None for a number."""

    levels: dict[str, list[str] | None]

    @classmethod
    def of(cls, units: Units, names: Sequence[str]) -> Self:
        levels: dict[str, list[str] | None] = {}
        for name in names:
            if name in levels:
                raise ValueError(f"covariate {name!r} is listed twice")
            column = covariate_column(units, name)[units.weights > 0]
            if (column == column[0]).all():
                raise ValueError(f"covariate {name!r} has one value only; leave it out")
            levels[name] = None if column.dtype == float else _levels_of(name, column)
            n = len(cls(levels).terms)
            if n > MAX_TERMS:
                raise LimitError(
                    f"covariate {name!r} brings the model to {n:,} terms, past the limit of "
                    f"{MAX_TERMS}; is it an id?"
                )
        return cls(levels)

    @property
    def terms(self) -> list[str]:
        return [
            term
            for name, levels in self.levels.items()
            for term in ([name] if levels is None else [f"{name}={v}" for v in levels[1:]])
        ]

    def matrix(self, units: Units) -> Floats:
        """(units, terms). Units of no weight may have unknown levels."""
        n = len(units.weights)
        require_memory(32 * n * len(self.terms), "the covariates", "use fewer levels")
        columns = []
        for name, levels in self.levels.items():
            column = covariate_column(units, name)
            if (levels is None) != (column.dtype == float):
                kind = "numbers" if levels is None else f"the labels {levels}"
                words = _words_among(sorted(set(column))) if levels is None else []
                example = words[0] if words else column[0]
                raise ValueError(f"covariate {name!r} was fitted on {kind}, not on {example!r}")
            if levels is None:
                columns.append(column)
                continue
            level = pd.Index(levels, dtype=object).get_indexer(pd.Index(column, dtype=object))
            unknown = column[(level < 0) & (units.weights > 0)]
            if len(unknown):
                raise ValueError(
                    f"covariate {name!r} has the value {unknown[0]!r}, which the fit never saw"
                )
            columns.append(level[:, None] == np.arange(1, len(levels)))
        return np.column_stack(columns).astype(float)


@dataclass(frozen=True, eq=False)
class Covariates:
    """A design, and the map x -> (x - mean) @ rotation that whitens it.

    The core fits the logit on terms of zero mean and unit covariance, so that neither their scales
    nor their correlations matter to it.
    """

    design: Design
    mean: Floats  # (terms)
    rotation: Floats  # (terms, terms)

    @classmethod
    def of(cls, units: Units, names: Sequence[str]) -> Self | None:
        if not names:
            return None
        design = Design.of(units, names)
        matrix = design.matrix(units)
        share = units.weights / units.weights.sum()
        mean = share @ matrix
        centred = (matrix - mean) * np.sqrt(share)[:, None]
        spread = np.linalg.norm(centred, axis=0)

        # With centred / spread = Q R, the columns of Q are white.
        r = np.zeros((len(spread), len(spread)))
        r[: len(matrix)] = np.linalg.qr(centred / np.where(spread > 0, spread, 1), mode="r")
        redundant = np.flatnonzero(np.abs(np.diag(r)) < _COLLINEAR)
        if len(redundant):
            raise ValueError(
                f"covariate {design.terms[redundant[0]]!r} is collinear with those before it; "
                "leave it out"
            )
        return cls(design, mean, np.linalg.inv(r) / spread[:, None])

    def whitened(self, units: Units) -> Floats:
        """(units, terms). Unlike BLAS, einsum gives equal rows equal bits, so that they merge."""
        x: Floats = np.einsum("ni,ij->nj", self.design.matrix(units) - self.mean, self.rotation)
        return x

    def counted(self, units: Units, weights: Floats, n_threads: int) -> _core.Counts:
        """The units' covariates without their events, which is what the logit's M-step needs."""
        nothing = np.zeros(0, np.int64)
        blank = Sequences.from_codes(np.zeros(0, int), np.zeros(len(units) + 1, int), [])
        empty = Units(blank, units.space).core
        no_cells = _core.Cells(units.space.core, nothing)
        return _core.Counts(no_cells, empty, weights, self.whitened(units), n_threads)

    def from_whitened(self, slopes: Floats, intercepts: Floats) -> Floats:
        """(1 + terms, K) coefficients of the design's own terms, the intercepts first."""
        slopes = self.rotation @ slopes
        return np.vstack([intercepts - self.mean @ slopes, slopes])

    def to_whitened(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The slopes and intercepts from which ``from_whitened`` gives these."""
        intercepts, slopes = coefficients[0], coefficients[1:]
        whitened = np.asarray(np.linalg.solve(self.rotation, slopes), float)
        return whitened, intercepts + self.mean @ slopes
