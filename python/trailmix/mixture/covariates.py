"""Sequences' attributes as the design matrix of a multinomial logit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from trailmix.base.runtime import LimitError, require_memory
from trailmix.mixture.cells import Floats
from trailmix.mixture.units import Units

MAX_TERMS = 500


def _column(units: Units, name: str) -> NDArray[Any]:
    """Numbers as floats, and anything else as text."""
    import pandas as pd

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
            column = _column(units, name)[units.weights > 0]
            if (column == column[0]).all():
                raise ValueError(f"covariate {name!r} has one value only; leave it out")
            levels[name] = None if column.dtype == float else sorted(set(column))
            if (n := len(cls(levels).terms)) > MAX_TERMS:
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
        import pandas as pd

        n = len(units.weights)
        require_memory(32 * n * len(self.terms), "the covariates", "use fewer levels")
        columns = []
        for name, levels in self.levels.items():
            column = _column(units, name)
            if (levels is None) != (column.dtype == float):
                kind = "numbers" if levels is None else f"the labels {levels}"
                raise ValueError(f"covariate {name!r} was fitted on {kind}, not on {column[0]!r}")
            if levels is None:
                columns.append(column)
                continue
            level = pd.Index(levels, dtype=object).get_indexer(pd.Index(column, dtype=object))
            if len(unknown := column[(level < 0) & (units.weights > 0)]):
                raise ValueError(
                    f"covariate {name!r} has the value {unknown[0]!r}, which the fit never saw"
                )
            columns.append(level[:, None] == np.arange(1, len(levels)))
        return np.column_stack(columns).astype(float)

    def whitening(self, matrix: Floats, weights: Floats) -> Floats:
        """W such that [x, 1] @ W has zero mean and unit covariance, and still ends in 1."""
        share = weights / weights.sum()
        mean = share @ matrix
        centred = (matrix - mean) * np.sqrt(share)[:, None]
        scale = np.linalg.norm(centred, axis=0)
        p = len(scale)
        root = np.zeros((p, p))
        root[: len(matrix)] = np.linalg.qr(centred / np.maximum(scale, 1e-300), mode="r")
        if len(redundant := np.flatnonzero(np.abs(np.diag(root)) < 1e-6)):
            raise ValueError(
                f"covariate {self.terms[redundant[0]]!r} is collinear with those before it; "
                "leave it out"
            )
        turn = np.linalg.inv(root) / scale[:, None]
        return np.block([[turn, np.zeros((p, 1))], [-mean @ turn, np.ones(1)]])
