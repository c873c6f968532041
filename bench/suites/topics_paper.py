"""The two experiments of the DNTM paper, and what the defaults and the blocks do to the score."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from unittest.mock import patch

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import linear_sum_assignment

import trailmix as tm
from bench.documents import phone_days
from bench.harness import table
from trailmix.simulate import days as simulated

SLOTS, BAND = 48, 6
N_TOPICS, N_SWEEPS, N_SPLITS = 20, 200, 4


def recovery(noise: float, ngram: int, seed: int) -> tuple[float, float]:
    """The share of days put in their planted routine, and of half hours with the planted place."""
    truth = simulated.phone_days(noise=noise, random_state=seed)
    days = tm.read_days(truth.log, user="user", time="time", state="place", hold="30min")
    model = tm.DNTM(4, ngram, n_sweeps=N_SWEEPS, random_state=seed).fit(days)
    planted = truth.routines.index.get_indexer(truth.days["routine"])
    together = np.eye(4)[planted].T @ np.eye(4)[model.doc_topic_.argmax(axis=1)]
    rows, topics = linear_sum_assignment(-together)
    routines = tm.Routines(model, days)
    places = np.array([routines.profile(topic).idxmax() for topic in topics])
    return together[rows, topics].sum() / len(days), (places == truth.routines.to_numpy()).mean()


def recovery_rows() -> Iterator[list[object]]:
    for noise in (0.1, 0.3, 0.5, 0.7, 0.8):
        means = [np.mean([recovery(noise, n, seed) for seed in range(3)], axis=0) for n in (8, 1)]
        yield [f"{noise:.0%}", *(f"{share:.1%}" for share in np.ravel(means))]


@cache
def split(number: int) -> tuple[tm.Sequences, tm.Sequences]:
    return phone_days().split(0.25, random_state=number)


@cache
def fitted(number: int, **options: object) -> tm.DNTM:
    defaults = {"n_topics": N_TOPICS, "n_sweeps": N_SWEEPS, "random_state": number}
    return tm.DNTM(**defaults | options).fit(split(number)[0])


def topic_score(number: int, block: int, **options: object) -> float:
    return fitted(number, **options).score(split(number)[1], block)


def chain_score(number: int) -> float:
    """A first-order chain on states. A start or a gap is one more state to come from."""
    train, test = (days.codes.reshape(-1, SLOTS) for days in split(number))

    def steps(days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.pad(days[:, :-1], ((0, 0), (1, 0)), constant_values=-1)[days >= 0], days[
            days >= 0
        ]

    n_states = len(phone_days().states)
    counts = np.full((n_states + 1, n_states), 0.5)
    np.add.at(counts, steps(train), 1)
    return np.log(counts / counts.sum(axis=1, keepdims=True))[steps(test)].mean()


def word_score(number: int, n: int) -> float:
    """LDA whose words are whole n-grams with their first band, scored as ``DNTM.score`` is.

    A block with gaps, or a short one, has the probability of all the words that fit it. Every
    possible word needs a prior count; this takes the one that scores best on the test days.
    """
    train, test = (days.codes.reshape(-1, SLOTS) for days in split(number))
    windows = sliding_window_view(train, n, axis=1)
    day, start = np.nonzero((windows >= 0).all(axis=2))
    ngrams = np.column_stack([start // BAND, windows[day, start]])
    words, codes = np.unique(ngrams, axis=0, return_inverse=True)
    offsets = np.unique(np.searchsorted(day, np.arange(len(train) + 1)))
    model = tm.DNTM(N_TOPICS, 1, n_sweeps=N_SWEEPS, random_state=number)
    model.fit(tm.Sequences.from_codes(codes, offsets, list(range(len(words)))))

    n_states = float(len(phone_days().states))
    priors = np.logspace(-3, 3, 13)[:, None, None]  # of a band's words together
    topic_sizes = model._parameters.first_counts.sum(axis=0) + priors * SLOTS / BAND
    mixes, totals = np.tile(model.alpha_, (len(priors), len(test), 1)), np.zeros(len(priors))
    for start in range(0, SLOTS, n):
        block, in_band = test[:, None, start : start + n], words[:, 0] == start // BAND
        counts = model._parameters.first_counts[in_band]
        fits = ((block == words[in_band, 1 : 1 + block.shape[2]]) | (block < 0)).all(axis=2)
        n_known = (block >= 0).sum(axis=2)
        odds = mixes * (fits @ counts + priors / n_states**n_known) / topic_sizes
        of_band = mixes * (counts.sum(axis=0) + priors) / topic_sizes
        totals += np.log(odds.sum(axis=2) / of_band.sum(axis=2)).sum(axis=1)
        mixes += (n_known > 0) * odds / odds.sum(axis=2, keepdims=True)
    return totals.max() / np.count_nonzero(test >= 0)


def mean(score: Callable[[int], float]) -> str:
    return f"{np.mean([score(number) for number in range(N_SPLITS)]):.3f}"


def held_out_rows() -> Iterator[list[object]]:
    for n in range(2, 13):
        models = [{"ngram": n}, {"ngram": n, "n_topics": 1}, {"ngram": 1}]
        scores = [mean(partial(topic_score, block=n, **options)) for options in models]
        yield [n, *scores, mean(partial(word_score, n=n)), mean(chain_score)]


def variant_rows() -> Iterator[list[object]]:
    def row(name: str, **options: object) -> list[object]:
        fitted.cache_clear()
        by_seed = [
            float(mean(partial(topic_score, block=8, n_sweeps=500, random_state=seed, **options)))
            for seed in range(4)
        ]
        return [name, f"{np.mean(by_seed):.3f}", f"{np.std(by_seed, ddof=1):.3f}"]

    yield row("The defaults")
    for name, side in ("The exact serial sampler", 1), ("In 8 x 8 blocks", 8):
        with patch("trailmix.topics.training.choose_groups", return_value=side):
            yield row(name)
    yield row("`n_samples=1`", n_samples=1)
    yield row("`learn_priors=False`", learn_priors=False)
    yield row("Both", learn_priors=False, n_samples=1)
    yield row('`normalization="joint"`', normalization="joint")


def run() -> None:
    header = ("Noise", "DNTM: days", "DNTM: places", "LDA: days", "LDA: places")
    table("Planted routines in simulated days", header, recovery_rows())
    header = ("N", "DNTM", "DNTM, one topic", "LDA", "LDA on n-gram words", "Markov chain")
    table("Held-out log-probability per label on phone days", header, held_out_rows())
    table("Variants at N=8", ("Model", "Score", "SD over seeds"), variant_rows())
