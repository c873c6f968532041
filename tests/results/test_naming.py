"""Simulated clusters that differ in one planted way must be named by it."""

import numpy as np
import pytest

from planted_results import fit
from trailmix import Sequences
from trailmix.results import naming
from trailmix.results.tallies import Cells, Members

N = 150
MONDAY = np.datetime64("2024-01-01T00:00:00")


def names(*kinds):
    """Each kind is a cluster of N sequences, which are random but for what its dict sets."""
    rng, rows, times = np.random.default_rng(0), [], []
    for kind in kinds:
        for _ in range(N):
            row = kind.get("opening", []) + rng.choice(["a", "b"], kind.get("n", 8)).tolist()
            row += kind.get("closing", [])
            start = 3600 * (24 * kind.get("day", 0) + kind.get("hour", 12) + rng.normal())
            seconds = start + np.cumsum(rng.exponential(kind.get("wait", 60), len(row)))
            rows.append(row)
            times.append(MONDAY + seconds.astype("timedelta64[s]"))
    data = Sequences(rows, times=times)
    space = fit(data, 1)._parameters.space
    members = Members(data, space, np.eye(len(kinds)).repeat(N, axis=0))
    return naming.suggest(members, Cells.of(members, space, 1))[0]


@pytest.mark.parametrize(
    ("kinds", "words"),
    [
        ([{"n": 4}, {"n": 12}, {"n": 40}], ["short (4 events)", "medium", "long (40 events)"]),
        ([{"wait": 5}, {"wait": 300}], ["fast", "slow"]),
        ([{"hour": 8}, {"hour": 21}], ["mornings", "evenings"]),
        ([{"day": 2}, {"day": 6}], ["weekdays", "weekends"]),
        ([{"opening": ["a"]}, {"opening": ["b"]}], ["starting with a", "starting with b"]),
        (
            [{"opening": [*"abca"], "closing": [*"bababa"]}, {"opening": [*"ababababca"]}],
            ["c early (step 3)", "c late (step 9)"],
        ),
    ],
)
def test_the_planted_difference_is_in_the_names(kinds, words):
    for name, word in zip(names(*kinds), words, strict=True):
        assert word in name


def test_two_clusters_that_stand_out_alike_are_told_from_each_other():
    first, second, _ = names({"closing": [*"xyz" * 4]}, {"closing": [*"xzy" * 4]}, *[{"n": 200}])
    assert "→" in first
    assert "→" in second
    assert first != second


def test_clusters_that_do_not_differ_are_given_no_difference():
    assert all(set(name) <= set("ab, (23)") for name in names({}, {}, {}))
