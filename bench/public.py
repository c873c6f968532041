"""The public data sets that the mixture is timed on."""

from functools import cache

import trailmix as tm
from bench.harness import data_dir

_LINES = {"msnbc990928": "msnbc990928.seq.gz", "msnbc323": "msnbc323.txt", "fifa": "fifa.txt.gz"}
_WEEKS = {"user": "label", "session": "tid"}
_LOCAL_WEEKS = {"user": "user_id", "time": "UTC_time", "tz": "America/New_York", "period": "week"}
_EVENTS = {
    "foursquare_weeks": ("foursquare_weeks", _WEEKS | {"state": "root_type"}),
    "foursquare_types": ("foursquare_weeks", _WEEKS | {"state": "type"}),
    "foursquare_checkins": ("foursquare_checkins", _LOCAL_WEEKS | {"state": "POI_catname"}),
    "sepsis": ("sepsis", {"session": "case:concept:name", "state": "concept:name"}),
}


@cache
def load(name: str) -> tm.Sequences:
    if name == "mvad":
        return tm.read_wide(data_dir() / "mvad.csv", columns=slice("Jul.93", "Jun.99"))
    if name in _EVENTS:
        file, columns = _EVENTS[name]
        return tm.read_events(data_dir() / f"{file}.csv.gz", **columns)
    return tm.read_lines(data_dir() / _LINES[name])
