"""A large log to weekly sequences in local time, against pandas."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import trailmix as tm
from bench import harness
from bench.checkins import WEEKS, weeks_in_pandas, write_checkins

ROWS = 7_600_000


def _weeks(path: Path) -> Iterator[list[str]]:
    setup = "import pandas, trailmix.io\nfrom bench.checkins import *"
    read = f"trailmix.read_events({str(path)!r}, **WEEKS"
    ours = None
    for name, work in {
        "trailmix": f"{read})",
        'trailmix, `memory_limit="50MB"`': f"{read}, memory_limit='50MB')",
        "pandas, C parser": f"weeks_in_pandas({str(path)!r}, 'c')",
        "pandas, pyarrow parser": f"weeks_in_pandas({str(path)!r}, 'pyarrow')",
    }.items():
        seconds, peak = min(harness.in_fresh_process(setup, work) for _ in range(2))
        ours = ours or seconds
        yield [name, f"{seconds:.2f}", f"{peak:.2f}", f"{seconds / ours:.1f}x"]


def _check_baseline(path: Path) -> None:
    write_checkins(path, 50_000)
    ours = tm.read_events(path, **WEEKS)
    for engine in ("c", "pyarrow"):
        codes, offsets, states = weeks_in_pandas(path, engine)
        assert np.array_equal(ours.offsets, offsets)
        assert np.array_equal(ours.codes_for(states)[0], codes)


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
