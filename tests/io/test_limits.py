"""Large, damaged and senseless input: it spills, or gets a clear and quick refusal."""

import gzip
import io
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trailmix as tm
from shorthand import days, events

FRAME = pd.DataFrame(
    {
        "user": ["x", "x", "y"],
        "time": ["2020-01-13 10:00:00", "2020-01-13 11:00:00", "2020-01-14 10:00:00"],
        "state": ["a", "Café, bar", "a"],
        "lat": 40.5,
    }
)


def workbook():
    FRAME.to_excel(file := io.BytesIO())
    return file.getvalue()


FILES = {
    "a.csv": FRAME.to_csv(index=False).encode(),
    "a.csv.gz": gzip.compress(FRAME.to_csv().encode("utf-16"), mtime=0),
    "a.jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "a.parquet": FRAME.to_parquet(),
    "a.xlsx": workbook(),
    "a.txt": b"% names\n\na b\n\n% rows\n1 2\n2 -1 -2\n",
}
READERS = [
    lambda path: events(path, period="week", tz="Europe/London", attributes=["lat"]),
    lambda path: tm.read_events(path, user=0, state=2),
    lambda path: days(path, end="time"),
    lambda path: tm.find_places(path, time="time", lat="lat", lon="lat"),
    lambda path: tm.read_wide(path, slice("time", None)),
    tm.read_lines,
]
JUNK = st.binary(max_size=3) | st.sampled_from([b'"', b",", b"\n", b"\r", b"\0", b"\t", b"9" * 20])
CUTS = st.lists(st.tuples(st.integers(0, 9999), st.sampled_from([0, 1, 9, 9999]), JUNK), max_size=3)


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=int(os.environ.get("TRAILMIX_FUZZ", "20")))
@given(read=st.sampled_from(READERS), cuts=CUTS)
def test_a_damaged_file_loads_or_is_refused_clearly(write, name, read, cuts):
    contents = bytearray(FILES[name])
    for start, length, junk in cuts:
        start %= len(contents) + 1
        contents[start : start + length] = junk
    try:
        outcome = repr(read(write(bytes(contents), name)))
    except ValueError as error:
        outcome = str(error)
    assert any(sign in outcome for sign in (name, "Sequences:", "place", "stays", "column"))


def test_a_log_beyond_the_memory_limit_spills(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        rng.integers([999, 10**6, 9], size=(3_000_000, 3)), columns=FRAME.columns[:3]
    )
    frame.to_parquet(tmp_path / "log.parquet")
    results, peaks = [], []
    for limit in (None, "1MB"):
        tracemalloc.start()
        results.append(events(tmp_path / "log.parquet", memory_limit=limit))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert np.array_equal(results[0].codes, results[1].codes)
    assert np.array_equal(results[0].offsets, results[1].offsets)
    assert peaks[1] < 0.8 * peaks[0]


def test_a_state_that_is_an_id():
    frame = pd.DataFrame({"user": 1, "time": 1, "state": np.arange(6000)})
    with pytest.raises(tm.LimitError, match=r"6,000 distinct states.*the limit is 90%.*like an id"):
        events(frame)
    assert events(frame, state_map=lambda id: id % 2).states == [0, 1]


def test_an_end_in_the_year_9999(log):
    with pytest.raises(tm.LimitError, match="to 9999-12-31, and the limit is 20 years"):
        days(log("x,2020-01-01,9999-12-31,a", header="user,time,end,state"), end="end")


@pytest.mark.memory
@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_refusals_come_before_the_memory_is_taken():
    script = """
import resource, numpy as np, pandas as pd, psutil, trailmix as tm
stays = pd.DataFrame({"user": range(9), "start": "2001-01-01", "end": "2020-01-01", "place": "a"})
ids = pd.DataFrame({"id": np.arange(5_000_000)})
tm.read_days(stays, slot="24h")
cap = psutil.Process().memory_info().vms + 600_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for read in (
    lambda: tm.read_days(stays, slot="1s"),
    lambda: tm.read_days(stays, slot="10s"),
    lambda: tm.read_events(ids, state="id"),
):
    try:
        read()
    except tm.LimitError as error:
        print(error)
"""
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment
    )
    assert not done.stderr
    slots, memory, ids = done.stdout.splitlines()
    assert "past the limit of 1,000,000,000 slots" in slots
    assert "GB is free" in memory
    assert "looks like an id" in ids
