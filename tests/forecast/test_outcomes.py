"""Reach and remaining time, on simulated logs of known truth and on Sepsis."""

import numpy as np
import pandas as pd
import pytest

import trailmix as tm
from bench.statistics import outcomes as logs
from bench.statistics.outcomes import DAY, fitted
from trailmix.cli import main

START = np.datetime64("2024-01-01")


@pytest.fixture(scope="module")
def visits():
    return logs.shop(3000, 0), logs.shop(1000, 1)


@pytest.fixture(scope="module")
def forecaster(visits):
    return fitted(visits[0])


def test_reach_is_near_the_true_chance(visits):
    found = logs.shop_figures(*visits)
    assert found["distance"] < 0.035
    assert found["gap"] < 0.04


def test_unfinished_cases_are_neither_failures_nor_left_out():
    train, test = logs.shop(12_000, 2), logs.shop(2000, 3)
    cut = logs.cut_off(train, START + 45 * DAY)
    as_failures = cut._with(unfinished=np.zeros(len(cut), bool))

    def bias(log):
        found = logs.reach_figures(fitted(log), test, "pay")
        return found["forecast"] - found["observed"]

    assert abs(bias(cut)) < 0.025
    assert bias(as_failures) < -0.04
    errors = [logs.time_figures(fitted(log), train, test) for log in (cut, cut[~cut.unfinished])]
    assert abs(errors[0]["coverage"] - 0.8) < abs(errors[1]["coverage"] - 0.8)


@pytest.mark.parametrize("end_state", [False, True])
def test_a_case_that_has_been_there_gets_one(visits, end_state):
    cases = [["home", "item", "cart", "pay", "home"], ["home", "item", "cart"], ["home"], []]
    chances = fitted(visits[0], end_state=end_state).reach(cases, "pay")  # and with no times
    assert chances[0] == 1
    assert chances[1] > chances[2] > 0
    assert 0 < chances[3] < 1


def test_weights_and_counts_count():
    paths = [["a", "b"], ["a", "c"]]
    copies = tm.Sequences(paths, counts=[3000, 1000])
    weighted = tm.Sequences(paths * 1000, weights=[3, 1] * 1000)
    for log in (copies, weighted):
        chances = fitted(log, 1).reach([["a"], ["a", "c"]], "b")
        np.testing.assert_allclose(chances, [0.75, 0], atol=0.04)


def test_any_state_of_a_large_alphabet_can_be_the_goal():
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, 201)
    shares /= shares.sum()
    codes = rng.choice(200, 20 * 2000, p=shares)
    log = tm.Sequences.from_codes(codes, np.arange(0, len(codes) + 1, 20), range(200))
    forecaster = fitted(log, 1)
    for goal in (5, 40, 100):
        chances = forecaster.reach([[0, 1] * 2, [0, 1] * 8], goal)
        truth = 1 - (1 - shares[goal]) ** np.array([16, 4])
        np.testing.assert_allclose(chances, truth, rtol=0.4)


@pytest.mark.parametrize(
    ("desk", "share_of_baseline"),
    [
        ("deadline", 0.1),
        ("last state", 1.02),
        ("states seen", 0.3),
        ("pace", 0.9),
        ("cluster", 0.4),
    ],
)
def test_remaining_time_finds_what_matters_and_covers(desk, share_of_baseline):
    train, test = logs.help_desk(desk, 1500, 0), logs.help_desk(desk, 800, 1)
    forecaster = fitted(train)
    for level in (0.5, 0.8, 0.95):
        found = logs.time_figures(forecaster, train, test, level)
        assert found["coverage"] == pytest.approx(level, abs=0.05)
    assert found["error"] < share_of_baseline * found["baseline"]


def test_a_closed_case_has_no_time_left():
    tickets = logs.help_desk("pace", 200, 0)
    frame = fitted(tickets).remaining_time(tickets)
    assert list(frame) == ["low", "median", "high"]
    assert (frame == pd.Timedelta(0)).all(axis=None)


def test_sepsis(data_dir):
    train, test = logs.sepsis()
    assert logs.time_figures(fitted(train, 4), train, test)["error"] < 16.43
    train, test = logs.sepsis(by_start=False)
    forecaster = fitted(train, 4)
    assert logs.time_figures(forecaster, train, test)["coverage"] == pytest.approx(0.8, abs=0.06)
    for goal in logs.SEPSIS_GOALS:
        assert logs.reach_figures(forecaster, test, goal)["gap"] < 0.07


def test_a_case_gets_the_same_alone_in_a_batch_and_after_saving(forecaster, visits, tmp_path):
    cases = logs.prefixes_of(visits[0])[0]
    forecaster.save(tmp_path / "model.npz")
    loaded = tm.load(tmp_path / "model.npz")
    chances, times = forecaster.reach(cases, "pay"), forecaster.remaining_time(cases)
    np.testing.assert_array_equal(loaded.reach(cases, "pay"), chances)
    pd.testing.assert_frame_equal(loaded.remaining_time(cases), times)
    for i in (0, 4095, 4096, len(cases) - 1):
        assert forecaster.reach(cases[[i]], "pay") == pytest.approx(chances[i])
        assert forecaster.remaining_time(cases[[i]]).iloc[0].tolist() == times.iloc[i].tolist()
    assert ((times["low"] <= times["median"]) & (times["median"] <= times["high"])).all()


def test_gaps_empty_cases_and_tiny_logs():
    log = tm.Sequences(
        [["a", None, "b", None], [], [None], ["a", "b"]],
        times=[["2024-01-01", None, "2024-01-03", None], [], [None], ["2024-01-05", "2024-01-07"]],
    )
    with pytest.warns(UserWarning, match="nothing to score"):
        forecaster = fitted(log, 1)
    started = tm.Sequences([["a", None]], times=[["2024-02-01", None]])
    assert forecaster.remaining_time(started)["median"].tolist() == [pd.Timedelta(days=2)]
    assert np.isfinite(forecaster.reach(log, "b")).all()
    assert forecaster.reach(log[:0], "b").shape == (0,)
    assert forecaster.remaining_time(log[:0]).shape == (0, 3)


def test_errors_name_the_remedy(forecaster, visits):
    with pytest.raises(ValueError, match="'refund' is not one of the states"):
        forecaster.reach(visits[1], "refund")
    with pytest.raises(ValueError, match=r"level must be .* to 0\.95, not 80"):
        forecaster.remaining_time(visits[1], 80)
    with pytest.raises(ValueError, match="these sequences have none"):
        forecaster.remaining_time([["home"]])
    with pytest.raises(ValueError, match="fitted to sequences with times"):
        fitted([["a", "b"]], 1).remaining_time(visits[1])
    with pytest.raises(ValueError, match="all the fitted sequences were unfinished"):
        fitted(tm.Sequences([["a", "b"]], unfinished=[True]), 1).reach([["a"]], "b")


def test_a_rare_state_that_is_named_as_a_goal_gets_a_forest_of_its_own():
    paths = [[state, 100] for state in range(40)] * 100 + [[0, 99, 100]] * 300
    forecaster = tm.Forecaster(tm.MarkovMixture(1), goals=[99]).fit(paths)
    np.testing.assert_allclose(forecaster.reach([[0], [1]], 99), [0.75, 0], atol=0.06)
    with pytest.raises(ValueError, match="98 is not one of the states"):
        tm.Forecaster(tm.MarkovMixture(1), goals=[98]).fit(paths)


def test_the_command_predicts_outcomes(tmp_path):
    tickets = logs.help_desk("states seen", 300, 0)
    under_way = logs.heads(tickets, np.arange(20), np.arange(20) % 3 + 1)
    tickets.to_frame().to_csv(tmp_path / "old.csv", index=False)
    under_way.to_frame().to_csv(tmp_path / "open.csv", index=False)
    columns = ["--session", "sequence", "--state", "state", "--time", "time"]
    fit = ["cluster", tmp_path / "old.csv", *columns, "-k", 2, "--goals", "escalate"]
    assert main([*map(str, fit), "-o", str(tmp_path / "fit")]) == 0
    predict = ["predict", tmp_path / "fit/model.npz", tmp_path / "open.csv", "-o", tmp_path / "new"]
    assert main([*map(str, predict)]) == 0

    written = pd.read_csv(tmp_path / "new/predictions.csv")
    model = tm.load(tmp_path / "fit/model.npz")
    forecaster = tm.Forecaster(model).fit(model.read(tmp_path / "old.csv"))
    cases = model.read(tmp_path / "open.csv")
    np.testing.assert_allclose(written["reach_escalate"], forecaster.reach(cases, "escalate"), 1e-4)
    for name, times in forecaster.remaining_time(cases).items():
        np.testing.assert_allclose(written[f"remaining_{name}_seconds"], times.dt.total_seconds())
