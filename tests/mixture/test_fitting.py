import warnings
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import trailmix as tm
from mixture_twins import agreement, parameters, planted, small_problems

may_have_spare_clusters = pytest.mark.filterwarnings("ignore:.*fewer clusters")


def assert_sound(model):
    assert np.isfinite(model.log_likelihood_)
    for chances in (model.weights_, model.initial_, model.transitions_):
        assert (chances >= 0).all()
        assert_allclose(chances.sum(axis=-1), 1)


@pytest.mark.filterwarnings("ignore:.*(nothing to score|fewer clusters)")
@given(small_problems(), st.sampled_from([0, 1]), st.sampled_from(["em", "search"]))
def test_the_objective_never_falls(problem, smoothing, method):
    sequences, start = problem
    options = {"smoothing": smoothing, "method": method, "n_init": 1, "max_iter": 40, "tol": 0}
    model = tm.MarkovMixture(len(start[0]), random_state=0, **options).fit(sequences)
    assert (np.diff(model.trace_) > -1e-9).all()
    assert model.log_likelihood_ == pytest.approx(
        model.score_samples(sequences) @ sequences.effective_weights(), abs=1e-8
    )
    assert_sound(model)


def test_planted_clusters_are_recovered_largest_first():
    sequences = planted(5, 8).sample(1500, 40, random_state=0)
    model = tm.MarkovMixture(5, random_state=0).fit(sequences)
    assert agreement(model.predict(sequences), sequences.attributes["cluster"]) > 0.99
    assert (np.diff(model.weights_) <= 0).all()
    assert model.converged_
    assert 1 < model.search_.n_best <= model.search_.n_trials


def test_smoothing_does_not_merge_clusters_on_a_sparse_alphabet():
    _, initial, transitions = parameters(5, 100, concentration=0.05)
    shared = (transitions[:4] + transitions[4]) / 2
    truth = tm.MarkovMixture.from_parameters([0.25] * 4, initial[:4], shared, range(100))
    sequences = truth.sample(500, 15, random_state=0)
    model = tm.MarkovMixture(4, n_init=3, random_state=0).fit(sequences)
    assert agreement(model.predict(sequences), sequences.attributes["cluster"]) > 0.85


def test_large_data_is_searched_through_a_sample():
    truth = planted(4, 10)
    sequences = truth.sample(150_000, 14, random_state=0)
    model = tm.MarkovMixture(4, n_init=8, random_state=0).fit(sequences)
    assert model.log_likelihood_ > truth.score_samples(sequences).sum()
    # The sample settles the matter, so the whole data sees only its best fits, and no random start.
    assert model.search_.n_trials <= 3
    assert model.search_.n_passes < 60


@may_have_spare_clusters
@pytest.mark.parametrize("smoothing", [0, 1])
@pytest.mark.parametrize(
    "rows",
    [
        [list(p) for p in list(permutations(range(9)))[::72_600]],
        [["a", "b", "last"], ["b", "a", "b", "last"], ["a", "a"]],
        [["a"], ["b"], ["a", "b", "a"], ["b", "b"]],
        [["a"], ["b"], ["c"], ["a"]],
        [["a", "a"]],
    ],
    ids=["permutations", "only last", "half single", "all single", "one state"],
)
def test_awkward_data_gives_a_sound_fit(rows, smoothing):
    assert_sound(tm.MarkovMixture(3, smoothing=smoothing, random_state=0).fit(rows))


@may_have_spare_clusters
@pytest.mark.parametrize("k", [2, 5, 10])
def test_data_from_one_chain(k):
    assert_sound(tm.MarkovMixture(k, random_state=0).fit(planted(1, 4).sample(100, 15, 0)))


@pytest.mark.parametrize("smoothing", [0, 1])
def test_more_clusters_than_distinct_sequences_are_named(smoothing):
    with pytest.warns(UserWarning, match=r"cluster \d (is empty|duplicates cluster \d)"):
        model = tm.MarkovMixture(5, smoothing=smoothing, random_state=0).fit(
            [list("abab"), list("bbbb")] * 10
        )
    assert_sound(model)


def test_groups_that_differ_only_in_order():
    rows = [list("abcabcabcabc"), list("acbacbacbacb")] * 15
    found = tm.MarkovMixture(2, random_state=0).fit(rows).predict(rows)
    assert agreement(found, [0, 1] * 15) == 1


@pytest.mark.parametrize(
    ("n", "length", "n_states", "n_init"),
    [(200, 60, 6, 3), (50_000, 14, 12, 1), (8000, 20, 90, 1), (300, 9000, 70, 5)],
    ids=["annealed", "sampled", "large alphabet", "annealed in batches"],
)
def test_the_same_bits_on_any_number_of_threads(n, length, n_states, n_init):
    sequences = planted(3, n_states).sample(n, length, random_state=0)
    fits = [
        tm.MarkovMixture(3, n_init=n_init, n_threads=threads, random_state=5).fit(sequences)
        for threads in (1, 2, 7, 2)
    ]
    for other in fits[1:]:
        assert_array_equal(other.search_.trials, fits[0].search_.trials)
        assert_array_equal(other.transitions_, fits[0].transitions_)
        assert_array_equal(other.predict_proba(sequences), fits[0].predict_proba(sequences))


@pytest.mark.parametrize("method", ["em", "search"])
def test_running_out_of_iterations_is_not_convergence(method):
    sequences = planted(3, 5).sample(500, 5, random_state=0)
    with pytest.warns(UserWarning, match="stopped at max_iter=3 before it converged") as caught:
        model = tm.MarkovMixture(3, method=method, max_iter=3, random_state=0).fit(sequences)
    assert caught[0].filename == __file__
    assert not model.converged_
    assert model.n_iter_ == 3


@pytest.mark.filterwarnings("ignore:the fit stopped at time_limit")
def test_a_time_limit_returns_the_best_so_far():
    sequences = planted(3, 5).sample(500, 8, random_state=0)
    model = tm.MarkovMixture(3, n_init=100_000, time_limit=0.05, random_state=0).fit(sequences)
    assert_sound(model)
    assert model.search_.n_trials < 100_000


def test_restarts_of_plain_em_keep_the_best():
    sequences = planted(4, 5).sample(200, 10, random_state=0)
    model = tm.MarkovMixture(4, method="em", n_init=6, random_state=0).fit(sequences)
    assert len(set(model.search_.trials)) == 6
    assert model.trace_[-1] == model.search_.trials.max()


def test_the_progress_bar(capsys):
    tm.MarkovMixture(2, progress=True).fit(planted(2, 3).sample(50, 30, random_state=0))
    assert "2 clusters" in capsys.readouterr().err


def test_information_criteria():
    sequences = planted(2, 3, concentration=3).sample(400, 30, random_state=0)
    model = tm.MarkovMixture(2, random_state=0).fit(sequences)
    assert model.n_parameters_ == 1 + 2 * (2 + 3 * 2)
    assert model.aic(sequences) == pytest.approx(2 * 17 - 2 * model.log_likelihood_)
    assert model.bic(sequences) == pytest.approx(17 * np.log(400) - 2 * model.log_likelihood_)
    posteriors = model.predict_proba(sequences)
    entropy = -(posteriors * np.log(posteriors)).sum()
    assert model.icl(sequences) == pytest.approx(model.bic(sequences) + 2 * entropy)
    assert model.score(sequences) == pytest.approx(model.log_likelihood_ / 400)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 0}, "n_clusters must be a whole number from 1 to 1,000, not 0"),
        ({"n_clusters": 2.5}, "n_clusters must be"),
        ({"smoothing": -1}, "smoothing must be"),
        ({"method": "best"}, "method must be one of 'search', 'em'"),
        ({"tol": float("nan")}, "tol must be"),
        ({"order": 40}, "order=40 is past the limit of 20"),
        ({"forbidden": zip("a", "a", strict=True)}, "must be lists"),
        ({"by": "user"}, "have no users"),
        ({"n_threads": 0}, "n_threads must be"),
        ({"random_state": "x"}, "random_state must be"),
        ({"init": parameters(2, 2)}, "init has 2 clusters, but n_clusters is 4"),
        ({"init": parameters(4, 3)}, r"initial must have shape \(4, 2\), not \(4, 3\)"),
        ({"init": ([1] * 4, *parameters(4, 2)[1:])}, "weights must sum to 1, not 4"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        tm.MarkovMixture(**options).fit([["a", "b"], ["b", "b"]])


@pytest.mark.parametrize("rows", [[], [[]], [[None, "a"]]])
def test_nothing_to_fit(rows):
    with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match="to fit"):
        tm.MarkovMixture().fit(rows)


@pytest.mark.parametrize("seed", range(3))
def test_the_search_ends_no_lower_than_its_init(seed):
    noise = np.random.default_rng(seed).integers(0, 12, (150, 8)).tolist()
    given = tm.MarkovMixture(3, smoothing=1, method="em", n_init=100, random_state=0).fit(noise)
    searched = tm.MarkovMixture(3, smoothing=1, init=given, n_init=2, random_state=0).fit(noise)
    assert searched.trace_[-1] >= given.trace_[-1] - 1e-6
