"""Gibbs draws a second, timed through ``fit``, against tomotopy's LDA tokens a second."""

import warnings
from collections.abc import Iterator
from functools import partial

import trailmix as tm
from bench.documents import checkin_days, phone_days, repeated, text_like
from bench.harness import seconds, table

HEADER = ("Topics", "Threads", "tomotopy, M/s", "N=1, M/s", "Ratio", "N=8, M/s", "Ratio")


def tomotopy_rate(documents: list[list[str]], n_topics: int, threads: int, sweeps: int) -> float:
    """Under its faster parallel scheme. Loading the documents is not timed."""
    import tomotopy

    schemes = tomotopy.ParallelScheme
    rates = []
    for scheme in [schemes.NONE] * 2 if threads == 1 else [schemes.COPY_MERGE, schemes.PARTITION]:
        model = tomotopy.LDAModel(k=n_topics, alpha=0.1, eta=0.01, seed=0)
        model.optim_interval = 0
        for words in documents:
            model.add_doc(words)
        with warnings.catch_warnings(action="ignore"):  # that threads change its result
            elapsed = seconds(partial(model.train, sweeps, workers=threads, parallel=scheme), 1)
        rates.append(model.num_words * sweeps / elapsed)
    return max(rates)


def rows(sequences: tm.Sequences, sizes: list[int], sweeps: int) -> Iterator[list[object]]:
    band_length = 6 if sequences.clock else sequences.lengths.max()
    documents = [
        [f"{state}/{step // band_length}" for step, state in enumerate(steps) if state is not None]
        for steps in sequences
    ]
    for n_topics in sizes:
        for threads in (1, 2):
            baseline = tomotopy_rate(documents, n_topics, threads, sweeps)
            row: list[object] = [n_topics, threads, f"{baseline / 1e6:.0f}"]
            for ngram in (1, 8):
                model = tm.DNTM(n_topics, ngram, learn_priors=False, n_sweeps=sweeps)
                model.set_params(n_threads=threads, random_state=0)
                rate = sweeps / seconds(partial(model.fit, sequences), 2) * model.n_ngrams_
                row += [f"{rate / 1e6:.0f}", f"{rate / baseline:.1f}x"]
            yield row


def run() -> None:
    table("Simulated text, 5,000 labels", HEADER, rows(text_like(3000), [25, 100], 100))
    table("Phone days, six times over", HEADER, rows(repeated(phone_days(), 6), [10, 25, 100], 200))
    table("Phone days once", HEADER, rows(phone_days(), [25], 200))
    table("Half of them (the exact sampler)", HEADER, rows(phone_days()[::2], [25], 200))
    table("Foursquare days", HEADER, rows(checkin_days(), [25], 200))
