"""How well a mixture forecasts, beside simpler models."""

import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd

from trailmix.arguments import whole_number
from trailmix.mixture import MarkovMixture
from trailmix.mixture.cells import Tree
from trailmix.mixture.chains import Chains
from trailmix.mixture.fitted import Fitted
from trailmix.mixture.forecast import evaluate
from trailmix.mixture.model import Data
from trailmix.results.trust import single_chain
from trailmix.sequences import as_sequences


def _frequencies(chain: Chains) -> Fitted:
    """A chain whose every row backs off, whole, to this one's state frequencies."""
    tree = Tree.around(chain.grammar, np.zeros(0, np.int64))
    values = np.ones((len(tree.keys), 1))
    values[tree.levels[0]] = chain.values[tree.levels[0]]
    return Fitted(Chains(chain.grammar, tree.keys, values), np.ones(1), 0)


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
    single, threads = single_chain(model, train, model.forbidden)._fitted, model._threads
    scores = {"mixture": evaluate(model._fitted, test, False, threads)}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # they were given once
        if test.users is not None:
            scores = {
                "mixture with history": evaluate(model._fitted, test, True, threads),
                **scores,
            }
        scores["single chain"] = evaluate(single, test, False, threads)
        scores["frequencies"] = evaluate(_frequencies(single.chains), test, False, threads)
    return pd.DataFrame(
        [
            {"log_loss": score.log_loss}
            | {f"top_{k}": score.accuracy[:k][-1] for k in ranks}
            | {"events": score.n_events}
            for score in scores.values()
        ],
        pd.Index([*scores], name="forecast"),
    )
