"""How well a Forecaster tells the outcomes of open cases, on Sepsis and on simulated logs."""

import numpy as np
import pandas as pd

import trailmix as tm
from bench.harness import data_dir, table

DAY = np.timedelta64(1, "D")
LEVEL = 0.8
SEPSIS_GOALS = ("IV Antibiotics", "Admission NC", "Admission IC", "Release A", "Return ER")
DESKS = ("deadline", "last state", "states seen", "pace", "cluster")
SHOP = ["home", "search", "item", "cart", "pay"]
# The chances of each next page, and last of leaving, for browsers and for buyers.
SHOP_MOVES = np.array([
    [[.1, .4, .3, .0, .0, .2], [.2, .3, .3, .0, .0, .2], [.3, .3, .1, .1, .0, .2],
     [.2, .1, .2, .0, .1, .4], [.2, .0, .0, .0, .0, .8]],
    [[.0, .1, .8, .0, .0, .1], [.0, .1, .8, .0, .0, .1], [.0, .1, .5, .3, .0, .1],
     [.0, .0, .3, .1, .5, .1], [.2, .0, .0, .0, .0, .8]],
])  # fmt: skip


def heads(log, cases, lengths, **columns):
    """The first ``lengths`` events of some cases."""
    offsets = np.append(0, np.cumsum(lengths))
    events = np.repeat(log.offsets[cases] - offsets[:-1], lengths) + np.arange(offsets[-1])
    times = None if log.times is None else log.times[events]
    return tm.Sequences.from_codes(log.codes[events], offsets, log.states, times=times, **columns)


def prefixes_of(log, shortest=1, whole=False):
    """Every prefix of each case, and the case that it is of."""
    cases = np.repeat(np.arange(len(log)), log.lengths)
    lengths = np.arange(len(cases)) - log.offsets[cases] + 1
    kept = (lengths >= shortest) & (whole | (lengths < log.lengths[cases]))
    return heads(log, cases[kept], lengths[kept]), cases[kept]


def cut_off(log, when):
    """The log as it stood at a time, with the cases that were under way marked as unfinished."""
    lengths = np.add.reduceat(log.times <= when, log.offsets[:-1])
    cases = np.flatnonzero(lengths)
    return heads(log, cases, lengths[cases], unfinished=(lengths < log.lengths)[cases])


def fitted(train, n_clusters=2, **options):
    model = tm.MarkovMixture(n_clusters, n_init=2, random_state=0, n_threads=1, **options)
    return tm.Forecaster(model).fit(train)


def _open_cases(log):
    """Prefixes of 2 to n - 1 events, and a frame of their last states and days remaining."""
    prefixes, cases = prefixes_of(log, shortest=2)
    lasts = prefixes.offsets[1:] - 1
    days = (log.times[log.offsets[cases + 1] - 1] - prefixes.times[lasts]) / DAY
    return prefixes, pd.DataFrame({"state": prefixes.codes[lasts], "days": days})


def time_figures(forecaster, train, test, level=LEVEL):
    """Mean errors in days, ours and of the median by last state, and the interval's coverage."""
    prefixes, truth = _open_cases(test)
    days = forecaster.remaining_time(prefixes, level) / DAY
    by_state = _open_cases(train)[1].groupby("state")["days"].median()
    return {
        "error": (days["median"] - truth["days"]).abs().mean(),
        "baseline": (truth["state"].map(by_state).fillna(0) - truth["days"]).abs().mean(),
        "coverage": truth["days"].between(days["low"], days["high"]).mean(),
    }


def _visited(log, goal):
    return np.logical_or.reduceat(log.codes == log.states.index(goal), log.offsets[:-1])


def reach_figures(forecaster, test, goal):
    """Over prefixes that have not been at the goal. The gap is the mean, over ten bands of the
    forecast, of its distance from the share that got there."""
    prefixes, cases = prefixes_of(test, whole=True)
    waiting = ~_visited(prefixes, goal)
    chances = forecaster.reach(prefixes, goal)[waiting]
    truth = _visited(test, goal)[cases][waiting]
    band = (chances * 10).astype(int).clip(max=9)
    return {
        "forecast": chances.mean(),
        "observed": truth.mean(),
        "gap": np.abs(np.bincount(band, chances - truth)).sum() / len(truth),
        "brier": np.mean((chances - truth) ** 2),
        "constant": truth.var(),
    }


def sepsis(by_start=True):
    """The first 80% of the cases by their start, or a random 80%, and the rest."""
    columns = {"session": "case:concept:name", "state": "concept:name", "time": "time:timestamp"}
    log = tm.read_events(data_dir() / "sepsis.csv.gz", **columns)
    if not by_start:
        return log.split(0.2, random_state=0)
    order = np.argsort(log.times[log.offsets[:-1]], kind="stable")
    n_train = int(0.8 * len(log))
    return log[order[:n_train]], log[order[n_train:]]


def _timed(paths, days, states, rng):
    """Cases that start at random over 100 days. ``days`` run from each one's own start."""
    starts = np.repeat(rng.uniform(0, 100, len(paths)), list(map(len, paths)))
    times = np.datetime64("2024-01-01") + ((starts + np.concatenate(days)) * 86_400).astype("m8[s]")
    offsets = np.append(0, np.cumsum(list(map(len, paths))))
    return tm.Sequences.from_codes(np.concatenate(paths), offsets, states, times=times)


def help_desk(what_matters, n_cases, seed):
    """Simulated tickets, whose remaining time depends mainly on one of ``DESKS``."""
    rng = np.random.default_rng(seed)
    states = ["open", "mail", "call", "note", "escalate", "close"]
    paths, days = [], []
    for is_slow in rng.random(n_cases) < 0.5:
        work = rng.integers(1, 4, rng.integers(3, 10))
        waits = rng.exponential(1, len(work) + 1)
        if what_matters == "deadline":  # closed 40 days after opening
            waits = np.diff([0, *np.sort(rng.uniform(0, 40, len(work))), 40 + rng.normal(0, 0.5)])
            waits = waits.clip(min=0)
        elif what_matters == "last state":  # each has its own wait
            waits *= np.array([0.1, 0.1, 0.1, 10])[[0, *work]]
        elif what_matters == "states seen":  # an early escalation delays the closing
            work[0] = 4 if is_slow else work[0]
            waits[-1] += 20 * is_slow
        elif what_matters == "pace":
            waits *= rng.lognormal(0, 1)
        else:  # two kinds go round the same states in opposite directions
            work = (work[0] + np.arange(len(work)) * (1 if is_slow else -1)) % 3 + 1
            waits[-1] += 20 * is_slow
        paths.append([0, *work, 5])
        days.append(np.append(0, np.cumsum(waits)))
    return _timed(paths, days, states, rng)


def shop(n_cases, seed):
    """Simulated visits of browsers and buyers, in equal numbers, with two days between pages."""
    rng = np.random.default_rng(seed)
    paths = []
    for moves in SHOP_MOVES.cumsum(axis=2)[rng.integers(2, size=n_cases)]:
        path = [0]
        while (page := moves[path[-1], :-1].searchsorted(rng.random(), "right")) < len(SHOP):
            path.append(page)
        paths.append(path)
    days = [np.cumsum(rng.exponential(2, len(path))) for path in paths]
    return _timed(paths, days, SHOP, rng)


def true_chances_of_paying(prefixes):
    """For visits to the shop that have not paid: each kind's chance, mixed by its posterior."""
    among_others, to_pay = SHOP_MOVES[:, :4, :4], SHOP_MOVES[:, :4, 4:5]
    by_kind = np.linalg.solve(np.eye(4) - among_others, to_pay)[:, :, 0]
    chances = []
    for path in np.split(prefixes.codes, prefixes.offsets[1:-1]):
        likelihoods = SHOP_MOVES[:, path[:-1], path[1:]].prod(axis=1)
        chances.append(likelihoods @ by_kind[:, path[-1]] / likelihoods.sum())
    return np.array(chances)


def shop_figures(train, test):
    """As ``reach_figures``, and the mean distance from the true chance of paying."""
    forecaster = fitted(train)
    prefixes = prefixes_of(test, whole=True)[0]
    prefixes = prefixes[~_visited(prefixes, "pay")]
    distance = np.abs(forecaster.reach(prefixes, "pay") - true_chances_of_paying(prefixes)).mean()
    return reach_figures(forecaster, test, "pay") | {"distance": distance}


def figures(n_cases=3000):
    """Two dicts, of the remaining time and of reach, each with figures by the name of a log."""
    times, reaches = {}, {}
    for name, by_start in (("Sepsis, by start", True), ("Sepsis, at random", False)):
        train, test = sepsis(by_start)
        forecaster = fitted(train, 4)
        times[name] = time_figures(forecaster, train, test)
        for goal in SEPSIS_GOALS:
            reaches[f"{name}: {goal}"] = reach_figures(forecaster, test, goal)

    day_60 = np.datetime64("2024-01-01") + 60 * DAY
    for desk in DESKS:
        train, test = help_desk(desk, n_cases, 0), help_desk(desk, n_cases, 1)
        times[f"Simulated: {desk}"] = time_figures(fitted(train), train, test)
    train, test = shop(n_cases, 0), shop(n_cases, 1)
    for name, log in (("shop", train), ("shop, cut off", cut_off(train, day_60))):
        times[f"Simulated: {name}"] = time_figures(fitted(log), train, test)
        reaches[f"Simulated: {name}"] = shop_figures(log, test)
    return times, reaches


def _rows(by_log, columns):
    for name, found in by_log.items():
        yield [name, *(f"{found[column]:.3f}" if column in found else "" for column in columns)]


def run():
    times, reaches = figures()
    table(
        "Remaining time of held-out cases",
        ["Log", "Mean error, days", "That of the median by last state", f"Covered at {LEVEL:.0%}"],
        _rows(times, ("error", "baseline", "coverage")),
    )
    table(
        "The chance of reaching a goal, for held-out cases",
        ["Log", "Forecast", "Observed", "Calibration gap", "Brier score", "That of a constant",
         "Distance from the truth"],
        _rows(reaches, ("forecast", "observed", "gap", "brier", "constant", "distance")),
    )  # fmt: skip
