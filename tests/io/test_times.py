import duckdb
import pandas as pd
import pytest

from shorthand import dates, days, drawn, events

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
        ("10/19/2012 2:50:17\N{NARROW NO-BREAK SPACE}PM", None),
        ("10/19/12, 2:50:17\N{NARROW NO-BREAK SPACE}PM", "%m/%d/%y, %I:%M:%S %p"),
        ("10/19/12, 2:50:17 PM", "%m/%d/%y, %I:%M:%S\N{NO-BREAK SPACE}%p"),
        ("20121019 14:50:17", None),
        ("2012-10-19 145017", None),
        ("1.350658217E9", None),
        ("1.350658217000E+12", None),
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


@pytest.mark.parametrize(
    "clocks", [("13:00:00", "01:30:00"), ("1300", "0130"), ("1300", "130"), ("130000", "13000")]
)
def test_a_date_of_digits_beside_a_clock(log, clocks):
    rows = [f"x,20190107,{clock},a" for clock in clocks]
    path = log(*rows, header="user,date,clock,state")
    for source in (path, pd.read_csv(path)):
        found = events(source, time=["date", "clock"]).times.astype("M8[m]").astype(str)
        assert found.tolist() == ["2019-01-07T01:30", "2019-01-07T13:00"]


def test_a_day_may_end_at_24_00(times):
    path = times("2020-01-01 24:00", "2020-01-01 23:24")
    assert dates(events(path, period="day")) == ["2020-01-01", "2020-01-02"]
    with pytest.raises(ValueError, match="line 2"):
        events(times("2020-01-01 24:00:01"))


@pytest.mark.parametrize("options", [{}, {"gap": "1h"}])
@pytest.mark.parametrize(
    ("cells", "time_format", "unit"),
    [
        (("1718000000", "1718000005250"), None, "milliseconds"),
        (("1718000000", "1718000005250"), "s", "milliseconds"),
        (("1718000005250", "1718000000"), None, "seconds"),
        (("1718000005250", "1718000000"), "ms", "seconds"),
        (("1718000005250000", "1718000005250"), None, "milliseconds"),
        (("1718000005250000000", "1718000005250000"), None, "microseconds"),
        (("1718000000", "1718000005250000000"), None, "nanoseconds"),
    ],
)
def test_mixed_units_are_refused(times, cells, time_format, unit, options):
    with pytest.raises(ValueError, match=f"line 3: .* counts {unit} since 1970"):
        events(times(*cells), time_format=time_format, **options)


def test_large_step_numbers_are_not_mixed_units(times):
    assert drawn(events(times("1000000000", "99999999", "5"))) == ["cba"]


@pytest.mark.parametrize(
    ("cells", "line"),
    [
        (("1.71801E+12", "1.71802E+12"), 2),
        (("1,7E+09", "1,8E+09"), 2),
        (("1.71801e+12", "1.71802e+12"), 2),
        (("1718000005250", "1.71802E+12"), 3),
    ],
)
def test_rounded_times_are_refused(times, cells, line):
    with pytest.raises(ValueError, match=f"line {line}: .* has been rounded"):
        events(times(*cells))


def test_a_round_time_among_full_ones_has_lost_nothing(times):
    assert drawn(events(times("1.718e+09", "1717999999", "1.718000001E9"))) == ["bac"]


@pytest.mark.parametrize(
    "cell", ["6.39812E+17", "6,39812E+17", "1E+15", "1.23457E+11", "6.398123456789012e+17"]
)
def test_rounded_ids_are_refused(log, cell):
    path = log("7,1,a", f'"{cell}",2,b')
    for options in ({}, {"user": None, "session": "user"}):
        with pytest.raises(ValueError, match=r"line 3: .* has been rounded"):
            events(path, **options)
    assert drawn(events(path, where={"state": "a"})) == ["a"]


def test_long_ids_in_a_column_of_floats_are_refused(log):
    frame = pd.read_csv(log("639812345678901234,1,a", ",2,b"))
    with pytest.raises(ValueError, match=r"row 1: .* has been rounded"):
        events(frame)


def test_ids_that_only_look_like_exponents_stay(log):
    ids = ["12E45", "1E17", "1e+05", "71.1718000000", "a+b@E.org"]
    assert set(events(log(*(f"{user},1,a" for user in ids))).users) == set(ids)


@pytest.mark.parametrize("first", ["2020-01-01 10:00", "1600000000", "1"])
@pytest.mark.parametrize("cell", ["infinity", "-infinity", "Inf"])
def test_infinity_is_no_time(times, first, cell):
    with pytest.raises(ValueError, match=f"line 3: '{cell}' is not a time"):
        events(times(first, cell))


@pytest.mark.parametrize("kind", ["TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP_NS", "DATE", "DOUBLE"])
def test_infinity_is_no_time_in_a_typed_column(tmp_path, kind):
    path, first = tmp_path / "log.parquet", "1" if kind == "DOUBLE" else "2020-01-01"
    column = f"unnest(['{first}', 'infinity'])::{kind}"
    duckdb.sql(f"SELECT 'x' AS user, {column} AS time, 'a' AS state").write_parquet(str(path))
    with pytest.raises(ValueError, match=r"row 2: 'inf\w*' is not a time"):
        events(path)


@pytest.mark.parametrize(
    ("zone", "tz", "utc_clock"),
    [
        ("UTC", None, "12:00"),
        ("PST", None, "20:00"),
        ("PDT", None, "19:00"),
        ("CET", None, "11:00"),
        ("ACST", None, "02:30"),
        ("Europe/London", None, "11:00"),
        ("America/Port-au-Prince", None, "16:00"),
        ("GMT+2", None, "10:00"),
        ("BST", LONDON, "11:00"),
        ("CST", "Asia/Shanghai", "04:00"),
        ("CST", "America/Chicago", "18:00"),
        ("PST", "Asia/Manila", "04:00"),
    ],
)
def test_zones_by_name(times, zone, tz, utc_clock):
    path = times(f"Mon Jul 01 12:00:00 {zone} 2024")
    sequences = events(path, time_format="%a %b %d %T %Z %Y", tz=tz)
    assert str(sequences.times[0]).startswith(f"2024-07-01T{utc_clock}")
    if tz is None:
        assert str(sequences.local_times[0]).startswith("2024-07-01T12:00")


@pytest.mark.parametrize("tz", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("zone", ["BST", "CST", "AST", "IST", "bst", "Mars/Tharsis"])
def test_a_zone_of_uncertain_meaning_is_refused(times, zone, tz):
    path = times("2024-07-01 12:00 GMT", f"2024-07-01 12:00 {zone}")
    with pytest.raises(ValueError, match=r"line 3: .* needs tz="):
        events(path, time_format="%F %H:%M %Z", tz=tz)


def test_a_column_of_zone_names(log):
    header = "user,time,state,zone"
    cells = [("01", LONDON), ("02", "-05:00"), ("03", "Asia/Tokyo"), ("04", "UTC"), ("07", LONDON)]
    rows = [f"x,2024-{month}-01 12:00Z,a,{zone}" for month, zone in cells]
    local = events(log(*rows, header=header), offset="zone").local_times
    assert pd.DatetimeIndex(local).hour.tolist() == [12, 7, 21, 12, 13]
    with pytest.raises(ValueError, match="line 7: 'BST' is not an offset"):
        events(log(*rows, "x,2024-08-01 12:00Z,a,BST", header=header), offset="zone")


def test_the_clocks_of_a_named_zone_may_change_within_an_interval(log):
    row = f"x,2024-03-31 00:00Z,2024-03-31 03:00Z,a,{LONDON}"
    found = days(log(row, header="user,time,end,state,zone"), end="end", offset="zone", slot="1h")
    assert found[0][3:5] == ["a", None]
