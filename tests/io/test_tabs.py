"""A quote in a TSV file is text, unless it plainly quotes a cell."""

import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

import trailmix as tm
from shorthand import drawn, events
from trailmix.io import tabs

STRAYS = [
    ['"red shoes', "", 'red boots"', ""],
    ['"red', 'boots"', "x", "y"],
    ['"Dune" review', '5"', '"', '"'],
    ["x", "y", "z", '"never closed'],
    ["", ' "a', '{"a":"b"}', 'b"'],
]


@pytest.mark.parametrize("notes", STRAYS)
@pytest.mark.parametrize("place", [0, 2, 3])
@pytest.mark.parametrize("save", [str.encode, lambda text: gzip.compress(text.encode())])
def test_stray_quotes_swallow_no_rows(write, notes, place, save):
    rows = [["x", str(i), state] for i, state in enumerate("abcd")]
    text = "".join(
        "\t".join([*row[:place], note, *row[place:]]) + "\n"
        for row, note in zip(rows, notes, strict=True)
    )
    path = write(save(text))
    assert drawn(tm.read_events(path, state=3 if place < 3 else 2, header=False)) == ["abcd"]
    assert tm.read_events(path, state=place, header=False)[0] == [n.strip() or None for n in notes]


def test_a_stray_quote_far_down_or_in_the_header(write):
    rows = "x\t1\ta\t\n" * 50_000 + 'x\t2\tb\t"p\nx\t3\tc\t\nx\t4\td\tq"\n'
    assert events(write("user\ttime\tstate\tnote\n" + rows))[0][-4:] == list("abcd")
    assert drawn(events(write('user\ttime\tstate\tsize"\nx\t1\ta\t5"\nx\t2\tb\t6\n'))) == ["ab"]


def test_two_stray_quotes_in_a_row(write):
    assert events(write('user\tnote\tstate\ttime\nx\t"a\tb"\t1\n'))[0] == ['b"']


def test_a_stray_quote_in_a_table_of_short_rows(write):
    path = write('a\tb\tc\nx\t"y\nx\ty\tz\nx"\tz\n')
    assert list(tm.read_wide(path, columns=["a", "b"])) == [["x", '"y'], ["x", "y"], ['x"', "z"]]


LABELS = ["a\tb", 'say "hi"', "two\nlines", '"', "c\\", "three\n\nlines", "plain"]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_quoted_cells_stay_whole(write, quoting, encoding):
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", quoting=quoting)
    writer.writerow(["note", "user", "time", "state", "other"])
    writer.writerows([label, "x", i, label, ""] for i, label in enumerate(LABELS))
    assert events(write(text.getvalue(), encoding=encoding))[0] == LABELS


def test_quotes_as_r_escapes_them(write):
    path = write('"user"\t"time"\t"state"\n"x"\t1\t"say \\"hi\\""\n"x"\t2\t"b"\n')
    assert events(path)[0] == ['say "hi"', "b"]


@given(st.lists(st.lists(st.text('a"\n\\', max_size=4), min_size=3, max_size=3), max_size=4))
def test_requoting_keeps_what_a_csv_writer_wrote(rows):
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    lines = tabs.requoted(text.getvalue().splitlines(), 3, ragged=False)
    assert list(csv.reader((line + "\n" for line in lines), delimiter="\t")) == rows


def test_a_fault_below_a_stray_quote_gives_its_line(write):
    with pytest.raises(ValueError, match="line 4: 'soon'"):
        events(write('user\ttime\tstate\nx\t1\t"a\nx\t2\tb\nx\tsoon\tc"\n'))


@pytest.mark.parametrize("separator", ["\t", ","])
def test_backslash_n_is_blank(write, separator):
    text = "user,time,state\nx,1,a\n\\N,2,b\nx,3,\\N\nx,\\N,c\nx,4,d\n".replace(",", separator)
    assert drawn(events(write(text))) == ["a.d"]
