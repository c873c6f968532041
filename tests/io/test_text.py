"""Which files are read, and how their bytes become lines and cells."""

import bz2
import gzip
import io
import os
import subprocess
import sys
import tarfile
import zipfile
import zlib
from compression import zstd

import pandas as pd
import pytest

import trailmix as tm
from shorthand import drawn, events
from trailmix.io.replaying import replay
from trailmix.report.staging import staged

ROWS = "x,1,a\nx,2,b\n"


@pytest.mark.parametrize("titles", ["Track\n0,2,255\n", 'A "track\n\n', "x,0,z\r\nx,0,z\r\n"])
def test_skip_passes_over_lines_before_the_table(write, titles):
    paths = [write(titles + ROWS, name) for name in ("1.plt", "2.plt")]
    sequences = tm.read_events(paths[0], user=0, time=1, state=2, skip=2)
    assert list(sequences) == list(replay(sequences.recipe, paths[1])) == [["a", "b"]]
    rows = [["x", "1", "a"], ["x", "2", "b"]]
    assert list(tm.read_wide(paths, columns=[0, 1, 2], skip=2)) == rows * 2
    assert list(tm.read_lines(paths, skip=2)) == rows * 2


def test_skipped_lines_count_in_the_place_of_a_fault(write):
    path = write("user,time,state\nuser,time,state\n" + ROWS + "x,soon,c\n")
    with pytest.raises(ValueError, match="line 5: 'soon'"):
        tm.read_events(path, user="user", time="time", state="state", skip=1)


@pytest.mark.parametrize("skip", [-1, 1.5, "2", True, 3])
def test_a_wrong_skip_is_refused(write, skip):
    with pytest.raises(ValueError, match=r"^skip"):
        tm.read_events(write(ROWS), state=2, skip=skip)


LOG = b"user,time,state\nx,1,a\nx,2,b\n"
JSON_LINES = b'{"user": "x", "time": 3, "state": "c"}\n'


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


def test_a_zip_file_is_read_as_a_folder(write):
    frame = pd.DataFrame({"user": ["x"], "time": ["4"], "state": ["d"]})
    workbook = io.BytesIO()
    frame.assign(time="5", state="e").to_excel(workbook)
    members = {
        "export/": b"",
        "export/1.csv": LOG,
        "export/june/2#0.json.gz": gzip.compress(JSON_LINES),
        "export/3.parquet": frame.to_parquet(),
        "export/4.xlsx": workbook.getvalue(),
        "export/README.txt": b"Not data",
        "__MACOSX/export/._1.csv": bytes(99),
    }
    assert drawn(events(write(zipped(members), "export.zip"))) == ["abcde"]


def test_skip_applies_to_json_lines(write):
    assert drawn(events(write(b"Exported today\n" + JSON_LINES, "log.jsonl"), skip=1)) == ["c"]


def test_members_name_users_and_faults(write):
    path = write(zipped({"bob.csv": LOG, "ann.csv": LOG}), "a.zip")
    assert events(path, user=None).users.tolist() == ["ann", "bob"]
    assert drawn(tm.read_lines(write(zipped({"1.txt": "a b\n", "2.txt": "c\n"})))) == ["ab", "c"]
    for row in (b"x,soon,c\n", b"x,3,c,d\n"):
        with pytest.raises(ValueError, match=r"b\.zip.2\.csv, line 4"):
            events(write(zipped({"1.csv": LOG, "2.csv": LOG + row}), "b.zip"))


@pytest.mark.parametrize("level", range(1, 10))
def test_bzip2_at_any_level(write, level):
    assert drawn(events(write(bz2.compress(LOG, level)))) == ["ab"]


def test_zstandard(write):
    assert drawn(events(write(zstd.compress(LOG)))) == ["ab"]


def test_archives_that_cannot_be_read_say_why(write, tmp_path):
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(write(LOG))
    with pytest.raises(ValueError, match="is a tar archive"):
        events(tmp_path / "a.tar.gz")
    with pytest.raises(ValueError, match="no file of data"):
        events(write(zipped({"README": "Hello"})))
    whole = zipped({"log.csv": LOG})
    checksum = zlib.crc32(LOG).to_bytes(4, "little")
    for broken in (whole[:-30], whole.replace(checksum, bytes(4))):
        with pytest.raises(ValueError, match="damaged or cut short"):
            events(write(broken))


@pytest.mark.parametrize("rows", [1, 200_000])
@pytest.mark.parametrize(("start", "row"), [(LOG, b"x,3,c\n"), (b"", JSON_LINES)])
@pytest.mark.parametrize("harm", ["checksum", "cut", "no trailer"])
def test_a_damaged_gzip_file_is_refused_at_any_size(write, rows, start, row, harm):
    whole = gzip.compress(start + row * rows, 1)
    broken = {
        "checksum": whole[:-8] + bytes(4) + whole[-4:],
        "cut": whole[: len(whole) * 3 // 4],
        "no trailer": whole[:-8],
    }
    with pytest.raises(ValueError, match="damaged or cut short"):
        events(write(broken[harm], "log.gz"))


@pytest.mark.parametrize("label", ["€", "5 €", "a→b", "да", "Пиво", "Ã©", "日本"])
def test_valid_utf8_is_utf8(write, label):
    assert events(write(f"user,time,state\nx,1,{label}")).states == [label]
    assert tm.read_lines(write(label), separator=",").states == [label]


def test_cp1252_may_end_on_an_accent(write):
    assert tm.read_lines(write("a Café", encoding="cp1252"))[0] == ["a", "Café"]


@pytest.mark.parametrize("inside", ["logs", "logs/out"])
def test_results_among_the_input_are_not_read(write, tmp_path, inside):
    write(LOG, "logs/1.csv")
    write(b"user,time,state\nx,3,c\n", f"{inside}/mine.csv")
    write(b"PAR1", f"{inside}/memberships-00000.parquet")
    with staged(tmp_path / inside, "results") as draft:
        (draft / "table.csv").write_bytes(b"user,time,state\nx,9,z\n")
    for source in (tmp_path / "logs", tmp_path / "logs/**/*.csv"):
        assert drawn(events(source)) == ["abc"]
    assert drawn(events(tmp_path / inside / "t*.csv")) == ["z"]


def run(script, tmp_path):
    """Run a script in a process whose temporary folder is ``tmp_path/temporary``."""
    (tmp_path / "temporary").mkdir()
    environment = os.environ | {"TMPDIR": str(tmp_path / "temporary")}
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@on_linux
def test_a_killed_read_leaves_no_copy(write, tmp_path):
    write(LOG.decode(), encoding="utf-16")
    script = """
import os, signal
from trailmix.io.table import FileOptions, read_table
read_table("log.csv", ["state"], [], FileOptions(), lambda _: os.kill(os.getpid(), signal.SIGKILL))
"""
    assert run(script, tmp_path).returncode == -9
    assert not any(path.is_file() for path in (tmp_path / "temporary").rglob("*"))


@on_linux
def test_there_may_be_more_copies_than_open_files(write, tmp_path):
    write(zipped({f"{i}.csv": LOG for i in range(100)}), "log.zip")
    script = """
import resource, trailmix as tm
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
print(sum(map(len, tm.read_events("log.zip", state="state"))))
"""
    done = run(script, tmp_path)
    assert done.stdout == "200\n", done.stderr


@on_linux
def test_no_room_on_disk_is_an_oserror(write, tmp_path):
    write(bz2.compress(LOG + b"x,3,c\n" * 9999))
    script = """
import errno, resource, pathlib, pandas as pd, trailmix as tm
from trailmix.base.database import connect
from trailmix.report.spreadsheets import write_tables
table = pd.DataFrame({"a": range(9999)})

def write_parquet():
    with connect(".") as connection:
        connection.from_df(table).write_parquet("a.parquet")

resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
for job in (
    lambda: tm.read_events("log.csv", state="state"),
    lambda: write_tables({"a": table}, pathlib.Path()),
    write_parquet,
):
    try:
        job()
    except OSError as error:
        print(errno.errorcode[error.errno])
"""
    done = run(script, tmp_path)
    assert done.stdout.split() == ["EFBIG"] * 3, done.stderr
