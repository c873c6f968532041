"""The order of events that have the same time."""

import numpy as np
import pandas as pd
import pytest

import trailmix as tm
from shorthand import days, drawn, events


def rows(text):
    """Rows from words such as "x1a", which are a user, a minute and a state."""
    return [f"{user},2024-05-01 10:0{minute},{state}" for user, minute, state in text.split()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x3d x2c x2b x1a", ["abcd"]),
        ("x2c x1b x1a y4f y4e y3d", ["abc", "def"]),  # newest first within each user
        ("y3d y3c x2b x2a z1e", ["ab", "cd", "e"]),  # only the whole file shows it
        ("x1a x2b x2c x3d", ["abcd"]),
        ("y3c y3d y4e x1a x1b", ["ab", "cde"]),  # the newest user first, and each oldest first
        ("x3d x1a x2b x2c", ["abcd"]),
        ("x2c x1a x1b y3d y4e", ["abc", "de"]),
        ("x1a x1b x1c", ["abc"]),
    ],
)
def test_ties_are_reversed_only_in_a_file_that_runs_newest_first(log, text, expected):
    path = log(*rows(text))
    assert drawn(events(path)) == drawn(events(pd.read_csv(path))) == expected


def test_rows_that_are_filtered_out_still_show_the_direction(log):
    path = log(*rows("x2z x1b x1a"), "x,,z")
    assert drawn(events(path, where={"state": ["a", "b"]})) == ["ab"]


def test_newest_first_within_each_session(log):
    path = log(
        "x,2,c,1", "x,1,b,1", "x,1,a,1", "x,4,e,2", "x,3,d,2", header="user,time,state,visit"
    )
    assert drawn(events(path, session="visit")) == ["abc", "de"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["x2c x1b x1a", "x3d x3e x4f"], "abcdef"),
        (["x2c x1b x1a", "x3e x3d"], "abcde"),  # a file of one time runs as the others do
        (["x3e x2d x2c", "x2b x1a"], "abcde"),  # pages of one export
        (["x2b x1a", "x3e x2d x2c"], "abcde"),
        (["x2c x2d", "x1a x1b"], "abcd"),
    ],
)
def test_each_file_has_its_own_direction(write, files, expected):
    paths = [
        write("\n".join(["user,time,state", *rows(text)]), f"{i}.csv")
        for i, text in enumerate(files)
    ]
    assert drawn(events(paths)) == [expected]


def test_a_long_log_upside_down_with_a_stray_row():
    rng = np.random.default_rng(0)
    n = 300_000
    frame = pd.DataFrame(
        {"user": rng.integers(50, size=n), "time": np.arange(n) // 99, "state": np.arange(n) % 7}
    )
    frame.loc[n // 2, "time"] = -1
    forward, backward = events(frame), events(frame[::-1].copy(), memory_limit="1MB")
    assert np.array_equal(forward.codes, backward.codes)
    shuffled = frame.sample(frac=1, random_state=0)
    expected = shuffled.sort_values(["user", "time"], kind="stable")["state"]
    assert np.array_equal(events(shuffled).codes, expected)


def test_days_and_places_read_a_file_from_the_bottom_up(log):
    path = log(*rows("x5c x0b x0a"))
    assert days(path, slot="5min")[0][120:122] == ["b", "c"]
    assert "1 tie in time" in repr(days(path))
    stays = tm.name_places(path, time="time", place="state")
    assert stays["place_id"].tolist()[-2:] == ["b", "c"]
    assert days(log(*rows("x0b x0a")), slot="5min", then_by="state")[0][120] == "b"


@pytest.mark.parametrize(
    "keys",
    [
        ("2", "9", "10"),
        ("-10", "-2", "1.5"),
        ("0,25", "0,5", "10"),
        ("9", "10", "NA"),
        ("9", "10", ""),
        ("9007199254740992", "9007199254740993", "9007199254740994"),
        ("9" * 20, "1" + "0" * 20, "1" + "0" * 19 + "1"),
        ("01HA", "01HB", "01J0"),
    ],
)
def test_then_by_breaks_ties(log, keys):
    a, b, c = (f'x,5,{state},"{key}"' for state, key in zip("abc", keys, strict=True))
    last, header = f'x,6,d,"{keys[0]}"', "user,time,state,key"
    for order in ([c, b, a, last], [last, b, a, c]):
        assert drawn(events(log(*order, header=header), then_by="key")) == ["abcd"]


def test_several_columns_and_then_the_file_break_ties(log):
    lines = ["x,2,e,0,0", "x,1,d,2,1", "x,1,c,2,1", "x,1,a,1,9", "x,1,b,2,0"]
    sequences = events(log(*lines, header="user,time,state,page,n"), then_by=["page", "n"])
    assert drawn(sequences) == ["abcde"]
    assert "1 tie in time left to file order, reversed" in repr(sequences)


def test_then_by_needs_times(log):
    with pytest.raises(ValueError, match="then_by= orders rows that have the same time"):
        events(log("x,1,a"), time=None, then_by="time")


def test_the_summary_counts_the_ties_within_sequences(log):
    sequences = events(log(*rows("x1a x1b x1c x2d y2e y2f")))
    for summary in (repr(sequences), repr(sequences.filter(min_length=1))):
        assert "3 ties in time left to file order (" in summary
    assert "file order" not in repr(events(log(*rows("x1a x2b y2c"))))
