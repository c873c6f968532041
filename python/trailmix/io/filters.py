"""The tests of ``where``, by which rows are chosen."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailmix.data.labels import Codes, is_missing
from trailmix.io.states import cell_label


class Filter:
    """One entry of ``where``. It tests each of a column's distinct ``cells`` once, as they come."""

    def __init__(self, cells: list[Any], wanted: Any) -> None:
        self._cells = cells
        self._test = _as_test(wanted)
        self._passes = np.array([self._test(None)], bool)  # by code, with that of a blank last

    def __call__(self, codes: Codes) -> NDArray[np.bool_]:
        if new_cells := self._cells[len(self._passes) - 1 :]:
            results = np.array([self._test(cell) for cell in new_cells], bool)
            self._passes = np.concatenate([self._passes[:-1], results, self._passes[-1:]])
        return np.asarray(self._passes.take(codes))


def _as_test(wanted: Any) -> Callable[[Any], object]:
    """A filter's value, values or function as a function of a cell."""
    if callable(wanted):
        return lambda cell: not is_missing(cell) and wanted(cell)
    values = list(wanted) if np.iterable(wanted) and not isinstance(wanted, str) else [wanted]
    texts = {str(cell_label(v)) for v in values if not is_missing(v)}
    for value in values:  # as files spell them
        if isinstance(value, bool):
            texts |= {str(value).lower(), str(value).upper()}
        elif isinstance(value, int | float):
            texts.add(f"{cell_label(value)}.0")
    blank = any(map(is_missing, values))
    return lambda cell: blank if is_missing(cell) else str(cell_label(cell)) in texts
