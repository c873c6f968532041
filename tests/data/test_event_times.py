"""Events keep their times."""

import pickle
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import trailmix as tm

LOG = {"user": "user", "time": "time", "state": "state"}


def shown(times):
    return np.datetime_as_string(times, "m").tolist()


def read(times, **options):
    frame = pd.DataFrame({"user": "u", "time": times, "state": "a", "east": 60})
    return tm.read_events(frame, **LOG, **options)


@pytest.mark.parametrize("cut", [{}, {"period": "week"}, {"gap": "9h"}, {"session": "visit"}])
def test_times_stay_with_their_events(cut):
    """Each state is the hour of its own event, so a time that strays is seen."""
    rng = np.random.default_rng(0)
    utc = pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 10**6, 600), "s")
    east = rng.choice([-600, 0, 330], 600)
    hour = (utc + pd.to_timedelta(east, "min")).hour
    columns = {"user": rng.integers(0, 9, 600), "visit": rng.integers(0, 3, 600), "east": east}
    frame = pd.DataFrame(columns | {"time": utc, "state": hour})
    data = tm.read_events(frame, **LOG, **cut, utc=True, offset="east", collapse_repeats=True)
    assert data.left_out["repeats of the step before"]
    assert np.isin(data.times, utc.to_numpy()).all()
    parts = [data, data[::-2], data[[3, 3, 1]], data.filter(3), data[:0], *data.split(0.3, 0)]
    parts += [data.balance_users("sample", 0), pickle.loads(pickle.dumps(data))]
    for part in parts:
        table = part.to_frame()
        assert table["local_time"].dt.hour.tolist() == table["state"].tolist()
        assert np.array_equal(table["time"], part.times)
        assert not part.times.flags.writeable


@pytest.mark.parametrize("cut", [{}, {"period": "day"}])
@pytest.mark.parametrize(
    ("written", "options", "instant", "local"),
    [
        ("2024-07-01 12:00", {}, "12:00", "12:00"),
        ("2024-07-01 12:00", {"tz": "Europe/Paris"}, "10:00", "12:00"),
        ("2024-07-01 12:00", {"tz": "Europe/Paris", "utc": True}, "12:00", "14:00"),
        ("2024-07-01T12:00Z", {}, "12:00", "12:00"),
        ("2024-07-01T12:00Z", {"offset": "east"}, "12:00", "13:00"),
        ("2024-07-01 12:00-03:30", {}, "15:30", "12:00"),
        ("2024-07-01 12:00-00:30", {}, "12:30", "12:00"),
        ("2024-07-01 12:00+05:45", {}, "06:15", "12:00"),
        ("01/Jul/2024:12:00:00 -0700", {}, "19:00", "12:00"),
        (pd.Timestamp("2024-07-01 12:00", tz="Asia/Tokyo"), {}, "03:00", "12:00"),
        *[(1719835200 * 1000**i, {"tz": "Asia/Tokyo"}, "12:00", "21:00") for i in range(4)],
    ],
)
def test_instants_and_local_times(written, options, instant, local, cut):
    data = read([written], **options, **cut)
    assert shown(data.times) == [f"2024-07-01T{instant}"]
    assert shown(data.local_times) == [f"2024-07-01T{local}"]


def test_each_row_keeps_the_offset_that_it_was_written_with():
    endings = ["-00:30", "+00:30", "-01:30", "+09:00", "Z"]
    data = read([f"2024-07-0{day}T12:00:00{end}" for day, end in enumerate(endings, 1)])
    assert [time[11:] for time in shown(data.local_times)] == ["12:00"] * 5
    assert [time[11:] for time in shown(data.times)] == [
        "12:30",
        "11:30",
        "13:30",
        "03:00",
        "12:00",
    ]


def test_durations_are_true_across_a_change_of_the_clocks():
    data = read(["2024-03-31 01:30", "2024-03-31 03:30"], tz="Europe/Paris")
    assert np.diff(data.times) == np.timedelta64(1, "h")


@pytest.mark.parametrize("written", [[1, 2], ["09:00", "10:00"], ["201210091450"]])
def test_what_has_no_sure_date_gives_no_times(written):
    data = read(written)
    assert (data.times, data.local_times) == (None, None)
    assert "time" not in data.to_frame()


def test_times_from_lists():
    rows, noon = [["a", None], [], ["b"]], datetime(2024, 7, 1, 12, tzinfo=ZoneInfo("Asia/Tokyo"))
    data = tm.Sequences(rows, times=[[noon, None], [], [noon]])
    assert shown(data.times) == ["2024-07-01T03:00", "NaT", "2024-07-01T03:00"]
    assert shown(data.local_times) == ["2024-07-01T12:00", "NaT", "2024-07-01T12:00"]
    texts = [["2024-07-02", "2024-07-02 10:30"], [], ["2024-07-01"]]
    expected = ["2024-07-02T00:00", "2024-07-02T10:30", "2024-07-01T00:00"]
    for times in (texts, [np.array(row, "M8[ns]") for row in texts]):
        data = tm.Sequences(rows, times=times)
        assert shown(data.times) == shown(data.local_times) == expected
    again = tm.Sequences.from_codes(data.codes, data.offsets, data.states, times=data.times)
    assert shown(again[2:].times) == expected[2:]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([["2024-07-01"]], "2 labels, but 1 times"),
        ([], "1 sequences, but times has 0"),
        (["2024-07-01", "2024-07-02"], "list of lists"),
        ([[1, 2]], "not integer values"),
        ([["01/02/2024", "02/02/2024"]], "text such as"),
        ([["2024-07-01", None]], "step 1 of sequence 0 has no time"),
        ([["2024-07-02", "2024-07-01"]], "step 1 of sequence 0 is earlier"),
    ],
)
def test_bad_times_are_refused(times, message):
    with pytest.raises(ValueError, match=message):
        tm.Sequences([["a", "b"]], times=times)
