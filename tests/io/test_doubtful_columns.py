"""Columns whose type or order hides what they hold are read rightly, or refused by their line."""

import numpy as np
import pandas as pd
import pytest

import trailmix as tm

COLUMNS = {"user": "u", "time": "t", "state": "e"}
ROUNDED = [1.71801e12, 1.71801e12, 1.71802e12]


def log(times):
    return pd.DataFrame({"u": 1, "t": times, "e": [chr(97 + i) for i in range(len(times))]})


def saved(tmp_path, text):
    path = tmp_path / "log.csv"
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    "times",
    [
        [1, 2, 3],
        pd.array([1, 2, 3], "Int64"),
        pd.date_range("2024", periods=3),
        pd.date_range("2024", periods=3, tz="Asia/Tokyo"),
        pd.to_timedelta([1, 2, 3], "min"),
    ],
)
def test_a_reversed_view_is_read(times):
    assert list(tm.read_events(log(times)[::-1], **COLUMNS)) == [["a", "b", "c"]]


@pytest.mark.parametrize("kind", ["m8[s]", "m8[ns]", "duration[ms][pyarrow]"])
@pytest.mark.parametrize("last", [100, 3000])
@pytest.mark.parametrize("gap", ["30min", 1800])
def test_pandas_durations_take_a_gap_in_words_or_seconds(kind, last, gap):
    frame = log(pd.to_timedelta([0, 10, last], "min").astype(kind))
    assert list(tm.read_events(frame, gap=gap, **COLUMNS)) == [["a", "b"], ["c"]]


def test_a_wide_table_refuses_rounded_ids(tmp_path):
    path = saved(tmp_path, "id,first,second,w\n12,a,b,1\n1.7E+12,b,a,1\n")
    with pytest.raises(ValueError, match=r"line 3: '1\.7E\+12' has been rounded"):
        tm.read_wide(path, ["first", "second"], user="id", weights="w")


@pytest.mark.parametrize("times", [ROUNDED, np.float32([1718012345, 1718012346])])
def test_rounded_floats_are_refused_as_times(times):
    with pytest.raises(ValueError, match=r"row 1: .* has been rounded"):
        tm.read_events(log(times), **COLUMNS)


def test_a_workbook_of_rounded_times_is_refused(tmp_path):
    log(ROUNDED).to_excel(tmp_path / "log.xlsx", index=False)
    with pytest.raises(ValueError, match=r"line 2: .* has been rounded"):
        tm.read_events(tmp_path / "log.xlsx", **COLUMNS)


@pytest.mark.parametrize(
    "times", [ROUNDED[1:], [*ROUNDED, 1718020000001.0], np.int64(ROUNDED), [1.7e9, 1.7e9]]
)
def test_times_that_may_just_be_round_are_read(times):
    assert tm.read_events(log(times), **COLUMNS).lengths.tolist() == [len(times)]


def test_a_doubtful_comma_is_refused_by_its_line(tmp_path):
    path = saved(tmp_path, 'u,t,e,w\n1,1,a,3\n2,1,b,"1,200"\n')
    with pytest.raises(ValueError, match="line 3: '1,200' has a comma"):
        tm.read_events(path, weights="w", **COLUMNS)
    with pytest.raises(ValueError, match="line 3: '1,200' has a comma"):
        tm.read_wide(path, ["t", "e"], attributes=["w"])


@pytest.mark.parametrize("rows", ["1,2,a\nx,4,b", "Jan,Feb,a", "01/02/2001,03/04/2002,a"])
def test_spells_advise_only_their_own_arguments(tmp_path, rows):
    path = saved(tmp_path, f"from,to,e\n{rows}\n")
    with pytest.raises(ValueError, match=r"line \d: .* or for dates use read_days$"):
        tm.read_spells(path, start="from", end="to", state="e")


@pytest.mark.parametrize("read", [tm.read_events, tm.read_days])
@pytest.mark.parametrize("n_days", [2, 5])
@pytest.mark.parametrize("direction", [1, -1])
def test_clock_times_of_several_days_are_refused(read, n_days, direction):
    frame = log(["08:00", "13:00", "20:00"] * n_days)[::direction]
    with pytest.raises(ValueError, match=r"row 4: .* fill several days"):
        read(frame, **COLUMNS)


def test_clock_times_of_one_day_each_are_read():
    days = log(["08:00", "13:00", "20:00"] * 3).assign(day=np.repeat([1, 2, 3], 3))
    assert len(tm.read_events(days, session="day", **COLUMNS)) == 3
    hours = log([f"{hour:02}:00" for hour in range(24)])
    shuffled = hours.sample(frac=1, random_state=0)
    assert list(tm.read_events(shuffled, **COLUMNS)) == [hours["e"].tolist()]


def test_weeplaces_skips_lines(tmp_path):
    header = "userid,datetime,city,category\n"
    path = saved(tmp_path, header * 2 + "ann,2010-01-04T10:00:00,Rome,Food\n")
    weeks = tm.read_weeplaces(path, city="Rome", tz="UTC", min_length=1, min_user_events=1, skip=1)
    assert list(weeks) == [["Food"]]
    assert not weeks.left_out
