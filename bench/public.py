"""The public data sets that the mixture is timed on."""

from functools import cache

import trailmix as tm
from bench.harness import data_dir

_LINES = {"msnbc990928": "msnbc990928.seq.gz", "msnbc323": "msnbc323.txt", "fifa": "fifa.txt.gz"}


@cache
def load(name: str) -> tm.Sequences:
    if name == "mvad":
        return tm.read_wide(data_dir() / "mvad.csv", columns=slice("Jul.93", "Jun.99"))
    if name == "foursquare_weeks":
        path = data_dir() / "foursquare_weeks.csv.gz"
        return tm.read_events(path, user="label", session="tid", state="root_type")
    return tm.read_lines(data_dir() / _LINES[name])
