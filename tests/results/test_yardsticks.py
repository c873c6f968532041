import numpy as np
import pytest
from numpy.testing import assert_allclose

import trailmix as tm
from bench.statistics.planted import Kinds
from bench.statistics.yardsticks import caution_counts, simulate
from planted_results import clusters, fit, weeks

GAIN = "held_out_gain_over_single_chain"


def printed(found):
    return " ".join(repr(found).split())


@pytest.mark.parametrize(
    ("truth", "given", "withheld"),
    [
        ("one chain", ["one kind"], ["habits", "memory"]),
        ("habits", ["habits"], ["memory", "real kinds too"]),
        ("second order", ["memory"], ["habits", "real kinds too"]),
        ("kinds", ["no caution"], []),
        ("kinds with habits", ["habits", "real kinds too"], ["one kind", "memory"]),
    ],
)
def test_cautions_name_the_truth(truth, given, withheld):
    counts = caution_counts(truth, n_states=8, n_runs=2, n_users=100, by="user")
    assert [counts[name] for name in given] == [2] * len(given)
    assert not any(counts[name] for name in withheld)


def test_clusters_forced_on_one_large_chain_are_one_kind():
    found = fit(Kinds(1, 300).draw(250), 4)
    first = found.cautions[0]
    assert "one kind" in first
    assert "single chain" in first
    assert abs(found.quality[GAIN]) < 0.01
    assert first in printed(found)
    assert first in found._repr_html_()


def test_faint_kinds_gain_a_little_and_clusters_of_noise_gain_nothing():
    faint = fit(Kinds(3, 50).draw(600), 3)
    assert faint.quality[GAIN] < 0.01
    assert "one kind" not in printed(faint)
    smoothed = fit(simulate("one chain", 20, 200, 0), 3)
    assert smoothed.quality[GAIN] < 2 * smoothed.quality["held_out_error_over_single_chain"]
    assert "one kind" in smoothed.cautions[0]


def test_the_gain_is_that_on_new_data():
    kinds = Kinds(3, 8)
    log, new = kinds.draw(900), kinds.draw(5000)
    found = fit(log, 3)
    gain = (found.model.score(new) - fit(log, 1).model.score(new)) / 20
    error = found.quality["held_out_error_over_single_chain"]
    assert 0 < error < gain / 10
    assert_allclose(found.quality[GAIN], gain, atol=3 * error)


def test_one_fold_of_large_data_gives_the_same_gain():
    log = Kinds(3, 8).draw(6000)
    quality = fit(log, 3).quality
    assert_allclose(quality[GAIN], quality["gain_per_event"], rtol=0.1)


def test_a_personal_model_is_not_told_to_be_personal():
    found = fit(simulate("habits", 8, 100, 0), 2, by="user", personal=True)
    assert "one kind" in found.cautions[0]
    assert "personal=True" not in printed(found)


def test_the_answer_is_the_same_after_saving(tmp_path):
    clusters().model.save(tmp_path / "model.npz")
    again = tm.Clusters(tm.load(tmp_path / "model.npz"), weeks())
    assert again.quality.equals(clusters().quality)
    assert "On held-out users" in printed(again)


def test_too_little_data_gets_no_verdict():
    found = fit(tm.Sequences([list("abab"), list("acac")] * 12), 2)
    assert "too little data to tell" in printed(found)
    assert found.quality.filter(like="held_out").isna().all()
    assert found.cautions == []


def test_one_cluster_is_compared_but_not_cautioned():
    found = fit(simulate("habits", 8, 100, 0), 1)
    assert found.quality["held_out_gain_over_personal_chain"] < 0
    assert "over a single chain" not in printed(found)
    assert found.cautions == []


@pytest.mark.parametrize(
    "params",
    [{"smoothing": 0}, {"end_state": True, "order": 2}, {"covariates": ["young", "x"]}],
)
def test_options_are_refitted(params):
    assert fit(weeks(), **params).quality[GAIN] > 0.05


def test_given_parameters_are_judged_by_their_settings():
    model = clusters().model
    parameters = model.weights_, model.initial_, model.transitions_
    made = tm.MarkovMixture.from_parameters(*parameters, model.states_)
    scored = fit(weeks(), init=parameters, method="em", max_iter=0)
    for found in tm.Clusters(made, weeks()), scored:
        assert found.quality[GAIN] == clusters().quality[GAIN]


def test_new_data_need_not_suit_the_forbidden_moves_or_the_covariates():
    rows = [list("abcabcabc"), list("acbacbacb")] * 40
    data = tm.Sequences(rows, attributes={"x": np.arange(80) % 3})
    model = fit(data, 2, forbidden=[("a", "a")], covariates=["x"]).model
    new = tm.Sequences([*rows, list("aa")], attributes={"x": np.ones(81)})
    assert tm.Clusters(model, data).quality[GAIN] > 0.3
    elsewhere = tm.Clusters(model, new)
    assert elsewhere.quality[GAIN] > 0.3
    assert "refitted to these data" in printed(elsewhere)


def test_an_order_past_the_limit_is_left_out():
    log = Kinds(2, 8).draw(60)
    found = fit(log, 2, order=tm._core.StateSpace.highest_order(8, tm._core.Timing(0, 0, 0)))
    assert np.isnan(found.quality["held_out_gain_over_next_order"])
    assert np.isfinite(found.quality[GAIN])
