"""New documents under a fitted DNTM: their topics and their probability."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.runtime import require_memory
from trailmix.data.sequences import Sequences
from trailmix.topics.parameters import Floats, Parameters

SWEEPS = 20
WORK_PER_CALL = 2e8  # topics weighed by one thread before Python can take Ctrl-C


class Inferred(NamedTuple):
    """Expected n-grams by document and topic; and, if asked for, each n-gram's likeliest topic."""

    counts: Floats  # (documents, n_topics)
    positions: NDArray[np.int64]  # where in the codes each n-gram starts
    topics: NDArray[np.int32]
    log_probabilities: NDArray[np.float32]  # of the n-gram under that topic


def infer(
    model: Parameters,
    sequences: Sequences,
    n_threads: int,
    n_sweeps: int = SWEEPS,
    each_ngram: bool = False,
) -> Inferred:
    """``sequences`` must be over the model's states."""
    lengths = sequences.lengths
    in_progress = int(np.sort(lengths)[-n_threads:].sum()) * (model.n_topics + 16) * 8
    require_memory(
        24 * len(sequences) * model.n_topics + in_progress + 32 * each_ngram * int(lengths.sum()),
        f"finding {model.n_topics:,} topics in {len(sequences):,} sequences",
        "pass fewer or shorter sequences at a time",
    )
    parts = []
    for start, corpus in _pieces(model, sequences, n_sweeps + model.layout.ngram, n_threads):
        counts, positions, topics, log_probabilities = _core.infer_topics(
            corpus,
            model.alpha,
            model.base,
            model.boosts,
            model.contexts,
            model.beta[1:],
            model.outcomes,
            n_sweeps,
            each_ngram,
            n_threads,
        )
        parts.append((counts, positions + start, topics, log_probabilities))
    return Inferred(*map(np.concatenate, zip(*parts, strict=True)))


def log_probabilities(
    model: Parameters, sequences: Sequences, block: int, n_threads: int
) -> Floats:
    """Each sequence's log-probability, given its bands and where its gaps are."""
    arrays = model.alpha, model.first_labels, model.firsts_by_band.sum(axis=0)
    return np.concatenate(
        [
            _core.score_documents(
                corpus, *arrays, model.boosts, model.band_boosts, block, n_threads
            )
            for _, corpus in _pieces(model, sequences, SWEEPS, n_threads)
        ]
    )


def _pieces(
    model: Parameters, sequences: Sequences, passes: int, n_threads: int
) -> Iterator[tuple[int, _core.Corpus]]:
    """Runs of whole documents, each with the place of its first step. There is at least one."""
    steps = int(WORK_PER_CALL * n_threads / (passes * (model.n_topics + 16))) + 1
    offsets = sequences.offsets
    cuts = np.unique(np.searchsorted(offsets, np.arange(steps, offsets[-1], steps)))
    for first, last in pairwise([0, *cuts, len(sequences)]):
        start, end = offsets[first], offsets[last]
        yield (
            start,
            model.layout.corpus(sequences.codes[start:end], offsets[first : last + 1] - start),
        )
