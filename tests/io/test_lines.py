import gzip

import pytest

import trailmix as tm
from shorthand import drawn

MSNBC = "% Categories:\r\n\r\nnews front tech\r\n\r\n% Sequences:\r\n\r\n2 1 \r\n3 \r\n1 1 \r\n"


@pytest.mark.parametrize(
    "text",
    [
        "café 007\nNA\n",
        "  café   007 \r\n\r\nNA",
        "café\t007\nNA\t\n",
        "café, 007\nNA\n",
        "café -> 007\nNA\n",
        '"café";"007"\n"NA"\n',
        "# from the till\ncafé 007\nNA\n",
        "café 007\nNA\n".encode("cp1252"),
        "café 007\nNA\n".encode("utf-16"),
        gzip.compress("café 007\nNA\n".encode("utf-8-sig")),
    ],
)
def test_ways_to_write_the_same_lines(write, text):
    assert list(tm.read_lines(write(text))) == [["café", "007"], ["NA"]]


def test_spaces_and_gaps_between_commas(write):
    assert list(tm.read_lines(write("New York,,Boston\n"))) == [["New York", None, "Boston"]]


def test_hash_tags_are_labels(write):
    assert list(tm.read_lines(write("#a b\n@c d\nb b\n"))) == [["#a", "b"], ["@c", "d"], ["b", "b"]]


def test_the_msnbc_layout_gives_names_in_its_own_order(write):
    sequences = tm.read_lines(write(MSNBC))
    assert (drawn(sequences), sequences.states) == (["fn", "t", "nn"], ["news", "front", "tech"])


def test_spmf_markers_and_item_names(write):
    path = write("@CONVERTED_FROM_TEXT\n@ITEM=1=apple\n1 -1 2 -1 -2\n2 -1 -2\n")
    assert list(tm.read_lines(path)) == [["apple", "2"], ["2"]]


def test_negative_labels_are_not_markers(write):
    assert tm.read_lines(write("1 -1 1\n-1 -2 2\n")).lengths.tolist() == [3, 3]


def test_several_files_share_one_alphabet(write):
    paths = [write("b-b-a\n", "1.txt"), write("c-a\n", "2.txt")]
    sequences = tm.read_lines(paths, separator="-", state_map={"c": "b"}, collapse_repeats=True)
    assert drawn(sequences) == ["ba", "ba"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MSNBC + "4\r\n", "line 10: '4' is not from 1 to 3"),
        ("1 -1 -2\n1 2 -1 3 -1 -2\n", "line 2: '2' shares its step"),
        ("My visits\n" + "1 2\n" * 12, "line 1: 'My' starts a title"),
        ("New York,Boston\nLos Angeles\nSan Diego\n", "pass separator=','"),
        ("A-B-C\nB-C\n", "pass separator='-'"),
        ('["a", "b"]\n', "JSON or Python values"),
        ("[\n  [1, 2],\n  [3]\n]\n", "JSON or Python values"),
        ("user,time,page\nx,1,a\nx,2,b\ny,1,a\n", "line 1: 'user' starts the header of a table"),
        ("path\na > b\nb\n", "line 1: 'path' starts the header of a table"),
        ("[1] (a,2)-(b,1)\n[2] (b,3)\n", "seems to hold run lengths"),
        ("a/2-b/1\nb/3\n", "seems to hold run lengths"),
        ("a:2 b:1 a:4\nb:3\n", "seems to hold run lengths"),
        pytest.param("(a,2)\n" * 4000 + "b\n", "line 4001: 'b' is not a run", id="late non-run"),
        ("(a,99999999999)\n", "the limit is 1,000,000,000"),
        ("% nothing\n", "holds no sequences"),
    ],
)
def test_bad_input_is_named(write, text, message):
    with pytest.raises(ValueError, match=message):
        tm.read_lines(write(text))


@pytest.mark.parametrize("separator", [None, ">"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<?xml version="1.0"?>\n<log/>\n', "is XML"),
        ("<log>\n  <trace>a b</trace>\n</log>\n", "is XML"),
        ('<gpx version="1.1"><trk/></gpx>', "is XML"),
        ('{\n  "visits": [\n    "a"\n  ]\n}\n', "JSON objects"),
        ('[ { "page": "a" } ]', "JSON objects"),
        ("route,sales\nad > shop,2\nshop,1\n", r"read_wide.*columns=\['route'\] and split='>'"),
        ("7\tad->shop\n8\tshop\n", r"read_wide.*columns=\[1\] and split='->'"),
        ("Report\nwho;route\nann;ad>shop\nbob;shop\n", "read_wide"),
    ],
)
def test_other_formats_are_refused_by_name(write, text, message, separator):
    with pytest.raises(ValueError, match=message):
        tm.read_lines(write(text), separator=separator)


@pytest.mark.parametrize(
    ("text", "separator", "first"),
    [
        ("<s> <unk> a </s>\n<s> b </s>\n", None, ["<s>", "<unk>", "a", "</s>"]),
        ("item:1 item:2 cart:1\n", None, ["item:1", "item:2", "cart:1"]),
        ("(1,2) (1,3)\n", " ", ["(1,2)", "(1,3)"]),
        ("Paris, TX > Rome, GA\nRome, GA > Troy, NY\n", ">", ["Paris, TX", "Rome, GA"]),
        ("a,b\nb,c\nc,c\nc,b\n", None, ["a", "b"]),
    ],
)
def test_labels_that_only_resemble_other_formats(write, text, separator, first):
    assert tm.read_lines(write(text), separator=separator)[0] == first


@pytest.mark.parametrize("separator", [None, "-"])
def test_runs_are_written_out(write, separator):
    path = write("# careers\n(part-time,2)-(*,1)-(at home, 1)\n\n(at home,3)\n")
    sequences = tm.read_lines(path, separator=separator)
    assert drawn(sequences) == ["pp.a", "aaa"]
    assert sequences.states == ["at home", "part-time"]
