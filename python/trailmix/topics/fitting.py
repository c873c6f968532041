"""From sequences and their counts to a fitted DNTM."""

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
    """Train on as many copies of each sequence as its count says."""
    copies = _copies(sequences)
    if (copies == 1).all():
        fit = train(layout, sequences, settings, report)
        counts = fit.document_counts
    else:
        require_room(float(copies.astype(float) @ np.maximum(sequences.lengths, 1)))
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
    """A weight of zero leaves a sequence out. The sampler has no use for any other weight."""
    copies = np.where(sequences.weights > 0, sequences.counts, 0)
    if len(copies) and not copies.any():
        raise ValueError("there is nothing to fit: every count or weight is 0")
    weights = sequences.weights[copies > 0]
    if (weights != weights[:1]).any():
        raise ValueError(
            f"the DNTM cannot be fitted with unequal weights, such as {weights.min():g} and "
            f"{weights.max():g}; if they are numbers of copies, pass them as counts=, and to "
            "balance users call balance_users('sample')"
        )
    return copies
