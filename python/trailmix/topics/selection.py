"""Choosing the number of topics by held-out probability."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas as pd

from trailmix.base.arguments import RandomState, seed_from, whole_number
from trailmix.data.sequences import as_sequences
from trailmix.topics.layout import Layout
from trailmix.topics.model import DNTM, Data
from trailmix.topics.parameters import MAX_TOPICS


@dataclass(frozen=True, eq=False)
class TopicChoice:
    """``best`` is fitted to all the data. ``table`` has a row for each number of topics."""

    best: DNTM
    table: pd.DataFrame

    def __repr__(self) -> str:
        return f"{self.best.n_topics} topics chosen\n{self.table.round(4)}"


def select_topics(
    sequences: Data,
    n_topics: Iterable[int] = (1, 2, 5, 10, 20, 40),
    *,
    test_size: float = 0.2,
    random_state: RandomState = None,
    **options: Any,
) -> TopicChoice:
    """Compare numbers of topics on held-out users, or sequences where there are no users.

    Args:
        sequences: The data to split, and then to fit whole.
        n_topics: The numbers to try.
        test_size: The share of users, or of sequences, that is held out.
        random_state: A seed or a numpy Generator, for the split and the fits.
        options: Any other arguments of ``DNTM``.

    Returns:
        The ``best`` model and a ``table``. The table gives each ``score``, how far it is ``behind``
        the highest, and the standard ``error`` of that difference. The fewest topics within one
        error of the highest are ``chosen``.

    Example:
        >>> model = tm.select_topics(days, [5, 10, 20], random_state=0).best
    """
    if not isinstance(n_topics, Iterable):
        raise ValueError(
            f"n_topics must list the numbers to try, such as [5, 10], not {n_topics!r}"
        )
    sizes = sorted({whole_number("n_topics", k, 1, MAX_TOPICS) for k in n_topics})
    if not sizes:
        raise ValueError("n_topics must list at least one number of topics")
    sequences, seed = as_sequences(sequences), seed_from(random_state)
    train, test = sequences.split(test_size=test_size, random_state=seed)
    model = DNTM(random_state=seed, **options)
    model.bands = Layout.of(sequences, model.ngram, model.stride, model.bands).bands

    groups, weights = test.groups(), test.effective_weights()
    n_labels = np.bincount(groups, weights * test.event_counts)  # in each held-out group
    if not n_labels.any():
        raise ValueError("the held-out sequences hold no state; raise test_size")
    totals = np.empty((len(sizes), len(n_labels)))  # log-probabilities, by size and group
    for row, size in enumerate(sizes):
        model.set_params(n_topics=size).fit(train)
        totals[row] = np.bincount(groups, weights * model.score_samples(test))

    scores = totals.sum(axis=1) / n_labels.sum()
    behind = scores.max() - scores
    # `behind` is a ratio of sums over n groups, sum(d) / sum(l), where d is a group's shortfall
    # and l its labels. Its standard error is sqrt(n / (n - 1) * sum((d - behind * l)^2)) / sum(l).
    shortfalls = totals[scores.argmax()] - totals
    residuals = shortfalls - np.outer(behind, n_labels)
    # Without users, a group of c copies is c groups, each with a c-th of the residual.
    copies = test.counts if test.users is None else np.ones(len(n_labels))
    n = copies.sum()
    errors = np.sqrt((residuals**2 / copies).sum(axis=1) * n / max(n - 1, 1)) / n_labels.sum()
    chosen = sizes[np.argmax(behind <= errors)]
    table = pd.DataFrame(
        {"score": scores, "behind": behind, "error": errors, "chosen": np.equal(sizes, chosen)},
        index=pd.Index(sizes, name="n_topics"),
    )
    return TopicChoice(model.set_params(n_topics=chosen).fit(sequences), table)
