"""From weighted sequences to a fitted DNTM."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailmix.data.sequences import Sequences
from trailmix.topics.inference import infer
from trailmix.topics.layout import Layout
from trailmix.topics.parameters import Floats, Parameters
from trailmix.topics.training import Settings, require_room, train


@dataclass(frozen=True, eq=False)
class Fitted:
    """Everything that ``DNTM.fit`` learns."""

    parameters: Parameters
    doc_topic: Floats
    trace: NDArray[Any]
    n_ngrams: int
    n_short: int
    users: NDArray[Any] | None


def fit_sequences(
    layout: Layout, sequences: Sequences, settings: Settings, report: Callable[[float, str], None]
) -> Fitted:
    """Train on as many copies of each sequence as its weight says."""
    if (sequences.weights == 1).all():
        fit = train(layout, sequences, settings, report)
        counts = fit.document_counts
    else:
        copies = _copies(sequences)
        fit = train(layout, sequences[np.repeat(np.arange(len(copies)), copies)], settings, report)
        used = copies > 0
        counts = np.empty((len(sequences), fit.parameters.n_topics))
        sums = np.add.reduceat(fit.document_counts, (np.cumsum(copies) - copies)[used])
        counts[used] = sums / copies[used, None]
        counts[~used] = infer(fit.parameters, sequences[~used], settings.n_threads).counts
    n_short = int(np.count_nonzero(sequences.lengths < layout.ngram))
    mix = fit.parameters.topic_mix(counts)
    return Fitted(fit.parameters, mix, fit.trace, fit.n_ngrams, n_short, sequences.users)


def _copies(sequences: Sequences) -> NDArray[np.int64]:
    weights = sequences.weights
    if (fractions := weights[weights != np.round(weights)]).size:
        raise ValueError(
            f"the DNTM takes a weight as that many copies, so weights must be whole numbers, not "
            f"{fractions[0]:g}; round them or leave them out, and to balance users call "
            "balance_users('sample')"
        )
    if not weights.any():
        raise ValueError("there is nothing to fit: every weight is 0")
    require_room(float(weights @ np.maximum(sequences.lengths, 1)))
    return weights.astype(np.int64)
