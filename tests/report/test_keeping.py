"""Writing results loses nothing of the user's."""

import os
import stat
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import trailmix as tm
from planted_results import fit
from trailmix.base.files import replacing
from trailmix.report.staging import staged

pytestmark = pytest.mark.usefixtures("blank_pictures")

posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")


def write(folder, text, names):
    with staged(folder, "results") as draft:
        for name in names:
            (draft / name).write_text(text)


def visible(folder):
    return {file.name: file.read_text() for file in folder.glob("[!.]*")}


def mode(file):
    return stat.S_IMODE(file.stat().st_mode)


def test_a_changed_file_is_the_users_whatever_its_size_and_date(tmp_path):
    write(tmp_path, "1", "abc")
    (tmp_path / "b").write_text("x")
    os.utime(tmp_path / "b", (0, 0))
    with pytest.raises(FileExistsError, match="b has changed since"):
        write(tmp_path, "2", "ab")
    assert visible(tmp_path) == {"a": "1", "b": "x", "c": "1"}
    write(tmp_path, "2", "a")
    assert visible(tmp_path) == {"a": "2", "b": "x"}


def test_a_list_without_checksums_loses_nothing(tmp_path):
    for name, seconds in {"a": 10, "edited": 30, "moved_here": 5, ".trailmix-results": 20}.items():
        (tmp_path / name).write_text("a\nedited\nmoved_here" if name[0] == "." else name)
        os.utime(tmp_path / name, (seconds, seconds))
    with pytest.warns(UserWarning, match="no checksums"):
        write(tmp_path, "2", "a")
    (earlier,) = tmp_path.glob(".trailmix-earlier-*")
    assert visible(earlier) == {"a": "a", "moved_here": "moved_here"}
    write(tmp_path, "3", "a")
    assert visible(tmp_path) == {"a": "3", "edited": "edited"}


def test_sequences_remember_their_files(tmp_path, monkeypatch):
    with staged(tmp_path, "results") as draft:
        (draft / "days.csv").write_text("user,state\n1,a\n1,b\n2,b\n2,a\n")
    monkeypatch.chdir(tmp_path)
    data = tm.read_events("days.csv", user="user", state="state").filter(min_length=1)
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(FileExistsError, match=r"days\.csv is an input"):
        tm.write_results(tm.Routines(tm.DNTM(2, 2, n_sweeps=2).fit(data), data), tmp_path)
    tm.write_results(fit(data, 1), tmp_path)
    assert (tmp_path / "days.csv").exists()


def test_runs_that_share_a_new_folder_take_turns(tmp_path, monkeypatch):
    rename = Path.rename

    def slow(source, destination):
        time.sleep(0.002)
        rename(source, destination)

    monkeypatch.setattr(Path, "rename", slow)
    folder, runs = tmp_path / "new" / "out", ["abc", "def", "adg", "xyz"] * 2
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda names: write(folder, names, names), runs))
    assert visible(folder) in [dict.fromkeys(names, names) for names in runs]
    assert [file.name for file in folder.glob(".*")] == [".trailmix-results"]


@posix
def test_rewriting_keeps_modes(tmp_path):
    found = fit(tm.Sequences([list("abab")]), 1)
    tm.write_results(found, tmp_path)
    for file in tmp_path.iterdir():
        file.chmod(0o600)
    tm.write_results(found, tmp_path)
    tm.write_report(found, tmp_path / "report.html")
    found.model.save(tmp_path / "model.npz")
    assert {*map(mode, tmp_path.iterdir())} == {0o600}
    with replacing(tmp_path / "model.npz") as draft:
        assert mode(Path(draft.name)) == 0o600
