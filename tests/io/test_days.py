import numpy as np
import pandas as pd
import pytest

from shorthand import dates, days, drawn


@pytest.fixture
def stays(log):
    """Days of hourly slots from (start, end, state), with times in 2020."""

    def read(*rows, **options):
        lines = [f"x,2020-{start},{end and '2020-' + end},{state}" for start, end, state in rows]
        path = log(*lines, header="user,time,end,state")
        return days(path, **{"end": "end", "slot": "1h"} | options)

    return read


def test_a_point_event_holds_until_the_next_or_for_a_limited_time(log):
    path = log("x,2020-01-01 01:00,a", "x,2020-01-01 02:00,b", "y,2020-01-05 23:00,c")
    sequences = days(path, slot="1h", hold="3h")
    assert drawn(sequences) == [".abbb" + "." * 19, "." * 23 + "c", "cc" + "." * 22]
    assert sequences.users.tolist() == ["x", "y", "y"]
    assert dates(sequences) == ["2020-01-01", "2020-01-05", "2020-01-06"]
    assert days(path).lengths.tolist() == [48] * 3


def test_a_stay_over_midnight_fills_both_days(stays):
    sequences = stays(("01-01 22:00", "01-02 08:30", "home"), slot="30min")
    assert drawn(sequences) == ["." * 44 + "h" * 4, "h" * 17 + "." * 31]


def test_a_stay_of_no_length_at_midnight(stays):
    assert drawn(stays(("01-02 00:00", "01-02 00:00", "a"))) == ["a" + "." * 23]


def test_a_stay_that_ends_at_midnight_makes_no_next_day(stays):
    assert drawn(stays(("01-01 23:00", "01-02 00:00", "a"))) == ["." * 23 + "a"]


def test_the_later_start_takes_over_and_then_gives_back(stays):
    sequences = stays(
        ("01-01 00:00", "01-01 06:00", "a"),
        ("01-01 01:00", "01-01 03:00", "b"),
        ("01-01 05:00", "", "c"),
    )
    assert drawn(sequences)[0].rstrip(".") == "abbaacc"


def test_a_slot_takes_the_state_that_fills_most_of_it_in_all(stays):
    sequences = stays(
        ("01-01 00:00", "01-01 00:18", "a"),
        ("01-01 00:18", "01-01 00:42", "b"),
        ("01-01 00:42", "01-01 01:00", "a"),
    )
    assert sequences[0][0] == "a"


def test_the_skipped_hour_is_a_gap(stays):
    sequences = stays(("03-29 00:00", "03-30 00:00", "a"), tz="Europe/London")
    assert drawn(sequences) == ["a." + "a" * 22]


def test_the_repeated_hour_shares_its_slot(stays):
    sequences = stays(
        ("10-24 23:00Z", "10-25 00:40Z", "a"),
        ("10-25 00:40Z", "10-25 01:50Z", "b"),
        ("10-25 01:50Z", "10-26 00:00Z", "c"),
        tz="Europe/London",
    )
    assert (drawn(sequences), dates(sequences)) == (["ab" + "c" * 22], ["2020-10-25"])


def test_written_offsets_give_the_wall_clock(stays):
    sequences = stays(("03-29 00:00+00:00", "03-29 05:00+01:00", "a"))
    assert drawn(sequences)[0].rstrip(".") == "aaaaa"


def test_a_day_may_start_later(stays):
    sequences = stays(("01-02 03:00", "01-02 05:00", "a"), day_start=4)
    assert drawn(sequences) == ["." * 23 + "a", "a" + "." * 23]
    assert dates(sequences) == ["2020-01-01", "2020-01-02"]
    assert (sequences.clock.slot, sequences.clock.start) == (60, 240)


def test_a_range_of_dates_clips_a_long_stay(stays):
    sequences = stays(("01-01 12:00", "01-09 00:00", "a"), since="2020-01-03", before="2020-01-04")
    assert (drawn(sequences), dates(sequences)) == (["a" * 24], ["2020-01-03"])


def test_a_range_of_dates_keeps_what_an_earlier_event_holds(log):
    path = log("x,2020-01-01 23:00,a", "x,2020-01-02 05:00,b")
    whole, part = days(path), days(path, since="2020-01-02")
    assert list(part) == list(whole[1:])


def test_a_range_of_dates_follows_the_start_of_the_day(stays):
    options = {"since": "2020-01-03", "before": "2020-01-04", "day_start": 4}
    sequences = stays(("01-01 12:00", "01-09 00:00", "a"), **options)
    assert (drawn(sequences), dates(sequences)) == (["a" * 24], ["2020-01-03"])


def test_channels_and_attributes(log):
    rows = ["x,2020-01-01 00:00,a,wet,1", "x,2020-01-02 00:00,a,dry,2"]
    path = log(*rows, header="user,time,state,sky,mood")
    sequences = days(path, state=["state", "sky"], attributes=["mood"])
    assert [day[0] for day in sequences] == ["a+wet", "a+dry"]
    assert sequences.attributes["mood"].tolist() == [1, 2]


def test_days_agree_with_counting_minutes():
    rng = np.random.default_rng(0)
    starts = np.sort(rng.choice(3 * 1440 - 200, 150, replace=False))
    ends, states = starts + rng.integers(1, 200, 150), rng.integers(3, size=150)
    minutes = np.full(3 * 1440, -1)
    for start, end, state in zip(starts, ends, states, strict=True):
        minutes[start:end] = state
    frame = pd.DataFrame({"time": starts.view("M8[m]"), "end": ends.view("M8[m]"), "state": states})
    sequences = days(frame.sample(frac=1, random_state=0), user=None, end="end")
    filled = (minutes.reshape(-1, 30, 1) == np.arange(3)).sum(axis=1)
    assert np.array_equal(sequences.codes < 0, filled.max(axis=1) == 0)
    assert np.array_equal(filled[np.arange(144), sequences.codes], filled.max(axis=1))


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        (("01-02 00:00", "01-01 00:00", "a"), {}, "line 2: .* is an end before its start"),
        (("01-02 00:00Z", "01-03 00:00", "a"), {}, "both have offsets, or neither"),
        (("01-02 00:00", "", "a"), {"slot": "7min"}, "slot must divide 24 hours"),
        (("01-02 00:00", "", "a"), {"slot": 30}, "slot must be a duration"),
        (("01-02 00:00", "", "a"), {"day_start": 24}, "day_start must be an hour"),
    ],
)
def test_bad_input_is_named(stays, row, options, message):
    with pytest.raises(ValueError, match=message):
        stays(row, **options)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_clock_times_make_one_day_for_each_user(log, zone):
    rows = ["x,04:00,10:00,a", "x,10:00,01:00,b", "x,01:00,09:00,c", "y,04:00,04:00,a"]
    path = log(*rows, header="user,time,end,state")
    sequences = days(path, end="end", slot="3h", day_start=4, tz=zone)
    assert drawn(sequences) == ["aabbbbbc", "a" * 8]
    assert not sequences.attributes
    assert sequences.left_out == {"ends past the diary's day (now cut there)": 1}
    assert drawn(days(path, slot="3h", day_start=4, hold="24h")) == ["aabbbbbc", "a" * 8]


def test_several_diary_days_need_their_dates(log):
    path = log(*["x,00:00,12:00,a", "x,12:00,00:00,b"] * 2, header="user,time,end,state")
    with pytest.raises(ValueError, match=r"line 2: .* fill several days"):
        days(path, end="end")


@pytest.mark.parametrize("end", ["to", ["date", "to"]])
@pytest.mark.parametrize("date_at_night", ["2020-01-01", "2020-01-02"])
def test_an_end_past_midnight_is_on_the_next_day(log, end, date_at_night):
    rows = ["x,2020-01-01,04:00,22:00,a", "x,2020-01-01,22:00,01:00,b"]
    path = log(*rows, f"x,{date_at_night},01:00,04:00,c", header="user,date,from,to,state")
    sequences = days(path, time=["date", "from"], end=end, slot="3h", day_start=4)
    assert (drawn(sequences), dates(sequences)) == (["aaaaaabc"], ["2020-01-01"])


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("2020-03-01", "2021-03-01"),
        ("2020-03-01", "2200-03-01"),
        ("2020-03-01", "2020-04-01"),
        ("2002-03-01", "2020-03-01"),
    ],
)
def test_an_interval_with_a_slip_in_its_date_gives_its_line(log, start, end):
    rows = [f"x,2020-03-0{day} 09:00,2020-03-0{day} 17:00,a" for day in range(1, 8)]
    rows.insert(2, f"x,{start} 18:00,{end} 23:00,b")
    path = log(*rows, header="user,time,end,state")
    with pytest.raises(ValueError, match=r"line 4: .* longer than all the others together"):
        days(path, end="end")
    if end < "2200":
        assert len(days(path, end="end", since="2020-03-01", before="2020-03-08")) == 7


def test_long_stays_in_a_short_log_are_read(stays):
    visits = [(f"01-{day} 09:00", f"01-{day} 10:00", "a") for day in (10, 17, 24, 31)]
    assert len(stays(*visits, ("02-01 00:00", "04-01 00:00", "b"))) == 4 + 60
    assert len(stays(*visits, ("01-01 00:00", "02-01 00:00", "b"))) == 31
