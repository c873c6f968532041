"""How far a clustering can be trusted."""

from typing import Any

import numpy as np
import pandas as pd

from trailmix.base.notices import quietly
from trailmix.data.sequences import Sequences
from trailmix.mixture import MarkovMixture
from trailmix.mixture.fitted import Criteria
from trailmix.mixture.states import Floats
from trailmix.results.parameters import Parameters
from trailmix.results.tallies import Cells, Members, in_alphabet, ratio, sums_by
from trailmix.results.yardsticks import ACCOUNTS, Yardsticks

_LENGTH_RATIO = 1.5
_ALIKE = 0.15  # total variation between two clusters' next steps
_SHARE_OF_MOVES = 0.25  # of the evidence that tells two clusters apart; the rest is where they stop
_LEAST_CHANCE = 1e-6  # stands in for zero under a logarithm


def single_chain(
    model: MarkovMixture, sequences: Sequences, forbidden: Any = None
) -> MarkovMixture:
    """One chain with the model's states, order, time and smoothing, fitted to these sequences."""
    fitted = Parameters.of(model)
    space = fitted.space
    chain = MarkovMixture(
        1, smoothing=model.smoothing, method="em", order=model.order,
        clock=model.clock, bands=model.bands, waits=model.waits,
        end_state=space.end_state, by=fitted.by, forbidden=forbidden,
        n_threads=model.n_threads, random_state=0, progress=False,
    )  # fmt: skip
    with quietly():  # they were given once
        return chain.fit(in_alphabet(sequences, space))


def quality(
    model: MarkovMixture, sequences: Sequences, cells: Cells, own: Criteria, yardsticks: Yardsticks
) -> pd.Series[Any]:
    single = single_chain(model, sequences)
    gain = own.log_likelihood - single.log_likelihood_
    figures = {
        "log_likelihood": own.log_likelihood,
        "single_chain_log_likelihood": single.log_likelihood_,
        "gain_per_event": gain / cells.counts.sum(),
        "bic": own.bic,
        "single_chain_bic": single.n_parameters_ * np.log(own.n_units) - 2 * single.log_likelihood_,
        "parameters": own.n_parameters,
        "events": cells.counts.sum(),
        "separation": own.separation,
    }
    for account in ACCOUNTS:
        held_out = yardsticks.gains.get(account)
        figures[f"held_out_gain_over_{account}"] = held_out.nats if held_out else np.nan
        figures[f"held_out_error_over_{account}"] = held_out.error if held_out else np.nan
    return pd.Series(figures, name="value").rename_axis("measure")


def _divergence(per_sequence: Floats, chances: Floats) -> float:
    """J = sum over cells of (n_a - n_b) log(p_a / p_b), from the two columns of each table."""
    log_ratios = np.diff(np.log(np.maximum(chances, _LEAST_CHANCE)))
    return float((np.diff(per_sequence) * log_ratios).sum())


def length_twins(members: Members, cells: Cells, probabilities: Floats) -> list[int | None]:
    """For each cluster, one of quite another length that moves alike until it ends."""
    lengths = ratio(members.state_counts.sum(axis=0), members.sizes)
    twins: list[int | None] = [None] * len(lengths)
    if not cells.space.end_state:  # the model cannot see lengths, so moves made the clusters
        return twins
    going = cells.targets < len(cells.space.observable)
    rows, row = np.unique(cells.space.keys(cells.symbols[going, :-1]), return_inverse=True)
    chances, counts = probabilities[going], cells.counts[going]
    chances = ratio(chances, sums_by(row, chances, len(rows))[row])
    usage = ratio(sums_by(row, counts, len(rows)), counts.sum(axis=0))[row]
    per_sequence = ratio(cells.counts, cells.counts[cells.is_start].sum(axis=0))
    for k, length in enumerate(lengths):
        apart = np.maximum(ratio(lengths, length), ratio(length, lengths))
        others = np.flatnonzero(apart >= _LENGTH_RATIO)
        gaps = np.abs(chances[:, others] - chances[:, [k]])
        distances = ((usage[:, others] + usage[:, [k]]) * gaps).sum(axis=0) / 4
        if distances.min(initial=1) >= _ALIKE:
            continue
        # Small differences at each move can add up to more than the difference in stopping.
        pair = [k, int(others[distances.argmin()])]
        of_moves = _divergence(per_sequence[:, pair][going], chances[:, pair])
        of_all = _divergence(per_sequence[:, pair], probabilities[:, pair])
        if of_moves < _SHARE_OF_MOVES * of_all:
            twins[k] = pair[1]
    return twins


def diagnostics(
    members: Members,
    left_out: Floats,
    cells: Cells,
    probabilities: Floats,
    empty_rows: pd.DataFrame,
) -> pd.DataFrame:
    data, n = members.sequences, len(members.sizes)
    events = members.state_counts.sum(axis=0)
    best = members.weights * left_out[np.arange(len(data)), members.cluster]
    certainty = ratio(*(np.bincount(members.cluster, w, n) for w in (best, members.weights)))
    table = pd.DataFrame({"certainty": certainty, "empty_rows": empty_rows.sum(axis=1)})
    twins = length_twins(members, cells, probabilities)
    table["differs_mainly_in_length_from"] = pd.array(twins, "Int64")
    if data.users is not None:
        users, user = data.user_index()
        each = sums_by(user, members.mass * data.event_counts[:, None], len(users))
        table["top_user_share"] = ratio(each.max(axis=0), events)
    return table
