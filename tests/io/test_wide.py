import numpy as np
import pandas as pd
import pytest

import trailmix as tm
from shorthand import contents, drawn

TABLE = "id,w,jan,feb,mar,sex\nx,2,a,b,b,f\ny,1,b,,a,m\nz,1,a,,,f\n"
MONTHS = ["jan", "feb", "mar"]


@pytest.mark.parametrize("columns", [MONTHS, slice("jan", "mar"), [2, 3, 4], slice(2, 5)])
def test_blanks_are_gaps_within_a_row_and_shorten_it_at_the_end(write, columns):
    path = write(TABLE)
    for source in (path, pd.read_csv(path)):
        sequences = tm.read_wide(source, columns, user="id", weights="w", attributes=["sex"])
        assert drawn(sequences) == ["abb", "b.a", "a"]
        assert contents(sequences)[2:] == (["x", "y", "z"], [2, 1, 1], {"sex": ["f", "m", "f"]})


def test_rows_may_stop_short(write):
    assert drawn(tm.read_wide(write("a,b\na,b,c\nb\n"), slice(None))) == ["ab", "abc", "b"]


def test_padding_that_is_mapped_away_shortens_a_row(write):
    path = write("jan,feb,mar\na,NA,NA\nNA,a,a\n")
    sequences = tm.read_wide(path, MONTHS, state_map={"NA": None}, collapse_repeats=True)
    assert drawn(sequences) == ["a", ".a"]


def test_a_total_and_a_repeated_header_are_no_sequences(write):
    sequences = tm.read_wide(write(TABLE + TABLE + "Total,8,,,,\n"), MONTHS, user="id")
    assert len(sequences) == 6
    assert sequences.left_out == {"repeats of the header": 1, "rows with no state": 1}


def test_a_frames_sequences_line_up_with_its_rows():
    frame = pd.DataFrame([[1, 2, 3], [np.nan] * 3, [2, np.nan, 1]], columns=[2001, 2002, 2003])
    assert list(tm.read_wide(frame, slice(2001, 2002))) == [[1, 2], [], [2]]


def test_channels_combine_step_by_step(write):
    path = write("job1,job2,home1,home2\nno,yes,rent,own\nno,no,rent,\n")
    sequences = tm.read_wide(path, [slice("job1", "job2"), ["home1", "home2"]])
    assert list(sequences) == [["no+rent", "yes+own"], ["no+rent"]]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        (TABLE, slice("mar", "jan"), "picks no column"),
        (TABLE, ["jan", "dec"], "no column 'dec'; its columns are 'id'"),
        (TABLE, [["jan"], ["feb", "mar"]], "one number of steps, not 1, 2"),
        (TABLE + "q,1,a,a,a,f,extra\n", MONTHS, "line 5: the row has 7 fields"),
        (TABLE, slice(None), "looks like a header"),
        ("0,1\na,b\nb,a\na,a\n", slice(None), "looks like a header"),
        ("jan,feb,mar\n,,\n", MONTHS, "no states"),
    ],
)
def test_bad_input_is_named(write, text, columns, message):
    with pytest.raises(ValueError, match=message):
        tm.read_wide(write(text), columns)


@pytest.mark.parametrize("steps", [MONTHS, [0, 1, 2], [1, 2, 3], [2001, 2002, 2003]])
def test_a_slice_of_a_pivoted_frame_takes_each_step_once_and_not_the_index(steps):
    frame = pd.DataFrame([list("abc")], pd.Index(["x"], name="id"), steps)
    for columns in (slice(None), slice(steps[0], None)):
        assert drawn(tm.read_wide(frame, columns, user="id")) == ["abc"]


def test_numbered_columns_of_a_frame_are_sliced_by_name():
    frame = pd.DataFrame([list("abcd")], columns=[1, 2, 3, 4])
    assert drawn(tm.read_wide(frame, slice(1, 3))) == ["abc"]


def test_a_year_given_as_a_number_is_explained(write):
    with pytest.raises(ValueError, match="a number is a position, and '2001' a name"):
        tm.read_wide(write("id,2001,2002\n1,a,b\n"), [2001, 2002])


def test_a_column_of_paths_is_split(write):
    path = write("path,n\nad > paid search > ad,3\n,1\nshop,2\nad>shop,1\nshop,4\nTotal,11\n")
    sequences = tm.read_wide(path, ["path"], split=">", counts="n")
    assert drawn(sequences) == ["apa", "s", "as", "s"]
    assert sequences.counts.tolist() == [3, 2, 1, 4]
    assert sequences.states == ["ad", "paid search", "shop"]
    assert drawn(tm.read_wide(pd.read_csv(path), "path", split=">"))[:3] == ["apa", "", "s"]
    with pytest.raises(ValueError, match="is a path, not one step; pass split='>'"):
        tm.read_wide(path, ["path"])
    with pytest.raises(ValueError, match="split= needs one column"):
        tm.read_wide(path, ["path", "n"], split=">")


def test_a_column_of_runs_is_written_out(write):
    path = write('"","Sequence"\n"1","(full-time,2)-(out,1)"\n"2","(out,3)"\n')
    assert drawn(tm.read_wide(path, ["Sequence"], split="-")) == ["ffo", "ooo"]


def test_only_an_unquoted_na_is_blank_and_never_a_user(write):
    path = write('"id","jan","feb","mar","sex"\n"NA","EU",NA,"NA",NA\nNA,"EU",NA,NA,"f"\n')
    sequences = tm.read_wide(path, MONTHS, user="id", attributes=["sex"])
    assert list(sequences) == [["EU", None, "NA"], ["EU"]]
    assert sequences.users.tolist() == ["NA", "NA"]
    assert sequences.attributes["sex"].tolist() == [None, "f"]
    assert sequences.left_out == {"cells that hold NA (now blank)": 4}


def test_na_is_a_label_if_the_map_names_it(write):
    path = write("jan,feb,mar\nEU,NA,NA\n")
    assert drawn(tm.read_wide(path, MONTHS, state_map={"NA": "America"})) == ["EAA"]
