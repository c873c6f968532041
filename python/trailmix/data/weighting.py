"""Counts are copies, and weights are sampling weights, whose scale means nothing."""

import numpy as np
from numpy.typing import NDArray

from trailmix.base.runtime import require_memory

type Floats = NDArray[np.float64]
type Counts = NDArray[np.int64]

# Rescaling a column disturbs the last few of its 53 bits. Rounding them away gives a search the
# same numbers, and so the same path, at any scale.
_BITS_KEPT = 36


def mean_weight(weights: Floats, counts: Counts) -> tuple[float, int]:
    """The mean over the copies whose weight is above zero, and the number of those."""
    copies = np.where(weights > 0, counts, 0)
    n_copies = int(copies.sum())
    if n_copies == 0:
        return 1.0, 0
    largest = weights.max()  # dividing by it keeps the sum from overflowing
    return float(largest * ((weights / largest * copies).sum() / n_copies)), n_copies


def scaled(weights: Floats, counts: Counts, mean: float | None) -> Floats:
    """The weights divided by ``mean``, or else by their own mean."""
    if mean in (None, 1) and (weights == 1).all():
        return weights
    if mean is None:
        mean, _ = mean_weight(weights, counts)
    fraction, exponent = np.frexp(weights / mean)
    rounded: Floats = np.ldexp(np.round(np.ldexp(fraction, _BITS_KEPT)), exponent - _BITS_KEPT)
    return rounded


def row_of_each_copy(counts: Counts) -> Counts:
    """Each position, as many times as its count says."""
    n_copies = int(counts.sum())
    # The rows themselves, and the few arrays of their size that shuffling or sorting them takes.
    require_memory(40 * n_copies, f"listing {n_copies:,} copies", "take a sample of them first")
    return np.repeat(np.arange(len(counts)), counts)
