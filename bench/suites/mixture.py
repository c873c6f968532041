"""The mixture's EM pass and its search, against EM written with scipy.sparse."""

import json
import time
import warnings
from collections.abc import Iterator

import numpy as np

import trailmix as tm
from bench import public, simulated
from bench.baselines import scipy_pass_seconds
from bench.harness import data_dir, pass_seconds, table
from trailmix import _core


def inputs() -> Iterator[tuple[str, tm.Sequences]]:
    for n, n_states, length in [(100_000, 17, 8), (50_000, 20, 100), (100_000, 300, 20)]:
        name = f"{n:,} x {n_states} states, mean length {length}"
        yield name, simulated.sequences(n, n_states, length)
    yield "MSNBC", public.load("msnbc990928")


def passes() -> Iterator[list[str]]:
    for name, sequences in inputs():
        scipy, merged = (scipy_pass_seconds(sequences, 8, merge) for merge in (False, True))
        one, two = (pass_seconds(sequences, 8, n_threads=n) for n in (1, 2))
        ratios = (f"{ratio:.1f}x" for ratio in (scipy / one, merged / one))
        yield [name, f"{1e3 * scipy:.1f}", f"{1e3 * one:.2f}", *ratios, f"{one / two:.2f}x"]


def widths() -> Iterator[list[object]]:
    sequences, fastest = simulated.sequences(100_000, 17, 8), _core.active_isa()
    for k in (2, 3, 4, 5, 8, 9, 20, 100):
        scipy, row = scipy_pass_seconds(sequences, k), [k]
        for isa in _core.available_isas():
            _core.set_isa(isa)
            row.append(f"{scipy / pass_seconds(sequences, k, n_threads=1):.1f}x")
        _core.set_isa(fastest)
        yield row


def searches() -> Iterator[list[object]]:
    known = json.loads((data_dir().parent / "reference/best_log_likelihood.json").read_text())
    for name, by_k in known.items():
        sequences = public.load(name)
        for k, values in by_k.items():
            gaps, times, unit = [], [], scipy_pass_seconds(sequences, int(k))
            for seed in range(5):
                model = tm.MarkovMixture(int(k), smoothing=0, n_threads=2, random_state=seed)
                start = time.perf_counter()
                gaps.append(values["best"] - model.fit(sequences).log_likelihood_)
                times.append(time.perf_counter() - start)
            peer = values["best"] - values.get("best_peer_default", np.nan)
            yield [
                name,
                k,
                f"{np.median(gaps):z,.1f}",
                f"{max(gaps):z,.1f}",
                "" if np.isnan(peer) else f"{peer:.1f}",
                f"{np.median(times):.2f}",
                f"{np.median(times) / unit:,.0f}",
            ]


def run() -> None:
    warnings.filterwarnings("ignore", ".*fewer clusters")
    table(
        "A pass on one thread against scipy.sparse, by K (100,000 x 17 states, simulated)",
        ["K", *_core.available_isas()],
        widths(),
    )
    table(
        "One EM pass at K=8",
        ["Data", "scipy, ms", "One thread, ms", "Ratio", "Against merged scipy", "Two threads"],
        passes(),
    )
    table(
        "The default search, unsmoothed, on two threads: nats below the best known, of five seeds",
        ["Data", "K", "Median", "Worst", "Best peer's default", "Seconds", "In scipy passes"],
        searches(),
    )
