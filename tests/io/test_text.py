"""Which files are read, and how their bytes become lines and cells."""

import pytest

import trailmix as tm
from trailmix.io.replaying import replay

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
