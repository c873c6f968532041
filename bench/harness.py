"""Timing and printing shared by every benchmark."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import trailmix as tm


class NoDataError(Exception):
    """A benchmark needs the public data sets, and TRAILMIX_DATA is unset."""


def data_dir() -> Path:
    if not os.environ.get("TRAILMIX_DATA"):
        raise NoDataError("set TRAILMIX_DATA to the folder of public data sets")
    return Path(os.environ["TRAILMIX_DATA"]).resolve()


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        best = min(best, time.perf_counter() - start)
    return best


def per_pass(fit: Callable[[int], object], few: int, many: int) -> float:
    """Seconds for each further step of ``fit(steps)``, so that set-up drops out."""
    return (seconds(lambda: fit(many)) - seconds(lambda: fit(few))) / (many - few)


def pass_seconds(sequences: tm.Sequences, n_clusters: int, **options: Any) -> float:
    """One E-step and M-step of plain EM, timed through ``fit``."""
    options |= {"method": "em", "smoothing": 0, "tol": 0, "random_state": 0}
    model = tm.MarkovMixture(n_clusters, **options)
    many = max(40, int(3e9 / len(sequences.codes) / (n_clusters + 8)))
    return per_pass(lambda steps: model.set_params(max_iter=steps).fit(sequences), 2, many)


def in_fresh_process(setup: str, work: str) -> tuple[float, float]:
    """Seconds that the code ``work`` takes after ``setup``, and the process's peak GB (Linux)."""
    script = (
        f"import re, time\n{setup}\n_start = time.perf_counter()\n{work}\n"
        "print(time.perf_counter() - _start,"
        " re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, check=True
    )
    elapsed, peak_kb = done.stdout.split()[-2:]
    return float(elapsed), float(peak_kb) * 1024 / 1e9


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
