"""What comes next in a sequence, mixing over the clusters that it may be in."""

from dataclasses import dataclass

import numpy as np

from trailmix import _core
from trailmix.base.runtime import require_memory
from trailmix.data.labels import GAP, Codes
from trailmix.data.sequences import Sequences
from trailmix.mixture.fitted import Fitted
from trailmix.mixture.states import Floats
from trailmix.mixture.tables import logs_of
from trailmix.mixture.units import Units

_BATCH = 2**23  # probabilities at a time


def _evidence(fitted: Fitted, history: Units, n_threads: int) -> Floats:
    """By sequence, what it and the user's sequences before it say of the user's clusters."""
    if fitted.by == "user":  # the user has one cluster: its posterior under a flat prior
        flat = np.zeros(len(fitted.weights))
        return fitted.chains.core.forward(
            history.core, flat, finished=True, posteriors=True, n_threads=n_threads
        )[0]
    posteriors, _ = fitted.forward(fitted.units(history.sequences), n_threads)
    totals = np.cumsum(posteriors, axis=0)
    others = (totals - posteriors)[history.runs[:-1]]
    totals -= history.for_sequences(others)
    return totals.clip(min=0)


def _informed(fitted: Fitted, log_priors: Floats, evidence: Floats) -> Floats:
    """Where each sequence has its own cluster, the prior counts as one earlier sequence."""
    if fitted.by == "user":
        return log_priors + logs_of(evidence)
    return logs_of(np.exp(log_priors) + evidence)


def _no_evidence(fitted: Fitted) -> float:
    return 1.0 if fitted.by == "user" else 0.0


def _starting_points(
    fitted: Fitted, prefixes: Sequences, history: Sequences | None, n_threads: int
) -> tuple[Units, Floats, Units, Codes]:
    """The prefixes, their log priors, the history that is still to be replayed, and whose it is."""
    chains = fitted.chains
    # Every prefix is under way, and a forecast starts from its last state, not from a gap.
    units = Units(prefixes._with(unfinished=np.zeros(len(prefixes), bool)), chains.space)
    units.report(unscored=False)
    log_priors = fitted.log_priors(units)
    earlier = Units(prefixes[:0], chains.space)
    user_of = np.full(len(prefixes), -1, np.int32)  # each prefix's unit in ``earlier``, if any
    if history is not None and history.counts.any():
        history = history if history.counts.all() else history[history.counts > 0]
        earlier = Units(history, chains.space, "user")
        earlier.report(unscored=False)
        user_of = _positions_among(history, prefixes)

    # A user's own chain learns from their history, event by event.
    has_own_history = chains.habits is not None and fitted.by == "user"
    if len(earlier) and not has_own_history:
        evidence = earlier.last(_evidence(fitted, earlier, n_threads))
        evidence = np.vstack([evidence, np.full(chains.n_clusters, _no_evidence(fitted))])
        log_priors = _informed(fitted, log_priors, evidence[user_of])
        user_of = np.full_like(user_of, -1)
    return units, log_priors, earlier, user_of


def forecast(
    fitted: Fitted, prefixes: Sequences, steps: int, history: Sequences | None, n_threads: int
) -> Floats:
    chains = fitted.chains
    require_memory(
        8 * len(prefixes) * (len(chains.space.states) + chains.n_clusters),
        f"a forecast for {len(prefixes):,} prefixes",
        "pass them in parts",
    )
    units, log_priors, earlier, user_of = _starting_points(fitted, prefixes, history, n_threads)
    if chains.habits is not None or chains.space.clock:
        return chains.core.forecast_each(
            units.core, earlier.core, user_of, log_priors, steps, n_threads
        )
    posteriors, _ = chains.core.forward(
        units.core, log_priors, finished=False, posteriors=True, n_threads=n_threads
    )
    return chains.core.forecast(units.core, posteriors, steps, n_threads)


def likeliest(
    fitted: Fitted,
    prefixes: Sequences,
    steps: int,
    top: int,
    history: Sequences | None,
    n_threads: int,
) -> tuple[Codes, Floats]:
    """(n, top) likeliest states of ``forecast`` and their chances; -1 and 0 if fewer."""
    chains, space = fitted.chains, fitted.space
    codes, chances = np.empty((len(prefixes), top), np.int32), np.empty((len(prefixes), top))
    ends = np.where(prefixes.lengths > 0, prefixes.offsets[1:] - 1, -1)
    last = np.append(prefixes.codes_for(space.observable)[0], np.int32(GAP))[ends]

    # Two steps of plain chains need not visit every state.
    is_plain = space.order == 1 and not (space.clock or space.waits) and chains.habits is None
    is_sparse = (last != GAP) & (is_plain and steps == 2)
    if is_sparse.any():
        units, log_priors, _, _ = _starting_points(fitted, prefixes[is_sparse], history, n_threads)
        posteriors, _ = chains.core.forward(
            units.core, log_priors, finished=False, posteriors=True, n_threads=n_threads
        )
        codes[is_sparse], chances[is_sparse] = _core.likeliest_in_two_steps(
            chains.core, last[is_sparse], posteriors, top, n_threads
        )

    # Prefixes that end alike share their work, so they go in the same batch.
    others = np.flatnonzero(~is_sparse)
    others = others[np.argsort(last[others], kind="stable")]
    size = _BATCH // len(space.states) + 1
    for first in range(0, len(others), size):
        rows = others[first : first + size]
        table = forecast(fitted, prefixes[rows], steps, history, n_threads)
        for rank in range(top):
            codes[rows, rank] = table.argmax(axis=1)
            best = (np.arange(len(rows)), codes[rows, rank])
            chances[rows, rank], table[best] = table[best], 0
    codes[chances == 0] = -1
    return codes, chances


def _positions_among(history: Sequences, prefixes: Sequences) -> Codes:
    """For each prefix, its user's position among the users of the history, or -1."""
    position_of = {user: i for i, user in enumerate(history.user_index()[0].tolist())}
    users, user = prefixes.user_index()
    positions = np.array([position_of.get(name, -1) for name in users.tolist()], np.int32)
    return np.asarray(positions[user])


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One-step forecasts of every transition, each made from the events before it."""

    n_events: float
    log_loss: float  # the mean, in nats
    accuracy: Floats  # accuracy[k - 1] is how often the truth is among the top k


def evaluate(
    fitted: Fitted, sequences: Sequences, use_history: bool, n_ranks: int, n_threads: int
) -> Evaluation:
    units = Units(sequences, fitted.space, "user" if use_history else "sequence")
    units.report(unscored=False)
    singly = Units(units.sequences, units.space) if use_history else units
    log_priors = fitted.log_priors(singly)
    if use_history:
        evidence = units.before(_evidence(fitted, units, n_threads), _no_evidence(fitted))
        log_priors = _informed(fitted, log_priors, evidence)
    with_habits = units if fitted.by == "user" else singly  # whose earlier events a chain learns
    n, loss, ranks = fitted.chains.core.evaluate(
        with_habits.core, units.sequences.effective_weights(), log_priors, n_ranks, n_threads
    )
    if n == 0:
        raise ValueError("the sequences have no transition between known states to forecast")
    return Evaluation(n, loss / n, np.cumsum(ranks) / n)
