"""How well a model forecasts, beside simpler ones."""

from collections.abc import Iterable

import pandas as pd

from trailmix.base.arguments import whole_number
from trailmix.base.notices import quietly
from trailmix.data.sequences import Sequences, as_sequences
from trailmix.forecast import Forecaster
from trailmix.forecast.experts import Experts, as_categories, ranked_states
from trailmix.mixture import MarkovMixture
from trailmix.mixture.forecast import likeliest
from trailmix.mixture.model import MAX_STEPS_AHEAD, Data
from trailmix.results.parameters import Parameters
from trailmix.results.trust import single_chain


def evaluate_forecasts(
    model: MarkovMixture | Forecaster, train: Data, test: Data, top: Iterable[int] = (1, 3, 5)
) -> pd.DataFrame:
    """Forecast each transition in ``test`` from the events before it.

    Args:
        model: A fitted forecaster or mixture. For a mixture, the rows of a forecaster are fitted
            here. History that a forecaster has kept is not used.
        train: What the model was fitted to. The baselines are fitted to it too.
        test: The sequences to forecast. A user's earlier sequences in it are history.
        top: The lengths of the lists of likeliest states that are scored.

    Returns:
        A row for each way to forecast, all on the same events, with the log loss in nats and how
        often the truth is among the ``top`` few.

    Example:
        >>> train, test = weeks.split(0.2, random_state=0)
        >>> tm.evaluate_forecasts(tm.Forecaster(tm.MarkovMixture(4)).fit(train), train, test)
    """
    experts, n_threads = None, model._threads
    if isinstance(model, Forecaster):
        experts = model._fitted.experts
        model = model.model_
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
        experts = experts or Experts.fit(model, train, n_threads)
        scores |= experts.evaluate(test, n_ranks, n_threads)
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
    steps = whole_number("steps", steps, 1, MAX_STEPS_AHEAD)
    top = min(whole_number("top", top, 1), len(model.states_))
    codes, chances = likeliest(model._fitted, prefixes, steps, top, history, model._threads)
    return ranked_states(as_categories(model.states_), codes, chances)
