from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trailmix as tm
from shorthand import contents, dates, drawn, events


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4], [4, 3, 2, 1, 0], [2, 4, 0, 3, 1]])
def test_rows_may_come_in_any_order(log, order):
    rows = ["x,1,a", "y,2,d", "x,9,b", "x,10,c", "y,11,e"]
    sequences = events(log(*(rows[i] for i in order)))
    assert (drawn(sequences), sequences.users.tolist()) == (["abc", "de"], ["x", "y"])


def test_microseconds_count_and_ties_keep_file_order(log):
    ticks = {"d": 2, "e": 3, "b": 2, "c": 2, "a": 1}
    rows = [f"x,2020-01-01 10:00:00.00000{tick},{state}" for state, tick in ticks.items()]
    assert drawn(events(log(*rows))) == ["adbce"]


def test_ties_keep_file_order_across_files_batches_and_threads(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers([50, 3, 9], size=(900_000, 3)), columns=["u", "t", "s"])
    frame[:500_000].to_parquet(tmp_path / "1.parquet", row_group_size=50_000)
    frame[500_000:700_000].to_csv(tmp_path / "2.csv", index=False)
    frame[700_000:].to_csv(tmp_path / "3.csv", index=False)
    expected = frame.sort_values(["u", "t"], kind="stable")["s"]
    for source in (tmp_path, frame):
        assert np.array_equal(tm.read_events(source, user="u", time="t", state="s").codes, expected)


def test_without_times_file_order_holds(log):
    assert drawn(events(log("x,3,c", "y,1,d", "x,1,a"), time=None)) == ["ca", "d"]
    assert drawn(events(log("x,3,c", "y,1,d", "x,1,a"), time=None, user=None)) == ["cda"]


def test_labels_stay_as_written(log):
    users = ["7", "007", "1" * 23, "1" * 22 + "2", "NA"]
    states = ["1.10", "1.1", "yes", "/bin/bash", "NA"]
    sequences = events(log(*(f"{u},1,{s}" for u, s in zip(users, states, strict=True))))
    assert sequences.users.tolist() == users
    assert list(sequences) == [[state] for state in states]


def test_a_user_and_a_session_never_run_together(log):
    path = log("a|b,c,1,x", "a,b|c,2,y", header="user,visit,time,state")
    sequences = events(path, session="visit")
    assert drawn(sequences) == ["y", "x"]
    assert sequences.attributes["session"].tolist() == ["b|c", "c"]


def test_interleaved_sessions_come_in_the_order_of_their_starts(log):
    path = log("x,q,1,a", "x,p,2,c", "x,q,3,b", "y,q,1,d", header="user,visit,time,state")
    assert drawn(events(path, session="visit")) == ["ab", "c", "d"]
    assert drawn(events(path, session="visit", user=None)) == ["c", "adb"]


def test_no_transition_crosses_an_empty_cell(log):
    sequences = events(log("x,1,a", "x,2,", "x,3,b"))
    assert sequences.codes.tolist() == [0, -1, 1]


def test_a_pause_longer_than_the_gap_cuts(log):
    path = log("x,2020-01-01 10:00,a", "x,2020-01-01 10:30,b", "x,2020-01-01 11:00:01,c")
    sequences = events(path, gap="30min")
    assert drawn(sequences) == ["ab", "c"]
    assert dates(sequences, "start")[1].startswith("2020-01-01T11:00:01")
    assert drawn(events(log("x,1,a", "x,3,b", "x,6,c"), gap=2)) == ["ab", "c"]


@pytest.mark.parametrize(
    ("time", "gap", "message"),
    [
        ("2020-01-01", 30, "must be a duration"),
        ("1600000000000", 30, "must be a duration"),
        ("1", "30min", "gap must be a number"),
    ],
)
def test_a_gap_with_an_unclear_unit_is_refused(log, time, gap, message):
    with pytest.raises(ValueError, match=message):
        events(log(f"x,{time},a"), gap=gap)


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.sampled_from("xy"), st.integers(0, 2000), st.sampled_from("abc")), min_size=1
    ),
    st.sampled_from(["America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"]),
    st.sampled_from(["day", "week", "month"]),
)
def test_periods_agree_with_pandas(rows, tz, period):
    frame = pd.DataFrame(rows, columns=["user", "time", "state"])
    frame["time"] = pd.Timestamp("2020-02-20", tz="UTC") + frame["time"] * pd.Timedelta("47min")
    frame["period"] = frame["time"].dt.tz_convert(tz).dt.tz_localize(None)
    frame["period"] = frame["period"].dt.to_period(period[0].upper()).dt.start_time
    groups = frame.sort_values("time", kind="stable").groupby(["user", "period"])["state"]
    sequences = events(frame, period=period, tz=tz)
    assert list(sequences) == [list(states) for _, states in groups]
    assert dates(sequences) == [str(start.date()) for (_, start), _ in groups]


CITIES = ("x,1,a,London,70", "x,2,b,Paris,70.0", "x,3,c,,7", "x,4,d,New\xa0York,007")


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"city": "London"}, "a"),
        ({"city": ["Paris", None]}, "bc"),
        ({"city": "New York"}, "d"),
        ({"age": 70}, "ab"),
        ({"age": 7}, "c"),
        ({"age": lambda age: float(age) < 10, "city": "New York"}, "d"),
    ],
)
def test_where(log, where, expected):
    sequences = events(log(*CITIES, header="user,time,state,city,age"), where=where)
    assert drawn(sequences) == [expected]
    assert sum(sequences.left_out.values()) == 4 - len(expected)


def test_a_filter_that_leaves_nothing_shows_the_values(log):
    with pytest.raises(ValueError, match="4 rows with another city; 'city' holds 'London'"):
        events(log(*CITIES, header="user,time,state,city,age"), where={"city": "london"})


def test_the_range_of_dates_is_local_and_half_open(log):
    path = log("x,2020-01-01 04:59Z,a", "x,2020-01-01 05:00Z,b", "x,2020-01-02 05:00Z,c")
    sequences = events(path, tz="America/New_York", since="2020-01-01", before="2020-01-02")
    assert drawn(sequences) == ["b"]
    assert sequences.left_out == {"rows outside the range of dates": 2}


def test_rows_that_are_left_out_are_printed(log):
    shown = repr(events(log("x,1,a", ",2,b", " ,2,b", "x,,c", "x,NULL,c", "x,NA,c")))
    assert "left out: 2 rows with no user" in shown
    assert "left out: 3 rows with no time" in shown


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"state_map": {"a": "z", 7: "y", "b": None}}, "zz.yccc"),
        ({"state_map": str.upper}, "AAB7CCC"),
        ({"min_state_count": 2}, "aaooccc"),
        ({"collapse_repeats": True}, "ab7c"),
        ({"min_state_count": 3, "collapse_repeats": True}, "oc"),
        ({"state_map": {"b": "a"}, "min_state_count": 3}, "aaaoccc"),
    ],
)
def test_states_are_mapped_then_folded_then_collapsed(log, options, expected):
    path = log(*(f"x,{i},{state}" for i, state in enumerate("aab7ccc")))
    assert drawn(events(path, **options)) == [expected]


@given(st.lists(st.text("ab", min_size=1, max_size=5), min_size=1, max_size=4))
@settings(max_examples=10)
def test_repeats_collapse_only_within_a_sequence(rows):
    frame = pd.DataFrame([(i, s) for i, row in enumerate(rows) for s in row])
    sequences = tm.read_events(frame, user=0, state=1, collapse_repeats=True)
    assert list(sequences) == [[state for state, _ in groupby(row)] for row in rows]


def test_channels_combine_into_the_observed_pairs(log):
    rows = ["x,1,bar,rain", "x,2,bar,sun", "x,3,gym,", "x,4,a+b,c", "x,5,a,b+c", "x,6,bar,rain"]
    sequences = events(log(*rows, header="user,time,state,sky"), state=["state", "sky"])
    assert sequences[0] == ["bar+rain", "bar+sun", None, '"a+b"+c', 'a+"b+c"', "bar+rain"]
    assert len(sequences.states) == 4


def test_attributes_and_weights_are_each_sequences_first_values(log):
    rows = ["x,2,a,30,m,02139,1", "x,1,b,,f,02139,2.5", "y,1,a,NA,,10001,1"]
    path = log(*rows, header="user,time,state,age,sex,zip,w")
    options = {"attributes": ["age", "sex", "zip"], "weights": "w"}
    sequences = events(path, **options)
    np.testing.assert_array_equal(sequences.attributes["age"], [30, np.nan])
    assert sequences.attributes["sex"].tolist() == ["f", None]
    assert sequences.attributes["zip"].tolist() == ["02139", "10001"]
    assert sequences.weights.tolist() == [2.5, 1]
    frame = pd.read_csv(path, dtype={"zip": str})
    assert contents(events(frame, **options)) == contents(sequences)


@pytest.mark.parametrize("cell", ["1234,5", "1.234,5", "1,234.5", "1 234,5", "1.2345e3"])
def test_numbers_in_any_locale(log, cell):
    path = log(f'x,1,a,"{cell}"', header="user,time,state,pay")
    assert events(path, attributes=["pay"]).attributes["pay"].tolist() == [1234.5]


@pytest.mark.parametrize(
    ("cell", "message"),
    [("1,234", "decimals or thousands"), ("-1", "has -1.0"), ("", "has none"), ("a", "has 'a'")],
)
def test_bad_weights(log, cell, message):
    with pytest.raises(ValueError, match=message):
        events(log(f'x,1,a,"{cell}"', header="user,time,state,w"), weights="w")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": "year"}, "period must be one of"),
        ({"period": "day", "time": None}, "need time="),
        ({"gap": "1h", "time": None}, "needs time="),
        ({"tz": "Mars/Olympus"}, "tz must be a time zone"),
        ({"tz": "UTC", "offset": "user"}, "not both"),
        ({"state": None}, "state must name"),
        ({"user": ["user", "time"]}, "must be one column"),
        ({"where": "city = 1"}, "where must be a dict"),
        ({"since": "yesterday"}, "since must be a local date"),
        ({"state_map": {"a": None}}, "has no states in 'state'"),
        ({"memory_limit": "lots"}, "memory_limit must be"),
        ({"encoding": "klingon"}, "encoding must be"),
        ({"time_format": "ISO"}, "time_format must be"),
        ({"time_format": "%d/%M/%Y"}, "%m is the month"),
    ],
)
def test_bad_arguments_are_named(log, options, message):
    with pytest.raises(ValueError, match=message):
        events(log("x,2020-01-01,a"), **options)


def test_a_map_with_text_keys_renames_integers():
    frame = pd.DataFrame({"user": 1, "time": [1, 2], "state": [7, 8]})
    assert events(frame, state_map={"7": "x"})[0] == ["x", 8]
