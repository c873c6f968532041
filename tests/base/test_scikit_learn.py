"""Both estimators in scikit-learn's tools."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.utils.validation import check_is_fitted

import trailmix as tm

ROWS = [list("abcabcabcabc"), list("acbacbacbacb")] * 12
COUNTED = tm.Sequences(ROWS, users=np.arange(24) % 6, counts=1 + np.arange(24) % 2 * 4)
MODELS = {
    "n_clusters": tm.MarkovMixture(1, n_init=2, random_state=0),
    "n_topics": tm.DNTM(1, 2, n_sweeps=20, random_state=0),
}
each_model = pytest.mark.parametrize(("size", "model"), MODELS.items())


@each_model
@pytest.mark.parametrize("data", [ROWS, COUNTED], ids=["lists", "Sequences"])
def test_a_grid_search_finds_both_kinds(size, model, data):
    search = GridSearchCV(model, {size: [1, 2]}, cv=3, error_score="raise").fit(data)
    assert search.best_params_ == {size: 2}
    assert search.score(data) == clone(model).set_params(**{size: 2}).fit(data).score(data)


@each_model
def test_folds_keep_their_counts(size, model):
    folds = KFold(3).split(ROWS)
    expected = [clone(model).fit(COUNTED[train]).score(COUNTED[test]) for train, test in folds]
    assert_array_equal(cross_val_score(model, COUNTED, cv=3), expected)
    assert not np.allclose(cross_val_score(model, ROWS, cv=3), expected)


def test_folds_keep_their_users():
    model = tm.MarkovMixture(2, by="user", n_init=2, random_state=0)
    scores = cross_val_score(model, COUNTED, groups=COUNTED.groups(), cv=GroupKFold(3))
    assert np.isfinite(scores).all()


@each_model
def test_a_clone_is_not_fitted(size, model):
    fitted = clone(model).fit(ROWS)
    check_is_fitted(fitted)
    with pytest.raises(NotFittedError):
        check_is_fitted(clone(fitted))


@pytest.mark.parametrize("as_arrays", [False, True])
def test_a_clone_starts_from_the_same_init(as_arrays):
    start = tm.MarkovMixture(2, random_state=0).fit(ROWS)
    init = (start.weights_, start.initial_, start.transitions_) if as_arrays else start
    model = tm.MarkovMixture(2, init=init, method="em")
    assert_allclose(clone(model).fit(ROWS).transitions_, model.fit(ROWS).transitions_)
    assert np.isfinite(cross_val_score(model, COUNTED, cv=2, error_score="raise")).all()
