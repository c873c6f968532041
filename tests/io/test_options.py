"""The command line's options reach every reader."""

import argparse
import shlex

import pytest

from shorthand import drawn
from trailmix.cli import reading

LOG = """who,when,what,lat,city
x,2020-01-13 00:00,a,40,A
x,2020-01-13 01:00,b,40,B
x,2020-01-20 00:00,c,50,C
y,2020-01-13 00:00,a,40,A
"""
WEEPLACES = "userid,datetime,city,category\n" + "x,2010-01-04T10:00:00,Rome,Food:Pizza\n" * 10
EVENTS = "--user who --time when --state what"


def read(path, line):
    parser = argparse.ArgumentParser()
    reading.add_options(parser, sequences=True, days=True)
    args = parser.parse_args([str(path), *shlex.split(line)])
    return (reading.read_day_sequences if args.slot else reading.read_sequences)(args)


@pytest.mark.parametrize(
    ("text", "line", "expected"),
    [
        (LOG, f"{EVENTS} --period week --min-length 2", ["ab"]),
        (LOG, f"{EVENTS} --where city=A --where city=C --state-map c=z", ["az", "a"]),
        (LOG, f"{EVENTS} --gap 2h --before 2020-01-20", ["ab", "a"]),
        (LOG.partition("\n")[2], "--user 0 --state 2", ["abc", "a"]),
        ("1,2,3\na,b,c\n", "--columns 1 2 --header", ["ab"]),
        ("id,jan,feb\nx,a,b\n", "--columns jan..feb --user id", ["ab"]),
        ("x,a,b\ny,a,b\n", "--columns 1..2", ["ab", "ab"]),
        ("path,n\na > b,2\n", "--columns path --split '>'", ["ab"]),
        ("from,to,job\n1,2,a\n3,3,b\n", "--start from --end to --state job", ["aab"]),
        ("a b\nc\n", "", ["ab", "c"]),
        ("0,1\n1,2\n", "--columns 0 1 --states 2 1 --final-states 2", ["01", "12"]),
        (
            LOG + "z,2020-01-21 00:00,a,40,A\n",
            f"{EVENTS} --since 2020-01-14 --whole-starts --open-within 1d",
            ["a"],
        ),
        (WEEPLACES, "--city Rome --tz Europe/Rome", ["F" * 10]),
        (LOG, f"{EVENTS} --slot 12h --hold 1h", ["a.", "c.", "a."]),
        (LOG, "--user who --time when --lat lat --lon lat --slot 12h", ["h."]),
        (LOG, "--user who --time when --place lat --slot 12h", ["h.", "p.", "h."]),
    ],
)
def test_options(write, text, line, expected):
    assert drawn(read(write(text, "log.txt"), line)) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--user 0 --state 2", "header= is --header or --no-header"),
        ("", "say what the table holds"),
        ("--columns what --tz UTC", "--tz does not apply to the format 'wide'"),
        ("--time when --lat lat --slot 1h", "--lon is needed for GPS fixes"),
        ("--state what --slot 1h", "days need --time"),
        ("--state what --period day", "time= is --time"),
        ("--state what --time when --offset lat", "offset= is --offset, and utc= is --utc"),
        (f"{EVENTS} --min-length 9", "no sequence is left: there are 2 sequences of fewer"),
    ],
)
def test_errors_speak_of_options(write, line, message):
    with pytest.raises(ValueError, match=message):
        read(write(LOG), line)
