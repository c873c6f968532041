"""Reach and funnels against a walk through each sequence."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import trailmix as tm
from planted_results import clusters, fit, weeks

STEPS = ["a", "b", "a"]
HOUR = np.timedelta64(1, "h")


@pytest.fixture(scope="module")
def found():
    rng = np.random.default_rng(0)
    rows = [[*rng.choice(["a", "b", "c", None], rng.integers(9)), "c"] for _ in range(200)]
    rows = [row[::-1] for row in rows]
    start = np.datetime64("2024-01-01T00")
    times = [start + HOUR * np.cumsum(rng.integers(1, 50, len(row))) for row in rows]
    data = tm.Sequences(
        rows, users=rng.integers(40, size=200), counts=rng.integers(1, 4, 200), times=times,
        attributes={"shop": rng.choice(["north", "south"], 200)},
    )  # fmt: skip
    model = fit(data, 2, smoothing=1).model
    return tm.Clusters(model, data, goals=["b"], funnel=STEPS, funnel_by="shop")


def walked(found, steps):
    """A row for each copy of a sequence, with the hours that it took to each step."""
    data, rows = found.sequences, []
    for i, states in enumerate(data):
        times, hours = data.times[data.offsets[i] : data.offsets[i + 1]], []
        for state, time in zip(states, times, strict=True):
            if len(hours) < len(steps) and state == steps[len(hours)]:
                hours.append((time - times[0]) / HOUR)
        last = [state for state in states if state][-1]
        rows.append(dict(enumerate(hours, 1)) | {"missed": len(hours) + 1, "last": last})
    table = found.memberships.join(pd.DataFrame(rows))
    return table.loc[table.index.repeat(table["count"])]


def test_reach_is_what_members_did(found):
    by_cluster = walked(found, ["b"]).groupby("cluster")[1]
    details = found.reach_details.xs("b", level="state")
    assert_allclose(found.reach["b"], by_cluster.count() / by_cluster.size())
    assert_allclose(details["members"], by_cluster.count())
    assert_allclose(details["median_time"] / HOUR, by_cluster.median())
    assert details.eval("low < share < high").all()


@pytest.mark.parametrize("by", [None, "shop"])
def test_a_funnel_takes_its_steps_in_order(found, by):
    table = walked(found, STEPS)
    table["wait"] = table[3] - table[2]
    groups = table.groupby(by or "cluster")
    shares = groups[[1, 2, 3]].count().div(groups.size(), axis=0)
    funnel, details = found.funnel(STEPS, by).sort_index(), found.funnel_details(STEPS, by)
    assert (list(funnel), list(funnel.index)) == (STEPS, list(shares.index))
    assert_allclose(funnel, shares)
    last = details.xs(3, level="step").sort_index()
    assert_allclose(last["share_of_previous"], shares[3] / shares[2])
    assert_allclose(last["median_time"] / HOUR, groups[3].median())
    assert_allclose(last["median_time_from_previous"] / HOUR, groups["wait"].median())

    stops = found.funnel_stops(STEPS, by)
    expected = table[table["missed"] <= 3].groupby([by or "cluster", "missed", "last"]).size()
    assert stops.set_index("last_state", append=True)["members"].to_dict() == expected.to_dict()
    assert_allclose(stops["share"].groupby(level=[0, 1]).sum(), details["lost"].sort_index())


def test_intervals_count_users_and_not_their_repeats():
    def limits(repeats):
        rows = [list("ab"), list("aa")] * 10 * repeats
        found = fit(tm.Sequences(rows, users=list(range(20)) * repeats), 1)
        return found.funnel_details(["b"])[["low", "high"]]

    assert_allclose(limits(30), limits(1))


def test_the_funnel_reaches_the_summary_the_files_and_the_picture(found, tmp_path):
    tm.write_results(found, tmp_path)
    written = pd.read_csv(tmp_path / "funnel.csv")
    shares = found.funnel(by="shop")
    assert_allclose(written["share"], shares.to_numpy().ravel())
    assert f"{shares.iloc[0, 2]:.0%}" in repr(found).partition("Funnel")[2]
    assert "<h2>Funnel</h2>" in (tmp_path / "report.html").read_text()
    bars = tm.plot.funnel(found, by="shop").axes[1].containers[1]
    assert_allclose([bar.get_width() for bar in bars], shares.iloc[1])


def test_a_cluster_with_no_members_states_nothing(tmp_path):
    one = weeks()[clusters().model.predict(weeks()) == 0]
    found = tm.Clusters(clusters().model, one, goals=["bar"], funnel=["home", "bar"])
    assert found.sizes["assigned"].tolist() == [len(one), 0, 0, 0]
    assert found.reach.iloc[1:].isna().all(axis=None)
    assert "No sequence is assigned to clusters 1, 2 and 3." in found.cautions
    tm.write_results(found, tmp_path)
    assert "nan" not in repr(found).lower()
    assert "nan%" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.funnel(), "needs steps"),
        (lambda c: c.funnel([]), "at least one"),
        (lambda c: c.funnel(["bar", "zoo"]), "in steps, 'zoo' is not one of the states"),
        (lambda c: c.funnel(["bar"], by="age"), "no attribute 'age'"),
        (lambda c: tm.Clusters(c.model, weeks(), funnel_by="age"), "needs funnel="),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(clusters())
