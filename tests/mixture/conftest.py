import json

import pytest

import trailmix as tm


@pytest.fixture(scope="session")
def reference(data_dir):
    return lambda name: json.loads((data_dir.parent / "reference" / f"{name}.json").read_text())


@pytest.fixture(scope="session")
def public(data_dir):
    header = (data_dir / "mvad.csv").read_text().splitlines()[0].replace('"', "").split(",")
    months = header[header.index("Jul.93") : header.index("Jun.99") + 1]
    weeks = data_dir / "foursquare_weeks.csv.gz"
    return {
        "mvad": tm.read_wide(data_dir / "mvad.csv", columns=months, attributes=["male"]),
        "msnbc323": tm.read_lines(data_dir / "msnbc323.txt"),
        "foursquare_weeks": tm.read_events(weeks, user="label", session="tid", state="root_type"),
    }
