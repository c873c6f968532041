"""Every kind of source, saved in any ordinary way, gives the sequences of a clean file."""

import bz2
import gzip
import lzma
import subprocess
import sys

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import trailmix as tm
from shorthand import contents, dates, drawn, events

CLEAN = """user,time,state,pay
007,2020-01-13 10:00:00,Café,1.5
7,2020-01-13 09:00:00,fish bar,2.25
007,2020-01-13 08:00:00,gym,1.5
007,2020-01-20 08:00:00,,1.5
007,2020-01-20 09:00:00,gym,1.5
"""
HEADER, *ROWS = CLEAN.splitlines()
OPTIONS = {"period": "week", "attributes": ["pay"]}
EXPECTED = (
    [["fish bar"], ["gym", "Café"], [None, "gym"]],
    ["Café", "fish bar", "gym"],
    ["7", "007", "007"],
    [1, 1, 1],
    {"date": ["2020-01-13", "2020-01-13", "2020-01-20"], "pay": ["2.25", "1.5", "1.5"]},
)


def each_line(form):
    return "".join(form.format(line) + "\n" for line in CLEAN.splitlines())


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "accents apart": CLEAN.replace("é", "e\N{COMBINING ACUTE ACCENT}"),
    "no-break space": CLEAN.replace("fish bar", "fish\xa0bar"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "no last line end": CLEAN.rstrip(),
    "titles": 'Visits by user, 2020\n\nsee "notes\n' + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n", 2) + ",,,\n  \n",
    "spaces": CLEAN.replace(",", " , "),
    "quotes": each_line('"{}"').replace(",", '","'),
    "letter case": CLEAN.replace(HEADER, HEADER.upper()),
    "repeated unused name": each_line("x,{},x"),
    "unnamed index": "," + "\n0,".join(CLEAN.splitlines()),
    "trailing separator": each_line("{},"),
    "trailing separator but for the header": HEADER + "\n" + ",\n".join([*ROWS, ""]),
    "joined end to end": "\n".join([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip of cp1252": gzip.compress(CLEAN.encode("cp1252")),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.fixture
def frame(write):
    return pd.read_csv(write(CLEAN, "clean.csv"), dtype={"user": str}, parse_dates=["time"])


@pytest.mark.parametrize("way", SAVED)
def test_text_as_people_save_it(write, way):
    assert contents(events(write(SAVED[way]), **OPTIONS)) == EXPECTED


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.parquet", lambda f, path: f.to_parquet(path)),
        ("a.xlsx", lambda f, path: f.to_excel(path, startrow=2)),
        ("merged.xlsx", lambda f, path: f.set_index(["user", "time"]).to_excel(path)),
        ("a.jsonl", lambda f, p: f.to_json(p, orient="records", lines=True, date_format="iso")),
        ("a.json.gz", lambda f, path: f.to_json(path, orient="records", date_format="iso")),
    ],
)
def test_other_formats(frame, tmp_path, name, save):
    save(frame, tmp_path / name)
    assert contents(events(tmp_path / name, **OPTIONS)) == EXPECTED


FRAMES = {
    "pandas": lambda f: f,
    "objects": lambda f: f.astype(object),
    "categories": lambda f: f.astype({"user": "category", "state": "category"}),
    "arrow-backed": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "indexed": lambda f: f.set_index(["user", "time"]),
    "padded": lambda f: f.assign(user=[" 007", "7", "007 ", "007", "007"]).fillna(" "),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
}


@pytest.mark.parametrize("kind", FRAMES)
def test_frames_keep_their_own_zone(frame, kind):
    assert contents(events(FRAMES[kind](frame), **OPTIONS)) == EXPECTED
    frame["time"] = frame["time"].dt.tz_localize("Pacific/Auckland")
    assert contents(events(FRAMES[kind](frame), **OPTIONS)) == EXPECTED


def test_parquet_keeps_the_zone_of_pandas(frame, tmp_path):
    frame.assign(time=frame["time"].dt.tz_localize("Asia/Tokyo")).to_parquet(tmp_path / "a.pq")
    assert contents(events(tmp_path / "a.pq", **OPTIONS)) == EXPECTED


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow"])
def test_integers_in_frames_stay_integers(kind):
    frame = pd.DataFrame({"user": [5, 5, 5], "time": [1, 2, 3], "state": [10, None, 9]})
    sequences = events(FRAMES[kind](frame))
    assert (sequences[0], sequences.users.tolist()) == ([10, None, 9], [5])


def test_readers_need_neither_pyarrow_nor_polars(write):
    script = f"""
import sys
sys.modules["pyarrow"] = sys.modules["polars"] = None
import pandas as pd, trailmix as tm
for source in ({str(write(CLEAN))!r}, pd.read_csv({str(write(CLEAN))!r}, dtype=str)):
    print(len(tm.read_days(source, user="user", time="time", state="state")))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["3", "3"], done.stderr


def test_several_files_may_differ_in_layout(write, tmp_path):
    first = write("\n".join([HEADER, *ROWS[:2]]), "logs/1.csv")
    second = write("\n".join([HEADER, ROWS[2]]), "logs/2.csv")
    flipped = [";".join(line.split(",")[::-1]) for line in (HEADER, *ROWS[3:])]
    third = write("\n".join(flipped), "logs/3.csv", "utf-16")
    write("Not data", "logs/README.md")
    for source in ([third, first, second, first], tmp_path / "logs", f"{tmp_path}/logs/*.csv"):
        assert contents(events(source, **OPTIONS)) == EXPECTED


def test_parquet_files_are_not_cast_to_the_first_ones_types(tmp_path):
    for i, user in enumerate([7, "007"]):
        pd.DataFrame({"user": [user], "time": 1, "state": "a"}).to_parquet(tmp_path / f"{i}.pq")
    assert events(tmp_path).users.tolist() == ["7", "007"]


def test_parquet_folders_give_their_column(frame, tmp_path):
    frame.to_parquet(tmp_path / "log", partition_cols=["user"])
    assert contents(events(tmp_path / "log", **OPTIONS)) == EXPECTED


def test_the_user_may_be_the_files_name(write):
    paths = [write(f"time,state\n1,{name[0]}\n", name) for name in ("bob.csv", "ann.tsv")]
    sequences = events(paths, user=None)
    assert (sequences.users.tolist(), drawn(sequences)) == (["ann", "bob"], ["a", "b"])
    assert events(paths[0], user="<file>").users.tolist() == ["bob"]
    nested = [write("time,state\n1,a\n", f"{name}/log.csv") for name in "pq"]
    assert events(nested, user=None).users.tolist() == ["p/log", "q/log"]
    with pytest.raises(ValueError, match="several files would be the user 'bob'"):
        events([*paths, write("time,state\n1,a\n", "bob.txt")], user=None)


def test_columns_by_position_in_the_raw_foursquare_layout(write):
    row = "470\tv1\tc1\t{}\t40.7\t-74.0\t-240\tTue Apr 03 {}:00:09 +0000 2012\n"
    path = write(row.format("Café, bar", 18) + row.format("Bridge", "03"), "raw.txt", "cp1252")
    sequences = tm.read_events(path, user=0, state=3, offset=6, time=7, period="day")
    assert list(sequences) == [["Bridge"], ["Café, bar"]]
    assert dates(sequences) == ["2012-04-02", "2012-04-03"]


def test_a_header_is_not_taken_for_a_row(write):
    with pytest.raises(ValueError, match="looks like a header"):
        tm.read_events(write(CLEAN), user=0, state=2)
    assert drawn(tm.read_events(write(CLEAN), user=0, state=2, header=True)) == ["f", "Cg.g"]


def test_a_late_byte_of_cp1252(write):
    path = write("user,time,state\n" + "x,1,a\n" * 60_000 + "x,2,Café\n", encoding="cp1252")
    assert events(path).states == ["Café", "a"]


def test_a_given_encoding(write):
    path = write("user,time,state\nx,1,Пиво\n", encoding="cp1251")
    assert events(path, encoding="cp1251").states == ["Пиво"]


def test_sheets_and_cells_of_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for name in ("may", "june"):
        sheet = book.create_sheet(name)
        sheet.append(["user", "time", "state"])
        sheet.append([7, 1.5, name])
    book.save(tmp_path / "log.xlsx")
    with pytest.raises(ValueError, match="'may', 'june'; choose with sheet="):
        events(tmp_path / "log.xlsx")
    sequences = events(tmp_path / "log.xlsx", sheet="june")
    assert (sequences.users.tolist(), sequences[0]) == (["7"], ["june"])


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_quotes_and_sql_stay_text(tmp_path, suffix):
    odd = '\'); DROP VIEW log; -- {} "x"'
    frame = pd.DataFrame({odd: [odd, "b"], "a'b": ["it's", "other"]})
    path = tmp_path / f"o'brien [1] {{}} $1 -- k=v.{suffix}"
    {
        "csv": lambda: frame.to_csv(path, index=False),
        "parquet": lambda: path.write_bytes(frame.to_parquet()),
        "jsonl": lambda: frame.to_json(path, orient="records", lines=True),
    }[suffix]()
    assert list(tm.read_events(path, state=odd, where={"a'b": "it's"})) == [[odd]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,time,state\nx,1,a\nx,2,b,c\n", "line 3: the row has 4 fields, not 3"),
        ('Title\n\nuser,time,state\nx,1,"a\nb"\n\nx,2,b,c\n', "line 7: the row has 4 fields"),
        ("user,time,state\nx,1,a\nx,2", "line 3: the row has 2 fields, not 3"),
        ('user,time,state\nx,1,"a\nx,2,b\n', "line 2: the row has a quote"),
        ("user,time,state\nx,1,a\n\nx,soon,b\n", "line 4: 'soon' is not"),
        ("user;when;what\nx;1;a\n", "no column 'state'; its columns are 'user', 'when', 'what'"),
        ("user,time,state,state\nx,1,a,b\n", "2 columns called 'state'"),
        ("user,time,state\n", "has no rows"),
        ("", "is empty"),
        ('{"user": {"0": 1}, "time": {"0": 1}, "state": {"0": "a"}}', "no JSON objects of plain"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged or cut short"),
        (bytes(200), "is not text"),
    ],
)
def test_faults_are_placed(write, text, message):
    with pytest.raises(ValueError, match=message):
        events(write(text))


def test_a_fault_names_the_right_one_of_several_files(write):
    for row, problem in {"x,2,b,c": "the row has 4", "x,soon,b": "'soon'"}.items():
        texts = ["x,1,a\n" * 4, f"x,1,a\n{row}\n", "x,1,a\n"]
        paths = [write("user,time,state\n" + text, f"{i}.csv") for i, text in enumerate(texts)]
        with pytest.raises(ValueError, match=rf"1\.csv, line 3: {problem}"):
            events(paths)


def test_what_is_no_source(tmp_path):
    with pytest.raises(FileNotFoundError, match="there is no file"):
        events(tmp_path / "*.csv")
    with pytest.raises(ValueError, match="source must be a path"):
        events([("x", 1, "a")])
    with pytest.raises(ValueError, match="collect it first"):
        events(pl.LazyFrame({"user": [1]}))
