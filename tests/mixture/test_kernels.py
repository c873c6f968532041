"""Each kernel against its NumPy twin, on every instruction set."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

import trailmix as tm
from mixture_twins import count_tensor, e_step, m_step, parameters, planted, small_problems

pytestmark = pytest.mark.filterwarnings("ignore:.*(nothing to score|fewer clusters)")


def assert_one_step_matches(sequences, start):
    counts = count_tensor(sequences)
    after = m_step(counts, e_step(counts, *start)[0] * sequences.effective_weights()[:, None])
    model = tm.MarkovMixture(
        len(start[0]), method="em", init=start, smoothing=0, tol=0, max_iter=1
    ).fit(sequences)
    assert_allclose(model.weights_, after[0], atol=1e-12)
    assert_allclose(model.initial_, after[1], atol=1e-12)
    has_data = after[2].sum(axis=2) > 0.5
    assert_allclose(model.transitions_[has_data], after[2][has_data], atol=1e-12)
    assert_allclose(model.transitions_.sum(axis=2), 1)
    expected = sequences.effective_weights() @ e_step(counts, *after)[1]
    assert_allclose(model.log_likelihood_, expected, rtol=1e-12, atol=1e-11)


@given(small_problems())
def test_forward_likelihood(isa, problem):
    sequences, start = problem
    model = tm.MarkovMixture.from_parameters(*start, sequences.states)
    posteriors, scores = e_step(count_tensor(sequences), *start)
    assert_allclose(model.predict_proba(sequences), posteriors, atol=1e-13)
    assert_allclose(model.score_samples(sequences), scores, atol=1e-12)


@given(small_problems())
def test_counts_statistics_and_m_step(isa, problem):
    assert_one_step_matches(*problem)


@pytest.mark.parametrize(("n", "n_states"), [(9000, 7), (1500, 60)], ids=["tiles", "two sweeps"])
def test_statistics_in_chunks(isa, n, n_states):
    sequences = planted(3, n_states, concentration=2).sample(n, 20, random_state=0)
    assert_one_step_matches(sequences, parameters(5, n_states, seed=1))


def test_the_search_finds_the_best_of_all_hard_assignments(isa):
    sequences = planted(1, 9).sample(11, 150, random_state=1)
    counts = count_tensor(sequences)
    best = -np.inf
    for split in range(1, 2**10):
        members = np.eye(2)[split >> np.arange(11) & 1]
        best = max(best, e_step(counts, *m_step(counts, members))[1].sum())
    model = tm.MarkovMixture(2, smoothing=0, random_state=0).fit(sequences)
    assert model.log_likelihood_ == pytest.approx(best, abs=0.01)


def test_annealing_frees_long_sequences(isa):
    # Each sequence's own counts hold it in place, so EM and the other moves stay near their starts.
    sequences = planted(1, 30).sample(120, 300, random_state=1)
    single = tm.MarkovMixture(1, smoothing=0).fit(sequences).log_likelihood_
    model = tm.MarkovMixture(3, smoothing=0, n_init=2, random_state=0).fit(sequences)
    restarts = tm.MarkovMixture(3, smoothing=0, method="em", n_init=50, random_state=0)
    gain_of_restarts = restarts.fit(sequences).log_likelihood_ - single
    assert model.log_likelihood_ - single > 1.12 * gain_of_restarts  # 1.05 without annealing


def test_long_sequences_beside_single_steps(isa):
    sequences = planted(2, 4).sample(6, [100_000, 1, 100_000, 1, 1, 100_000], random_state=0)
    model = tm.MarkovMixture(2, random_state=0).fit(sequences)
    fitted = model.weights_, model.initial_, model.transitions_
    scores = e_step(count_tensor(sequences), *fitted)[1]
    assert_allclose(model.score_samples(sequences), scores, rtol=1e-10)
    assert model.log_likelihood_ == pytest.approx(scores.sum(), rel=1e-12)
