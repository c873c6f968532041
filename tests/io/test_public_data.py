"""Each public data set loads with its published size, and Weeplaces as the paper prepares it."""

import numpy as np
import pandas as pd
import pytest

import trailmix as tm
from shorthand import contents, dates

NEW_YORK = "America/New_York"
SEPSIS = {"user": "case:concept:name", "time": "time:timestamp", "state": "concept:name"}


@pytest.mark.parametrize(
    ("name", "read", "options", "size"),
    [
        ("msnbc990928.seq.gz", tm.read_lines, {}, (989_818, 4_698_794, 17)),
        ("msnbc323.txt", tm.read_lines, {}, (323, 27_380, 17)),
        ("fifa.txt.gz", tm.read_lines, {}, (31_602, 988_802, 3_380)),
        ("mvad.csv", tm.read_wide, {"columns": slice("Jul.93", "Jun.99")}, (712, 712 * 72, 6)),
        ("sepsis.csv.gz", tm.read_events, SEPSIS, (1_050, 15_214, 16)),
        (
            "foursquare_weeks.csv.gz",
            tm.read_events,
            {"user": "label", "session": "tid", "state": "type"},
            (3_079, 66_946, 491),
        ),
        (
            "daily_activities.txt",
            tm.read_events,
            {"time": "Start time", "state": "Activity"},
            (1, 493, 10),
        ),
    ],
)
def test_sizes(data_dir, name, read, options, size):
    sequences = read(data_dir / name, **options)
    assert (len(sequences), len(sequences.codes), len(sequences.states)) == size


def test_offsets_give_the_days_of_the_local_clock(data_dir):
    path = data_dir / "foursquare_checkins.csv.gz"
    shared = {"user": "user_id", "state": "POI_catname", "period": "day"}
    by_offset = tm.read_events(path, time="UTC_time", offset="timezone", **shared)
    assert (len(by_offset.codes), len(set(by_offset.users))) == (20_713, 620)
    assert dates(by_offset) == dates(tm.read_events(path, time="local_time", **shared))


def test_people_sleep_at_night(data_dir):
    columns = {"time": "Start time", "end": "End time", "state": "Activity"}
    days = tm.read_days(data_dir / "daily_activities.txt", **columns)
    assert np.mean([day[10] == "Sleeping" for day in days]) > 0.8


def test_students_are_at_home_at_night_and_at_work_on_weekdays(data_dir):
    columns = {"time": "time", "lat": "latitude", "lon": "longitude", "accuracy": "accuracy"}
    days = tm.read_days(tm.find_places(data_dir / "gps", **columns, tz=NEW_YORK))
    assert sorted(set(days.users)) == [f"person_{i:02}" for i in range(1, 25)]
    slots, weekday = np.array(list(days)), np.is_busday(days.attributes["date"])
    assert np.mean(slots[:, 9] == "home") > 0.6
    assert np.mean(slots[weekday, 22] == "work") > 2 * np.mean(slots[~weekday, 22] == "work")


def test_the_weeplaces_extract_agrees_with_pandas(data_dir):
    path = data_dir / "weeplaces_extract.csv"
    weeks = tm.read_weeplaces(path, city="New York", tz=NEW_YORK)
    frame = pd.read_csv(path, encoding="cp1252").query("city == 'New York'")
    assert contents(tm.read_weeplaces(frame, city="New York", tz=NEW_YORK)) == contents(weeks)
    frame = frame[frame.groupby("userid")["city"].transform("size") >= 10]
    local = pd.to_datetime(frame["datetime"], utc=True).dt.tz_convert(NEW_YORK).dt.tz_localize(None)
    sizes = frame.groupby(["userid", local.dt.to_period("W")]).size()
    assert weeks.event_counts.tolist() == sizes[sizes > 1].tolist()


def test_weeplaces_spellings_years_and_small_users(log):
    spellings = {
        "Food:American": "Food",
        "Shops": "Shops",
        "Arts & Entertainment:Museum": "Art & Entertainment",
        "College & Education:Library": "College & Education",
        "Colleges & Universities": "College & Education",
        "Home / Work / Other:Home": "Home/Work",
        "Homes, Work, Others:Office": "Home/Work",
        "Home, Work, Others": "Home/Work",
        "Nightlife:Bar": "Nightlife",
        "Nightlife Spots:Pub": "Nightlife",
        "": None,
        "Parks & Outdoors": "Parks & Outdoors",
        "Great Outdoors:Park": "Parks & Outdoors",
        "Travel:Hotel": "Travel",
        "Travel Spots:Airport": "Travel",
    }
    rows = [f'x,2010-06-06T23:{i:02}:00,London,"{text}"' for i, text in enumerate(spellings)]
    for time in ("2008-06-01T10:00:00", "2012-01-01T10:00:00"):
        rows += [f"x,{time},London,Food"] * 2
    rows += ["x,2010-06-06T22:59:00,London,Food", "x,2010-06-08T10:00:00,Paris,Food"]
    rows += ["y,2010-06-08T10:00:00,London,Food"] * 9
    path = log(*rows, header="userid,datetime,city,category")
    weeks = tm.read_weeplaces(path, city="London", tz="Europe/London")
    assert (list(weeks), dates(weeks)) == ([list(spellings.values())], ["2010-06-07"])
    assert len(weeks.states) == 8
