"""The learnt prior, on simulated data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import trailmix as tm
from bench.statistics import priors
from bench.statistics.planted import Kinds
from mixture_twins import agreement, count_tensor
from trailmix.mixture.folds import Folds
from trailmix.mixture.states import StateSpace
from trailmix.mixture.units import Units


def test_clusters_forced_on_one_chain_lose_next_to_nothing():
    assert priors.loss_of_forced_clusters(1, n_states=60, n_sequences=400, n_init=4) > 0.1
    assert priors.loss_of_forced_clusters("auto", n_states=60, n_sequences=400, n_init=4) < 0.01


def test_faint_kinds_survive_and_predict_better_than_under_the_usual_prior():
    kinds = Kinds(3, 50, likeness=35)
    train, test = kinds.draw(600, 1, 15), kinds.draw(2000, 1, 15)
    fixed, learnt = (
        tm.MarkovMixture(3, smoothing=smoothing, random_state=0).fit(train)
        for smoothing in (1, "auto")
    )
    assert learnt.score(test) / 15 > fixed.score(test) / 15 + 0.03
    assert agreement(learnt.predict(test), test.attributes["kind"]) > 0.8
    assert learnt.score_samples(train).sum() == pytest.approx(learnt.log_likelihood_)


def test_only_the_rows_in_which_kinds_differ_are_left_free():
    kinds = Kinds(2, 40, likeness=100)
    kinds.rows[1] = kinds.rows[0]
    kinds.rows[1, 1:9] = Kinds(1, 40, seed=1).rows[0, 1:9]  # they differ after states 0 to 7
    model = tm.MarkovMixture(2, n_init=4, random_state=0).fit(kinds.draw(600, 1, 60))
    smoothing = model.strength_table()["smoothing"]
    assert smoothing.loc[list(range(8))].median() * 4 < smoothing.loc[list(range(8, 40))].median()


def test_the_back_off_is_the_best_on_its_grid(isa):
    """The kernel's curves, against the held-out likelihood in NumPy."""
    kinds = Kinds(1, 12)
    train, test = kinds.draw(40, 1, 20), kinds.draw(4000, 1, 20)
    counts, held_out = count_tensor(train).sum(axis=0), count_tensor(test).sum(axis=0)
    space = StateSpace.of(train.states, 1, False)
    contexts, states = np.indices(counts.shape).reshape(2, -1)
    keys = space.keys(np.column_stack([np.where(contexts, contexts - 1, tm._core.START), states]))
    cells = tm._core.Cells(space.core, keys)

    def table(dense):
        column = np.zeros((len(cells), 1))
        column[np.searchsorted(cells.keys, keys), 0] = dense.ravel()
        return column, np.zeros((0, 1)), np.ones(1)

    rows = tm._core.Contexts(cells, keys[:0])
    learnt = rows.learn_back_off([(table(counts), table(held_out))], False, 1)

    def usual(n):
        return 4 * np.maximum((n > 0).sum(axis=-1), 1) + 32 * ((n > 0) & (n < 3)).sum(axis=-1)

    totals = counts.sum(axis=0)
    e = learnt[0] * usual(totals)
    frequencies = (totals + e / 12) / (totals.sum() + e)
    levels = np.arange(-8, 16)
    b = 2.0 ** levels[:, None, None] * usual(counts)[:, None]
    pooled = (counts + b * frequencies) / (counts.sum(axis=1, keepdims=True) + b)
    best = levels[(held_out * np.log(pooled)).sum(axis=(1, 2)).argmax()]
    assert_allclose(np.log2(learnt[1:]), best, atol=0.5)


def test_the_prior_does_not_depend_on_the_seed():
    log = Kinds(2, 20, likeness=10).draw(200, 1, 20)
    a, b = (tm.MarkovMixture(2, n_init=4, random_state=seed).fit(log) for seed in (0, 1))
    assert a.strength_table().equals(b.strength_table())
    assert a.strength_table()["smoothing"].nunique() > 1


def test_a_number_is_used_as_it_is():
    log = Kinds(2, 20, likeness=10).draw(200, 1, 20)
    table = tm.MarkovMixture(2, smoothing=3, n_init=1).fit(log).strength_table()
    assert_array_equal(table.drop_duplicates(), [[3, 1]])
    with pytest.raises(ValueError, match="'auto' or a number, not 'Auto'"):
        tm.MarkovMixture(smoothing="Auto").fit(log)


def test_folds_are_even_and_keep_users_whole():
    log = Kinds(1, 5).draw(40, 3, 10)
    space = StateSpace.of(log.states, 1, False)
    by_user = Folds.of(Units(log, space), 4, 0, 1).copies
    assert_array_equal(by_user.sum(axis=0), [30] * 4)
    assert_array_equal(by_user[::3], by_user[2::3])

    rows = list(log)
    forwards, backwards = (
        Folds.of(Units(tm.Sequences(each), space), 4, 0, 1).copies for each in (rows, rows[::-1])
    )
    assert_array_equal(forwards.sum(axis=0), [30] * 4)
    once = [rows.count(row) == 1 for row in rows]
    assert (forwards == backwards[::-1])[once].mean() > 0.9  # but for rows with equal counts


def test_491_types_of_place(data_dir):
    file = data_dir / "foursquare_weeks.csv.gz"
    weeks = tm.read_events(file, user="label", session="tid", state="type")
    assert priors.held_out_loss(weeks, 1) < priors.held_out_loss(weeks, 1, smoothing=1) - 0.15
