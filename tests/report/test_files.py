import csv
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import trailmix as tm
from planted_results import fit, hostile, weeks
from trailmix.report.spreadsheets import write_tables
from trailmix.report.staging import staged


def cells(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def contents(folder):
    return {file.name: file.is_file() and file.read_text() for file in folder.iterdir()}


def put(folder, kind="results", **files):
    with staged(folder, kind) as draft:
        for name, text in files.items():
            (draft / name).write_text(text)


def test_formulas_become_text_and_other_labels_stay_as_written(tmp_path):
    run = ["=1+1", "+a", "-2+3", "@x", "\t=1", " =1", "'=1+1"]
    run += [space + sign + "1" for sign in "\uff1d\uff0b\uff0d\uff20" for space in ("", "\u3000")]
    kept = ["東京", "007", "-1", "NA", 'say "a,b"', "a\nb", "a;=1"]
    write_tables({"t": pd.DataFrame({"=head": run + kept})}, tmp_path)
    expected = ["'=head", *("'" + label for label in run), *kept]
    assert [row[0] for row in cells(tmp_path / "t.csv")] == expected
    assert (tmp_path / "t.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_values_survive_exactly(tmp_path):
    table = pd.DataFrame(
        {
            "x": [-1 / 3, 1e-300, np.nan],
            "X": pd.array([1, None, 2**62], "Int64"),
            "date": pd.to_datetime(["2024-01-02", None, "2024-03-04"]),
            "path": [("a", None), (1,), ()],
        }
    )
    write_tables({"full": table, "empty": table[:0]}, tmp_path)
    assert cells(tmp_path / "full.csv")[1:] == [
        [repr(-1 / 3), "1", "2024-01-02", "a → <gap>"],
        ["1e-300", "", "", "1"],
        ["", str(2**62), "2024-03-04", ""],
    ]
    assert cells(tmp_path / "empty.csv") == [[*table]]


def test_text_after_thousands_of_blanks_is_kept(tmp_path):
    write_tables({"t": pd.DataFrame({"a": [None] * 5001 + ["x", None], "b": None})}, tmp_path)
    assert cells(tmp_path / "t.csv")[-2] == ["x", ""]


def test_a_folder_holds_every_table_the_page_and_the_model(tmp_path):
    found, folder = fit(hostile(weeks())), tmp_path / "it's [a] *" / "out"
    tm.write_results(found, folder)
    assert (tm.load(folder / "model.npz").transitions_ == found.model.transitions_).all()
    assert (folder / "report.html").exists()
    for name, table in found.tables().items():
        rows = cells(folder / f"{name}.csv")
        assert (len(rows) - 1, rows[0]) == (len(table), [*table])
        assert not any(cell.startswith("=") for row in rows for cell in row)


def test_a_run_replaces_the_last_one_and_nothing_else(tmp_path):
    put(tmp_path, a="1", stale="1")
    put(tmp_path, "predictions", p="1")
    (tmp_path / "notes").write_text("mine")
    put(tmp_path, a="2")
    visible = {name: text for name, text in contents(tmp_path).items() if name[0] != "."}
    assert visible == {"a": "2", "p": "1", "notes": "mine"}


def test_a_file_of_the_users_is_never_replaced(tmp_path):
    (tmp_path / "b").write_text("mine")
    with pytest.raises(FileExistsError, match="not from an earlier run"):
        put(tmp_path, a="1", b="1")
    assert contents(tmp_path) == {"b": "mine"}


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize("failing", range(6))
def test_a_failure_at_any_move_restores_the_last_run(tmp_path, monkeypatch, failing, error):
    put(tmp_path, a="1", b="1")
    before, rename, calls = contents(tmp_path), Path.rename, count()

    def unreliable(source, destination):
        if next(calls) == failing:
            raise error
        rename(source, destination)

    monkeypatch.setattr(Path, "rename", unreliable)
    with pytest.raises(error):
        put(tmp_path, a="2", c="2")
    assert contents(tmp_path) == before


def test_a_failure_leaves_no_new_folder(tmp_path):
    with pytest.raises(TypeError, match="pass Clusters"):
        tm.write_results(None, tmp_path / "a" / "b")
    assert contents(tmp_path) == {}
