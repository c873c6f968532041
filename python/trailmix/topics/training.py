"""Running the Gibbs sampler: its blocks, its memory and its schedule."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.runtime import LimitError, require_memory
from trailmix.data.sequences import Sequences
from trailmix.topics.layout import MAX_STEPS, Layout
from trailmix.topics.parameters import Floats, PairCounts, Parameters

TRACE = np.dtype([("sweep", np.int64), ("log_joint", np.float64), ("moved", np.float64)])

CHECK_EVERY = 10  # sweeps between points of the trace, and between updates of the priors
SAMPLE_GAP = 5  # the fewest sweeps between samples
LEAST_BLOCK = 7_500  # n-grams; a corpus too small for four blocks is sampled exactly
MAX_GROUPS = 256
PAUSE_SECONDS = 0.1  # how long the core runs before Python can take Ctrl-C


@dataclass(frozen=True)
class Settings:
    """Checked arguments of ``DNTM``."""

    alpha: Floats
    beta: Floats
    joint: bool
    learn_priors: bool
    n_sweeps: int
    n_samples: int
    n_threads: int
    seed: int


@dataclass(frozen=True)
class Fit:
    parameters: Parameters
    document_counts: Floats
    trace: NDArray[Any]
    n_ngrams: int


def choose_groups(n_ngrams: int) -> int:
    """The side of the square of blocks, and so the most threads that a sweep can use."""
    return int(np.clip(2 ** np.floor(np.log2(n_ngrams / LEAST_BLOCK) / 2), 1, MAX_GROUPS))


def sample_sweeps(n_sweeps: int, n_samples: int) -> range:
    """The sweeps whose counts are averaged: the last, and others spread over the second half."""
    gap = max(SAMPLE_GAP, n_sweeps // (2 * n_samples))
    return range(n_sweeps, n_sweeps // 2, -gap)[:n_samples]


def train(
    layout: Layout, sequences: Sequences, settings: Settings, report: Callable[[float, str], None]
) -> Fit:
    """Fit to every sequence once. Topics come out largest first."""
    index, n_ngrams = _build_index(layout, sequences, settings)
    alpha, beta, seed, n_threads = settings.alpha, settings.beta, settings.seed, settings.n_threads
    start = index.starting_topics(len(alpha), layout.bands, seed, n_threads)
    chain = _core.GibbsChain(index, alpha, beta, settings.joint, start, seed, n_threads)
    trace = _run(chain, index.n_groups, n_ngrams, settings, report)
    alpha, beta = chain.priors()
    documents, firsts, keys, starts, topics, counts = chain.mean_counts()
    del chain, index
    order = np.argsort(-firsts.sum(axis=0), kind="stable")
    if not settings.learn_priors and np.ptp(alpha) > 0:
        order.sort()  # the caller told the topics apart
    pairs = PairCounts(keys, starts, np.argsort(order).astype(np.int32)[topics], counts)
    parameters = Parameters(
        layout, settings.joint, alpha[order], beta, firsts.take(order, axis=1), pairs
    )
    return Fit(parameters, documents.take(order, axis=1), trace, n_ngrams)


def require_room(n_steps: float) -> None:
    """Refuse a corpus too large to hold."""
    if n_steps > MAX_STEPS:
        raise LimitError(
            f"the DNTM takes up to {MAX_STEPS:,} steps, not {n_steps:,.0f}; fit to a sample"
        )
    require_memory(24 * n_steps, f"a corpus of {n_steps:,.0f} steps", "fit to a sample")


def _build_index(
    layout: Layout, sequences: Sequences, settings: Settings
) -> tuple[_core.NgramIndex, int]:
    """Index the n-grams, refusing at each stage what the next could not hold."""
    require_room(len(sequences.codes))
    corpus = layout.corpus(sequences.codes, sequences.offsets)
    n_ngrams = int(corpus.count_ngrams().sum())
    if n_ngrams == 0:
        raise ValueError(
            f"no sequence holds an n-gram of {layout.ngram} steps that starts on a state (the "
            f"longest has {sequences.lengths.max():,} steps); lower ngram"
        )
    n_topics, n_distances = len(settings.alpha), layout.ngram - 1
    width = _core.GibbsChain.row_width(n_topics)
    n_samples = len(sample_sweeps(settings.n_sweeps, settings.n_samples))
    what = f"a DNTM of {n_topics:,} topics on {n_ngrams:,} n-grams of {layout.ngram}"
    remedy = "use fewer topics, a shorter ngram, a longer stride or fewer states"

    # A row of counts is held once in the sampler, and as doubles in the sums and the results.
    dense = (len(sequences) + layout.n_labels) * (8 * width + 24 * n_topics)
    most_pairs = n_distances * min(n_ngrams, layout.n_known * layout.n_labels)
    search = 4 * n_distances * layout.n_labels * settings.n_threads + 32 * most_pairs
    require_memory(n_ngrams * (4 * layout.ngram + 28) + max(search, dense), what, remedy)
    index = _core.NgramIndex(corpus, choose_groups(n_ngrams), settings.n_threads)

    seen_once = index.n_pairs + n_distances - index.n_rows
    # Over the samples an n-gram visits a few topics, and more if its pairs are rare.
    visits = n_ngrams * n_distances * min(n_samples, 3) + seen_once * n_samples // 3
    entries = min(index.n_pairs * n_topics, visits)
    sparse = seen_once * (4 + 2 * n_samples) + 16 * index.n_pairs + 24 * entries
    require_memory(dense + index.n_rows * 8 * (width + n_topics) + sparse, what, remedy)
    return index, n_ngrams


def _run(
    chain: _core.GibbsChain,
    n_groups: int,
    n_ngrams: int,
    settings: Settings,
    report: Callable[[float, str], None],
) -> NDArray[Any]:
    """Run every sweep, and return the trace. A sweep is ``n_groups`` stages."""
    n_sweeps = settings.n_sweeps
    samples = sample_sweeps(n_sweeps, settings.n_samples)
    trace = [(0, chain.log_joint(learn_priors=False), 1.0)]
    sweep, moves, stages_per_call = 0, 0, 1
    while sweep < n_sweeps:
        check = min(trace[-1][0] + CHECK_EVERY, n_sweeps)
        stop = next(s for s in range(sweep + 1, check + 1) if s == check or s in samples)
        left = (stop - sweep) * n_groups
        while left:
            stages, started = min(left, stages_per_call), time.perf_counter()
            moves += chain.run_stages(stages)
            left -= stages
            stages_per_call = 1 + int(
                stages * PAUSE_SECONDS / (time.perf_counter() - started + 1e-6)
            )
            report((stop - left / n_groups) / n_sweeps, f"log joint {trace[-1][1]:,.0f}")
        sweep = stop
        if sweep == check:
            moved = moves / (n_ngrams * (sweep - trace[-1][0]))
            trace.append((sweep, chain.log_joint(settings.learn_priors), moved))
            moves = 0
        if sweep in samples:
            chain.keep_sample()
    return np.array(trace, TRACE)
