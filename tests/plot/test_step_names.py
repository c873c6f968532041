"""Pictures and tables keep the order of states, and call steps by their names."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import trailmix as tm

MONTHS = [f"{month:%b %Y}" for month in pd.date_range("2020-01-01", periods=30, freq="MS")]
GRADES = [f"grade {n}" for n in range(14, 0, -1)]  # more than get colours without a choice


@pytest.fixture(scope="module")
def clusters():
    cells = np.random.default_rng(0).choice(GRADES, (40, len(MONTHS)))
    sequences = tm.read_wide(pd.DataFrame(cells, columns=MONTHS), MONTHS, states=GRADES)
    return tm.Clusters(tm.MarkovMixture(1).fit(sequences), sequences)


def test_the_order_reaches_tables_and_colours(clusters):
    assert clusters.model.states_ == GRADES
    assert list(tm.plot.state_colors(clusters)) == GRADES
    assert clusters.shares_by_step(2).columns.tolist()[:14] == GRADES


def test_tables_name_their_steps(clusters):
    labelled = clusters.shares_by_step(31, labelled=True)
    assert labelled.index.get_level_values("label").tolist() == [*MONTHS, "31"]
    assert set(clusters.flows(3)["label"]) == set(MONTHS[:2])
    assert clusters.tables()["steps"]["label"].unique().tolist() == MONTHS


@pytest.mark.parametrize("name", ["shares", "members", "journeys"])
def test_axes_name_their_steps_and_leave_room(clusters, name):
    ax = getattr(tm.plot, name)(clusters).axes[0]
    labels = ax.get_xticklabels()
    assert len(labels) > 1
    assert [label.get_text() for label in labels] == [MONTHS[int(x) - 1] for x in ax.get_xticks()]
    assert not any(
        a.get_window_extent().overlaps(b.get_window_extent()) for a, b in pairwise(labels)
    )
    assert ax.get_xlabel() == ""
