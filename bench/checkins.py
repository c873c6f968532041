"""Simulated check-ins in the layout of Weeplaces, and their weeks by way of pandas."""

from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

WEEKS: dict[str, Any] = {
    "user": "userid",
    "time": "datetime",
    "state": "category",
    "period": "week",
    "tz": "Europe/London",
    "utc": True,
}


def checkins(rows: int) -> duckdb.DuckDBPyRelation:
    """In random order over 900 days, with as many users and places to a row as Weeplaces has."""
    duckdb.sql("SET enable_progress_bar = false")
    return duckdb.sql(
        f"""SELECT 'user-name-' || hash(i, 1) % {max(rows // 480, 1)} AS userid,
            'place-name-somewhere-' || hash(i, 2) % {max(rows // 8, 1)} AS placeid,
            TIMESTAMP '2009-01-01' + to_seconds(hash(i * 7919 + 3) % (900 * 86400)) AS datetime,
            round(40 + hash(i, 4) % 1000000 / 1e6, 6) AS lat,
            round(-74 + hash(i, 5) % 1000000 / 1e6, 6) AS lon,
            'City ' || hash(i, 6) % 30 AS city,
            'Food:Some kind ' || hash(i * 104729 + 7) % 400 AS category
        FROM range({rows}) AS t(i)"""
    )


def write_checkins(path: Path, rows: int) -> None:
    checkins(rows).write_csv(str(path), header=True, timestamp_format="%Y-%m-%dT%H:%M:%S")


def weeks_in_pandas(path: Path, numpy_sort: bool) -> tuple[Any, Any, list[str]]:
    """Codes, offsets and states, with three columns read, integer keys and no group-by.

    Of pandas' ways to read this file, this was the fastest: categories and the pyarrow engine
    took three times as long. ``numpy_sort`` packs user and second into one integer.
    """
    log = pd.read_csv(
        path,
        usecols=["userid", "datetime", "category"],
        parse_dates=["datetime"],
        date_format="ISO8601",
    )
    log["userid"] = pd.factorize(log["userid"], sort=True)[0]
    log["category"], states = pd.factorize(log["category"], sort=True)
    if numpy_sort:
        seconds = log["datetime"].to_numpy("M8[s]").view(np.int64)
        log = log.take(np.argsort((log["userid"].to_numpy() << 32) + seconds, kind="stable"))
    else:
        log = log.sort_values("datetime", kind="stable").sort_values("userid", kind="stable")
    local = log["datetime"].dt.tz_localize("UTC").dt.tz_convert(WEEKS["tz"]).dt.tz_localize(None)
    week = (local.to_numpy("M8[D]").view(np.int64) + 3) // 7
    user = log["userid"].to_numpy()
    cuts = np.flatnonzero((user[1:] != user[:-1]) | (week[1:] != week[:-1])) + 1
    return log["category"].to_numpy(), np.r_[0, cuts, len(log)], list(states)
