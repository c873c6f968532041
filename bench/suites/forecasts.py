"""The Forecaster beside gradient boosting, and how its cost grows with the alphabet."""

import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

import trailmix as tm
from bench import public
from bench.harness import data_dir, seconds, table

WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
N_HELD_OUT = 48  # of the 193 users
DECAY = 0.95
PENALTY = 50  # with none, the rare states make boosting overshoot and stop early


def dated_weeks(state: str) -> tm.Sequences:
    """The Foursquare weeks have no dates, so each user's are dated one after another."""
    log = pd.read_csv(data_dir() / "foursquare_weeks.csv.gz", sep=";")
    week = log.groupby("label")["tid"].rank(method="dense") - 1
    minutes = (7 * week + log["day"].map(WEEKDAYS.index)) * 24 * 60 + log["time"]
    log["when"] = pd.Timestamp("2012-04-02") + pd.to_timedelta(minutes, unit="min")
    return tm.read_events(log, user="label", session="tid", time="when", state=state)


def held_out(weeks: tm.Sequences, seed: int = 0) -> tuple[tm.Sequences, tm.Sequences]:
    users = np.random.default_rng(seed).choice(np.unique(weeks.users), N_HELD_OUT, replace=False)
    in_test = np.isin(weeks.users, users)
    return weeks[~in_test], weeks[in_test]


def like_features(weeks: tm.Sequences, given_the_time: bool) -> tuple[np.ndarray, np.ndarray]:
    """What the experts know, as columns for a classifier, and the state that came next."""
    one_hot = np.eye(len(weeks.states))
    minutes = weeks.local_times.astype("M8[m]").astype(np.int64)
    hours, weekdays = minutes % 1440 / 60, (minutes // 1440 + 3) % 7
    is_first = np.isin(np.arange(len(weeks.codes)), weeks.offsets)
    user_of = np.repeat(weeks.users, weeks.lengths)
    rows, outcomes = [], []
    for user in np.unique(weeks.users):
        events = np.flatnonzero(user_of == user)
        codes, hour = weeks.codes[events], hours[events]
        last = np.roll(codes, 1)
        age = np.subtract.outer(np.arange(len(events)), np.arange(len(events)))
        likenesses = [1, DECAY ** np.abs(age), np.equal.outer(last, last) & ~is_first[events]]
        columns = [last, np.roll(codes, 2), np.arange(len(events))]
        for shift in (1, 0) if given_the_time else (1,):  # the last event's time, then the next's
            known = np.roll(hour, shift)
            apart = np.abs((np.subtract.outer(known, known) + 12) % 24 - 12)
            likenesses.append(np.exp(-0.5 * apart**2))
            columns += [known, np.roll(weekdays[events], shift)]
        if given_the_time:
            columns.append(np.diff(minutes[events], prepend=0))
        for likeness in likenesses:
            counts = ((age > 0) * likeness) @ one_hot[codes]
            columns.append(counts / (counts.sum(axis=1, keepdims=True) + 1))
        rows.append(np.column_stack(columns)[~is_first[events]])
        outcomes.append(codes[~is_first[events]])
    return np.vstack(rows), np.concatenate(outcomes)


def _against_boosting():
    train, test = held_out(dated_weeks("root_type"))
    mixture = tm.MarkovMixture(4, random_state=0)
    mixture_seconds = seconds(lambda: mixture.fit(train))
    forecaster = tm.Forecaster(mixture)
    own_seconds = seconds(lambda: forecaster.fit(train))
    loss = tm.evaluate_forecasts(forecaster, train, test)["log_loss"]
    for row, given in (("personal", False), ("personal, given the time", True)):
        boosting = HistGradientBoostingClassifier(
            l2_regularization=PENALTY, categorical_features=[0, 1], random_state=0
        )
        features, outcomes = like_features(train, given)
        start = time.perf_counter()
        boosting.fit(features, outcomes)
        its_seconds = time.perf_counter() - start
        features, outcomes = like_features(test, given)
        its_loss = log_loss(outcomes, boosting.predict_proba(features))
        yield (
            row, f"{loss[row]:.3f}", f"{its_loss:.3f}",
            f"{own_seconds:.2f} (+ {mixture_seconds:.2f})", f"{its_seconds:.2f}",
        )  # fmt: skip


def _log_losses():
    splits = {
        f"Foursquare weeks by {state}, split {seed}": held_out(dated_weeks(state), seed)
        for state in ("root_type", "type")
        for seed in (0, 1)
    }
    splits["Foursquare check-ins"] = public.load("foursquare_checkins").split(0.25, random_state=0)
    for name, (train, test) in splits.items():
        mixture = tm.MarkovMixture(4, n_init=2, random_state=0).fit(train)
        loss = tm.evaluate_forecasts(mixture, train, test)["log_loss"]
        rows = ["personal", "personal, given the time", "own history", "mixture with history"]
        yield name, *(f"{loss[row]:.3f}" for row in rows)


def habitual_users(n_states: int, n_users: int = 2000) -> tm.Sequences:
    """Simulated: five sequences of 20 events a user, half favourites and half by Zipf's law."""
    rng = np.random.default_rng(0)
    popularity = 1 / np.arange(1, n_states + 1)
    draws = rng.choice(n_states, (n_users, 110), p=popularity / popularity.sum())
    favourites = np.take_along_axis(draws[:, 100:], rng.integers(10, size=(n_users, 100)), axis=1)
    codes = np.where(rng.random((n_users, 100)) < 0.5, favourites, draws[:, :100])
    users = np.repeat(np.arange(n_users), 5)
    return tm.Sequences.from_codes(
        codes.ravel(), 20 * np.arange(len(users) + 1), range(n_states), users
    )


def _by_alphabet():
    for n_states in (200, 2000, 20_000):
        log = habitual_users(n_states)
        forecaster = tm.Forecaster(tm.MarkovMixture(4, n_init=1, random_state=0).fit(log))
        calls = [
            partial(forecaster.fit, log),
            partial(tm.evaluate_forecasts, forecaster, log, log),
            partial(forecaster.next_states, log),
            partial(forecaster.predict_proba, log[:5]),
        ]
        yield f"{n_states:,}", *(f"{1000 * seconds(call):.1f}" for call in calls)


def run() -> None:
    table(
        "Milliseconds on 200,000 simulated events",
        ["States", "fit", "evaluate_forecasts", "next_states", "One user's predict_proba"],
        _by_alphabet(),
    )
    table(
        "Against HistGradientBoostingClassifier, on unseen users of the Foursquare weeks",
        ["Forecast", "Log loss", "Boosting's", "Seconds to fit (+ the mixture)", "Boosting's"],
        _against_boosting(),
    )
    table(
        "Log loss on unseen users",
        ["Data", "Personal", "Given the time", "Own history", "Mixture with history"],
        _log_losses(),
    )
