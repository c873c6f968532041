"""Parquet, Arrow, Stata and Excel, whose columns have types that DuckDB may lose."""

import gzip
import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import trailmix as tm


@pytest.fixture(params=["polars", "arrow", "polars file", "arrow file"])
def source(request, tmp_path):
    """An Arrow table as each library holds it and saves it."""

    def convert(table):
        path = tmp_path / "a.parquet"
        if request.param == "polars file":
            pl.from_arrow(table).write_parquet(path)
        elif request.param == "arrow file":
            pq.write_table(table, path)
        else:
            return table if request.param == "arrow" else pl.from_arrow(table)
        return path

    return convert


@pytest.mark.parametrize("time", ["at", "inner.at"])
def test_a_time_column_keeps_its_zone(source, time):
    at = pa.array([datetime(2024, 1, 1, 20, tzinfo=UTC)], pa.timestamp("us", "Asia/Tokyo"))
    table = pa.table({"s": ["a"], "at": at, "inner": pa.StructArray.from_arrays([at], ["at"])})
    local = tm.read_events(source(table), time=time, state="s").local_times
    assert local.tolist() == [datetime(2024, 1, 2, 5)]


def test_names_that_differ_only_in_case(source, write):
    rows = [{"id": "a", "ID": "b", "ID_1": "c", "in": {"k": "d", "K": "e"}}] * 2
    for table in (source(pa.Table.from_pylist(rows)), write(json.dumps(rows))):
        state = ["ID", "id", "ID_1", "in.K", "in.k"]
        assert tm.read_events(table, state=state).states == ["b+a+c+e+d"]
        with pytest.raises(ValueError, match="2 columns called 'Id'"):
            tm.read_events(table, state="Id")


@pytest.mark.parametrize("step", ["1", "0.01"])
def test_decimal_ids_stay_apart(source, step):
    ids = [Decimal(10**22) + i * Decimal(step) for i in range(3)]
    table = pa.table({"id": pa.array(ids, pa.decimal128(30, 2)), "s": ["a", "b", "c"]})
    users = tm.read_events(source(table), user="id", state="s").users
    assert sorted(Decimal(user) for user in users) == ids


def test_decimals_that_only_a_float_could_hold(tmp_path):
    wide = pa.array([Decimal(2), Decimal(1)], pa.decimal256(50, 0))
    pq.write_table(pa.table({"n": wide, "s": ["b", "a"]}), path := tmp_path / "a.parquet")
    assert tm.read_events(path, time="n", state="s")[0] == ["a", "b"]
    with pytest.raises(ValueError, match="'n' holds numbers of too many digits"):
        tm.read_events(path, user="n", state="s")


def test_an_odd_type_matters_only_if_it_is_used(tmp_path):
    frame = pl.DataFrame({"big": pl.Series([1], dtype=pl.Int128), "s": ["a"]})
    frame.write_parquet(tmp_path / "a.parquet")
    for table in (frame, tmp_path / "a.parquet"):
        assert tm.read_events(table, state="s").states == tm.read_events(table, state=1).states
        assert tm.read_events(table, state="s").states == ["a"]
        with pytest.raises(ValueError, match="'big' holds numbers of too many digits"):
            tm.read_events(table, user="big", state="s")


ELAPSED = [timedelta(hours=hours) for hours in (100, 23.5, 24.25, -1)]


def sessions(table):
    return list(tm.read_events(table, time="t", state="s", gap="1h"))


@pytest.mark.parametrize("unit", ["ms", "ns"])
def test_durations_over_a_day(source, unit):
    table = pa.table({"t": pa.array(ELAPSED, pa.duration(unit)), "s": list("dbca")})
    assert sessions(source(table)) == [["a"], ["b", "c"], ["d"]]


def test_durations_over_a_day_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [("t", "s"), *zip(ELAPSED, "dbca", strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert sessions(tmp_path / "a.xlsx") == [["a"], ["b", "c"], ["d"]]


def test_a_files_own_column_wins_over_a_folders(tmp_path):
    for folder in ("a%2Fb", "007", "__HIVE_DEFAULT_PARTITION__"):
        path = tmp_path / "state=folder" / f"user={folder}" / "0.parquet"
        path.parent.mkdir(parents=True)
        pq.write_table(pa.table({"state": [folder[0]]}), path)
    sequences = tm.read_events(tmp_path, user="user", state="state")
    assert dict(zip(sequences.users, sequences, strict=True)) == {"007": ["0"], "a/b": ["a"]}


def test_columns_named_as_duckdbs_own(tmp_path):
    for name in "ab":
        table = pa.table({"s": [name], "file_index": [0], "c0": ["x"]})
        pq.write_table(table, tmp_path / f"{name}.parquet")
    assert list(tm.read_events(tmp_path, state="s")) == [["a"], ["b"]]
    assert list(tm.read_events(tmp_path, state="file_index")) == [[0], [0]]


PANEL = pd.DataFrame(
    {
        "id": np.array([5, 5, 5, 5, 6], np.int32),
        "wave": np.array([4, 3, 2, 1, 1], np.int8),
        "day": pd.to_datetime(["2001-04-01", "2001-03-01", "2001-02-01", "2001-01-01", None]),
        "job": [9, np.nan, 2, 1, 3],
    }
)
VALUE_LABELS = {"job": {1: "école", 2: "other", 3: "other"}, "wave": {1: "z", 2: "y"}}


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_labels_missing_values_and_dates(tmp_path, write, version):
    path = tmp_path / "a.dta"
    PANEL.to_stata(path, version=version, value_labels=VALUE_LABELS, convert_dates={"day": "td"})
    packed = write(gzip.compress(path.read_bytes()), "b.dta.gz")
    for source in (path, packed):
        waves = tm.read_events(source, user="id", time="wave", state="job")
        assert list(waves) == [["école", "other", None, "9"], ["other"]]
        assert waves.users.tolist() == [5, 6]
    days = tm.read_events([path, packed], user="id", time="day", state="job")
    assert days.times[[0, -1]].tolist() == [datetime(2001, 1, 1), datetime(2001, 4, 1)]
    assert tm.read_wide(path, slice("id", "wave"))[3] == [5, "z"]


def test_stata_files_that_are_refused(tmp_path, write):
    PANEL.to_stata(tmp_path / "a.dta", version=118, convert_dates={"day": "tc"})
    whole = (tmp_path / "a.dta").read_bytes()
    with pytest.raises(ValueError, match="'day' counts leap seconds"):
        tm.read_events(write(whole.replace(b"%tc", b"%tC")), time="day", state="job")
    for size in (3, 200, whole.index(b"</data>") - 20):
        with pytest.raises(ValueError, match="is not a Stata file that can be read"):
            tm.read_events(write(whole[:size], "cut.dta"), state="job")
