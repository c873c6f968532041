"""Every reader on small and large inputs, against pandas."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import trailmix as tm
from bench import harness
from bench.baselines import scipy_pass_seconds
from bench.checkins import WEEKS, checkins, weeks_in_pandas, write_checkins
from trailmix.io import name_places

ROWS = 7_600_000
SMALL, LARGE = 1_000, 1_000_000
Work = Callable[[], object]


def _weeks(path: Path) -> Iterator[list[str]]:
    setup = "import pandas, trailmix.io\nfrom bench.checkins import *"
    read = f"trailmix.read_events({str(path)!r}, **WEEKS"
    ours = None
    for name, work in {
        "trailmix": f"{read})",
        'trailmix, `memory_limit="50MB"`': f"{read}, memory_limit='50MB')",
        "pandas": f"weeks_in_pandas({str(path)!r}, False)",
        "pandas, with a packed key sorted by NumPy": f"weeks_in_pandas({str(path)!r}, True)",
    }.items():
        seconds, peak = min(harness.in_fresh_process(setup, work) for _ in range(3))
        ours = ours or seconds
        yield [name, f"{seconds:.2f}", f"{peak:.2f}", f"{seconds / ours:.1f}x"]


def _check_baseline(path: Path) -> None:
    write_checkins(path, 50_000)
    ours = tm.read_events(path, **WEEKS)
    for numpy_sort in (False, True):
        codes, offsets, states = weeks_in_pandas(path, numpy_sort)
        assert np.array_equal(ours.offsets, offsets)
        assert np.array_equal(ours.codes_for(states)[0], codes)


def _jobs(folder: Path, rows: int) -> dict[str, tuple[Work, Work]]:
    """Each reader's call, and a call of pandas that only loads the same cells."""
    names = ("a.csv", "a.csv.gz", "a.parquet", "a.jsonl", "a.xlsx", "wide.csv", "lines.txt")
    csv, gz, parquet, jsonl, xlsx, wide, lines = (folder / name for name in names)
    frame = checkins(rows).df()
    write_checkins(csv, rows)
    write_checkins(gz, rows)
    frame.to_parquet(parquet)
    frame.to_json(jsonl, orient="records", lines=True, date_format="iso")
    frame[: rows // 50].to_excel(xlsx)
    steps = pd.DataFrame(frame["category"].to_numpy().reshape(-1, 50)).add_prefix("t")
    steps.to_csv(wide, index=False)
    steps.to_csv(lines, index=False, header=False)

    def load(path: Path, *columns: str) -> Work:
        return partial(pd.read_csv, path, usecols=["userid", "datetime", *columns])

    def weeks(source: object, **changes: object) -> Work:
        return partial(tm.read_events, source, **WEEKS | changes)

    log = {"user": "userid", "time": "datetime", "tz": WEEKS["tz"]}
    used = ["userid", "datetime", "category"]
    return {
        "`read_events`, CSV": (weeks(csv), load(csv, "category")),
        "`read_events`, gzip": (weeks(gz), load(gz, "category")),
        "`read_events`, Parquet": (weeks(parquet), partial(pd.read_parquet, parquet, columns=used)),
        "`read_events`, JSON Lines": (weeks(jsonl), partial(pd.read_json, jsonl, lines=True)),
        "`read_events`, xlsx (a 50th of the rows)": (
            weeks(xlsx),
            partial(pd.read_excel, xlsx, engine="calamine"),
        ),
        "`read_events`, pandas frame": (
            weeks(frame),
            partial(frame[used].sort_values, used[:2]),
        ),
        "`read_events`, sessions of 8 events": (
            weeks(csv, user=None, session="placeid", period=None),
            load(csv, "category"),
        ),
        "`read_weeplaces`": (
            partial(tm.read_weeplaces, csv, city="City 1", tz=WEEKS["tz"]),
            load(csv, "category", "city"),
        ),
        "`read_days`": (partial(tm.read_days, csv, **log, state="category"), load(csv, "category")),
        "`find_places`": (
            partial(tm.find_places, csv, **log, lat="lat", lon="lon", min_duration="0s"),
            load(csv, "lat", "lon"),
        ),
        "`name_places`": (partial(name_places, csv, **log, place="placeid"), load(csv, "placeid")),
        "`read_wide`": (partial(tm.read_wide, wide, slice("t0", None)), partial(pd.read_csv, wide)),
        "`read_lines`": (partial(tm.read_lines, lines), partial(pd.read_csv, lines, header=None)),
    }


def _surface(folder: Path) -> Iterator[list[str]]:
    small = {name: harness.seconds(ours) for name, (ours, _) in _jobs(folder, SMALL).items()}
    for name, calls in _jobs(folder, LARGE).items():
        ours, theirs = (harness.seconds(call, repeats=2) for call in calls)
        yield [
            name,
            *(f"{1e3 * s:,.0f}" for s in (small[name], ours, theirs)),
            f"{theirs / ours:.1f}x",
        ]


def _msnbc() -> Iterator[list[str]]:
    read = partial(tm.read_lines, harness.data_dir() / "msnbc990928.seq.gz")
    ours, one_pass = harness.seconds(read), scipy_pass_seconds(read(), 8)
    yield [f"{ours:.2f}", f"{one_pass:.3f}", f"{ours / one_pass:.1f}"]


def run() -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "checkins.csv")
        _check_baseline(path)
        write_checkins(path, ROWS)
        harness.table(
            f"{ROWS:,} shuffled simulated check-ins ({path.stat().st_size / 1e6:.0f} MB) to weeks",
            ["Reader", "Seconds", "Peak GB", "Time, to trailmix's"],
            _weeks(path),
        )
        harness.table(
            "Every reader on simulated check-ins, in milliseconds",
            ["Reader", f"{SMALL:,} events", f"{LARGE:,}", "pandas, only loading", "Speed, to that"],
            _surface(Path(folder)),
        )
    harness.table(
        "Loading MSNBC",
        ["`read_lines`, seconds", "A scipy.sparse EM pass, K=8", "Passes"],
        _msnbc(),
    )
