"""The estimator, as a user meets it."""

import copy
import multiprocessing
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import trailmix as tm
from topics.twins import random_sequences, simulated_days
from trailmix.base.estimator import NotFittedError
from trailmix.topics import training


def fit_blocked(n_threads=2):
    """Large enough for blocks and threads."""
    sequences = random_sequences(3300, 48, "abcdef", gaps=0.05)
    options = {"bands": 4, "n_sweeps": 12, "n_threads": n_threads, "random_state": 0}
    model = tm.DNTM(5, 4, **options).fit(sequences)
    assert training.choose_groups(model.n_ngrams_) == 4
    new = sequences[:500]
    results = model.doc_topic_, model.trace_, model.transform(new), model.score_samples(new)
    return [array.tobytes() for array in results]


@pytest.mark.parametrize("normalization", ["conditional", "joint"])
@pytest.mark.parametrize("n_groups", [1, 4])
def test_planted_routines_are_recovered(isa, normalization, n_groups, monkeypatch):
    monkeypatch.setattr(training, "choose_groups", lambda n_ngrams: n_groups)
    days, truth = simulated_days(noise=0.3)
    model = tm.DNTM(4, normalization=normalization, n_sweeps=40, random_state=0).fit(days)
    table = pd.crosstab(model.doc_topic_.argmax(axis=1), truth.days["routine"].to_numpy())
    assert table.max(axis=1).sum() >= 0.98 * len(days)
    assert table.idxmax(axis=1).nunique() == 4


def test_one_seed_gives_the_same_bits_on_any_number_of_threads():
    assert fit_blocked(1) == fit_blocked(2) == fit_blocked(7) == fit_blocked(2)


def test_two_python_threads_fit_at_once():
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(fit_blocked, [2, 2])
    assert first == second == fit_blocked()


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_pool_after_a_threaded_fit():
    expected = fit_blocked()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fit_blocked).get(60) == expected


def test_ctrl_c_stops_a_long_fit_and_keeps_the_last_one(model, days):
    running = copy.copy(model).set_params(n_sweeps=10**9)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    started = time.process_time()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        running.fit(days)
    assert time.process_time() - started < 1.2
    assert running.doc_topic_ is model.doc_topic_


def test_pickle_deepcopy_and_clone(model, days):
    expected = model.transform(days)
    for other in pickle.loads(pickle.dumps(model)), copy.deepcopy(model), clone(model).fit(days):
        np.testing.assert_array_equal(other.transform(days), expected)
    assert not hasattr(clone(model), "doc_topic_")


def test_what_a_fit_holds(model, days):
    assert model.doc_topic_.shape == (len(days), 4)
    np.testing.assert_allclose(model.doc_topic_.sum(axis=1), 1)
    assert model.labels_[:2] == [(days.states[0], 0), (days.states[0], 1)]
    assert model.labels_[-1] == (None, 7)
    assert model.n_ngrams_ == np.count_nonzero(days.codes.reshape(-1, 48)[:, :41] >= 0)
    assert model.trace_["sweep"].tolist() == [0, 10, 20, 30, 40]
    assert model.trace_["log_joint"][-1] > model.trace_["log_joint"][0]
    assert len(set(model.alpha_)) == 4
    assert len(set(model.beta_)) == 8


def test_fixed_priors_stay_with_their_topics(days):
    alpha, beta = [0.01, 5.0, 0.2], [0.1, 0.2]
    model = tm.DNTM(3, 2, alpha=alpha, beta=beta, learn_priors=False, n_sweeps=20).fit(days)
    assert (model.alpha_.tolist(), model.beta_.tolist()) == (alpha, beta)


@pytest.mark.parametrize(("n_topics", "ngram"), [(1, 1), (1, 48), (1000, 1), (1000, 48), (7, 47)])
def test_the_corners_of_the_range(days, n_topics, ngram):
    model = tm.DNTM(n_topics, ngram, n_sweeps=12, random_state=0).fit(days[:40])
    np.testing.assert_allclose(model.transform(days[40:50]).sum(axis=1), 1)
    assert -30 < model.score(days[40:50]) < 0
    assert model.score(days[:40]) > -np.log(len(days.states))


def test_progress_is_shown_on_request(days, capsys):
    tm.DNTM(2, n_sweeps=2).fit(days)
    assert not capsys.readouterr().err
    tm.DNTM(2, n_sweeps=2, progress=True).fit(days)
    assert "Finding routines" in capsys.readouterr().err


def test_short_sequences_are_reported_and_keep_their_rows():
    sequences = [list("abab"), ["a"], [], list("bbaa")]
    with pytest.warns(UserWarning, match="2 of 4 sequences are shorter than ngram=3"):
        model = tm.DNTM(2, 3, n_sweeps=20, random_state=0).fit(sequences)
    assert model.n_short_ == 2
    np.testing.assert_allclose(model.doc_topic_[1:3], [model.alpha_ / model.alpha_.sum()] * 2)


def test_a_count_of_three_is_three_copies():
    one, two, three = list("aabba"), list("ccabc"), list("bcbcb")
    model = tm.DNTM(2, 2, n_sweeps=20, random_state=0)
    weighted = clone(model).fit(tm.Sequences([one, three, two], counts=[3, 0, 1]))
    model.fit([one, one, one, two])
    np.testing.assert_array_equal(weighted.first_labels(), model.first_labels())
    expected = [model.doc_topic_[:3].mean(axis=0), *model.transform([three]), model.doc_topic_[3]]
    np.testing.assert_allclose(weighted.doc_topic_, expected)
    assert model.score(tm.Sequences([one, two], counts=[3, 1])) == pytest.approx(
        model.score([one, one, one, two])
    )


def test_new_data_is_matched_by_label():
    model = tm.DNTM(2, 2, n_sweeps=20, random_state=0).fit([list("aabbcc"), list("ccbbaa")])
    new = [list("cacac")]  # a subset of the states, in pairs never seen
    scores = {model.score(tm.Sequences(new, states=list(order))) for order in ("abc", "ca", "zac")}
    assert len(scores) == 1
    assert np.isfinite(scores.pop())


def test_a_state_never_seen_is_a_gap_and_is_reported(model, days):
    strange, gapped = (days[0][:10] + [label] * 3 + days[0][13:] for label in ("moon", None))
    for method in model.transform, model.score_samples, model.score:
        with pytest.warns(UserWarning, match="3 events have states that the model never saw"):
            np.testing.assert_array_equal(method([strange]), method([gapped]))


@pytest.mark.parametrize("name", ["transform", "score", "score_samples", "sample", "save"])
def test_methods_before_fit(name):
    with pytest.raises(NotFittedError, match="call fit first"):
        getattr(tm.DNTM(), name)([["a"]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_topics": 0}, "n_topics must be a whole number from 1 to 4,096, not 0"),
        ({"n_topics": 4097}, "n_topics must"),
        ({"ngram": 129}, "ngram must be a whole number from 1 to 128"),
        ({"ngram": 2.0}, "ngram must"),
        ({"ngram": 49}, "the longest has 48 steps"),
        ({"bands": 49}, "bands must be a whole number from 1 to 48"),
        ({"stride": 0}, "stride must"),
        ({"alpha": 0}, "alpha must"),
        ({"alpha": [1, 2]}, r"alpha must be one number, or 20 \(one for each topic\)"),
        ({"beta": np.nan}, "beta must"),
        ({"normalization": "both"}, "'conditional', 'joint'"),
        ({"learn_priors": "no"}, "learn_priors must"),
        ({"n_sweeps": 0}, "n_sweeps must"),
        ({"n_samples": 0}, "n_samples must"),
        ({"n_threads": 0}, "n_threads must"),
        ({"random_state": "x"}, "random_state must"),
    ],
)
def test_bad_arguments(days, options, message):
    with pytest.raises(ValueError, match=message):
        tm.DNTM(**options).fit(days)


@pytest.mark.parametrize(
    ("sequences", "message"),
    [
        ([], "nothing to fit"),
        ([[None, None]], "nothing to fit"),
        ([list("ab"), list("abc")], "bands=2 needs sequences of one length"),
        (tm.Sequences([list("ab")] * 2, weights=[1, 3]), "such as 1 and 3.* pass them as counts="),
        (tm.Sequences([list("ab")], weights=[0]), "every count or weight is 0"),
    ],
)
def test_bad_data(sequences, message):
    with pytest.raises(ValueError, match=message):
        tm.DNTM(2, 2, bands=2).fit(sequences)


def test_bad_uses_of_a_fitted_model(model, days):
    late = tm.read_days(
        simulated_days()[1].log, user="user", time="time", state="place", day_start=4
    )
    for call, message in [
        (lambda: model.transform([days[0][:20]]), "48 steps, but a sequence has 20"),
        (lambda: model.transform(late), "same slot and start"),
        (lambda: model.score([["moon"] * 48]), "none of these states"),
        (lambda: model.score([[None] * 48]), "nothing to score"),
        (lambda: model.score(days, block=0), "block must"),
        (lambda: model.distant_labels(4, 1), "topic must be a whole number from 0 to 3"),
        (lambda: model.distant_labels(0, 8), "distance must be a whole number from 1 to 7"),
        (lambda: model.sample(1, length=5), "length must be 48"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_select_topics_finds_the_planted_number(days):
    choice = tm.select_topics(days, [1, 2, 4], n_sweeps=30, random_state=0)
    assert choice.best.n_topics == 4
    assert len(choice.best.doc_topic_) == len(days)
    assert choice.table["score"].is_monotonic_increasing
    assert choice.table["chosen"].tolist() == [False, False, True]


def test_select_topics_finds_one_in_noise():
    choice = tm.select_topics(random_sequences(200, 24), [1, 4], ngram=3, random_state=0)
    assert choice.best.n_topics == 1
