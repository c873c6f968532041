"""Tables, pictures, reports and commands, each beside the fit that it describes."""

import io
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import trailmix as tm
from bench.harness import data_dir, seconds, table
from trailmix.report.spreadsheets import write_tables

WEEKS = {"user": "user", "time": "time", "state": "category", "period": "week"}
NEW_YORK = {"user": "user_id", "time": "UTC_time", "state": "POI_catname", "tz": "America/New_York"}


def _png(draw: Callable, *arguments: object) -> None:
    draw(*arguments).savefig(io.BytesIO(), format="png")


def _cluster_times(data: tm.Sequences, k: int, folder: Path) -> dict[str, float]:
    """The first four rows start afresh. The rest are first calls on one object, in order."""
    model = tm.MarkovMixture(k, random_state=0)
    times = {"fit": seconds(lambda: model.fit(data), 2)}

    def everything() -> None:
        found = tm.Clusters(model, data)
        found.tables()
        tm.write_report(found, folder / "report.html")

    times["tables and report"] = seconds(everything, 2)
    times["write_results"] = seconds(
        lambda: tm.write_results(tm.Clusters(model, data), folder / "all"), 1
    )
    times["Clusters"] = seconds(lambda: tm.Clusters(model, data), 1)
    found, part = tm.Clusters(model, data), data.split(0.2, random_state=0)
    calls = {
        "sizes, memberships": lambda: (found.sizes, found.memberships),
        "transitions, top_transitions": lambda: (found.transitions, found.top_transitions()),
        "initial, popularity, top_states": lambda: (found.initial, found.top_states()),
        "stationary": lambda: found.stationary,
        "distinctive, names": lambda: (found.distinctive(), found.names),
        "journeys, examples, members": lambda: (
            found.journeys(),
            found.examples(),
            found.members(),
        ),
        "reach, funnel": lambda: (found.reach, found.funnel(found.main_states(3))),
        "shares_by_step, flows": lambda: (found.shares_by_step(), found.flows()),
        "fit_check": lambda: found.fit_check,
        "surprise, unusual": found.unusual,
        "quality, diagnostics, cautions": lambda: found.cautions,
        "waits, profiles, migration, shares_by_date": found._timing_tables,
        "compare": lambda: tm.compare({"a": found, "b": found}),
        "evaluate_forecasts": lambda: tm.evaluate_forecasts(model, *part),
        "bootstrap(2)": lambda: found.bootstrap(2, random_state=0),
    }
    pictures = ("initial", "transitions", "journeys", "members", "shares", "convergence")
    for name in (*pictures, "fit_check"):
        calls[f"plot.{name}"] = partial(_png, getattr(tm.plot, name), found)
    return times | {name: seconds(call, 1) for name, call in calls.items()}


def _routine_times(days: tm.Sequences, k: int, folder: Path) -> dict[str, float]:
    model = tm.DNTM(k, random_state=0)
    times = {"fit": seconds(lambda: model.fit(days), 1)}
    found = tm.Routines(model, days)
    calls = {
        "plot.routines": partial(_png, tm.plot.routines, found),
        "plot.routine": partial(_png, tm.plot.routine, found, 0),
        "write_report": lambda: tm.write_report(found, folder / "report.html"),
        "write_results": lambda: tm.write_results(found, folder / "all"),
    }
    return times | {name: seconds(call, 1) for name, call in calls.items()}


def _beside_the_fit(title: str, columns: dict[str, dict[str, float]]) -> None:
    rows = (
        [call, *(f"{t[call]:.3f} ({t[call] / t['fit']:.2f})" for t in columns.values())]
        for call in next(iter(columns.values()))
    )
    table(f"{title}: seconds (and times the fit)", ["Call", *columns], rows)


def _python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def _commands(folder: Path) -> None:
    new_york = [data_dir() / "foursquare_checkins.csv.gz"]
    new_york += [part for name, value in NEW_YORK.items() for part in (f"--{name}", value)]
    gps = [data_dir() / "gps", "--time", "time", "--lat", "latitude", "--lon", "longitude"]
    msnbc, model, out = data_dir() / "msnbc990928.seq.gz", folder / "model.npz", ["-o", folder]
    lines = {
        "--help": ["--help"],
        "demo": ["demo"],
        "demo -o": ["demo", *out],
        "cluster -k 4 -o, check-ins": ["cluster", *new_york, "--period", "week", *out],
        "predict -o, check-ins": ["predict", model, *new_york, "--period", "week", *out],
        "routines -k 8 -o, check-ins": ["routines", *new_york, *out],
        "routines -k 8 -o, GPS fixes": ["routines", *gps, "--tz", "America/New_York", *out],
        "cluster -k 8 -o, MSNBC": ["cluster", msnbc, "-k", 8, *out],
        "predict -o, MSNBC": ["predict", model, msnbc, *out],
    }
    imports = "import duckdb, jinja2, matplotlib.figure, pandas, scipy.sparse"
    base = seconds(lambda: _python("-c", imports), 2)
    times = ((name, seconds(partial(_python, "-m", "trailmix", *lines[name]), 1)) for name in lines)
    table(
        f"Whole commands, against importing the dependencies ({base:.2f} s)",
        ["Command", "Seconds", "Ratio"],
        ([name, f"{time:.2f}", f"{time / base:.1f}"] for name, time in times),
    )


def _csv(folder: Path) -> None:
    model = tm.simulate.check_ins(1, random_state=0).model
    members = tm.Clusters(model, model.sample(200_000, 5, random_state=0)).tables()["memberships"]
    own = seconds(lambda: write_tables({"own": members}, folder))
    base = seconds(lambda: members.to_csv(folder / "pandas.csv", index=False), 1)
    header = ["Table", "trailmix (s)", "pandas.to_csv (s)", "Speed-up"]
    table(
        "CSV files",
        header,
        [["200,000 memberships", f"{own:.2f}", f"{base:.2f}", f"{base / own:.1f}"]],
    )


def run() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _csv(folder)
        days = {
            f"{users * 28:,} simulated days, 8 routines": tm.read_days(
                tm.simulate.phone_days(users, random_state=0).log,
                user="user", time="time", state="place",
            )
            for users in (40, 1000)
        }  # fmt: skip
        _beside_the_fit("Routines", {n: _routine_times(d, 8, folder) for n, d in days.items()})
        inputs = {
            "2,400 simulated weeks, K=4": (
                tm.read_events(tm.simulate.check_ins(random_state=0).log, **WEEKS),
                4,
            ),
            "Check-ins, 192 states, K=4": (
                tm.read_events(
                    data_dir() / "foursquare_checkins.csv.gz", period="week", **NEW_YORK
                ),
                4,
            ),
            "FIFA, 3,380 states, K=8": (tm.read_lines(data_dir() / "fifa.txt.gz"), 8),
            "MSNBC, 989,818 sequences, K=8": (tm.read_lines(data_dir() / "msnbc990928.seq.gz"), 8),
        }
        _beside_the_fit("Clusters", {n: _cluster_times(*i, folder) for n, i in inputs.items()})
        _commands(folder / "commands")
