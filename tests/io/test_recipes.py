"""New data is read as the first data was."""

import json
import pickle
from datetime import date, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import trailmix as tm
from trailmix.data.recipe import Recipe
from trailmix.io import READERS, options_of, replay

LOG = {"user": "user", "time": "time", "state": "state"}


def saved(sequences):
    recipe = Recipe.from_json(json.loads(json.dumps(sequences.recipe.to_json(), allow_nan=False)))
    assert recipe == sequences.recipe
    return recipe


def assert_same(a, b):
    assert a.states == b.states
    assert a.clock == b.clock
    assert a.recipe == b.recipe
    pd.testing.assert_frame_equal(a.to_frame(), b.to_frame())


def events(states, **columns):
    times = pd.date_range("2024-03-01", periods=len(states), freq="5h", tz="UTC")
    return pd.DataFrame({"user": "ann", "time": times, "state": list(states)} | columns)


def fixes():
    times = pd.date_range("2024-03-04", periods=288, freq="15min", tz="Europe/Paris")
    at_work = (times.hour >= 9) & (times.hour < 17)
    return pd.DataFrame({"time": times, "lat": 48 + 0.1 * at_work, "lon": 2.0, "cell": at_work})


@pytest.mark.parametrize(
    "options",
    [
        {"period": "day", "tz": ZoneInfo("Asia/Tokyo"), "day_start": np.int64(4)},
        {"period": "day", "tz": timezone(-timedelta(hours=3, minutes=30))},
        {"gap": np.timedelta64(6, "h"), "where": {"state": {"a", "b"}}},
        {"gap": timedelta(days=1), "where": {"day": [date(2024, 3, 1), None]}},
        {"state_map": pd.Series({"a": "b", "c": None}), "collapse_repeats": True},
        {"state_map": str.upper, "min_state_count": 3, "attributes": ("day",)},
        {"state": ["state", "day"], "state_map": {date(2024, 3, 1): "first"}},
    ],
)
def test_the_same_log_gives_the_same_sequences(options):
    frame = events("aabcabdab")
    frame["day"] = frame["time"].dt.date
    first = tm.read_events(frame, **LOG | options)
    assert_same(replay(saved(first), frame), first)


def test_every_reader_has_a_recipe(write):
    wide, lines = write("id,a,b\n1,x,y\n2,y,y\n"), write("a;a;b\nb;c\n", "lines.txt")
    checkins = write("userid,datetime,city,category\nu,2010-05-01T10:00:00,Rome,Food\n", "w.csv")
    city = {"city": "Rome", "tz": "Europe/Rome", "min_length": 1, "min_user_events": 1}
    spells = write("from,to,job\n1,2,a\n4,4,b\n", "spells.csv")
    cases = [
        (spells, tm.read_spells(spells, start="from", end="to", state="job")),
        (wide, tm.read_wide(wide, slice("a", None), user="id", collapse_repeats=True)),
        (lines, tm.read_lines(lines, min_state_count=2)),
        (checkins, tm.read_weeplaces(checkins, **city)),
        (events("abc"), tm.read_events(events("abc"), **LOG)),
        (events("abc"), tm.read_days(events("abc"), **LOG, slot="2h")),
        (fixes(), tm.read_days(tm.find_places(fixes(), time="time", lat="lat", lon="lon"))),
        (fixes(), tm.read_days(tm.name_places(fixes(), time="time", place="cell"), slot="1h")),
    ]
    for source, first in cases:
        assert_same(replay(saved(first), source), first)
    assert {name for _, first in cases for name in first.recipe.readers} == set(READERS)
    assert "columns" in options_of("read_wide")
    assert "source" not in options_of("read_wide")


def test_the_recipe_is_carried_along_and_holds_no_ids_or_paths(write):
    paths = [write("state\na\nb\n", f"{name}.csv") for name in ("annabel", "roberto")]
    data = tm.read_events(paths, state="state")
    for part in (data[:1], data.filter(2), data.balance_users(), *data.split(0.5)):
        assert part.recipe == data.recipe
    assert pickle.loads(pickle.dumps(data)).recipe == data.recipe
    text = json.dumps(data.recipe.to_json())
    assert "annabel" not in text
    assert ".csv" not in text
    assert replay(data.recipe, paths[0]).users.tolist() == ["annabel"]
    data.recipe.options["state"] = "changed"
    assert data.recipe.options["state"] == "state"
    assert tm.Sequences([["a"]]).recipe is None


def test_rare_states_are_those_of_the_first_data():
    first = tm.read_events(events("ababc"), **LOG, min_state_count=2, collapse_repeats=True)
    new = replay(saved(first), events("acccdb"))
    assert new[0] == ["a", "other", "b"]
    assert new.recipe == first.recipe
    with pytest.warns(UserWarning, match="min_state_count=3 is used.*min_state_count=2"):
        assert replay(first.recipe, events("acccdb"), min_state_count=3)[0][:2] == ["other", "c"]


def test_integer_states_meet_their_text(log):
    first = tm.read_events(events([1, 2, 1, 2, 3]), **LOG, min_state_count=2)
    assert replay(saved(first), log("u,1,2", "u,2,1.0", "u,3,3"))[0] == [2, 1, "other"]


def test_labels_that_a_function_never_saw_are_reported():
    recipe = saved(tm.read_events(events("ab"), **LOG, state_map=str.upper))
    with pytest.warns(UserWarning, match="never saw 'c'"):
        assert replay(recipe, events("ac"))[0] == ["A", "c"]
    assert replay(recipe, events("ac"), state_map=str.upper)[0] == ["A", "C"]


def test_dates_to_keep_are_not_repeated():
    first = tm.read_events(events("abcdefg"), **LOG, before="2024-03-02")
    assert len(first[0]) == 5
    assert len(replay(saved(first), events("abcdefg"))[0]) == 7
    assert replay(first.recipe, events("abcdefg"), since="2024-03-02")[0] == ["f", "g"]


def test_a_where_function_is_asked_for():
    frame, old = events("abc", age=[70, 20, 80]), {"age": lambda age: age > 60}
    recipe = saved(tm.read_events(frame, **LOG, where=old | {"state": ["a", "b"]}))
    with pytest.raises(ValueError, match=r"where=\{'age': \.\.\.\}"):
        replay(recipe, frame)
    assert list(replay(recipe, frame, where=old)) == [["a"]]
    assert list(replay(recipe, frame, where=old | {"state": ["a", "b"]})) == [["a"]]


def test_a_contradiction_is_obeyed_and_reported():
    frame = events("abcdefg")
    recipe = tm.read_days(frame, **LOG, tz="Asia/Tokyo", slot="1h", day_start=4).recipe
    replay(recipe, frame, slot="60min", day_start="04:00", state=["state"], encoding="utf-8")
    with pytest.warns(UserWarning, match="tz='UTC' is used.*tz='Asia/Tokyo'"):
        new = replay(recipe, frame, tz="UTC")
    assert_same(new, tm.read_days(frame, **LOG, tz="UTC", slot="1h", day_start=4))
    with pytest.raises(ValueError, match="period= does not apply"):
        replay(recipe, frame, period="week")


def test_what_the_first_data_settled_is_kept(log):
    frame = events("ab")
    frame["time"] = frame["time"].dt.tz_convert("America/New_York")
    recipe = saved(tm.read_events(frame, **LOG, period="day"))
    assert str(replay(recipe, log("u,2024-05-02T01:00Z,a")).attributes["date"][0]) == "2024-05-01"
    recipe = saved(tm.read_events(log("u,25/03/2024,a"), **LOG, period="day"))
    for text in ("01/04/2024 10:00", "2024-04-01"):
        assert str(replay(recipe, log(f"u,{text},a")).attributes["date"][0]) == "2024-04-01"


def test_new_data_may_lack_weights_and_attributes(log):
    frame = events("ab", w=2.0, age=30, left=True)
    recipe = tm.read_events(frame, **LOG, weights="w", attributes=["left", "age"]).recipe
    path = log("u,1,a,40", header="user,time,state,age")
    new = replay(recipe, path)
    assert new.weights.tolist() == [1]
    assert list(new.attributes) == ["age"]
    with pytest.raises(ValueError, match="no column 'w'"):
        replay(recipe, path, weights="w")
    with pytest.raises(ValueError, match="no column 'state'"):
        replay(recipe, frame.drop(columns="state"))


def test_edited_stays_are_not_replayed_from_fixes():
    stays = tm.find_places(fixes(), time="time", lat="lat", lon="lon")
    recipe = tm.read_days(stays.copy(), tz="Europe/Paris").recipe
    assert recipe.readers == ("find_places", "read_days")
    with pytest.warns(UserWarning, match="tz="):
        assert replay(recipe, fixes(), tz="UTC")[1].index("work") == 16
    assert tm.read_days(stays.assign(tags=[[]] * len(stays))).recipe.readers == ("read_days",)
    stays.loc[0, "place"] = "hotel"
    edited = tm.read_days(stays)
    with pytest.raises(ValueError, match="had been edited"):
        replay(saved(edited), fixes())
    assert_same(replay(saved(edited), stays), edited)


@pytest.mark.parametrize(
    "change",
    [
        {"reader": "eval"},
        {"reader": 3},
        {"options": []},
        {"options": {}},
        {"options": {"state": "state", "source": "other.csv"}},
        {"options": {"state": {"call": "print"}}},
        {"options": {"state": "state", "where": {"dict": [[[], 1]]}}},
        {"findings": {"states": [[1]]}},
    ],
)
def test_a_damaged_recipe_is_refused(change):
    [step] = tm.read_events(events("ab"), **LOG).recipe.to_json()["steps"]
    with pytest.raises(ValueError, match="recipe"):
        replay(Recipe.from_json({"steps": [step | change]}), events("ab"))
