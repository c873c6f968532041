"""How well a mixture forecasts, beside simpler models."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from trailmix.base.arguments import whole_number
from trailmix.base.notices import quietly
from trailmix.data.sequences import Sequences, as_sequences
from trailmix.mixture import MarkovMixture
from trailmix.mixture.model import Data
from trailmix.results.parameters import Parameters
from trailmix.results.trust import single_chain

_BATCH = 2**23  # probabilities at a time


def evaluate_forecasts(
    model: MarkovMixture, train: Data, test: Data, top: Iterable[int] = (1, 3, 5)
) -> pd.DataFrame:
    """Forecast each transition in ``test`` from the events before it.

    The table gives the log loss in nats and how often the truth is among the ``top`` few. The
    baselines are fitted to ``train``, as the model should have been. Where there are users, one
    row also knows each user's earlier sequences in ``test``.
    """
    train, test = as_sequences(train), as_sequences(test)
    ranks = [whole_number("top", k, 1) for k in (top if isinstance(top, Iterable) else [top])]
    n_ranks = min(max(ranks, default=1), len(model.states_))
    mixture = Parameters.of(model)
    single = Parameters.of(single_chain(model, train, model.forbidden))
    scores = {"mixture": mixture.evaluate(test, use_history=False, n_ranks=n_ranks)}
    with quietly():  # they were given once
        if test.users is not None:
            scores = {
                "mixture with history": mixture.evaluate(test, use_history=True, n_ranks=n_ranks),
                **scores,
            }
        scores["single chain"] = single.evaluate(test, use_history=False, n_ranks=n_ranks)
        scores["frequencies"] = single.without_context().evaluate(
            test, use_history=False, n_ranks=n_ranks
        )
    return pd.DataFrame(
        [
            {"log_loss": score.log_loss}
            | {f"top_{k}": score.accuracy[:k][-1] for k in ranks}
            | {"events": score.n_events}
            for score in scores.values()
        ],
        pd.Index([*scores], name="forecast"),
    )


def likely_states(
    model: MarkovMixture, prefixes: Sequences, steps: int, top: int, history: Sequences | None
) -> pd.DataFrame:
    """For each prefix, the ``top`` states of ``model.forecast`` and their probabilities."""
    states = pd.Index(model.states_, dtype=object)
    top, size = min(whole_number("top", top, 1), len(states)), _BATCH // len(states) + 1
    codes, chances = np.empty((top, len(prefixes)), np.int64), np.empty((top, len(prefixes)))
    for first in range(0, len(prefixes), size):
        part = slice(first, first + size)
        table = model.forecast(prefixes[part], steps, history)
        for rank in range(top):
            codes[rank, part] = best = table.argmax(axis=1)
            at = (np.arange(len(table)), best)
            chances[rank, part], table[at] = table[at], 0
    codes[chances == 0] = -1
    columns: dict[str, object] = {}
    for rank in range(top):
        columns[f"next_{rank + 1}"] = pd.Categorical.from_codes(codes[rank], states)
        columns[f"probability_{rank + 1}"] = chances[rank]
    return pd.DataFrame(columns).rename_axis("sequence")
