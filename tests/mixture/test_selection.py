import numpy as np
import pytest

import trailmix as tm
from bench.statistics import choices
from mixture_twins import planted


@pytest.mark.parametrize("k", [1, 3, 6])
def test_a_planted_number_of_clusters(k):
    sequences = planted(k, 5).sample(900, 30, random_state=0)
    choice = tm.select_clusters(sequences, range(1, 8), n_init=3, random_state=0)
    assert (choice.best.n_clusters, choice.criterion, choice.at_edge) == (k, "cv", False)
    assert {"log_likelihood", "bic", "aic", "icl", "separation"} <= set(choice.table)
    assert choice.table["bic"].min() == pytest.approx(choice.best.bic(sequences))


@pytest.mark.parametrize("k", [1, 3])
def test_too_few_events_for_bic(k):
    sequences = planted(k, 20).sample(300, 15, random_state=0)
    choice = tm.select_clusters(sequences, range(1, 5), n_init=4, random_state=0)
    assert (choice.best.n_clusters, choice.criterion) == (k, "cv")


def test_cross_validation_with_a_rare_level_of_a_covariate():
    rows = planted(2, 4).sample(100, 30, random_state=0)
    sequences = tm.Sequences(rows, attributes={"town": ["rare"] + ["a"] * 99})
    choice = tm.select_clusters(
        sequences, [1, 2], cv=3, covariates=["town"], n_init=2, random_state=0
    )
    assert choice.table["cv_log_likelihood"].idxmax() == 1


def test_one_chain_with_very_unequal_lengths():
    lengths = np.random.default_rng(0).choice([1, 2, 5, 400], 300)
    sequences = planted(1, 4).sample(300, lengths, random_state=0)
    assert tm.select_clusters(sequences, range(1, 5), random_state=0).best.n_clusters == 1


def test_the_edge_of_the_range_is_reported():
    choice = tm.select_clusters(planted(5, 5).sample(500, 30, 0), [1, 2, 3], random_state=0)
    assert choice.at_edge
    assert "edge of the range" in repr(choice)


def test_cross_validation_keeps_each_user_in_one_fold():
    # Each user repeats a sequence of their own: only a leak would make more clusters look better.
    rows = [row for row in planted(1, 6).sample(40, 25, random_state=0) for _ in range(8)]
    options = {"criterion": "cv", "n_init": 4, "random_state": 0}
    by_user = tm.Sequences(rows, users=np.arange(len(rows)) // 8)
    assert tm.select_clusters(by_user, [1, 4], **options).best.n_clusters == 1
    assert tm.select_clusters(rows, [1, 4], **options).best.n_clusters == 4


def test_orders_are_compared_on_the_same_events():
    rng = np.random.default_rng(0)
    rows = rng.integers(3, size=(200, 30))
    for t in range(2, 30):
        rows[:, t] = np.where(rng.random(200) < 0.7, rows[:, t - 2], rows[:, t])
    choice = tm.select_clusters(rows.tolist(), [1], order=[1, 2, 3], cv=3, random_state=0)
    assert choice.best.order == 2
    assert choice.table["cv_log_likelihood"].idxmax() == 1
    assert choice.table["log_likelihood"].is_monotonic_increasing


@pytest.mark.parametrize("by", ["sequence", "user"])
@pytest.mark.parametrize(("n_states", "n_kinds"), [(8, 1), (8, 3), (50, 1), (50, 3)])
def test_habits_are_not_taken_for_kinds(n_states, n_kinds, by):
    default, _ = choices.chosen(n_states, n_kinds, True, by, most=4, n_users=90, n_init=2)
    assert default == n_kinds


def test_one_chain_on_50_states_is_smoothed_as_well_as_clusters_are():
    assert choices.chosen(50, 1, False, "user", most=2, n_init=2)[0] == 1


def test_bic_is_still_an_option_and_takes_habits_for_kinds():
    options = {"most": 3, "n_init": 2, "criterion": "bic"}
    assert choices.chosen(8, 1, True, "user", **options) == (3, 3)


def test_cross_validation_uses_the_covariates():
    log = planted(2, 4).sample(600, 3, random_state=0)
    options = {"criterion": "cv", "n_init": 2, "random_state": 0}
    without, with_ = (
        tm.select_clusters(log, [2], covariates=names, **options).table["cv_log_likelihood"][0]
        for names in (None, ["cluster"])
    )
    assert with_ > without + 50


def test_a_choice_can_stand_for_its_best_model_in_a_forecaster():
    log = planted(2, 4).sample(100, 30, random_state=0)
    choice = tm.select_clusters(log, [1, 2], n_init=2, random_state=0)
    assert tm.Forecaster(choice).fit(log).model_.n_clusters == 2
