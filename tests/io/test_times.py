import pandas as pd
import pytest

from shorthand import dates, drawn, events

LONDON = "Europe/London"


@pytest.fixture
def times(log):
    """One user's events a, b, c, ... at these times."""
    return lambda *cells: log(*(f'x,"{t}",{s}' for t, s in zip(cells, "abcdefgh", strict=False)))


@pytest.mark.parametrize(
    ("cell", "time_format"),
    [
        ("2012-10-19 14:50:17", None),
        ("2012-10-19T14:50:17Z", None),
        ("2012-10-19T16:50:17+02:00", None),
        ("2012-10-19 09:50:17-0500", None),
        ("2012-10-19 14:50:17.000000001 UTC", None),
        ("2012/10/19 14:50:17.000", None),
        ("19/10/2012 14:50:17", None),
        ("19.10.2012 14:50:17,0", None),
        ("10/19/2012 2:50:17 PM", None),
        ("October 19, 2012 2:50:17 pm", None),
        ("Fri Oct 19 14:50:17 +0000 2012", None),
        ("19/Oct/2012:07:50:17 -0700", None),
        ("20121019145017", None),
        ("20121019T145017Z", None),
        ("1350658217", None),
        ("1350658217,0", None),
        ("1350658217000", None),
        ("1350658217000000", None),
        ("1350658217000", "ms"),
        ("41201.618252315", "excel"),
        ("12-10-19 14:50:17", "%y-%m-%d %T"),
    ],
)
def test_ways_to_write_one_instant(times, cell, time_format):
    sequences = events(times(cell), gap="1h", tz="UTC", time_format=time_format)
    assert dates(sequences, "start") == ["2012-10-19T14:50:17.000000"]


@pytest.mark.parametrize(
    "cells",
    [
        ("10", "9"),
        ("1.9", "1.10"),
        ("-1", "-2"),
        ("10:00", "9:05:01"),
        ("1600000000123456789", "1600000000123456788"),
        ("2020-01-02 03:04:05", "2020-01-02T03:04:04.5"),
        ("2020-01-02 00:00:01", "2020-01-02"),
        ("1/13/2020 1:00 AM", "1/13/2020 12:05 AM"),
        ("2020-01-02 03:00-08:00", "2020-01-02 04:00+05:30"),
    ],
)
def test_order_is_by_value(times, cells):
    assert drawn(events(times(*cells))) == ["ba"]


def test_ambiguous_dates_ask_for_the_format(times):
    path = times("01/02/2020", "03/01/2020")
    with pytest.raises(ValueError, match=r"ambiguous.*time_format='%d/%m/%Y' or '%m/%d/%Y'"):
        events(path)
    assert drawn(events(path, time_format="%d/%m/%Y")) == ["ba"]
    assert drawn(events(path, time_format="%m/%d/%Y")) == ["ab"]


@pytest.mark.parametrize(("last", "first"), [("13/02/2020", "02-01"), ("02/13/2020", "01-02")])
def test_one_late_date_settles_the_order_of_day_and_month(log, last, first):
    path = log(*["x,01/02/2020,a"] * 5000, f"x,{last},b")
    assert dates(events(path, period="day")) == [f"2020-{first}", "2020-02-13"]


@pytest.mark.parametrize(
    "cells",
    [
        ("13/01/2020", "01/13/2020"),
        ("2020-01-02", "20-01-02"),
        ("2020-01-02", "2020-02-30"),
        ("2020-01-02 10:00", "2020-01-02 10:00+02:00"),
        ("1600000000", "1600000000000"),
        ("1600000000", "0"),
    ],
)
def test_one_format_must_fit_the_whole_column(times, cells):
    with pytest.raises(ValueError, match=r"line 3: '.*' is not a time"):
        events(times(*cells), period="day")


def test_step_numbers_have_no_calendar(times):
    with pytest.raises(ValueError, match="have no date"):
        events(times("1", "2"), period="day")


def test_a_date_column_and_a_clock_column(log):
    path = log("x,2020-01-01,10:00,a", "x,2020-01-01,9:00,b", header="user,date,clock,state")
    for source in (path, pd.read_csv(path, parse_dates=["date"])):
        assert drawn(events(source, time=["date", "clock"])) == ["ba"]


@pytest.mark.parametrize(
    ("utc_times", "day"),
    [
        (("03-28 23:59", "03-29 00:00", "03-29 22:59", "03-29 23:00"), "2020-03-29"),
        (("10-24 22:59", "10-24 23:00", "10-25 23:59", "10-26 00:00"), "2020-10-25"),
    ],
)
def test_days_of_23_and_25_hours(times, utc_times, day):
    sequences = events(times(*(f"2020-{t}" for t in utc_times)), period="day", tz=LONDON, utc=True)
    assert (drawn(sequences), dates(sequences)[1]) == (["a", "bc", "d"], day)


def test_bare_times_are_local_unless_called_utc(times):
    path = times("2020-06-01 23:30")
    assert dates(events(path, period="day", tz=LONDON)) == ["2020-06-01"]
    assert dates(events(path, period="day", tz=LONDON, utc=True)) == ["2020-06-02"]


def test_without_a_zone_the_written_clock_is_local(times):
    path = times(
        "2020-10-25T00:30+01:00",
        "2020-10-25T01:50+01:00",
        "2020-10-25T01:10+00:00",
        "2020-10-25T23:30+00:00",
    )
    assert drawn(events(path, period="day")) == ["abcd"]
    assert drawn(events(path, period="day", tz="UTC")) == ["a", "bcd"]


@pytest.mark.parametrize(
    ("cell", "form"),
    [("20200102T2330-0500", "%Y%m%dT%H%M%z"), ("2020-01-02 23:30 EST", "%Y-%m-%d %H:%M %Z")],
)
def test_the_written_clock_holds_in_a_given_format(times, cell, form):
    assert dates(events(times(cell), period="day", time_format=form)) == ["2020-01-02"]


def test_a_column_of_offsets(log):
    header = "user,time,state,east"
    rows = [
        "x,2020-01-02 01:00Z,a,540",
        "x,2020-01-02 04:00Z,b,-300",
        "x,2020-01-02 06:00Z,c,-05:00",
    ]
    sequences = events(log(*rows, header=header), period="day", offset="east")
    assert (drawn(sequences), dates(sequences)) == (["b", "ac"], ["2020-01-01", "2020-01-02"])
    with pytest.raises(ValueError, match="line 2: '-5' is not an offset from UTC in minutes"):
        events(log("x,2020-01-02 01:00Z,a,-5", header=header), period="day", offset="east")
    with pytest.raises(ValueError, match="pass utc=True"):
        events(log("x,2020-01-02 01:00,a,60", header=header), period="day", offset="east")


@pytest.mark.parametrize(
    ("options", "expected", "first_days"),
    [
        ({}, ["a", "bcd", "e"], ["2020-12-21", "2020-12-28", "2021-01-04"]),
        ({"week_start": "Sunday"}, ["abc", "de"], ["2020-12-27", "2021-01-03"]),
        ({"day_start": "04:00"}, ["ab", "cde"], ["2020-12-21", "2020-12-28"]),
    ],
)
def test_a_week_across_new_year(times, options, expected, first_days):
    path = times("2020-12-27 23:59", "2020-12-28", "2021-01-01", "2021-01-03 23:59", "2021-01-04")
    sequences = events(path, period="week", **options)
    assert (drawn(sequences), dates(sequences)) == (expected, first_days)


def test_weeks_before_1970(times):
    assert dates(events(times("1969-12-28", "1969-12-29"), period="week")) == [
        "1969-12-22",
        "1969-12-29",
    ]


def test_a_pause_is_true_time_when_the_clocks_change(times):
    path = times("2020-03-29 00:50", "2020-03-29 02:10")
    assert drawn(events(path, gap="30min", tz=LONDON)) == ["ab"]
    assert drawn(events(path, gap="30min")) == ["a", "b"]


@pytest.mark.parametrize(
    ("cells", "time_format"),
    [
        (("04:00:00", "21:00:00", "00:30:00", "03:59:59"), None),
        (("4:00 AM", "9:00 PM", "12:30 AM", "3:59 AM"), None),
        (("04:00+02:00", "21:00+02:00", "00:30+02:00", "03:59+02:00"), None),
        (("0400", "2100", "0030", "0359"), "%H%M"),
    ],
)
def test_clock_times_follow_the_start_of_the_day(times, cells, time_format):
    path = times(*cells)
    assert drawn(events(path, time_format=time_format)) == ["cdab"]
    diary = events(path, time_format=time_format, day_start="04:00", gap="4h")
    assert drawn(diary) == ["a", "bcd"]
