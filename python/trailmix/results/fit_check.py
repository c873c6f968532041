"""The data beside sequences that are simulated from the model, and where the two part.

Both sides are counted by the same code, so the check holds for every option of the model.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from trailmix.data.sequences import GAP, Label, Sequences
from trailmix.mixture import MarkovMixture
from trailmix.mixture.states import Floats, Indices
from trailmix.results.parameters import Parameters
from trailmix.results.tallies import Members, ratio
from trailmix.results.wording import percent

HORIZON = 1000  # only a sequence's first steps are simulated, or searched for a state
_MOST_STEPS = 200  # that are compared one by one
_FEW_LEFT = 0.05  # the comparison stops once a smaller share of the sequences is left
_SIMULATED_EVENTS = 500_000
_SIMULATED = (1000, 20_000)  # sequences, at least and at most; the error of a share is 1.6% to 0.4%
_SIMULATED_FOR_EACH = 10  # real sequence; more would add little to what small data can show
_LARGE = 0.1  # a smaller difference of shares is no misfit, however certain
_LARGE_IF_NEVER_SEEN = 0.05  # where the model expects what the data never show
_FALSE_ALARM = 0.01  # the chance that data from the model has any misfit


def fit_check(parameters: Parameters, members: Members, states: Sequence[Label]) -> pd.DataFrame:
    """One row for each share that is compared. See ``Clusters.fit_check``."""
    data, posteriors = members.sequences, members.posteriors
    # Steps are counted from a sequence's start, so those whose start was not seen are left out.
    has_start = ~data._began_earlier
    can_judge = bool(data.effective_weights()[has_start].any())
    if can_judge and not has_start.all():
        data, posteriors = data[has_start], posteriors[has_start]
    simulated = _simulate(parameters, data, posteriors)
    n_steps = _steps_to_compare(data)
    codes = np.array([parameters.space.code(state) for state in states])
    seen = _Counter(data).shares(codes, n_steps, parameters.space.end_state)
    drawn = _Counter(simulated).shares(codes, n_steps, parameters.space.end_state)

    table = seen[["check", "step"]].astype({"step": "Int64"})
    labels = np.array([*states, None], object)
    state = labels[seen["column"].to_numpy()]
    table["state"] = pd.Series(state, dtype=object)
    table["observed"] = seen["share"]
    table["modelled"] = drawn["share"]
    table["difference"] = drawn["share"] - seen["share"]
    g_squared = _g_squared(seen, drawn)
    table["evidence"] = np.sqrt(g_squared)
    # Chernoff's bound, P(G² > x) <= 2 exp(-x / 2), holds for small counts too. The chance of a
    # false alarm is shared out among the rows.
    beyond_chance = g_squared > 2 * np.log(2 * len(table) / _FALSE_ALARM)
    large = np.where(table["observed"] == 0, _LARGE_IF_NEVER_SEEN, _LARGE)
    table["misfit"] = can_judge & beyond_chance & (table["difference"].abs() >= large)
    return table[(seen["size"] > 0) & (drawn["size"] > 0)].set_index("check")


def _steps_to_compare(data: Sequences) -> int:
    of_length = np.bincount(np.minimum(data.lengths, _MOST_STEPS), data.effective_weights())
    at_least = np.cumsum(of_length[::-1])[::-1]
    return max(1, int(np.count_nonzero(at_least[1:] >= _FEW_LEFT * at_least[0])))


def _simulate(parameters: Parameters, data: Sequences, posteriors: Floats) -> Sequences:
    """Stand-ins for sequences drawn from the data, the same at each call.

    Each has its original's gaps, times and, without an end state, its length. Its cluster is
    drawn from the original's posteriors, which keeps what ties clusters to lengths and covariates.
    """
    rng = np.random.default_rng(0)
    weights = data.effective_weights()
    chances = weights / weights.sum()
    lengths = np.minimum(data.lengths, HORIZON)
    affordable = _SIMULATED_EVENTS / max(float((chances * lengths).sum()), 1)
    n = int(np.clip(min(affordable, _SIMULATED_FOR_EACH * int(data.counts.sum())), *_SIMULATED))
    originals = rng.choice(len(data), n, p=chances)
    cumulative = posteriors[originals, :-1].cumsum(axis=1)
    clusters = (cumulative < rng.random((n, 1))).sum(axis=1)
    limits = _cut_offs(data, n, rng) if parameters.space.end_state else lengths[originals]
    simulated = parameters.simulate_like(clusters, limits, data, originals)

    sequence, step = _places(simulated)
    original = originals[sequence]
    within = np.flatnonzero(step < lengths[original])
    at_gap = data.codes[data.offsets[original[within]] + step[within]] == GAP
    codes = simulated.codes.copy()
    codes[within[at_gap]] = GAP
    return simulated._with(codes=codes)


def _cut_offs(data: Sequences, n: int, rng: np.random.Generator) -> Indices:
    """For n stand-ins, the step after which they go unwatched.

    Sequences whose end was not seen look short, so the stand-ins must be cut off as often. The
    chance of that at each step is Kaplan and Meier's, with the cut as the event.
    """
    weights, lengths = data.effective_weights(), np.minimum(data.lengths, HORIZON)
    is_cut = data.unfinished | (data.lengths == 0) | (data.codes[data.offsets[1:] - 1] == GAP)
    cut = np.bincount(lengths, weights * is_cut, HORIZON + 1)
    stopping = np.bincount(lengths, weights, HORIZON + 1)
    longer = weights.sum() - np.cumsum(stopping)
    still_watched = np.cumprod(1 - ratio(cut, cut + longer.clip(min=0)))
    return np.minimum(np.searchsorted(-still_watched, -rng.random(n)), HORIZON)


def _places(data: Sequences) -> tuple[Indices, Indices]:
    """Each event's sequence, and its step from 0."""
    sequence = np.repeat(np.arange(len(data)), data.lengths)
    return sequence, np.arange(len(sequence)) - data.offsets[sequence]


class _Counter:
    """Weighted shares of sequences, each with the effective number of observations behind it."""

    def __init__(self, data: Sequences) -> None:
        self._data = data
        self._weights = data.effective_weights()
        has_users = data.users is not None and len(data.user_index()[0]) > 1
        self._groups = data.groups() if has_users else None
        self._squares = self._weights**2 / data.counts.clip(min=1)  # each copy is independent

    def shares(self, codes: Indices, n_steps: int, with_lengths: bool) -> pd.DataFrame:
        """The columns check, step, column (a position in ``codes``, or -1), share and size."""
        data, weights, lengths = self._data, self._weights, self._data.lengths
        rows = np.arange(len(data)) if self._groups is None else np.argsort(self._groups)
        total, size_of_all = weights.sum(), self._size(rows, weights[rows])
        # One line for each state in ``codes``, and a last one for gaps and all the others.
        line_of = np.full(len(data.states) + 1, len(codes))
        line_of[codes] = np.arange(len(codes))
        has_reached = np.zeros((len(codes) + 1, len(data)), bool)

        by_step, by_length = [], []
        for step in range(max(n_steps, min(HORIZON, int(lengths.max())))):
            rows = rows[lengths[rows] > step]
            code = data.codes[data.offsets[rows] + step]
            line = line_of[code]
            has_reached[line, rows] = True
            if step >= n_steps:
                continue
            lasting = weights[rows]
            present = lasting * (code != GAP)
            in_state = np.bincount(line, lasting, len(codes) + 1)[:-1]
            shares, size = ratio(in_state, present.sum()), self._size(rows, present)
            by_step += [("state", step + 1, i, share, size) for i, share in enumerate(shares)]
            if with_lengths:
                by_length.append(("length", step + 1, -1, lasting.sum() / total, size_of_all))
        by_reach = [
            ("reach", None, i, weights.compress(reached).sum() / total, size_of_all)
            for i, reached in enumerate(has_reached[:-1])
        ]
        columns = ["check", "step", "column", "share", "size"]
        return pd.DataFrame([*by_step, *by_length, *by_reach], columns=columns)

    def _size(self, rows: Indices, weights: Floats) -> float:
        """Kish's (Σ w)² / Σ w² over independent groups.

        ``rows`` are in order of group, and ``weights`` are theirs, or 0 to leave a row out.
        """
        if self._groups is None:
            squares = self._squares[rows].sum(where=weights > 0)
        else:
            starts = np.flatnonzero(np.diff(self._groups[rows], prepend=-1))
            squares = np.square(np.add.reduceat(weights, starts)).sum()
        return float(ratio(weights.sum() ** 2, squares))


def _g_squared(*sides: pd.DataFrame) -> Floats:
    """The likelihood-ratio statistic of each row's shares against one share for all sides."""
    shares = np.array([side["share"] for side in sides]).clip(0, 1)
    sizes = np.array([side["size"] for side in sides])
    pooled = ratio((shares * sizes).sum(axis=0), sizes.sum(axis=0)).clip(1e-12, 1 - 1e-12)
    divergences = rel_entr(shares, pooled) + rel_entr(1 - shares, 1 - pooled)
    return np.asarray(2 * (sizes * divergences).sum(axis=0).clip(min=0))


def misfits(table: pd.DataFrame, model: MarkovMixture, data: Sequences) -> list[str]:
    """A caution for each check that fails, with the options to try.

    It gives the surest misfit and, if that is another, the surest where the data have none.
    """
    notes = []
    for check, rows in table[table["misfit"]].groupby("check", sort=False):
        surest_first = rows.reset_index().sort_values("evidence", ascending=False, kind="stable")
        never_seen = surest_first[surest_first["observed"] == 0]
        shown = surest_first.loc[surest_first.index[:1].union(never_seen.index[:1])]
        findings = " ".join(_finding(row, data.step_labels) for _, row in shown.iterrows())
        *first, last = _options(str(check), model, data)
        notes.append(f"{findings} See fit_check, and try {', '.join(first)} or {last}.")
    return notes


def _finding(row: pd.Series[Any], step_labels: Sequence[str] | None) -> str:
    step, state = row["step"], row["state"]
    observed, modelled = (percent(p) if p > 0 else "none" for p in row[["observed", "modelled"]])
    label = f" ({step_labels[step - 1]})" if step_labels and row["check"] == "state" else ""
    claims = {
        "state": f"At step {step}{label} the model puts {modelled} of sequences in {state}",
        "length": f"The model lets {modelled} of sequences last {step} steps or more",
        "reach": f"The model takes {modelled} of sequences through {state}",
    }
    return f"{claims[row['check']]}, where the data have {observed}."


def _options(check: str, model: MarkovMixture, data: Sequences) -> list[str]:
    """What might mend a misfit, likeliest first, among the options that are not yet in use."""
    options = []
    if check != "reach" and model.clock is None:
        options.append('clock="step"')
    options.append(f"order={model.order + 1}")
    if check == "reach" and not model.personal:
        options.append("personal=True")
    if not model.end_state and np.ptp(data.lengths) > 0:
        options.append("end_state=True")
    return [*options, "more clusters"]
