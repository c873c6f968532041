"""Readers keep an order of states, and the names of steps."""

import pandas as pd
import pytest

import trailmix as tm
from trailmix.io import replay

LEVELS = ["low", "middle", "high"]
EVENTS = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=4), "level": [*LEVELS, "gone"]})


def test_listed_states_lead_and_others_follow(tmp_path):
    (tmp_path / "lines.txt").write_text("gone high low middle\n")
    spells = EVENTS.assign(year=range(4))
    for sequences in (
        tm.read_events(EVENTS, state="level", states=LEVELS),
        tm.read_days(EVENTS, time="at", state="level", states=LEVELS),
        tm.read_wide(EVENTS, ["level"], states=LEVELS),
        tm.read_spells(spells, start="year", end="year", state="level", states=LEVELS),
        tm.read_lines(tmp_path / "lines.txt", states=LEVELS),
    ):
        assert sequences.states == [*LEVELS, "gone"]
        assert sequences[:1].ordered


def test_an_absent_state_warns_except_in_new_data():
    with pytest.warns(UserWarning, match="states= lists 'hihg'"):
        assert tm.read_events(EVENTS[:2], state="level", states=["middle", "hihg"]).states == [
            "middle", "low",
        ]  # fmt: skip
    recipe = tm.read_events(EVENTS, state="level", states=LEVELS).recipe
    assert replay(recipe, EVENTS[1:3]).states == ["middle", "high"]


def test_numbers_are_matched_by_their_text():
    numbers = pd.DataFrame({"n": [1, 2, 3]})
    assert tm.read_events(numbers, state="n", states=["3", "1"]).states == [3, 1, 2]


def test_an_ordered_categorical_gives_its_order():
    ordered = pd.DataFrame({"level": pd.Categorical(LEVELS, ["none", *LEVELS], ordered=True)})
    sequences = tm.read_events(ordered, state="level", state_map={"low": "small"})
    assert sequences.states == sequences.recipe.options["states"][1:] == ["small", "middle", "high"]
    assert tm.read_wide(ordered, ["level"]).states == LEVELS
    unordered = ordered.assign(level=ordered["level"].cat.as_unordered())
    assert not tm.read_events(unordered, state="level").ordered


def test_steps_have_the_names_that_the_data_gives():
    wide = pd.DataFrame([["a", "b"], ["a", None]], columns=[1999, 2000])
    assert tm.read_wide(wide, [1999, 2000])[1:].step_labels == ("1999", "2000")
    assert tm.read_wide(wide, [1999, 2000], collapse_repeats=True).step_labels is None
    assert tm.read_wide(wide, [0, 1]).step_labels is None

    spells = pd.DataFrame({"id": [1, 2], "from": [15, 15], "to": [16, 17], "job": ["a", "b"]})
    columns = {"user": "id", "start": "from", "end": "to", "state": "job"}
    assert tm.read_spells(spells, **columns).step_labels == ("15", "16", "17")
    assert tm.read_spells(spells.assign(**{"from": [15, 16]}), **columns).step_labels is None

    days = tm.read_days(EVENTS, time="at", state="level", slot="8h", day_start=4)
    assert days.step_labels == ("04:00", "12:00", "20:00")
    with pytest.raises(ValueError, match="must name all 2 steps"):
        tm.Sequences([["a", "b"]], step_labels=["May"])
