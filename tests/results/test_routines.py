import pickle

import numpy as np
import pandas as pd
import pytest

import trailmix as tm
from topics.twins import simulated_days
from trailmix.base.estimator import NotFittedError


@pytest.fixture(scope="module")
def planted():
    days, truth = simulated_days(20, 14)
    return tm.DNTM(4, n_sweeps=40, random_state=0).fit(days), days, truth


@pytest.fixture
def routines(planted):
    return tm.Routines(*planted[:2])


@pytest.fixture
def number(planted):
    """The routine that stands for each planted one."""
    model, _, truth = planted
    return pd.DataFrame(model.doc_topic_).groupby(truth.days["routine"]).mean().idxmax(axis=1)


def describe(sequences, n_topics=1, ngram=2, **options):
    model = tm.DNTM(n_topics, ngram, n_sweeps=20, random_state=0, **options)
    return tm.Routines(model.fit(sequences), sequences)


def test_names_give_the_planted_places_and_hours(routines, number):
    assert routines.names[number["office day"]] == "home 00:00-08:00, office 09:00-17:00"
    assert routines.names[number["campus day"]] == "dorm 00:00-09:30, campus 09:30-15:00"


def test_profiles_are_the_planted_days_from_end_to_end(routines, number, planted):
    for name, places in planted[2].routines.iterrows():
        profile = routines.profile(number[name])
        assert (profile.idxmax() == places).mean() > 0.95
        assert profile.sum().min() > 0.7
    np.testing.assert_allclose(routines.profiles.groupby("routine")["share"].sum(), 1)


def test_shares_days_and_weekdays(routines, number, planted):
    summary, truth = routines.summary, planted[2].days["routine"].value_counts()
    assert summary["days"][number[truth.index]].tolist() == truth.tolist()
    np.testing.assert_allclose(summary["share"], summary["days"] / truth.sum(), atol=0.02)
    assert (
        summary["weekend"][number["day out"]] > 0.8 > 0.1 > summary["weekend"][number["office day"]]
    )
    np.testing.assert_allclose(routines.weekdays.drop(columns="name").sum(), 1)


def test_top_days_and_users_follow_their_routine(routines, number, planted):
    truth = planted[2].days.assign(true=lambda days: days["routine"].map(number))
    top = routines.top_days.merge(truth[["user", "date", "true"]], on=["user", "date"])
    assert len(top) == 4 * routines.top
    assert (top["routine"] == top["true"]).all()
    days_of = pd.crosstab(truth["user"], truth["true"])
    for first in routines.top_users.query("rank == 1").itertuples():
        assert days_of[first.routine][first.user] >= days_of[first.routine].max() - 1
    steps = routines.top_day_steps.query("routine == 0 and rank == 1")
    assert steps["state"].tolist() == planted[1][steps["sequence"].iloc[0]]
    assert steps["in_routine"].mean() > 0.9


def test_days_hold_what_transform_gives(routines, planted):
    model, days, _ = planted
    np.testing.assert_array_equal(routines.days[[*routines.names]], model.transform(days))


def test_ngrams_by_hand():
    routines = describe([list("aaab"), list("aab")], beta=1, learn_priors=False)
    ngrams = routines.ngrams
    assert ngrams["pattern"].tolist() == ["a (x2)", "a → b"]
    assert ngrams["count"].tolist() == [3, 2]
    np.testing.assert_allclose(ngrams["probability"], [6 / 7 * 4 / 7, 6 / 7 * 3 / 7], rtol=1e-6)
    assert routines.users is routines.top_users is routines.weekdays is None
    assert {"users", "weekdays"}.isdisjoint(routines.tables())


def test_ngrams_have_their_time_of_day(routines, number):
    first = routines.ngrams.set_index(["routine", "rank"]).loc[number["night shift"], 1]
    start, end = (int(time[:2]) for time in first["time"].split("-"))
    hours = {"hospital (4h)": (0, 7), "home (4h)": (8, 16)}[first["pattern"]]
    assert hours[0] <= start == end - 4 <= hours[1] - 4


def test_a_day_that_starts_at_four(planted):
    days = tm.read_days(planted[2].log, user="user", time="time", state="place", day_start=4)
    assert describe(days).profile(0).columns[[0, -1]].tolist() == ["04:00", "03:30"]


def test_counts_are_copies(planted):
    model, days, _ = planted
    copies = np.arange(len(days)) % 3
    weighted = tm.Routines(model, tm.Sequences(list(days), counts=copies))
    repeated = tm.Routines(model, list(days[np.repeat(np.arange(len(days)), copies)]))
    np.testing.assert_allclose(weighted.summary["share"], repeated.summary["share"])
    pd.testing.assert_frame_equal(weighted.profiles, repeated.profiles)


def test_long_ngrams_are_told_apart_by_their_first_step():
    tail = list(range(2, 49))
    assert describe([[0, *tail], [1, *tail], [1, *tail]], 1, 48).ngrams["count"].tolist() == [2, 1]


def test_renaming_reaches_every_table(routines):
    old = routines.names
    routines.rename({0: "first", old[1]: "second"})
    text = "".join(table.to_csv() for table in routines.tables().values())
    assert routines.names == ("first", "second", *old[2:])
    assert old[0] not in text
    assert old[1] not in text
    with pytest.raises(ValueError, match="4 different names"):
        routines.rename({2: "first"})
    with pytest.raises(ValueError, match="no routine is named 'third'"):
        routines.profile("third")


def test_labels_stay_text_and_may_clash_with_columns():
    sequences = tm.Sequences([["<script>"] * 9, ["user"] * 8, ["東京"] * 7], users=["=1", "b", "c"])
    routines = describe(sequences, 3)
    assert "<script>" not in routines._repr_html_()
    assert "&lt;script&gt;" in routines._repr_html_()
    assert "東京" in repr(routines)
    assert routines.tables()["users"].iloc[:, 0].tolist() == ["=1", "b", "c"]


def test_more_routines_than_the_data_can_fill():
    routines = describe([list("aaa")], 5)
    assert len(set(routines.names)) == 5
    assert routines.profile(int(np.argmax(["unused" in name for name in routines.names]))).empty
    assert routines.tables()["summary"]["share"].sum() == pytest.approx(1)


def test_what_could_not_be_used_is_reported():
    model = tm.DNTM(2, 2, n_sweeps=5).fit([list("abab"), list("bba")])
    text = repr(tm.Routines(model, [list("abzz"), ["a"]]))
    assert "1 sequence had no n-gram of 2 steps" in text
    assert "2 events had a state that the model never saw" in text


def test_it_pickles_and_outlives_a_refit(planted):
    model, days, _ = planted
    model = pickle.loads(pickle.dumps(model))
    routines = tm.Routines(model, days)
    expected = routines.summary
    model.set_params(n_topics=2, n_sweeps=2).fit(days)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(routines)).summary, expected)


def test_after_a_refit_the_saved_model_is_that_of_the_tables(planted, tmp_path):
    days = planted[1]
    model = tm.DNTM(3, n_sweeps=5, random_state=0).fit(days)
    routines, before = tm.Routines(model, days), model.first_labels()
    model.set_params(n_topics=2).fit(days)
    tm.write_results(routines, tmp_path)
    saved = tm.load(tmp_path / "model.npz")
    assert saved.n_topics == len(pd.read_csv(tmp_path / "summary.csv")) == 3
    assert (saved.first_labels() == before).all()


def test_bad_input(planted):
    model, days, _ = planted
    with pytest.raises(NotFittedError):
        tm.Routines(tm.DNTM(), days)
    with pytest.raises(TypeError, match="takes a fitted DNTM"):
        tm.Routines(days, model)
    with pytest.raises(ValueError, match="no sequence holds an n-gram"):
        tm.Routines(model, days[:0])


def test_a_choice_and_a_dict_of_names_serve_as_they_do_for_clusters(planted):
    choice = tm.select_topics(planted[1], [1, 4], n_sweeps=10, random_state=0)
    routines = tm.Routines(choice, planted[1])
    assert routines.model.doc_topic_ is choice.best.doc_topic_
    before, routines.names = routines.names, {0: "first"}
    assert routines.names == ("first", *before[1:])
