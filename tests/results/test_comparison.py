import pytest
from numpy.testing import assert_allclose

import trailmix as tm
from planted_results import clusters, fit, weeks


def test_clusters_are_matched_whatever_their_order_and_their_states_order():
    model, order = clusters().model, [2, 0, 3, 1]
    shuffled = tm.MarkovMixture.from_parameters(
        model.weights_[order],
        model.initial_[order, ::-1],
        model.transitions_[order, ::-1, ::-1],
        model.states_[::-1],
    )
    table = tm.compare({"A": clusters(), "B": tm.Clusters(shuffled, weeks())})
    assert table["B", "cluster"].xs(1, level="rank").tolist() == [1, 3, 0, 2]
    assert table["A", "state"].tolist() == table["B", "state"].tolist()
    assert_allclose(table["B", "similarity"], 1)
    assert_allclose(table["A", "popularity"], clusters().top_states()["popularity"])
    assert_allclose(table["A", "share"].xs(1, level="rank"), clusters().sizes["user_share"])


def test_a_cluster_with_no_partner_has_its_own_group():
    three = fit(weeks()[clusters().model.predict(weeks()) != 1], 3)
    table = tm.compare({"three": three, "four": clusters()}).xs(1, level="rank")
    assert table["four", "cluster"].iloc[-1] == 1
    assert table["three", "cluster"].isna().tolist() == [False, False, False, True]


def test_models_of_other_orders_can_be_compared():
    table = tm.compare(
        {"plain": clusters(), "rich": fit(weeks(), order=2, end_state=True, by="user")}
    )
    assert (table["rich", "similarity"] > 0.95).all()


def test_states_that_only_one_side_has_lower_the_similarity():
    a, b = (fit(tm.Sequences([list(row)]), 1) for row in ("aab", "aac"))
    # Shared: two of three events, and of the start and two moves, the start and a to a.
    assert_allclose(tm.compare({"a": a, "b": b})["b", "similarity"], 2 / 3)


def test_misuse_is_named():
    with pytest.raises(ValueError, match="two or more"):
        tm.compare({"A": clusters()})
    with pytest.raises(TypeError, match="'B' must be a Clusters"):
        tm.compare({"A": clusters(), "B": clusters().model})
    with pytest.raises(ValueError, match="no state in common"):
        tm.compare({"A": clusters(), "B": fit(tm.Sequences([list("xy")]), 1)})
