"""Clocks, order 0 and waits: against NumPy, and on simulated kinds that differ only in time."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn.metrics import silhouette_score

import trailmix as tm
from mixture_twins import agreement, planted

pytestmark = pytest.mark.filterwarnings("ignore:.*fewer clusters")
MONDAY = np.datetime64("2024-01-01T00:00", "s")
QUICK = {"n_init": 2, "random_state": 0}


def timed(codes, seconds, n_states, **columns):
    """From arrays of (sequences, steps)."""
    offsets = np.arange(len(codes) + 1) * codes.shape[1]
    times = MONDAY + seconds.ravel().astype("m8[s]")
    return tm.Sequences.from_codes(codes.ravel(), offsets, range(n_states), times=times, **columns)


def fast_and_slow(n=200, length=12):
    rng = np.random.default_rng(0)
    kind = np.arange(n) % 2
    codes = planted(1, 4).sample(n, length, random_state=0).codes.reshape(n, length)
    waits = rng.lognormal(4 + 2 * kind[:, None], 1, (n, length))
    return timed(codes, waits.cumsum(axis=1), 4, attributes={"kind": kind})


def larks_and_owls(n=200, length=12):
    """State 0 is common in the morning for one kind, and after noon for the other."""
    rng = np.random.default_rng(0)
    kind = np.arange(n) % 2
    hours = rng.uniform(0, 48, (n, length)).cumsum(axis=1)
    in_season = (hours % 24 < 12) == kind[:, None]
    codes = np.where(
        rng.random((n, length)) < 0.1 + 0.7 * in_season, 0, rng.integers(1, 3, (n, length))
    )
    return timed(codes, 3600 * hours, 3, attributes={"kind": kind})


@pytest.mark.parametrize(("order", "clock"), [(0, "step"), (1, "step"), (0, "day"), (1, "week")])
def test_a_fit_is_a_fixed_point_of_em_in_numpy(isa, order, clock):
    log = larks_and_owls(60, 6)
    model = tm.MarkovMixture(2, order=order, clock=clock, bands=2, smoothing=0, tol=1e-13, **QUICK)
    model.fit(log)
    codes = log.codes.reshape(60, 6)
    hours = (log.times - MONDAY).reshape(60, 6) / np.timedelta64(1, "h")
    band = {
        "step": np.arange(6) // 3 + 0 * codes,
        "day": hours % 24 // 12,
        "week": hours % 168 // 84,
    }
    before = np.column_stack([np.full(60, 3), codes[:, :-1]]) * order  # 3 is the start
    counts = np.zeros((60, 2, 4, 3))
    np.add.at(counts, (np.arange(60)[:, None], band[clock].astype(int), before, codes), 1)

    expected = np.einsum("nk,nbrj->kbrj", model.predict_proba(log), counts)
    rows = expected / np.maximum(expected.sum(axis=3, keepdims=True), 1e-300)
    joint = np.einsum("nbrj,kbrj->nk", counts, np.log(np.maximum(rows, 1e-300))) + np.log(
        model.weights_
    )
    assert_allclose(model.score_samples(log), logsumexp(joint, axis=1), atol=1e-3)
    assert model.log_likelihood_ == pytest.approx(model.score_samples(log).sum())
    assert_allclose(model.band_transitions(), rows[:, :, :3] if order else rows[:, :, 0], atol=1e-3)


def test_order_0_is_the_frequencies_and_scores_the_state_after_a_gap():
    model = tm.MarkovMixture(1, order=0, smoothing=0).fit([["a", None, "b", "b"], ["b", "c"]])
    assert_allclose(model.transitions_[0], [[0.2, 0.6, 0.2]] * 3)
    assert_allclose(model.initial_[0], [0.2, 0.6, 0.2])
    assert model.log_likelihood_ == pytest.approx(2 * np.log(0.2) + 3 * np.log(0.6))


@pytest.mark.parametrize("order", [0, 1])
def test_kinds_that_differ_only_by_the_hour(order):
    log = larks_and_owls()
    model = tm.MarkovMixture(2, order=order, clock="day", **QUICK).fit(log)
    assert agreement(model.predict(log), log.attributes["kind"]) > 0.97
    blind = tm.MarkovMixture(2, **QUICK).fit(log)
    assert agreement(blind.predict(log), log.attributes["kind"]) < 0.7


def test_the_clock_is_local():
    times = pd.DatetimeIndex(["2024-07-01 23:00", "2024-07-02 01:00"], tz="America/New_York")
    log = tm.Sequences([["late", "early"]], times=[times])
    table = tm.MarkovMixture(1, order=0, clock="week", bands=7).fit(log).transition_table()
    assert table[["band", "next"]].to_numpy().tolist() == [
        ["Mon 00:00", "late"],
        ["Tue 00:00", "early"],
    ]


def test_the_same_paths_at_different_paces():
    log = fast_and_slow()
    model = tm.MarkovMixture(2, waits=True, **QUICK).fit(log)
    assert agreement(model.predict(log), log.attributes["kind"]) > 0.98
    table = model.wait_table()
    assert_allclose(table.groupby(["cluster", "state"])["probability"].sum(), 1)
    quickest = table[table["above"].isna()].groupby("cluster")["probability"].mean()
    assert quickest.max() > 10 * quickest.min()


def test_a_wait_is_scored_by_its_state_and_bin(isa):
    log = fast_and_slow(40, 5)
    plain, model = (tm.MarkovMixture(1, waits=w, smoothing=0).fit(log) for w in (False, True))
    seconds = np.diff(log.times.reshape(40, 5)) / np.timedelta64(1, "s")
    edges = np.quantile(seconds, np.arange(1, 5) / 5, method="lower")  # four states leave five bins
    counts = np.zeros((4, 5))
    np.add.at(counts, (log.codes.reshape(40, 5)[:, :-1], np.searchsorted(edges, seconds)), 1)
    chances = counts / counts.sum(axis=1, keepdims=True)
    assert_allclose(model.wait_table()["probability"], chances.ravel(), atol=1e-12)
    extra = (counts * np.log(np.maximum(chances, 1e-300))).sum()
    assert model.log_likelihood_ == pytest.approx(plain.log_likelihood_ + extra)
    assert_allclose(model.transitions_, plain.transitions_)


@pytest.mark.parametrize(("order", "end_state"), [*product([0, 1, 2], [False, True])])
def test_forecasts_and_samples_follow_a_clock_of_steps(order, end_state):
    rng = np.random.default_rng(0)
    rows = [
        (rng.random(n) < np.linspace(0.1, 0.9, 5)[:n]).astype(int).tolist()
        for n in rng.integers(1, 6, 300)
    ]
    model = tm.MarkovMixture(2, order=order, clock="step", end_state=end_state, **QUICK).fit(rows)
    first = model.forecast([[]])[0]
    expected = sum(
        first[a] * model.forecast([[a]])[0, b] * model.forecast([[a, b]])[0]
        for a, b in product(range(2), repeat=2)
    )
    assert_allclose(model.forecast([[]], steps=3)[0, :2], expected[:2])
    drawn = model.sample(20_000, 3, random_state=0)
    third = drawn.codes[drawn.offsets[:-1][drawn.lengths == 3] + 2]
    assert_allclose(np.bincount(third) / 20_000, expected[:2], atol=0.012)


def test_a_forecast_is_evaluated_without_the_time_of_its_event():
    log = larks_and_owls()
    model = tm.MarkovMixture(2, clock="day", waits=True, **QUICK).fit(log)
    times = log.times.reshape(200, 12).copy()
    times[:, -1] += np.timedelta64(12, "h")
    later = tm.Sequences.from_codes(log.codes, log.offsets, log.states, times=times.ravel())
    tables = [tm.evaluate_forecasts(model, log, test) for test in (log, later)]
    assert tables[0].loc["mixture"].equals(tables[1].loc["mixture"])


@pytest.mark.parametrize(
    "options",
    [
        {"clock": "day", "waits": True, "order": 2, "end_state": True},
        {"clock": "week", "personal": True, "covariates": ["kind"]},
        {"order": 0, "waits": True, "personal": True},
        {"order": 0, "clock": "step", "bands": 3, "end_state": True},
    ],
)
def test_options_combine_save_and_print(options, tmp_path):
    log = larks_and_owls(80)
    model = tm.MarkovMixture(2, **options, **QUICK).fit(log)
    assert model.score_samples(log).sum() == pytest.approx(model.log_likelihood_)
    assert_allclose(model.forecast(log[:3], steps=2).sum(axis=1), 1)
    assert_allclose(model.stationary().sum(axis=1), 1)
    model.save(tmp_path / "model.npz")
    assert_array_equal(tm.load(tmp_path / "model.npz").score_samples(log), model.score_samples(log))
    clusters = tm.Clusters(model, log)
    assert np.isfinite(clusters.tables()["surprise"]["surprise"]).all()
    assert "2 clusters" in repr(clusters)
    again = tm.MarkovMixture(
        2, init=model, method="em", smoothing=1, end_state=model.end_state
    ).fit(log)
    assert np.isfinite(again.log_likelihood_)


def test_a_forbidden_transition_is_forbidden_in_every_band():
    log = timed(
        np.array([[0, 1, 1, 2], [0, 0, 2, 2]]), np.array([[0, 9, 50, 99], [0, 1, 2, 80]]), 3
    )
    model = tm.MarkovMixture(1, clock="step", waits=True, forbidden=[(2, 0)]).fit(log)
    assert not model.band_transitions()[..., 2, 0].any()


@pytest.mark.parametrize(
    ("log", "expected"),
    [(fast_and_slow(), (2, None, True)), (larks_and_owls(), (2, "day", False))],
    ids=["pace", "hour"],
)
def test_select_clusters_compares_them(log, expected):
    best = tm.select_clusters(log, [1, 2], clock=[None, "day"], waits=[False, True], **QUICK).best
    assert (best.n_clusters, best.clock, best.waits) == expected


def test_habits_do_not_hide_a_clock():
    """All leave state 0 at about step 5, each for one state of their own."""
    rng = np.random.default_rng(0)
    rows = [[0] * stay + [1 + i % 6] * (40 - stay) for i, stay in enumerate(rng.integers(4, 7, 90))]
    choice = tm.select_clusters(rows, [1], order=0, clock=[None, "step"], **QUICK)
    assert choice.table["clock"].tolist() == [None, "step"]
    assert choice.best.clock == "step"


def test_bins_and_bands_take_counts_as_copies():
    rows = [[0, 1, 2, 0], [1, 2, 0, 1, 2, 0, 1, 2]]
    times = [MONDAY + (np.arange(len(row)) ** 2).astype("m8[m]") for row in rows]
    counted = tm.Sequences(rows, times=times, counts=[200, 1])
    copied = tm.Sequences(rows[:1] * 200 + rows[1:], times=times[:1] * 200 + times[1:])
    model = tm.MarkovMixture(1, clock="step", waits=True, smoothing=0)
    assert_allclose(model.fit(counted).log_likelihood_, model.fit(copied).log_likelihood_)
    assert model.fit(counted).band_transitions().shape[1] == 4


def test_a_typology_is_not_told_to_become_one_chain():
    rng = np.random.default_rng(0)
    rows = ((rng.random((200, 30)) < 0.03).cumsum(axis=1) + np.arange(200)[:, None]) % 3
    model = tm.MarkovMixture(3, order=0, clock="step", **QUICK).fit(rows.tolist())
    assert "no proof of distinct kinds" in tm.Clusters(model, rows.tolist()).cautions[0]


def test_order_0_is_compared_on_the_same_events():
    rows = np.random.default_rng(0).choice([0, 1, 2, None], (200, 20)).tolist()
    choice = tm.select_clusters(rows, [1], order=[0, 1], **QUICK)
    assert choice.best.order == 0
    with pytest.raises(ValueError, match="criterion='cv'"):
        tm.select_clusters(rows, [1], order=[0, 1], criterion="bic")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clock": "day"}, "needs the events' times"),
        ({"waits": True}, "needs the events' times"),
        ({"clock": "month"}, "clock"),
        ({"bands": 3}, "divides a clock"),
        ({"order": 0, "forbidden": [("a", "a")]}, "no transitions"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        tm.MarkovMixture(1, **options).fit([["a", "b"]])


def test_the_typology_of_life_courses(data_dir):
    careers = tm.read_wide(
        data_dir / "mvad.csv", columns=slice("Jul.93", "Jun.99"), attributes=["gcse5eq"]
    )
    found = tm.MarkovMixture(4, order=0, clock="step", random_state=0).fit(careers).predict(careers)
    assert silhouette_score(careers.codes.reshape(-1, 72), found, metric="hamming") >= 0.29
    table = pd.crosstab(found, careers.attributes["gcse5eq"]).to_numpy()
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    cramers_v = np.sqrt(((table - expected) ** 2 / expected).sum() / table.sum())
    assert cramers_v > 0.44  # Ward's clusters on Hamming distances
