"""The mixture on more threads, on more data and on Dask; and the time to import."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import trailmix as tm
from bench import public, simulated
from bench.harness import in_fresh_process, pass_seconds, per_pass, seconds, table
from trailmix import _core

_SAMPLE = "from bench.simulated import sequences, tm; data = sequences({}, {}, 20)"
_FIFA = "from bench.public import load, tm; data = load('fifa')"
_FIT = "tm.MarkovMixture(8, order={}, random_state=0).fit(data).predict(data)"


def imports() -> Iterator[list[str]]:
    numpy, ours = (
        seconds(partial(subprocess.run, [sys.executable, "-c", f"import {name}"], check=True), 10)
        for name in ("numpy", "trailmix")
    )
    yield [f"{1e3 * numpy:.0f}", f"{1e3 * ours:.0f}", f"{ours / numpy:.2f}x"]


def threads() -> Iterator[list[object]]:
    """The serial share is the time outside thread teams, over the time on one thread."""
    most = tm.build_info()["threads"]
    for shape in [(3000, 10, 20), (1_000_000, 17, 8), (100_000, 300, 20)]:
        data, first = simulated.sequences(*shape), None
        for n in sorted({most, *(2**i for i in range(most.bit_length()))}):
            in_teams, start = _core.parallel_seconds(), time.perf_counter()
            tm.MarkovMixture(8, n_threads=n, random_state=0).fit(data)
            whole = time.perf_counter() - start
            serial = whole - (_core.parallel_seconds() - in_teams)
            one_pass = pass_seconds(data, 8, n_threads=n)
            first = first or (whole, one_pass)
            gains = f"{first[0] / whole:.2f}x", f"{first[1] / one_pass:.2f}x"
            share = f"{serial / first[0]:.1%}" if n > 1 else ""
            yield [f"{shape[0]:,} x {shape[1]} states", n, f"{whole:.2f}", *gains, share]


def under_load() -> Iterator[list[str]]:
    spin = [sys.executable, "-c", "while True: pass"]
    rivals = [subprocess.Popen(spin) for _ in range(os.cpu_count() or 1)]
    try:
        for shape, n_init in [((3000, 10, 20), 16), ((300_000, 17, 8), 2)]:
            data = simulated.sequences(*shape)
            model = partial(tm.MarkovMixture, 8, n_init=n_init, random_state=0)
            one, two = (seconds(partial(model(n_threads=n).fit, data), 1) for n in (1, 2))
            yield [f"{shape[0]:,} x {shape[1]} states", f"{two / one:.2f}x"]
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()


def sizes() -> Iterator[list[str]]:
    uniform = (
        "import numpy as np, trailmix as tm; data = tm.Sequences.from_codes(np.random."
        "default_rng(0).integers({0}, size=640_000), np.arange(32_001) * 20, range({0}))"
    )
    for name, setup, order in [
        ("10 million events, 17 states", _SAMPLE.format(500_000, 17), 1),
        ("100 million events, 17 states", _SAMPLE.format(5_000_000, 17), 1),
        ("32,000 x 20 uniform events, 5,000 states", uniform.format(5000), 1),
        ("The same on 1,000 states, order 2", uniform.format(1000), 2),
        ("FIFA: 31,602 sequences, 3,380 states", _FIFA, 1),
    ]:
        if setup == _FIFA:
            public.load("fifa")  # stops here, and says why, if the data is not at hand
        elapsed, peak = in_fresh_process(setup, _FIT.format(order))
        yield [name, f"{elapsed:.1f}", f"{peak:.2f}"]


def on_dask() -> Iterator[list[str]]:
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        for n in (5000, 500_000, 2_500_000):
            data = simulated.sequences(n, 17, 20)
            users = np.repeat(np.arange(n), data.lengths)
            with tempfile.TemporaryDirectory() as folder:
                for i, rows in enumerate((users < n // 2, users >= n // 2)):
                    events = pd.DataFrame({"user": users[rows], "state": data.codes[rows]})
                    events.to_parquet(Path(folder, f"{i}.parquet"))
                log = tm.DaskLog(client, folder, user="user", state="state")

                def fit(steps: int, log: tm.DaskLog = log) -> object:
                    return log.fit(tm.MarkovMixture(8, method="em", tol=0, max_iter=steps))

                remote = per_pass(fit, 2, 52)
            one, two = (pass_seconds(data, 8, n_threads=t) for t in (1, 2))
            times = (f"{1e3 * value:.1f}" for value in (one, two, remote, remote - two))
            yield [f"{len(data.codes):,}", *times]


def run() -> None:
    warnings.filterwarnings("ignore", ".*fewer clusters")
    table("Starting Python and importing", ["numpy, ms", "trailmix, ms", "Ratio"], imports())
    table(
        "Threads, for a default fit at K=8 (simulated)",
        ["Data", "Threads", "Seconds", "Gain, fit", "Gain, one pass", "Serial share"],
        threads(),
    )
    table("With every core kept busy", ["Data", "Time on two threads over one"], under_load())
    table(
        "Milliseconds a pass at K=8, with two Dask workers of one thread (simulated)",
        ["Events", "One thread", "Two threads", "Dask", "Overhead"],
        on_dask(),
    )
    table("A default fit at K=8 and `predict`", ["Data", "Seconds", "Peak GB"], sizes())
