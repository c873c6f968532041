"""Each table against a plain count."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2_contingency

import trailmix as tm
from planted_results import HOSTILE, check_ins, clusters, fit, hostile, weeks


@pytest.fixture(scope="module")
def rough():
    """Soft memberships, with gaps, weights, an empty sequence and users out of order."""
    rng = np.random.default_rng(1)
    rows = [
        [],
        *(rng.choice(["a", "b", "c", None], rng.integers(1, 7)).tolist() for _ in range(80)),
    ]
    attributes = {"x": rng.normal(size=81)}
    users, weights = rng.integers(9, size=81), rng.uniform(0.5, 3, 81)
    return tm.Sequences(rows, users=users, weights=weights, attributes=attributes)


def masses(found):
    data = found.sequences
    return zip(
        data, np.eye(3)[found.model.predict(data)] * data.effective_weights()[:, None], strict=True
    )


@pytest.mark.filterwarnings("ignore:.*nothing to score")
class TestAgainstCounts:
    @pytest.mark.parametrize("params", [{}, {"covariates": ["x"]}, {"end_state": True}])
    def test_transitions(self, rough, params):
        found = fit(rough, 3, **params)
        counts = defaultdict(lambda: np.zeros(3))
        for row, mass in masses(found):
            for pair in pairwise(row + ["<end>"] * found.model.end_state):
                if None not in pair:
                    counts[pair] += mass
        assert len(found.transitions) == 3 * len(counts)
        at = found.model.states_.index
        for k, row in found.transitions.iterrows():
            assert_allclose(row["count"], counts[row["from"], row["to"]][k], atol=1e-9)
            assert_allclose(row["share"], row["count"] / sum(counts.values())[k])
            expected = found.model.transitions_[k, at(row["from"]), at(row["to"])]
            assert_allclose(row["probability"], expected)
            assert_allclose(found.transition_matrix(k).loc[row["from"], row["to"]], expected)

    def test_sizes_by_sequences_and_by_users(self, rough):
        found = fit(rough, 3)
        p, w = found.model.predict_proba(rough), rough.weights
        each = [np.average(p[rough.users == u], 0, w[rough.users == u]) for u in range(9)]
        assert_allclose(found.user_memberships[["p_0", "p_1", "p_2"]], each)
        assert_allclose(found.sizes["model_user_share"], np.mean(each, axis=0))
        assert_allclose(found.sizes["user_share"], np.bincount(np.argmax(each, 1), None, 3) / 9)
        assert_allclose(found.sizes["model_share"], np.average(p, 0, w))
        table = found.memberships.eval("mass = weight * count").eval("events = mass * n_events")
        sums = table.groupby("cluster")[["count", "mass", "events"]].sum()
        assert_allclose(table["mass"], w / w.mean())
        assert_allclose(found.sizes["assigned"], sums["count"])
        assert_allclose(found.sizes["share"], sums["mass"] / sums["mass"].sum())
        assert_allclose(found.sizes["mean_length"], sums["events"] / sums["mass"])
        assert (found.memberships["cluster"] == found.model.predict(rough)).all()

    def test_steps_and_flows(self, rough):
        found = fit(rough, 3)
        at, moves, size = defaultdict(float), defaultdict(float), 0
        for row, mass in masses(found):
            size += mass
            for step, state in enumerate(row[:4], 1):
                at[step, state] += mass
            for step, pair in enumerate(pairwise(row[:4]), 1):
                if None not in pair:
                    moves[step, *pair] += mass
        table, flows = found.shares_by_step(4), found.flows(4)
        for step, state in (key for key in at if key[1]):
            assert_allclose(table.xs(step, level="step")[state], at[step, state] / size)
        assert_allclose(flows.groupby("cluster")["share"].sum(), sum(moves.values()) / size)
        for k, (step, source, target, share) in flows.iterrows():
            assert_allclose(share, (moves[step, source, target] / size)[k])


def test_second_order_transitions_name_their_whole_context():
    table = fit(tm.Sequences([list("abc"), list("abc"), list("bbc")]), 1, order=2).transitions
    counts = table.set_index(["from", "to"])["count"].to_dict()
    expected = {("<start> → a", "b"): 2, ("<start> → b", "b"): 1, ("a → b", "c"): 2}
    assert counts == pytest.approx(expected | {("b → b", "c"): 1})


def test_the_papers_tables():
    found = clusters()
    matrices, states = found.model.transitions_, np.array(found.states)
    assert_allclose(found.initial, found.model.initial_)
    assert_allclose(found.popularity, matrices.sum(axis=1))
    top = states[np.argsort(-matrices.sum(axis=1))[:, :3]]
    assert found.top_states()["state"].tolist() == top.ravel().tolist()
    assert_allclose(found.stationary, np.linalg.matrix_power(matrices, 500)[:, 0], atol=1e-9)
    best = found.top_transitions(1, by="probability")["probability"]
    assert_allclose(best, matrices.max(axis=(1, 2)))
    assert_allclose(
        found.top_transitions(1)["count"], found.transitions["count"].groupby(level=0).max()
    )


def test_the_long_run_forecast_is_that_of_the_users_cluster():
    found = clusters()
    for user, k in found.user_memberships["cluster"].head(8).items():
        forecast = found.long_run_forecast(user)
        assert forecast.to_dict() == found.stationary.loc[k].to_dict()
        assert forecast.is_monotonic_decreasing
    with pytest.raises(ValueError, match="no user 'nobody'; users look like 'user 01'"):
        found.long_run_forecast("nobody")


def test_planted_kinds_are_named_and_their_likeliest_paths_found():
    found = clusters()
    members = found.memberships.merge(check_ins().users, on="user")
    k = members.groupby("kind", observed=True)["cluster"].median().astype(int)
    journeys = found.likeliest_paths(1)["path"].droplevel("rank")
    assert journeys[k["night owls"]] == ("restaurant", "bar", "home", "restaurant")
    assert journeys[k["visitors"]] == ("hotel", "cafe", "museum", "transit")
    assert journeys[k["commuters"]] == ("home", "transit", "office", "restaurant")
    assert "campus" in found.names[k["students"]]
    assert "bar" in found.descriptions[k["night owls"]]


def test_the_likeliest_path_stops_where_its_members_do():
    data = tm.Sequences([list("aaabbbbb")] * 9 + [list("aabbc")])
    assert fit(data, 1).likeliest_paths()["path"].tolist() == [("a", "b")]
    assert fit(data, 1, end_state=True).likeliest_paths()["path"].tolist() == [("a", "b", "<end>")]


def test_a_funnel_is_followed_to_its_end():
    found = fit(tm.Sequences([list("abcdefg")] * 9), 1, end_state=True)
    assert found.likeliest_paths()["path"].tolist() == [(*"abcdefg", "<end>")]


def test_evidence_puts_a_common_difference_before_a_rare_one():
    rows = [list("ababababac")] * 50 + [list("abababxy")] + [list("acacacacab")] * 50
    found = fit(tm.Sequences(rows), 2)
    table = found.distinctive(20).loc[found.model.predict(rows[:1])[0]]
    moves = list(table["from"] + table["to"])
    assert moves[0] == "ba"
    assert moves.index("ab") < moves.index("xy")
    row = table.iloc[moves.index("ab")]
    is_ab = found.transitions["from"] + found.transitions["to"] == "ab"
    cells = found.transitions["count"].groupby(["cluster", is_ab.to_numpy()]).sum().unstack()
    assert_allclose(row["evidence"] ** 2, chi2_contingency(cells, False, "log-likelihood")[0])


def test_groups_that_differ_only_in_order_are_named_by_a_move():
    names = fit(tm.Sequences([list("abc") * 5, list("acb") * 5] * 30), 2).names
    assert all("→" in name for name in names)


def test_examples_and_members_are_real_sequences_of_their_cluster():
    found, best = clusters(), clusters().model.predict(weeks())
    for table, n in ((found.examples(), 3), (found.members(10), 10)):
        assert len(table) == 4 * n
        for (k, _), row in table.iterrows():
            assert best[row["sequence"]] == k
            assert list(row["states"]) == weeks()[row["sequence"]]


def test_words_can_be_replaced():
    found = fit(weeks())
    found.names = {1: "students"}
    found.descriptions = list("abcd")
    assert found.summary.loc[1, ["name", "description"]].tolist() == ["students", "b"]
    assert found.names[0] == clusters().names[0]
    assert "students" in repr(found)
    with pytest.raises(ValueError, match="list of 4"):
        found.names = ["one"]


def test_new_data_is_matched_by_label():
    rows = [["transit", "home", "zoo", "transit"], ["campus", "cafe"]]
    with pytest.warns(UserWarning, match="1 events have states"):
        found = tm.Clusters(clusters().model, rows)
    events = (found.state_shares.T * found.sizes["mean_length"] * found.sizes["share"] * 2).T.sum()
    assert events[events > 0].to_dict() == pytest.approx(
        {"transit": 2, "home": 1, "campus": 1, "cafe": 1}
    )
    assert "too little data to tell" in repr(found).replace("\n", " ")


def test_a_later_fit_leaves_the_tables_alone():
    model = tm.MarkovMixture(2, random_state=0).fit(weeks())
    found, before = tm.Clusters(model, weeks()), model.initial_
    model.fit(weeks()[:50])
    assert_allclose(found.initial, before)


def test_an_end_state_gives_lengths_and_chances_of_reaching_goals():
    moves = [[[0.5, 0.2, 0.3], [0, 0, 1], [0, 0, 1]]]
    model = tm.MarkovMixture.from_parameters([1], [[1, 0, 0]], moves, ["look", "buy", "<end>"])
    found = tm.Clusters(model, model.sample(50, random_state=0), goals=["buy"])
    assert_allclose(found.model_reach, [[0.4]])
    assert_allclose(found.sizes["expected_length"], [2.4])
    buyers = np.mean(["buy" in row for row in found.sequences])
    assert f"Observed: reaches buy {buyers:.0%}" in repr(found)


def test_labels_stay_text_in_a_notebook_and_a_terminal():
    found = fit(hostile(weeks()))
    found.names = [HOSTILE[0], "\x1b[2J", "a", "b"]
    assert "<script>" not in found._repr_html_()
    assert "&lt;script&gt;" in found._repr_html_()
    assert "\x1b" not in repr(found)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: tm.Clusters(tm.MarkovMixture(), weeks()), "not fitted"),
        (lambda c: tm.Clusters(weeks(), c.model), "must be a MarkovMixture"),
        (lambda c: tm.Clusters(c.model, [["x", "y"]]), "none of the model's states"),
        (lambda c: tm.Clusters(c.model, weeks(), goals=["zoo"]), "in goals, 'zoo' is not"),
        (lambda c: tm.Clusters(c.model, [["bar"]]).user_memberships, "no users"),
        (lambda c: c.model_reach, "end_state=True"),
        (lambda c: c.coefficients, "without covariates"),
        (lambda c: c.transition_matrix(4), "from 0 to 3"),
        (lambda c: c.transition_matrix(0, ["zoo"]), "'zoo' is not one of the states"),
        (lambda c: c.top_transitions(by="size"), "by must be one of"),
        (lambda c: c.bootstrap(1), "at least 2"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(clusters())
