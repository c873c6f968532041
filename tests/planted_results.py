"""Small fitted results that the tests of tables, pictures, pages and commands share."""

import warnings
from functools import cache

import numpy as np

import trailmix as tm

HOSTILE = [
    "<script>alert(1)</script>",
    "$x^$",
    "=1+1",
    "東京",
    '"><img src=x onerror=alert(1)>',
    "_a",
]


@cache
def check_ins():
    return tm.simulate.check_ins(80, 4, random_state=0)


@cache
def weeks():
    """With an attribute that leans towards one kind, and one that is noise."""
    simulated = check_ins()
    data = tm.read_events(simulated.log, user="user", time="time", state="category", period="week")
    rng, user = np.random.default_rng(0), data.user_index()[1]
    young = (simulated.users["kind"] == "students").to_numpy() ^ (rng.random(80) < 0.15)
    attributes = {"young": np.where(young, "yes", "no")[user], "x": rng.normal(size=80)[user]}
    return tm.Sequences.from_codes(
        data.codes, data.offsets, data.states, data.users, attributes=attributes
    )


def fit(data, k=4, **params):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return tm.Clusters(tm.MarkovMixture(k, n_init=4, random_state=0, **params).fit(data), data)


@cache
def clusters():
    return fit(weeks())


@cache
def days():
    log = tm.simulate.phone_days(12, 14, random_state=0).log
    return tm.read_days(log, user="user", time="time", state="place")


@cache
def routines():
    return tm.Routines(tm.DNTM(4, n_sweeps=40, random_state=0).fit(days()), days())


def hostile(data):
    """The same sequences, with states and users that a page, plot or spreadsheet might run."""
    states = [HOSTILE[i % 6] + "'" * (i // 6) for i in range(len(data.states))]
    users = [HOSTILE[i % 6] + "'" * (i // 6) for i in data.user_index()[1]]
    return tm.Sequences.from_codes(
        data.codes, data.offsets, states, users, attributes=data.attributes, clock=data.clock
    )
