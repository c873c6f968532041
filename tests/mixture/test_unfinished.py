"""An unfinished sequence has no end, so open cases bias no estimate and make no cluster."""

import pickle

import numpy as np
import pandas as pd
import pytest

import trailmix as tm

STOP = 0.2  # the chance that a simulated case closes after each piece of work
LENGTH = 2 + 1 / STOP  # with its opening and its closing


def simulated_log(n_cases=4000, days=200):
    """Cases of one kind, which open at any time and take a day a step on average."""
    rng = np.random.default_rng(0)
    lengths = 2 + rng.geometric(STOP, n_cases)
    case = np.repeat(np.arange(n_cases), lengths)
    state = rng.choice(["work", "wait"], len(case)).astype(object)
    state[np.cumsum(lengths) - lengths], state[np.cumsum(lengths) - 1] = "open", "close"
    elapsed = pd.Series(rng.exponential(1, len(case))).groupby(case).cumsum()
    day = rng.uniform(0, days, n_cases)[case] + elapsed
    at = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    return pd.DataFrame({"case": case, "at": at, "state": state})


def fitted(sequences, n_clusters=1):
    model = tm.MarkovMixture(n_clusters, end_state=True, n_init=2, random_state=0, n_threads=1)
    return model.fit(sequences)


COLUMNS = {"user": "case", "time": "at", "state": "state"}


def test_the_flag_travels():
    sequences = tm.Sequences([["a"], ["b"], ["a", "b"]], unfinished=[0, 1, 1])
    assert sequences[[2, 0]].unfinished.tolist() == [True, False]
    assert pickle.loads(pickle.dumps(sequences)).unfinished.tolist() == [False, True, True]
    assert sequences.to_frame()["unfinished"].tolist() == [False, True, True, True]
    for wrong in ([True], ["yes", "no", "no"], [True, None, False], [0, 2, 1]):
        with pytest.raises(ValueError, match="unfinished must"):
            tm.Sequences([["a"], ["b"], ["a"]], unfinished=wrong)


@pytest.mark.parametrize("settings", [{}, {"order": 2}, {"personal": True}, {"by": "user"}])
def test_scores_lack_just_the_end_and_forecasts_are_the_same(settings):
    rng = np.random.default_rng(0)
    lists = [rng.choice(list("abc"), rng.integers(2, 7)).tolist() for _ in range(60)]
    over = tm.Sequences(lists, users=np.arange(60)[::-1])
    going = tm.Sequences(lists, users=np.arange(60)[::-1], unfinished=np.ones(60, bool))
    model = tm.MarkovMixture(2, end_state=True, n_init=2, random_state=0, **settings).fit(over)
    assert np.array_equal(model.forecast(going), model.forecast(over))
    ending = np.log(model.forecast(over)[:, -1])
    assert np.allclose(model.score_samples(going) + ending, model.score_samples(over))
    events = [tm.evaluate_forecasts(model, over, test)["events"] for test in (over, going)]
    assert np.allclose(events[0] - events[1], 60)


def test_samples_that_were_stopped_are_unfinished():
    model = fitted(tm.Sequences([["a"], ["a", "a", "a"]]))
    sample = model.sample(50, length=2, random_state=0)
    assert sample.unfinished.tolist() == (sample.lengths == 2).tolist()


def test_open_cases_do_not_shorten_the_expected_length():
    events = simulated_log(days=20)
    events = events[events["at"] < "2024-01-21"]
    assert fitted(tm.read_events(events, **COLUMNS)).expected_length()[0] < 0.8 * LENGTH
    model = fitted(tm.read_events(events, **COLUMNS, final_states=["close"]))
    assert model.expected_length()[0] == pytest.approx(LENGTH, rel=0.04)
    work, close, end = map(model.states_.index, ["work", "close", "<end>"])
    assert model.transitions_[0, work, close] == pytest.approx(STOP, abs=0.015)
    assert model.transitions_[0, work, end] < 0.002


@pytest.mark.parametrize("whole_starts", [None, False])
def test_a_window_invents_no_cluster(whole_starts):
    window = {"since": "2024-01-15", "before": "2024-02-01", "whole_starts": whole_starts}
    cases = tm.read_events(simulated_log(days=40), **COLUMNS, **window)
    one = fitted(cases)
    assert one.expected_length()[0] == pytest.approx(LENGTH, rel=0.05)
    assert one.bic(cases) < fitted(cases, 2).bic(cases)
