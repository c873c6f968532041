import pytest

import trailmix as tm


def weights_by_each_reader(path):
    return [
        lambda: tm.read_wide(path, ["state"], weights="n").weights.tolist(),
        lambda: tm.read_events(path, user="id", state="state", weights="n").weights.tolist(),
    ]


@pytest.mark.parametrize(
    ("separator", "unused", "expected"),
    [(";", "2,5", 1200), (";", "2.5", 1.2), (",", "x", 1.2), ("\t", "x", 1.2)],
)
def test_other_columns_tell_what_a_point_means(write, separator, unused, expected):
    path = write(f"id|state|n|unused\n1|a|950|{unused}\n2|b|1.200|\n".replace("|", separator))
    for read in weights_by_each_reader(path):
        assert read() == [950, expected]


@pytest.mark.parametrize(("separator", "unused"), [(";", "x"), (",", '"2,5"'), ("\t", "2,5")])
def test_a_point_in_doubt_is_an_error(write, separator, unused):
    path = write(f"id|state|n|unused\n1|a|950|{unused}\n2|b|1.200|\n".replace("|", separator))
    for read in weights_by_each_reader(path):
        with pytest.raises(ValueError, match=r"line 3: '1\.200' has a point that may mark"):
            read()


def test_a_row_of_units_does_not_hide_the_thousands(write):
    path = write("state;n;w\n;EUR;\na;950;0,5\nb;1.200;1\n")
    assert tm.read_wide(path, ["state"], attributes=["n"]).attributes["n"].tolist() == [950, 1200]


def test_step_numbers_and_accuracies_are_not_misread(write):
    path = write("t;n;lat;lon\n2020-01-01;950;48,1;11,5\n2020-01-02;1.200;48,1;11,5\n")
    with pytest.raises(ValueError, match=r"line 3: '1\.200'"):
        tm.read_events(path, time="n", state="lat")
    with pytest.raises(ValueError, match=r"line 3: '1\.200'"):
        tm.find_places(path, time="t", lat="lat", lon="lon", accuracy="n")
    assert tm.name_places(path, time="t", place="n")["place_id"].tolist() == ["950", "1.200"]
