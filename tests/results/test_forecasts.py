import numpy as np
import pytest
from numpy.testing import assert_allclose

import trailmix as tm
from planted_results import clusters, fit, weeks
from trailmix.results import forecasts


def one_by_one(model, test):
    prefixes = [row[:i] for row in test for i in range(1, len(row))]
    truth = np.array([model.states_.index(state) for row in test for state in row[1:]])
    chances = model.forecast(prefixes)
    own = chances[np.arange(len(truth)), truth]
    return [-np.log(own).mean(), (chances.argmax(axis=1) == truth).mean(), len(truth)]


def test_the_evaluation_equals_forecasts_made_one_by_one():
    train, test = weeks().split(0.2, random_state=0)
    model = fit(train).model
    table = tm.evaluate_forecasts(model, train, test, top=[1, 99])
    for name, fitted in {"mixture": model, "single chain": fit(train, 1).model}.items():
        expected = one_by_one(fitted, test)
        assert_allclose(table.loc[name, ["log_loss", "top_1", "events"]], expected, rtol=1e-6)
    later = [
        np.bincount([c for row in part for c in map(train.states.index, row[1:])])
        for part in (train, test)
    ]
    entropy = -later[1] @ np.log(later[0] / later[0].sum()) / later[1].sum()
    assert_allclose(table.loc["frequencies", "log_loss"], entropy, rtol=0.01)
    assert table.index[0] == "mixture with history"
    assert table.loc[:"frequencies", "log_loss"].is_monotonic_increasing
    assert_allclose(table["top_99"], 1)


@pytest.mark.parametrize(
    "params", [{"order": 2, "end_state": True}, {"by": "user"}, {"covariates": ["young"]}]
)
def test_richer_mixtures_beat_their_baselines(params):
    train, test = weeks().split(0.3, random_state=0)
    loss = tm.evaluate_forecasts(fit(train, **params).model, train, test)["log_loss"]
    assert (
        loss["mixture with history"] < loss["mixture"] < loss["single chain"] < loss["frequencies"]
    )


def test_likely_states_are_the_top_of_the_forecast(monkeypatch):
    monkeypatch.setattr("trailmix.mixture.forecast._BATCH", 1000)
    model = clusters().model
    table, dense = forecasts.likely_states(model, weeks(), 2, 3, None), model.forecast(weeks(), 2)
    assert_allclose(table.filter(like="probability"), -np.sort(-dense)[:, :3])
    assert table["next_1"].tolist() == [model.states_[i] for i in dense.argmax(axis=1)]


@pytest.mark.parametrize("steps", [2, 3])
@pytest.mark.parametrize(
    "params", [{}, {"smoothing": 0}, {"end_state": True}, {"forbidden": [(0, 50)]}, {"order": 2}]
)
def test_likely_states_on_a_sparse_alphabet(params, steps):
    codes = np.random.default_rng(0).zipf(1.3, 900) % 80
    codes[1:][(codes[:-1] == 0) & (codes[1:] == 50)] = 1
    log = tm.Sequences(codes.reshape(-1, 6).tolist(), states=range(80))
    model = tm.MarkovMixture(2, n_init=1, random_state=0, **{"smoothing": 1} | params).fit(log)
    prefixes = tm.Sequences([*log, [], [1, None], [79]], states=range(80))
    table = forecasts.likely_states(model, prefixes, steps, 30, None)
    expected = -np.sort(-model.forecast(prefixes, steps))[:, :30]
    assert_allclose(table.filter(like="probability"), expected, atol=1e-12)


def test_unseen_users_of_the_foursquare_weeks(data_dir):
    path = data_dir / "foursquare_weeks.csv.gz"
    data = tm.read_events(path, user="label", session="tid", state="root_type")
    train, test = data.split(0.2, random_state=0)
    table = tm.evaluate_forecasts(fit(train).model, train, test)
    assert table.loc["mixture", "log_loss"] < table.loc["single chain", "log_loss"] - 0.03
    assert table.loc["mixture", "top_1"] > table.loc["single chain", "top_1"]
