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


def weeks_in_pandas(path: Path, engine: Any) -> tuple[Any, Any, list[str]]:
    """Codes, offsets and states, with three columns read, categories, and no group-by."""
    log = pd.read_csv(
        path,
        engine=engine,
        usecols=["userid", "datetime", "category"],
        dtype={"userid": "category", "category": "category"},
    )
    log["datetime"] = pd.to_datetime(log["datetime"], format="ISO8601", utc=True)
    log = log.sort_values(["userid", "datetime"])
    local = log["datetime"].dt.tz_convert(WEEKS["tz"]).dt.tz_localize(None)
    week = (local.to_numpy().astype("M8[D]").view(np.int64) + 3) // 7
    user = log["userid"].cat.codes.to_numpy()
    cuts = np.flatnonzero((user[1:] != user[:-1]) | (week[1:] != week[:-1])) + 1
    states = log["category"].cat
    return states.codes.to_numpy(), np.r_[0, cuts, len(log)], list(states.categories)
