import numpy as np
import pandas as pd
import pytest

import trailmix as tm
from shorthand import contents, drawn
from trailmix.io import name_places

METRE = 1 / 111_195  # in degrees of latitude
WEEKDAY, WEEKEND = "hhhhhhhhhwwwwwwwwggchhhh", "hhhhhhhhhhgggggggggggghh"
NORTH = {"h": 0, "w": 3000, "g": 1000, "c": 400}
FIXES = {"user": "user", "time": "time", "lat": "lat", "lon": "lon"}


def fortnight(user="x", lat=40.0, lon=-74.0):
    """Simulated fixes every 10 minutes from a Monday in Tokyo, with 15 m of noise."""
    spots = np.repeat(list((WEEKDAY * 5 + WEEKEND * 2) * 2), 6)
    noise = np.random.default_rng(0).normal(0, 15 * METRE, (2, len(spots)))
    return pd.DataFrame(
        {
            "user": user,
            "time": pd.date_range("2020-01-05 15:00", periods=len(spots), freq="10min", tz="UTC"),
            "lat": lat + np.array([NORTH[spot] for spot in spots]) * METRE + noise[0],
            "lon": (lon + noise[1] + 180) % 360 - 180,
            "spot": spots,
        }
    )


def walk(*fixes, **options):
    """The (start, end) minutes of the stays among fixes of (minute, metres north, error)."""
    minutes, metres, errors = np.array(fixes).T
    frame = pd.DataFrame({"time": minutes.astype("M8[m]"), "lat": 10 + metres * METRE, "e": errors})
    stays = tm.find_places(frame.assign(user=1, lon=5), **FIXES, accuracy="e", **options)
    return stays[["start", "end"]].to_numpy("M8[m]").astype(int).tolist(), stays.attrs["left_out"]


@pytest.mark.parametrize(("lat", "lon"), [(35.0, 139.0), (-17.0, 180.0)])
def test_places_have_names_that_compare_across_people(lat, lon):
    fixes = pd.concat([fortnight("x", lat, lon), fortnight("y")]).sample(frac=1, random_state=0)
    stays = tm.find_places(fixes, **FIXES, tz="Asia/Tokyo", n_places=1)
    assert list(stays) == ["user", "start", "end", "place", "place_id", "lat", "lon"]
    assert stays.groupby("user")["place_id"].nunique().tolist() == [4, 4]
    homes = stays.query("user == 'x' and place == 'home'")
    np.testing.assert_allclose(homes["lat"], lat, atol=20 * METRE)
    np.testing.assert_allclose(homes["lon"] % 360, lon, atol=20 * METRE)
    week = [day.replace("g", "p").replace("c", "o") for day in [WEEKDAY] * 5 + [WEEKEND] * 2]
    assert drawn(tm.read_days(stays, slot="1h")) == week * 4


def test_ids_get_the_same_names():
    fixes, shared = fortnight(), {"tz": "Asia/Tokyo", "n_places": 1}
    named = name_places(fixes, user="user", time="time", place="spot", hold="10min", **shared)
    names = dict(zip(named["place_id"], named["place"], strict=True))
    assert names == {"h": "home", "w": "work", "g": "place 1", "c": "other"}
    found = tm.find_places(fixes, **FIXES, **shared)
    assert contents(tm.read_days(named)) == contents(tm.read_days(found))


def test_a_log_of_weekends_by_day_has_no_home_and_no_work(log):
    path = log("x,2020-01-04 12:00,a", "x,2020-01-04 13:00,b", "x,2020-01-04 20:00,")
    named = name_places(path, user="user", time="time", place="state")
    assert named["place"].tolist() == ["place 2", "place 1"]
    assert named.attrs["left_out"] == {"rows with no place": 1}


def test_saved_stays_read_back(tmp_path):
    stays = tm.find_places(fortnight(), **FIXES, tz="Asia/Tokyo")
    stays.to_csv(tmp_path / "stays.csv")
    assert contents(tm.read_days(tmp_path / "stays.csv")) == contents(tm.read_days(stays))


@pytest.mark.parametrize(
    "written", [pd.Timestamp.timestamp, pd.Timestamp.isoformat, lambda time: time]
)
def test_utc_is_never_taken_for_local_time(written):
    fixes = fortnight(lat=51, lon=0.5).assign(time=lambda f: f["time"].map(written))
    for read in (
        lambda **zone: tm.find_places(fixes, **FIXES, **zone),
        lambda **zone: name_places(fixes, time="time", place="spot", **zone),
    ):
        with pytest.raises(ValueError, match=r"the times are UTC.*pass tz="):
            read()
        assert "home" in set(read(tz="UTC")["place"])


def test_a_frames_own_zone_or_a_column_of_offsets_gives_local_time():
    fixes = fortnight(lat=35, lon=139)
    local = fixes.assign(time=fixes["time"].dt.tz_convert("Asia/Tokyo"))
    names = tm.find_places(local, **FIXES)["place"].tolist()
    assert names[:2] == ["home", "work"]
    assert tm.find_places(fixes.assign(east=540), **FIXES, offset="east")["place"].tolist() == names


@pytest.mark.parametrize("units", [1e7, 1])
def test_e7_coordinates_whether_converted_or_not(units):
    fixes = fortnight(lat=35, lon=139)
    scaled = fixes.assign(latE7=fixes["lat"] * units, lngE7=fixes["lon"] * units)
    stays = tm.find_places(scaled, time="time", lat="latE7", lon="lngE7", tz="Asia/Tokyo")
    expected = tm.find_places(fixes, **FIXES, tz="Asia/Tokyo")
    np.testing.assert_allclose(stays[["lat", "lon"]], expected[["lat", "lon"]])


@pytest.mark.parametrize(
    ("lat", "lon", "tz"),
    [
        (40.7, -74.0, "America/New_York"),
        (52.5, 13.4, "Europe/Berlin"),
        (51.5, -0.1, "Europe/London"),
        (19.1, 72.9, "Asia/Kolkata"),
        (-33.9, 18.4, "Africa/Johannesburg"),
    ],
)
def test_swapped_coordinates_are_refused(lat, lon, tz):
    assert len(tm.find_places(fortnight(lat=lat, lon=lon), **FIXES, tz=tz))
    with pytest.raises(ValueError, match="seem to be swapped"):
        tm.find_places(fortnight(lat=lon, lon=lat), **FIXES, tz=tz)


@pytest.mark.parametrize(
    ("lat", "lon", "tz"),
    [
        (42.9, -9.3, "Europe/Madrid"),
        (39.5, 76.0, "Asia/Shanghai"),
        (-50.3, -72.3, "America/Argentina/Rio_Gallegos"),
        (-67.6, -68.1, "Antarctica/Rothera"),
    ],
)
def test_the_edge_of_a_time_zone_is_not_taken_for_a_swap(lat, lon, tz):
    assert len(tm.find_places(fortnight(lat=lat, lon=lon), **FIXES, tz=tz))


def test_swapped_names_are_refused():
    with pytest.raises(ValueError, match="lat='lon' and lon='lat' are swapped"):
        tm.find_places(fortnight(), time="time", lat="lon", lon="lat")


def test_a_negative_accuracy_is_no_fix():
    stays, left_out = walk((0, 0, 5), (5, 900, -1), (20, 900, -1), (30, 0, 0))
    assert (stays, left_out) == ([[0, 30]], {"fixes with no position": 2})


def test_the_radius_and_the_least_duration():
    fixes = (0, 0, 5), (10, 90, 5), (20, 500, 5), (25, 500, 5), (30, 0, 5), (50, 0, 5)
    assert walk(*fixes) == ([[0, 10], [30, 50]], {"fixes outside any stay": 2})
    assert walk(*fixes, radius=80, min_duration="5min")[0] == [[20, 25], [30, 50]]


def test_a_long_silence_ends_a_stay():
    fixes = (0, 0, 5), (20, 0, 5), (300, 0, 5), (320, 0, 5)
    assert walk(*fixes)[0] == [[0, 20], [300, 320]]
    assert walk(*fixes, max_gap="5h")[0] == [[0, 320]]


def test_vague_and_missing_fixes_do_not_break_a_stay():
    stays, left_out = walk((0, 0, 5), (5, 900, 2000), (7, np.nan, 5), (15, 0, np.nan))
    assert stays == [[0, 15]]
    assert left_out == {"fixes with no position": 1, "fixes less accurate than 200 m": 1}


def test_coordinates_as_people_write_them(log):
    rows = [f"x;2020-01-01 00:{minute};43,5;\N{MINUS SIGN}72,25" for minute in (10, 30)]
    stays = tm.find_places(log(*rows, header="user;time;lat;lon"), **FIXES)
    np.testing.assert_allclose(stays[["lat", "lon"]], [[43.5, -72.25]])


@pytest.mark.parametrize(
    ("position", "message"),
    [
        ("139.7,35.6", "line 2: '139.7' in column 'lat' is not a number from -90 to 90"),
        ("35.6,east", "line 2: 'east' in column 'lon'"),
        ("0,0", r"no stays \(1 fixes with no position"),
    ],
)
def test_bad_fixes_are_named(log, position, message):
    with pytest.raises(ValueError, match=message):
        tm.find_places(log(f"x,2020-01-01,{position}", header="user,time,lat,lon"), **FIXES)


def test_stays_keep_their_ends_when_some_columns_are_named():
    stays = tm.find_places(fortnight(), **FIXES, tz="Asia/Tokyo")
    whole = tm.read_days(stays)
    assert contents(tm.read_days(stays, time="start", state="place")) == contents(whole)
    assert tm.read_days(stays, state="place_id").states == [0, 1, 2, 3]
    assert set(tm.read_days(stays.assign(team="t"), user="team").users) == {"t"}
