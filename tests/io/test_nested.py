"""Dotted names, key-value lists and JSON that is wrapped in an object."""

import gzip
import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import trailmix as tm


def parameters(visit, page):
    return [
        {"key": "page", "value": {"string_value": page, "int_value": None}},
        {"key": "visit", "value": {"string_value": None, "int_value": visit}},
    ]


ROWS = [
    {
        "name": name,
        "about": {"at": at, "who": {"id": user}, "os.name": "own", "os": {"name": "inner"}},
        "params": parameters(visit, f"/{name}"),
        "tags": ["x"],
    }
    for user, at, visit, name in [
        ("u", 3, 2, "c"),
        ("v", 1, 1, "d"),
        ("u", 2, 1, "b"),
        ("u", 1, 1, "a"),
    ]
]


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture(
    params=["lines", "list", "wrapped", "pages", "parquet", "arrow", "polars", "pandas", "numpy"]
)
def source(request, write, tmp_path):
    def parquet(rows):
        pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
        return tmp_path / "a.parquet"

    return {
        "lines": lambda rows: write(as_lines(rows)),
        "list": lambda rows: write(json.dumps(rows, indent=4)),
        "wrapped": lambda rows: write(json.dumps({"name": "x", "data": {"e/v~": rows}, "b": []})),
        "pages": lambda rows: write(as_lines([{"batch": rows[:1]}, {"batch": rows[1:]}])),
        "parquet": parquet,
        "arrow": pa.Table.from_pylist,
        "polars": pl.DataFrame,
        "pandas": pd.DataFrame,
        "numpy": lambda rows: pa.Table.from_pylist(rows).to_pandas(),
    }[request.param]


def test_dotted_names_reach_keys_and_parameters(source):
    visits = tm.read_events(
        source(ROWS),
        user="about.who.id",
        session="params.visit",
        time="about.at",
        state="params.page",
    )
    assert list(visits) == [["/a", "/b"], ["/c"], ["/d"]]
    assert visits.users.tolist() == ["u", "u", "v"]


def test_a_name_with_its_own_dots_wins(source):
    assert tm.read_events(source(ROWS), state="about.os.name").states == ["own"]
    rows = [row | {"about.at": "top"} for row in ROWS]
    assert tm.read_events(source(rows), state="about.at").states == ["top"]


@pytest.mark.parametrize("column", ["about", "about.who", "params", "tags"])
def test_an_object_or_a_list_is_no_label(source, column):
    with pytest.raises(ValueError, match=f"column '{column}' holds nested"):
        tm.read_events(source(ROWS), user="about.who.id", state=column)


@pytest.mark.parametrize("column", ["about.typo", "params.typo"])
def test_a_key_that_no_row_has(source, column):
    with pytest.raises(ValueError, match=column):
        tm.read_events(source(ROWS), user="about.who.id", state="name", attributes=[column])


def test_maps_and_lists_of_plain_values(write):
    kind = pa.map_(pa.string(), pa.int64())
    table = pa.table({"m": pa.array([[("a", 1)], [("b", 2)], [("b", 0), ("a", 3)]], kind)})
    path = write(as_lines({"m": [{"key": k, "value": v}]} for k, v in ["a1", "b2", "a3"]))
    for source in (table, table.to_pandas()):
        assert tm.read_events(source, state="m.a")[0] == [1, None, 3]
    assert tm.read_events(path, state="m.a")[0] == ["1", None, "3"]


def test_an_object_after_the_sampled_rows_is_no_label(write):
    path = write(as_lines([{"s": "a"}] * 10_500 + [{"s": {"a": 1}}]))
    with pytest.raises(ValueError, match=r"log\.csv: column 's' holds nested"):
        tm.read_events(path, state="s")


def test_text_that_looks_like_json_stays_text(write):
    labels = ["[1]", "[App] Start", "{}"]
    assert tm.read_events(write(as_lines({"s": s} for s in labels)), state="s")[0] == labels


def test_a_key_that_is_an_object_in_only_some_rows(write):
    path = write(as_lines([{"p": {"s": "a"}}, {"p": []}, {"p": {"s": "b"}}]))
    assert tm.read_events(path, state="p.s")[0] == ["a", None, "b"]


def test_a_range_of_keys_has_those_between_its_ends(write):
    path = write(as_lines([{"jan": "a", "feb": "b", "mar": "c", "id": 1}] * 2))
    assert tm.read_wide(path, slice("jan", "mar"))[0] == ["a", "b", "c"]


def test_several_lists_of_rows(write):
    path = write(json.dumps({"may": [{"s": "a"}], "june": [{"s": "b"}], "users": [{"id": 1}]}))
    with pytest.raises(ValueError, match="'may', 'june'; choose with sheet="):
        tm.read_events(path, state="s")
    assert tm.read_events(path, state="s", sheet="june").states == ["b"]
    with pytest.raises(ValueError, match="list 'users' has no column 'typo'; its columns are 'id'"):
        tm.read_events(path, user="id", state="typo")


@pytest.mark.parametrize("indent", [None, 1])
def test_a_long_object_is_read_in_pieces(write, indent):
    rows = [{"s": str(i % 7), "note": '"]},\n' * (i % 50)} for i in range(5000)]
    whole = {"n": 1.5, "sizes": [0.25] * 70_000, "in": {"rows": rows, "b": [{"c": 1}]}, "z": []}
    contents = json.dumps(whole, indent=indent)
    path = write(gzip.compress(contents.encode(), 1), "a.json.gz")
    assert tm.read_events(path, state="s")[0] == [row["s"] for row in rows]
    with pytest.raises(ValueError, match=r"line \d+: the JSON is damaged or cut short"):
        tm.read_events(write(contents[:-1000]), state="s")


def test_a_long_first_row_is_no_wrapper(write):
    path = write(as_lines([{"s": "a", "items": [{"s": "x" * 300_000}]}, {"s": "b"}]))
    assert tm.read_events(path, state="s")[0] == ["a", "b"]
