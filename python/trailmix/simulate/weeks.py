"""Simulated weeks of check-ins, by four planted kinds of people."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
lazy import pandas as pd

from trailmix.base.arguments import RandomState, generator, real_number, whole_number
from trailmix.base.runtime import require_memory
from trailmix.mixture import MarkovMixture
from trailmix.simulate.days import FIRST_DAY

_WEEK_MINUTES = 7 * 24 * 60
_SHORTEST, _MEAN_LENGTH = 6, 14

# Each kind's share of the people, and the round that it makes when nothing distracts it.
_KINDS = {
    "commuters": (0.38, ("home", "transit", "office", "restaurant", "transit")),
    "students": (0.28, ("home", "campus", "cafe", "campus", "bar")),
    "night owls": (0.20, ("restaurant", "bar", "bar", "home")),
    "visitors": (0.14, ("hotel", "cafe", "museum", "transit", "restaurant")),
}


@dataclass(frozen=True, eq=False)
class CheckIns:
    """A simulated log, and the truth behind it."""

    log: pd.DataFrame  # user, time, category
    users: pd.DataFrame  # user, kind
    model: MarkovMixture  # its clusters are the kinds, in the order of their categories


def _planted(noise: float) -> MarkovMixture:
    states = sorted({state for _, stops in _KINDS.values() for state in stops})
    rows = np.zeros((len(_KINDS), len(states) + 1, len(states)))  # the last row is the start
    for k, (_, stops) in enumerate(_KINDS.values()):
        codes = [*map(states.index, stops)]
        for here, there in pairwise([*codes, codes[0]]):
            rows[k, here, there] += 1
        rows[k, ~rows[k].any(axis=1), codes[0]] = 1
    rows = (1 - noise) * rows / rows.sum(axis=2, keepdims=True) + noise / len(states)
    shares = [share for share, _ in _KINDS.values()]
    return MarkovMixture.from_parameters(shares, rows[:, -1], rows[:, :-1], states)


def check_ins(
    n_users: int = 400, n_weeks: int = 6, *, noise: float = 0.25, random_state: RandomState = None
) -> CheckIns:
    """Simulate commuters, students, night owls and visitors, each kind a Markov chain.

    A share ``noise`` of the check-ins go to a random category. Times are local and have no zone.
    Read the log with ``read_events(simulated.log, user="user", time="time", state="category",
    period="week")``.
    """
    n_users = whole_number("n_users", n_users, 1)
    n_weeks = whole_number("n_weeks", n_weeks, 1, 5000)
    n = n_users * n_weeks
    require_memory(120 * n * _MEAN_LENGTH, f"simulating {n:,} weeks", "ask for fewer")
    model = _planted(real_number("noise", noise, 0, 1))
    # A stream of its own, or a bootstrap with the same seed would resample users by their kind.
    random = generator(random_state).spawn(1)[0]

    kind = random.choice(len(_KINDS), n_users, p=model.weights_)
    lengths = _SHORTEST + random.poisson(_MEAN_LENGTH - _SHORTEST, n)
    sequence = np.repeat(np.arange(n), lengths)
    user, week = np.divmod(sequence, n_weeks)
    codes = np.empty(len(sequence), np.int32)
    for k, (first, moves) in enumerate(zip(model.initial_, model.transitions_, strict=True)):
        chain = MarkovMixture.from_parameters([1], [first], [moves], model.states_)
        if len(own := lengths[np.repeat(kind, n_weeks) == k]):
            codes[kind[user] == k] = chain.sample(len(own), own, random).codes
    minutes = np.sort(sequence * _WEEK_MINUTES + random.integers(_WEEK_MINUTES, size=len(week)))

    people = pd.array([f"user {i + 1:0{len(str(n_users))}}" for i in range(n_users)], "string")
    log = {
        "user": people[user],
        "time": FIRST_DAY + (minutes % (n_weeks * _WEEK_MINUTES) * 60).astype("timedelta64[s]"),
        "category": pd.array([*map(str, model.states_)], "string")[codes],
    }
    truth = {"user": people, "kind": pd.Categorical.from_codes(kind, pd.Index([*_KINDS]))}
    return CheckIns(pd.DataFrame(log), pd.DataFrame(truth), model)
