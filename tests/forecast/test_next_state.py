import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import trailmix as tm
from bench.suites import forecasts as bench
from trailmix import _core
from trailmix.forecast.logs import Turns, event_log, users_of

TIMED = "personal, given the time"


def habits(n_states=6, n_users=30, length=12, seed=0, habit=0.6):
    """Three sequences a user, who has a favourite for each half of the day."""
    rng = np.random.default_rng(seed)
    shape = (n_users, 3 * length)
    minutes = rng.integers(1, 600, shape).cumsum(axis=1)
    favourites = rng.integers(n_states, size=(n_users, 2))
    usual = np.take_along_axis(favourites, minutes // 720 % 2, axis=1)
    codes = np.where(rng.random(shape) < habit, usual, rng.integers(n_states, size=shape))
    return tm.Sequences.from_codes(
        codes.ravel(), length * np.arange(3 * n_users + 1), range(n_states),
        users=np.repeat(np.arange(n_users), 3), times=minutes.ravel().astype("M8[m]"),
    )  # fmt: skip


def fit(log, keep_history=False, n_threads=1, **params):
    model = tm.MarkovMixture(2, smoothing=1, n_init=1, random_state=0, n_threads=1, **params)
    return tm.Forecaster(model, keep_history=keep_history, n_threads=n_threads).fit(log)


def before(log, event):
    """Only what happened before an event, in a log of one user."""
    offsets = np.append(log.offsets[log.offsets < event], event)
    n = len(offsets) - 1
    return tm.Sequences.from_codes(
        log.codes[:event], offsets, log.states, log.users[:n], times=log.times[:event]
    )


@pytest.mark.parametrize(
    ("n_states", "params"),
    [(6, {}), (150, {"order": 2}), (6, {"clock": "day", "waits": True}), (40, {"by": "user"})],
)
def test_no_forecast_sees_its_own_event_or_a_later_one(n_states, params):
    train, test = habits(n_states), habits(n_states, n_users=1, seed=1)
    forecaster = fit(train, **params)
    table = tm.evaluate_forecasts(forecaster, train, test)
    events = np.setdiff1d(np.arange(len(test.codes)), test.offsets)
    for row, times in {"personal": [None] * len(test.codes), TIMED: test.times}.items():
        chances = np.array(
            [forecaster.predict_proba(before(test, i), times[i])[-1] for i in events]
        )
        truth = chances[np.arange(len(events)), test.codes[events]]
        above = (chances > truth[:, None]).sum(axis=1)
        assert_allclose(chances.sum(axis=1), 1)
        assert_allclose(table.loc[row, "log_loss"], -np.log(truth).mean())
        assert_allclose(table.loc[row, "top_3"], (above < 3).mean())
    assert (table["events"] == len(events)).all()


def test_overlapping_sequences_do_not_show_the_future():
    forecaster = fit(habits())
    hours = [[1, 2, 8, 9], [3, 4]]
    times = [np.array(row, "M8[h]") for row in hours]
    logs = [
        tm.Sequences([row, [0, 1]], users=[7, 7], times=times)
        for row in ([2, 2, 3, 3], [2, 2, 4, 5], [5, 5, 3, 3])
    ]
    same, other_future, other_past = (forecaster.predict_proba(log)[1] for log in logs)
    assert_array_equal(same, other_future)
    assert same[2] > other_past[2]


def test_habits_and_time_are_used_where_they_exist_and_cost_little_elsewhere():
    for habit in (0.6, 0):
        train, test = (habits(n_users=120, seed=seed, habit=habit) for seed in (0, 1))
        loss = tm.evaluate_forecasts(fit(train), train, test)["log_loss"]
        if habit:
            assert loss[TIMED] + 0.03 < loss["personal"] < loss["mixture with history"] - 0.05
        else:
            assert_allclose(loss[["personal", TIMED]], np.log(6), atol=0.03)


def test_the_baselines_follow_their_formulas():
    train, test = habits(), habits(n_users=1, seed=1)
    table = tm.evaluate_forecasts(fit(train).model_, train, test)
    frequencies = (np.bincount(train.codes) + 0.5) / (len(train.codes) + 3)
    rows = train.codes.reshape(-1, 12)
    stay = ((rows[:, 1:] == rows[:, :-1]).sum() + 0.5) / (rows[:, 1:].size + 1)
    codes = test.codes
    last = np.where(np.arange(36) % 12, np.roll(codes, 1), -1)
    own, staying = [], []
    for i in np.flatnonzero(last >= 0):
        visits = (np.sum(codes[:i] == codes[i]) + 8 * frequencies[codes[i]]) / (i + 8)
        moves = codes[:i][last[:i] == last[i]]
        own.append((np.sum(moves == codes[i]) + 10 * visits) / (len(moves) + 10))
        leave = (1 - stay) * frequencies[codes[i]] / (1 - frequencies[last[i]])
        staying.append(stay if codes[i] == last[i] else leave)
    assert_allclose(
        table.loc[["own history", "stay"], "log_loss"], -np.log([own, staying]).mean(axis=1)
    )
    assert_allclose(table.loc["stay", "top_1"], (codes == last)[last >= 0].mean())


@pytest.mark.parametrize("isa", _core.available_isas())
def test_the_kernels_derivatives_are_those_of_its_loss(isa):
    log = habits(n_users=6)
    experts = fit(log)._fitted.experts
    users = users_of(experts.mixture, event_log(experts.mixture, log), Turns.of(log, log.counts))
    active = _core.active_isa()
    _core.set_isa(isa)
    try:
        choices = _core.KnownChoices(experts.knowledge, users, log.weights, 1, 1)
        at = experts.exponents[2]
        step = np.random.default_rng(0).normal(0, 0.002, at.shape).astype(np.float32)
        step[:, _core.Knowledge.EXPERTS_AT[2] :] = 0
        low, middle, high = (choices.derivatives(2, at + k * step, 1) for k in (-1, 0, 1))
    finally:
        _core.set_isa(active)
    assert_allclose((high[0] - low[0]) / 2, (middle[1] * step).sum(), rtol=0.01)
    hessians = np.tril(middle[2]) + np.tril(middle[2], -1).mT
    assert_allclose((high[1] - low[1]) / 2, np.matvec(hessians, step), atol=0.003)


def test_next_states_are_the_top_of_predict_proba():
    log = habits(300, length=60)
    forecaster = fit(log)
    at = log.times[log.offsets[1:] - 1] + np.timedelta64(2, "h")
    table, dense = forecaster.next_states(log, 100, at), forecaster.predict_proba(log, at)
    assert_allclose(table.filter(like="probability"), -np.sort(-dense)[:, :100])
    assert table["next_1"].tolist() == dense.argmax(axis=1).tolist()


@pytest.mark.parametrize(
    "params", [{"end_state": True}, {"order": 0, "clock": "step"}, {"personal": True}]
)
def test_gaps_weights_counts_and_open_cases_are_scored_like_the_mixtures(params):
    log = habits()
    rng = np.random.default_rng(0)
    log = log._with(
        codes=np.where(rng.random(len(log.codes)) < 0.2, -1, log.codes).astype(np.int32),
        weights=rng.choice([0, 1.0, 3.0], len(log)), counts=rng.integers(3, size=len(log)),
        unfinished=rng.random(len(log)) < 0.3,
    )  # fmt: skip
    for data in (log, log._with(users=None, _event_columns={})):
        forecaster = fit(data, **params)
        table = tm.evaluate_forecasts(forecaster, data, data).drop("frequencies")
        assert_allclose(table["events"], table.loc["mixture", "events"])
        assert np.isfinite(table["log_loss"]).all()
        assert_allclose(forecaster.predict_proba(data).sum(axis=1), 1)


def test_a_time_says_nothing_of_the_end_and_forbidden_moves_have_no_chance():
    log = habits()
    log = log._with(
        codes=np.where((log.codes == 1) & (np.roll(log.codes, 1) < 2), 2, log.codes).astype(
            np.int32
        )
    )
    forecaster = fit(log, end_state=True, forbidden=[(0, 1)])
    plain, timed = (forecaster.predict_proba(log, at) for at in (None, "1971-01-01"))
    assert_array_equal(plain[:, -1], timed[:, -1])
    assert_allclose(timed.sum(axis=1), 1)
    assert_array_equal(timed[:, 1] == 0, log.codes[log.offsets[1:] - 1] == 0)


@pytest.mark.parametrize(
    "rows", [[list("abab" * 50)], [["a"]], [["a", "b"], ["b"]], [["a", "a"]] * 9]
)
def test_tiny_logs_and_odd_prefixes(rows):
    forecaster = tm.Forecaster(tm.MarkovMixture(1)).fit(rows)
    with pytest.warns(UserWarning, match="does not know"):
        chances = forecaster.predict_proba([[], ["a"], ["a", None], ["zoo"]])
    assert_allclose(chances.sum(axis=1), 1)
    assert forecaster.next_states([]).empty


def test_at_is_local_time_unless_it_is_numpys():
    log = habits()
    forecaster = fit(log)
    zoned = tm.Sequences(
        [[0, 1]], times=[pd.date_range("2024-01-01", periods=2, freq="h", tz="Asia/Tokyo")]
    )
    ways = ["2024-01-01 15:00", "2024-01-01 06:00Z", np.datetime64("2024-01-01T06:00")]
    first, *others = (forecaster.predict_proba(zoned, at) for at in ways)
    assert_array_equal(others, [first, first])
    assert_array_equal(forecaster.predict_proba(zoned, [pd.NaT]), forecaster.predict_proba(zoned))
    for at, message in [
        ("2023-01-01", "before its last"),
        (ways[:1] * 2, "one for each"),
        (5, "at:"),
    ]:
        with pytest.raises(ValueError, match=message):
            forecaster.predict_proba(zoned, at)
    with pytest.raises(ValueError, match="needs sequences with times"):
        forecaster.predict_proba([[0, 1]], ways[0])


@pytest.mark.parametrize("keep", [False, True])
def test_history_is_saved_only_when_asked(tmp_path, keep):
    log = habits()
    log = log._with(users=np.array([f"annabel {user}" for user in log.users], object))
    is_last = np.arange(len(log)) % 3 == 2
    old, new = log[~is_last], log[is_last]
    forecaster = fit(old, keep_history=keep)
    forecaster.save(tmp_path / "f.npz")
    assert (b"annabel" in (tmp_path / "f.npz").read_bytes()) == keep
    assert (b"annabel" in pickle.dumps(forecaster)) == keep
    forgetful = fit(old)
    informed = forgetful.predict_proba(log)[is_last]
    assert_allclose(forgetful.predict_proba(new, history=old), informed)
    for again in (forecaster, tm.load(tmp_path / "f.npz"), pickle.loads(pickle.dumps(forecaster))):
        assert_allclose(
            again.predict_proba(new), informed if keep else forgetful.predict_proba(new)
        )


def test_threads_change_no_bit():
    log = habits(n_users=400)
    one, three = (fit(log, n_threads=n) for n in (1, 3))
    assert_array_equal(one.predict_proba(log), three.predict_proba(log))
    assert tm.evaluate_forecasts(one, log, log).equals(tm.evaluate_forecasts(three, log, log))


@pytest.mark.usefixtures("data_dir")
def test_unseen_users_of_the_foursquare_weeks():
    train, test = bench.held_out(bench.dated_weeks("root_type"))
    loss = tm.evaluate_forecasts(fit(train), train, test)["log_loss"]
    assert loss["personal"] < 1.57
    assert loss[TIMED] < 1.45
