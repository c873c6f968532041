"""Journeys against a plain count of how sequences begin."""

from itertools import groupby

import numpy as np
import pytest

import trailmix as tm
from planted_results import clusters, fit


def collapsed(row):
    return (*(state for state, _ in groupby(s for s in row if s is not None)), "<end>")


def rough():
    rng = np.random.default_rng(0)
    rows = [rng.choice(["a", "b", "c", None], rng.integers(5)).tolist() for _ in range(300)]
    weights, counts = rng.uniform(0.1, 3, 300), rng.integers(1, 4, 300)
    return fit(tm.Sequences(rows, weights=weights, counts=counts), 3, smoothing=1)


@pytest.mark.filterwarnings("ignore:.*nothing to score")
@pytest.mark.parametrize("make", [rough, clusters])
def test_members_are_the_sequences_that_begin_so(make):
    found = make()
    data, cluster = found.sequences, found.memberships["cluster"].to_numpy()
    whole, weights = [collapsed(row) for row in data], data.weights * data.counts
    table = found.journeys(5)
    assert set(table.index.get_level_values(0)) == set(cluster)
    times_taken = np.zeros(len(data))
    for (k, _), row in table.iterrows():
        takes = np.array([path[: len(row.journey)] == row.journey for path in whole])
        own = cluster == k
        assert row.members == data.counts[takes & own].sum() > 0
        assert row.share == pytest.approx(np.average(takes[own], weights=weights[own]))
        assert row.share_elsewhere == pytest.approx(np.average(takes[~own], weights=weights[~own]))
        assert row.share >= row.share_elsewhere
        times_taken += takes & own
    assert times_taken.max() == 1


@pytest.mark.parametrize("end_state", [False, True])
def test_a_whole_path_ends_in_the_end(end_state):
    found = fit(tm.Sequences([list("aaabbbbb")] * 9 + [list("aabbc")]), 1, end_state=end_state)
    assert found.journeys().iloc[:, :2].to_numpy().tolist() == [[("a", "b", "<end>"), 9]]
    assert found.journeys(length=1).iloc[:, :2].to_numpy().tolist() == [[("a",), 10]]


def test_a_shared_opening_is_followed_until_the_clusters_part():
    rows = [list(f"abcd{loop * 2}{last}") for loop in ("xyz", "xzy") for last in "pq"] * 20
    best = fit(tm.Sequences(rows), 2).journeys(1)
    assert {"".join(journey) for journey in best["journey"]} == {"abcdxyzxyz", "abcdxzyxzy"}
    assert best["share"].tolist() == [1, 1]


def test_a_state_that_the_model_lacks_stays_in_the_journey():
    model = fit(tm.Sequences([list("ab")] * 5), 1).model
    with pytest.warns(UserWarning, match="events have states"):
        found = tm.Clusters(model, [list("azb")] * 5, goals=["z"])
    assert found.journeys()["journey"].tolist() == [("a", "z", "b", "<end>")]
    assert found.reach.loc[0, "z"] == 1


def test_an_unfinished_sequence_has_not_ended():
    found = fit(tm.Sequences([list("ab")] * 10 + [list("c")], unfinished=np.arange(11) < 2), 1)
    assert found.journeys(1).iloc[0, :2].tolist() == [("a", "b", "<end>"), 8]
    assert found.funnel_stops(["a", "c"]).loc[(0, 2), "unfinished"] == 2
